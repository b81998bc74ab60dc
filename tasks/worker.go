// Package tasks is what a worker does with one Application while it holds the queue's lease:
// refresh it, take one step of its sync, or take one step of its deletion.
//
// A task keeps nothing for the next one. It reads the Application from the API server, and what it
// decides is in the status before it lets go, so any worker can continue. It never waits: where it
// would, it asks the queue for a later task and leaves.
//
// Start with task.go, then refresh.go, sync.go and delete.go. They gather facts and carry out verdicts.
// The verdicts come from pure functions under internal/reconcile: autosync, operation and plan.
package tasks

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/argocd/controller"
	"github.com/oars-cd/oars/internal/argocd/uicache"
	"github.com/oars-cd/oars/internal/config/fleet"
	"github.com/oars-cd/oars/internal/config/pause"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/kube/events"
	"github.com/oars-cd/oars/internal/manifests/render"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/reconcile/apply"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/handover"
	"github.com/oars-cd/oars/internal/reconcile/hold"
	"github.com/oars-cd/oars/internal/reconcile/operation"
	"github.com/oars-cd/oars/internal/reconcile/status"
	"github.com/oars-cd/oars/internal/store/cache"
	"github.com/oars-cd/oars/internal/store/seal"
	"github.com/oars-cd/oars/queue"
	"github.com/oars-cd/oars/statecache"
)

// Options holds what a Worker is made of.
type Options struct {
	Fleet        fleet.Fleet
	Applications *api.Client
	Settings     *settings.Store
	Pauses       *pause.Watcher
	// ArgoCDController says whether Argo CD's own controller is running.
	ArgoCDController *controller.Watch
	Clusters         *cluster.Pool
	Sources          *source.Store
	Renderer         *render.Renderer
	State            *statecache.Reader
	Cache            *cache.Cache
	Sealer           *seal.Sealer
	Applier          *apply.Applier
	Handover         *handover.Coordinator
	Queue            *queue.Queue
	Events           *events.Recorder
	// Holders can keep an Application from a change.
	Holders hold.Holders
	// UICache is nil unless argocd-server's keys are to be written. With it, the health of each object is
	// kept in the status only if PersistHealth is set.
	UICache       *uicache.Cache
	PersistHealth bool

	// Slots is how many tasks run at once. A slow cluster gets at most half.
	Slots int
	// StepLimit is how long a step may take before it counts as a stall. A render also gets
	// RenderLimit, and a step over many objects more in proportion.
	StepLimit, RenderLimit time.Duration
	Operations             operation.Limits
	HealBackoff            policy.HealBackoff
	// ServerSideDiff is for Applications whose compare options do not say.
	ServerSideDiff bool

	Clock      clock.PassiveClock
	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// Worker runs tasks. It is safe for concurrent use.
type Worker struct {
	opts      Options
	evaluator *evaluate.Evaluator
	metrics   *metrics
	shares    *shares
	wakers    *wakers
	rules     atomic.Pointer[compiledRules]
	refusals  status.Refusals
}

type compiledRules struct {
	digest string
	*compare.Rules
}

// New returns a Worker.
func New(opts Options) *Worker {
	return &Worker{
		opts: opts, evaluator: &evaluate.Evaluator{Sources: opts.Sources, Renderer: opts.Renderer, Live: opts.State, Cache: opts.Cache, DiffCaches: evaluate.NewDiffCaches(), Impersonate: true},
		metrics: newMetrics(opts.Registerer), shares: newShares(opts.Slots), wakers: newWakers(opts.Queue, opts.Logger),
	}
}

// Handle is the queue's handler.
func (w *Worker) Handle(ctx context.Context, claim *queue.Task) queue.Result {
	t := w.newTask(claim)
	return t.result(t.run(cluster.WithFence(ctx, t.fence)))
}

// ReportStall records a stalled task as an Event on its Application.
func (w *Worker) ReportStall(stall queue.Stall) {
	if stall.App == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	namespace, name := splitID(stall.App)
	app, err := w.opts.Applications.Get(ctx, namespace, name)
	if err != nil {
		// The API server may be what stalled. The Event then goes by name alone.
		app = new(api.Application)
		app.Namespace, app.Name = namespace, name
	}
	message := fmt.Sprintf("Step %q made no progress for %s", stall.Step, stall.For.Round(time.Second))
	if stall.Server != "" {
		message += " on " + stall.Server
	}
	w.opts.Events.Warning(app, events.Stalled, message+". The Application was freed for another worker.")
}

func (w *Worker) now() time.Time { return w.opts.Clock.Now() }

func (w *Worker) rulesFor(s *settings.Settings) *compare.Rules {
	compiled := w.rules.Load()
	if compiled == nil || compiled.digest != s.Digest {
		compiled = &compiledRules{s.Digest, compare.NewRules(s)}
		compiled.ServerSideDiff = w.opts.ServerSideDiff
		w.rules.Store(compiled)
	}
	return compiled.Rules
}
