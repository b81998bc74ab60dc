// Package compare decides which live objects are an Application's, and whether they match what it
// rendered.
//
// Prepare turns rendered objects into targets, and Compare sets them beside the live objects. Doubt
// is never resolved in favour of Synced or of a prune: it gives Unknown and a ComparisonError. No
// message or field name holds a value from a Secret. The only I/O is the caller's: its dry runner, its store
// of verdicts and its WantedBy.
package compare

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/health"
)

// Rules are an installation's settings, compiled. They are safe for concurrent use.
type Rules struct {
	Tracker Tracker
	Health  *health.Checker
	// ServerSideDiff is the default of that compare option. Set it before the first use.
	ServerSideDiff bool

	namespace string
	resources settings.Resources
	invalid   error
	kinds     *kindRules
}

// NewRules compiles the settings. Callers keep the result until Settings.Digest changes.
func NewRules(s *settings.Settings) *Rules {
	return &Rules{
		Tracker:   Tracker{s.Tracking},
		Health:    health.NewChecker(s.Resources),
		namespace: s.Namespace,
		resources: s.Resources,
		invalid:   s.Invalid,
		kinds:     newKindRules(s.Resources),
	}
}

// Subject is an Application together with its destination.
type Subject struct {
	App       *api.Application
	Cluster   settings.Cluster
	Discovery *cluster.Discovery
	// Permits says why the project forbids an object. Nil permits all.
	Permits func(api.Key) error
	// WantedBy reports whether the Application with an ID wants an object of the cluster. With nil, the
	// answer that the status was last given stands.
	WantedBy func(ctx context.Context, id string, key api.Key) bool
}

func (s Subject) permits(key api.Key) bool { return s.Permits == nil || s.Permits(key) == nil }

// Live is what is known of the cluster. A target in neither map is known to be absent.
type Live struct {
	// Objects holds all that is marked for the Application, and whatever is under a target's key.
	// They must keep their managedFields and their last-applied annotation.
	Objects map[api.Key]*unstructured.Unstructured
	// Unknown says why an object could not be read. cluster.Transient tells whether that may pass.
	Unknown map[api.Key]error
	// Verdicts, if not nil, spares the API server the dry runs of earlier comparisons.
	Verdicts VerdictStore
	// Diffs, if not nil, spares the diffs of the last comparison.
	Diffs *DiffCache
}

// ServerSideDryRunner returns, as JSON, what a forced server-side apply of the object would store.
// It has the method of gitops-engine's interface of the same name, and is safe for concurrent use.
type ServerSideDryRunner interface {
	Run(ctx context.Context, obj *unstructured.Unstructured, manager string) (string, error)
}
