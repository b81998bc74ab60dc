package scheduler

import (
	"cmp"
	"context"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/pause"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/reconcile/handover"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/queue"
)

// resyncSlices is into how many even parts the safety resync divides its interval and the fleet.
const resyncSlices = 360

// term is the state of one spell as leader.
type term struct {
	*Scheduler
	outbox *outbox
	poller *poller
	// reassign wakes the loop that assigns clusters and releases projects.
	reassign wake.Signal

	// mu orders the changes to the index, and what follows from them.
	mu          sync.Mutex
	index       *appIndex
	memberships map[string]handover.Memberships // by Application
	takeovers   takeovers
}

func newTerm(ctx context.Context, s *Scheduler) *term {
	t := &term{Scheduler: s, reassign: wake.New(), index: newAppIndex(), memberships: map[string]handover.Memberships{}, takeovers: takeovers{}}
	t.outbox = newOutbox(s.opts.Queue, handover.NewLedger(s.opts.Redis), &s.watchdog, s.log)
	t.poller = newPoller(ctx, s, t.outbox)
	return t
}

func (t *term) applicationChanged(old, app *api.Application) {
	defer t.watchdog.begin("handling a change to an Application")()
	t.mu.Lock()
	defer t.mu.Unlock()
	id, current := cmp.Or(app, old).ID(), t.opts.Settings.Current()
	if outcomeChanged(old, app) {
		for dependent := range t.index.dependents[id] {
			// Even a trigger would tell of an Application that the dependent may not know about.
			if d := t.apps.get(dependent); d != nil && (policy.AllowsDependents(old, d.Spec.ProjectName()) || policy.AllowsDependents(app, d.Spec.ProjectName())) {
				t.outbox.trigger(queue.Trigger{App: dependent, Reason: reason.Dependency, Detail: id, Lane: queue.Refresh})
			}
		}
	}
	t.outbox.trigger(t.takeovers.update(old, app)...)
	if old != nil && !t.opts.Fleet.Takes(old) {
		old = nil
	}
	if app == nil || !t.opts.Fleet.Takes(app) {
		t.place(id, placement{})
		t.regroup(id, app, current)
		if old != nil {
			// The task finds it gone, and drops its record.
			t.outbox.trigger(queue.Trigger{App: id, Reason: reason.Deletion, Detail: "gone", Lane: queue.Resync})
		}
		return
	}

	if old != nil {
		t.countSync(old, app)
	}
	triggers := triggersFor(old, app)
	if old == nil || len(triggers) > 0 {
		t.place(id, placementOf(app, current))
	}
	t.regroup(id, app, current)
	t.outbox.trigger(triggers...)
	if old != nil && mayHaveMissedRefresh(old, app) {
		// A second request while the task ran changed nothing that a watch could see.
		t.poller.recheck(id, t.index.placements[id].listings)
	}
}

func (t *term) settingsChanged(old, next *settings.Settings) {
	defer t.watchdog.begin("handling a change to the settings")()
	t.mu.Lock()
	defer t.mu.Unlock()
	var triggers []queue.Trigger
	for _, app := range t.fleet() {
		if settings.Affects(old, next, app) {
			t.place(app.ID(), placementOf(app, next))
			triggers = append(triggers, queue.Trigger{App: app.ID(), Reason: reason.Settings, Lane: queue.Refresh})
		}
	}
	t.regroupAll(next)
	t.outbox.trigger(triggers...)
	if old.PollInterval != next.PollInterval {
		t.poller.listAll()
	}
	t.reassign.Raise()
}

// pausesChanged triggers the Applications that a pause has let go of.
func (t *term) pausesChanged(old, next pause.Set) {
	// The workers' own watches need a moment to see the same change.
	const settle = 500 * time.Millisecond
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, app := range t.fleet() {
		server, project := t.index.placements[app.ID()].server, app.Spec.ProjectName()
		_, was := old.Covering(server, project)
		if _, is := next.Covering(server, project); was && !is {
			t.outbox.trigger(queue.Trigger{App: app.ID(), Reason: reason.PauseEnded, Lane: resumeLane(app), After: settle})
		}
	}
}

