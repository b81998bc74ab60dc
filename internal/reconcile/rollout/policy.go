// Package rollout lets a change out in the stages of a RolloutPolicy.
//
// The leading scheduler is the only writer of a policy's status. It turns what the Applications show
// into the next status with Rules.Next, which does no I/O. A worker starts the automated sync of a change
// only if that status allows the Application that very version: see Holder. Nothing is kept in Redis.
package rollout

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/oars-cd/oars/internal/api"
)

// The names of the kind.
const (
	Kind   = "RolloutPolicy"
	Plural = "rolloutpolicies"
)

// GroupVersion is the API of RolloutPolicy.
var GroupVersion = schema.GroupVersion{Group: "oars-cd.github.io", Version: "v1alpha1"}

// Policy is a RolloutPolicy.
type Policy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
	// Unknown names the keys that are no field, as after a slip in spelling. The CRD keeps them, so that they
	// make the policy invalid.
	Unknown string `json:"-"`
}

// Spec is what the user asks for. Durations are strings, so that a policy with a bad one can still be read.
type Spec struct {
	Selector *metav1.LabelSelector `json:"selector"`
	Stages   []Stage               `json:"stages"`
	// HaltAfter is the number of failed Applications that halts a rollout.
	HaltAfter *int64 `json:"haltAfter,omitempty"`
	// Deadline is how long an Application may take from the start of its sync until it is Healthy.
	Deadline string `json:"deadline,omitempty"`
	OnHalt   OnHalt `json:"onHalt,omitempty"`
}

// Stage is a group of Applications that take a change together.
type Stage struct {
	Name        string                `json:"name"`
	Selector    *metav1.LabelSelector `json:"selector,omitempty"`
	Soak        string                `json:"soak,omitempty"`
	MaxInFlight *intstr.IntOrString   `json:"maxInFlight,omitempty"`
	Approval    bool                  `json:"approval,omitempty"`
}

// OnHalt says what becomes of the Applications that took a change which is halted.
type OnHalt string

// The values of OnHalt.
const (
	Hold     OnHalt = "Hold"
	RollBack OnHalt = "RollBack"
)

// Status is the progress of the latest change.
type Status struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	Phase              Phase `json:"phase,omitempty"`
	// Stage is the first that is not complete.
	Stage   string `json:"stage,omitempty"`
	Message string `json:"message,omitempty"`
	// Updated is the number of Applications that have the change, over the number of all.
	Updated string `json:"updated,omitempty"`
	// ID is what a person's request names. It is new with each change, each halt and each resumption.
	ID string `json:"id,omitempty"`
	// ChangedAt is when the version of an Application last moved.
	ChangedAt *metav1.Time `json:"changedAt,omitempty"`
	// Halt is the cause of a halt that is in force.
	Halt string `json:"halt,omitempty"`
	// Problems names Applications that are in no stage, or that another policy selects too.
	Problems     []string      `json:"problems,omitempty"`
	Stages       []StageStatus `json:"stages,omitempty"`
	Applications []Entry       `json:"applications,omitempty"`
}

// Phase is where a rollout or one of its stages stands.
type Phase string

// The phases. Only a stage is Pending, and only a policy Invalid.
const (
	Pending          Phase = "Pending"
	AwaitingApproval Phase = "AwaitingApproval"
	Progressing      Phase = "Progressing"
	Soaking          Phase = "Soaking"
	Complete         Phase = "Complete"
	Halted           Phase = "Halted"
	Invalid          Phase = "Invalid"
)

// StageStatus counts the Applications of a stage.
type StageStatus struct {
	Name         string `json:"name"`
	Phase        Phase  `json:"phase"`
	Applications int64  `json:"applications"`
	Updated      int64  `json:"updated"`
	InFlight     int64  `json:"inFlight"`
	Failed       int64  `json:"failed"`
}

// Waiting counts the Applications that have yet to begin.
func (s StageStatus) Waiting() int64 { return s.Applications - s.Updated - s.InFlight - s.Failed }

// Entry is one Application's part in a rollout. It names versions by hold.Digest.
type Entry struct {
	// Name is as the oars command takes it.
	Name  string `json:"name"`
	Stage string `json:"stage"`
	State State  `json:"state"`
	// Version is what the Application's spec resolves to, and Allowed says that it may be synced.
	Version string `json:"version,omitempty"`
	Allowed bool   `json:"allowed,omitempty"`
	// Recalled is when Allowed was taken back, since something else keeps it from starting. It keeps its place
	// for a while, in case a worker has not heard.
	Recalled *metav1.Time `json:"recalled,omitempty"`
	// Since is when it became Updating or Updated.
	Since *metav1.Time `json:"since,omitempty"`
	// From is what it had deployed when it was let go, and what RollBack returns it to.
	From string `json:"from,omitempty"`
	// Before is its health before the change, unless that was Healthy. It need not become better than that.
	Before api.HealthCode `json:"before,omitempty"`
	// Suspect says that it took an earlier change, and had not become Healthy when this one came.
	Suspect bool `json:"suspect,omitempty"`
	// Cause says why it has Failed, or in any other state that a halt has rolled it back.
	Cause string `json:"cause,omitempty"`
}

// State is how far one Application has got.
type State string

// The states.
const (
	// Unchanged has nothing to take, or is passed over because it was broken before.
	Unchanged State = "Unchanged"
	// Comparing has yet to show whether the change touches it.
	Comparing State = "Comparing"
	Waiting   State = "Waiting"
	Updating  State = "Updating"
	Updated   State = "Updated"
	Failed    State = "Failed"
)

// InFlight reports whether the Application counts against maxInFlight.
func (e Entry) InFlight() bool {
	return e.State == Updating || e.State == Waiting && (e.Allowed || e.Recalled != nil)
}

// Underway reports whether a change has begun to roll out and has neither ended nor been halted.
func (s Status) Underway() bool {
	return s.Phase == Progressing || s.Phase == Soaking || s.Phase == AwaitingApproval
}
