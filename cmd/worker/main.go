// Command worker takes Applications from the queue, and renders, compares and syncs them.
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/clock"

	_ "github.com/oars-cd/oars/cmd/internal/headroom"     // for fewer collections
	_ "github.com/oars-cd/oars/cmd/internal/slack"        // for fewer wake-ups
	_ "github.com/oars-cd/oars/cmd/internal/untranslated" // for a faster start
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/manifests/commitserver"
	"github.com/oars-cd/oars/internal/manifests/plugin"
	"github.com/oars-cd/oars/internal/manifests/render"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/reconcile/apply"
	"github.com/oars-cd/oars/internal/reconcile/dependson"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/reconcile/handover"
	"github.com/oars-cd/oars/internal/reconcile/hold"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
	"github.com/oars-cd/oars/internal/reconcile/operation"
	"github.com/oars-cd/oars/internal/reconcile/rollback"
	"github.com/oars-cd/oars/internal/reconcile/rollout"
	"github.com/oars-cd/oars/internal/server/boot"
	"github.com/oars-cd/oars/queue"
	"github.com/oars-cd/oars/statecache"
	"github.com/oars-cd/oars/tasks"
	"github.com/oars-cd/oars/tasks/hydrate"
)

type flags struct {
	boot.Flags
	slots, reservedSlots, renderChildren int
	renderMemory                         boot.Size
	renderTimeout, stepTimeout           time.Duration
	syncTimeout, waveDelay, drain        time.Duration
	healBackoff                          policy.HealBackoff
	serverSideDiff                       bool
	hydrator                             bool
	commitServer                         string
	cacheDir                             string
	sources                              source.Policy
	plugins                              plugin.Options
}

func main() {
	render.ServeIfChild()
	f := flags{renderMemory: boot.Size{Quantity: resource.MustParse("1Gi")}}
	command := &cobra.Command{
		Use:   "worker",
		Short: "Render, compare and sync the Applications that the scheduler queues",
		Long:  "A worker of Oars. It keeps no state: run as many as the queue needs, and stop any at any time.",
		RunE:  func(command *cobra.Command, _ []string) error { return run(command.Context(), &f) },
	}
	set := command.Flags()
	f.Add(set)
	set.IntVar(&f.slots, "slots", 8, "tasks that run at once")
	set.IntVar(&f.reservedSlots, "reserved-slots", 2, "further slots that only manual syncs, deletions and drift may use")
	set.IntVar(&f.renderChildren, "render-children", 0, "processes that render at once; 0 goes by the number of CPUs")
	set.DurationVar(&f.renderTimeout, "render-timeout", 90*time.Second, "limit on one render")
	set.Var(&f.renderMemory, "render-memory", "limit on the memory of all renders together")
	set.DurationVar(&f.stepTimeout, "step-timeout", 2*time.Minute, "how long a step of a task may take, plus 0.1s an object, before it counts as stalled")
	set.DurationVar(&f.syncTimeout, "sync-timeout", 0, "terminate a sync that has run this long; 0 is no limit")
	set.DurationVar(&f.waveDelay, "wave-delay", 2*time.Second, "pause after each sync wave")
	heal := policy.DefaultHealBackoff()
	set.DurationVar(&f.healBackoff.Base, "self-heal-backoff", heal.Base, "wait before an object is self-healed a second time in a row")
	set.IntVar(&f.healBackoff.Factor, "self-heal-backoff-factor", heal.Factor, "what each further self-heal multiplies that wait by")
	set.DurationVar(&f.healBackoff.Cap, "self-heal-backoff-cap", heal.Cap, "the longest such wait")
	set.BoolVar(&f.serverSideDiff, "server-side-diff", false, "compare by a dry run on the server, unless an Application says otherwise")
	set.DurationVar(&f.drain, "drain", 20*time.Second, "how long running tasks may go on after SIGTERM")
	set.StringVar(&f.cacheDir, "cache-dir", "", "`folder` for copies of repositories, which may be lost at any time; else the system's temporary folder")
	set.BoolVar(&f.hydrator, "hydrator", true, "push the manifests of Applications that have spec.sourceHydrator")
	set.StringVar(&f.commitServer, "commit-server", "", "`HOST:PORT` of Argo CD's commit-server, to push hydrated manifests; else the worker pushes")
	f.sources.Add(set)
	f.plugins.Add(set)
	boot.Main(command)
}