func resumeLane(app *api.Application) queue.Lane {
	if app.Status.Sync.Status == api.Synced && app.Operation == nil && app.DeletionTimestamp == nil {
		return queue.Resync
	}
	return queue.Refresh
}

// triggerAll raises whatever may have been lost, and tells Redis again what it may have forgotten.
func (t *term) triggerAll(why string) {
	defer t.watchdog.begin("triggering all Applications")()
	t.mu.Lock()
	defer t.mu.Unlock()
	current := t.opts.Settings.Current()
	var triggers []queue.Trigger
	for _, app := range t.fleet() {
		t.place(app.ID(), placementOf(app, current))
		triggers = append(triggers, outstanding(app, why)...)
	}
	t.regroupAll(current)
	t.listGroups()
	t.outbox.trigger(triggers...)
	t.poller.listAll()
}

// place moves an Application to its repositories and cluster.
func (t *term) place(id string, next placement) {
	was := t.index.move(id, next)
	t.poller.move(id, was.listings, next.listings)
	if was.server != next.server {
		t.reassign.Raise()
	}
}

func (t *term) fleet() []*api.Application {
	return slices.DeleteFunc(t.apps.all(), func(app *api.Application) bool { return !t.opts.Fleet.Takes(app) })
}

// resync checks each Application once an interval, in case a trigger was missed. The slices go by
// the clock, so that a change of leader neither skips nor repeats many.
func (t *term) resync(ctx context.Context) {
	period := max(t.opts.ResyncInterval/resyncSlices, time.Millisecond)
	now := func() int64 { return time.Now().UnixNano() / int64(period) }
	for done := now(); wake.Tick(ctx, max(period, time.Second).Truncate(time.Second), nil); {
		from, to := done+1, now()
		done = to
		t.mu.Lock()
		for id := range t.index.placements {
			slice := int64(crc32.ChecksumIEEE([]byte(id)) % resyncSlices)
			if from+(slice-from%resyncSlices+resyncSlices)%resyncSlices <= to {
				t.outbox.trigger(queue.Trigger{App: id, Reason: reason.Resync, Detail: "the safety resync", Lane: queue.Resync})
			}
		}
		t.mu.Unlock()
	}
}

// assignClusters assigns clusters and releases projects. A round in which nothing changed does no I/O.
func (t *term) assignClusters(ctx context.Context) {
	for more := true; more; more = wake.Tick(ctx, time.Second, t.reassign) {
		end := t.watchdog.begin("assigning clusters")
		current := t.opts.Settings.Current()
		t.mu.Lock()
		servers := t.index.servers(current)
		t.mu.Unlock()
		if err := t.replicas.assign(ctx, servers); err != nil && ctx.Err() == nil {
			t.log.Warn("clusters could not be assigned to schedulers", "error", err)
		}
		t.releaseProjects(ctx, current)
		end()
	}
}

// releaseProjects lets go of projects that are being deleted and that no Application uses.
func (t *term) releaseProjects(ctx context.Context, current *settings.Settings) {
	if t.opts.Stock.Running() != "" {
		return
	}
	for _, project := range current.Projects() {
		if project.DeletionTimestamp == nil || !slices.Contains(project.Finalizers, api.FinalizerResources) || t.apps.watch.Fresh() != nil {
			continue
		}
		used := slices.ContainsFunc(t.apps.all(), func(app *api.Application) bool {
			return t.opts.Fleet.Covers(app.Namespace) && app.Spec.ProjectName() == project.Name
		})
		if used {
			continue
		}
		rest := slices.DeleteFunc(slices.Clone(project.Finalizers), func(f string) bool { return f == api.FinalizerResources })
		if err := t.opts.Applications.SetProjectFinalizers(ctx, project, rest); err != nil {
			t.log.Warn("a deleted project could not be released", "project", project.Name, "error", err)
		}
	}
}
