// Package apply makes the changes that an Application asks of its cluster: one step of a sync, or
// one step of a cascading deletion.
//
// A step keeps nothing in memory. All that the next one needs is in the operation's state or in the
// cluster, so any worker can take it, and a step whose result was never saved can be taken again
// without running a hook twice. A step does not wait for health, a hook or a deletion: it says what
// it waits for and returns.
//
// Package plan decides what comes next; every request is made here, with the caller's context and so
// behind its fence. Every delete passes the gate, which reads the object first, asks package guard, and
// sends UID and resourceVersion preconditions. No message shows a value of a Secret.
package apply

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/clock"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/guard"
)

// Options configures an Applier.
type Options struct {
	Logger *slog.Logger
	// Registerer may be nil.
	Registerer prometheus.Registerer
	// Budget may be nil, for no limit.
	Budget *guard.Budget
	// Clock is the real one if nil.
	Clock clock.Clock
}

// Applier takes steps for any number of Applications at once.
type Applier struct {
	log    *slog.Logger
	budget *guard.Budget
	steps  *prometheus.CounterVec
	writes *prometheus.CounterVec
	clock  clock.Clock
}

// New returns an Applier.
func New(options Options) *Applier {
	metrics := promauto.With(options.Registerer)
	return &Applier{
		log:    options.Logger,
		budget: options.Budget,
		clock:  cmp.Or[clock.Clock](options.Clock, clock.RealClock{}),
		steps: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "oars_apply_steps_total",
			Help: "Sync steps, by the phase that they led to, or Void for one that must be taken again.",
		}, []string{"phase"}),
		writes: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "oars_apply_writes_total",
			Help: "Write requests for Applications' objects, dry runs included, by HTTP method.",
		}, []string{"method"}),
	}
}

// Target is an Application and the cluster that it deploys to. The context of each call carries the
// fence and any impersonation.
type Target struct {
	App      *api.Application
	Project  *api.AppProject
	Settings *settings.Settings
	// Instance is the Application's name in tracking marks.
	Instance  string
	Cluster   *cluster.Cluster
	Discovery *cluster.Discovery
	Rules     *compare.Rules
	// Permits applies the project's rules to an object.
	Permits func(api.Key) error
	// Rediscover asks the API server for a new Discovery.
	Rediscover func(context.Context) (*cluster.Discovery, error)
	// Generated is as in guard.Inspector.
	Generated map[api.Key]bool
}

// Inspector returns what tells the Application's data from its other objects.
func (t Target) Inspector() guard.Inspector {
	return guard.Inspector{
		App: t.App, Project: t.Project, Settings: t.Settings, Cluster: t.Cluster, Discovery: t.Discovery, Rediscover: t.Rediscover, Generated: t.Generated,
	}
}

// Sync is the input of one step.
type Sync struct {
	Target
	// State is Running or Terminating, with SyncResult pinned. It must be the state as saved: a hook
	// whose result it holds may be deleted. It is not modified.
	State *api.OperationState
	// Comparison is of the pinned revision, with live objects no older than the last step's Written.
	// It may be nil when State is Terminating.
	Comparison *compare.Result
	// SelfHeal leaves Latent drift alone.
	SelfHeal bool
	// Spare holds objects not to prune, each with the message to report.
	Spare map[api.Key]string
	// Retried says that an earlier try at this step may have written what is now found unchanged.
	Retried bool
}

// Outcome is what one step did. Phase, Message and Resources replace those of the saved state.
type Outcome struct {
	Phase     api.Phase
	Message   string
	Resources []api.ResourceResult
	// Written holds the API server's latest word on each object that the step wrote or read, with nil
	// for one that is surely gone.
	Written map[api.Key]*unstructured.Unstructured
	// Holds are the deletions that the guard has kept this step from, to be stored with it.
	Holds []guard.Hold
	// WaveEnded says that a wave was applied and a later one remains. A wave that writes nothing ends no step.
	WaveEnded bool
	// Again asks the caller to save this outcome and take the next step once After has passed, since
	// no change in the cluster may come to prompt it.
	Again bool
	After time.Duration
	// Discovery is the newest known: the Target's, unless the step had to discover kinds.
	Discovery *cluster.Discovery
}

// Progress is what one step of a deletion did.
type Progress struct {
	Done bool
	// Waiting says what for, unless Done.
	Waiting string
	// Skipped holds the delete hooks that have no namespace to run in.
	Skipped []api.Key
	// Holds are as in Outcome.
	Holds []guard.Hold
	// Written is as in Outcome, and valid also when the step returns an error.
	Written map[api.Key]*unstructured.Unstructured
}