func (f *flags) check() error {
	var memory error
	if least := resource.MustParse("64Mi"); f.renderMemory.Cmp(least) < 0 {
		memory = fmt.Errorf("--render-memory is %s, and must be at least %s", &f.renderMemory, &least)
	}
	return errors.Join(memory, f.sources.Check(),
		boot.AtLeast("slots", f.slots, 1), boot.AtLeast("reserved-slots", f.reservedSlots, 0),
		boot.AtLeast("render-children", f.renderChildren, 0), boot.AtLeast("render-timeout", f.renderTimeout, time.Second),
		boot.AtLeast("step-timeout", f.stepTimeout, time.Second), boot.AtLeast("sync-timeout", f.syncTimeout, 0),
		boot.AtLeast("self-heal-backoff", f.healBackoff.Base, time.Second), boot.AtLeast("self-heal-backoff-factor", f.healBackoff.Factor, 1),
		boot.AtLeast("self-heal-backoff-cap", f.healBackoff.Cap, time.Second),
		boot.AtLeast("wave-delay", f.waveDelay, 0), boot.AtLeast("drain", f.drain, time.Second))
}

func run(ctx context.Context, f *flags) error {
	if err := f.check(); err != nil {
		return err
	}
	p, err := boot.Start(ctx, &f.Flags)
	if err != nil {
		return err
	}
	defer p.Close()

	sources, err := source.New(source.Options{
		Redis: p.Redis, Sealer: p.Sealer, Dir: f.cacheDir, HostRequests: f.HostRequests, Policy: &f.sources, Logger: p.Log, Registerer: p.Metrics,
	})
	if err != nil {
		return fmt.Errorf("--cache-dir: %w", err)
	}
	defer sources.Close()
	repoServer, err := p.RepoServer()
	if err != nil {
		return err
	}
	plugins, err := plugin.New(f.plugins, p.Redis)
	if err != nil {
		return err
	}
	renderer, err := render.New(render.Options{
		Sources: sources, RepoServer: repoServer, Redis: p.Redis, Sealer: p.Sealer, Logger: p.Log, Registerer: p.Metrics,
		Plugins: plugins, Backlog: p.Queue, Children: f.renderChildren, Timeout: f.renderTimeout, MemoryLimit: f.renderMemory.Value(),
	})
	if err != nil {
		return err
	}
	defer renderer.Close()

	commitServer, err := commitserver.New(f.commitServer)
	if err != nil {
		return fmt.Errorf("--commit-server: %w", err)
	}
	hydrator := hydrate.New(hydrate.Options{
		Disabled: !f.hydrator, Fleet: p.Fleet, Applications: p.Applications, Settings: p.Settings, ArgoCDController: p.ArgoCDController,
		Sources: sources, Renderer: renderer, CommitServer: commitServer, Members: hydration.Members{Redis: p.Redis, Sealer: p.Sealer},
		Redis: p.Redis, Queue: p.Queue, Events: p.Events, Logger: p.Log, Registerer: p.Metrics,
	})
	defer hydrator.Close()

	worker := tasks.New(tasks.Options{
		Fleet: p.Fleet, Applications: p.Applications, Settings: p.Settings, Clusters: p.Clusters, Queue: p.Queue, Events: p.Events, Sealer: p.Sealer,
		Pauses: p.Pauses, ArgoCDController: p.ArgoCDController, Sources: sources, Renderer: renderer, Handover: handover.New(p.Redis, p.Queue, sources, clock.RealClock{}),
		State:   statecache.NewReader(statecache.ReaderOptions{Redis: p.Redis, Sealer: p.Sealer, Logger: p.Log, Registerer: p.Metrics}),
		Applier: apply.New(apply.Options{Budget: guard.NewBudget(p.Redis), Logger: p.Log, Registerer: p.Metrics}),
		Holders: hold.Holders{
			rollback.Holder{},
			dependson.Holder{Applications: p.Applications, Sources: sources, Queue: p.Queue, Logger: p.Log},
			rollout.Holder{Policies: p.Rollouts},
		},
		Slots: f.slots, StepLimit: f.stepTimeout, RenderLimit: 2 * f.renderTimeout,
		Operations:  operation.Limits{Timeout: f.syncTimeout, WaveDelay: f.waveDelay},
		HealBackoff: f.healBackoff, ServerSideDiff: f.serverSideDiff,
		Cache: p.Cache, UICache: p.ArgoCD, PersistHealth: f.ArgoCD.PersistHealth,
		Clock: clock.RealClock{}, Logger: p.Log, Registerer: p.Metrics,
	})
	server := p.Queue.NewServer(queue.ServerOptions{
		Name: p.Name, Slots: f.slots, ReservedSlots: f.reservedSlots, Drain: f.drain, OnStall: worker.ReportStall}, hydrator.Before(worker.Handle))
	p.Ready.Add("queue", server.Ready)
	p.Live.Add("tasks", server.Alive)
	p.Live.Add("render", renderer.Alive)
	return p.Serve(ctx, server.Run)
}
