package scheduler

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/fleet"
	"github.com/oars-cd/oars/internal/reconcile/handover"
	"github.com/oars-cd/oars/internal/reconcile/rollout"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/internal/watch"
)

// applications is this replica's view of all Applications, less the bulk of their status.
type applications struct {
	watch      *watch.Guarded
	store      cache.Store
	controller cache.Controller
	// onMember is set while rollouts need their members.
	onMember atomic.Pointer[func(old, m *rollout.Member)]
}

// cached is an entry of the store.
type cached struct {
	*api.Application
	// member sums up the whole Application. It is nil unless rollouts have needed that.
	member atomic.Pointer[rollout.Member]
}

// newApplications calls changed for each change, in order, with nil for a side that does not exist.
func newApplications(client *api.Client, f fleet.Fleet, changed func(old, app *api.Application)) *applications {
	a := &applications{watch: watch.Guard(client.Applications(f.Watched()), 0)}
	handle := func(old, obj any) {
		changed(asApplication(old), asApplication(obj))
		if tell := a.onMember.Load(); tell != nil {
			(*tell)(asMember(f, old), asMember(f, obj))
		}
	}
	a.store, a.controller = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: a.watch,
		ObjectType:    new(api.Application),
		Transform:     a.transform,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(obj any) { handle(nil, obj) },
			UpdateFunc: handle,
			DeleteFunc: func(old any) { handle(old, nil) },
		},
	})
	return a
}

func (a *applications) transform(obj any) (any, error) {
	app, ok := obj.(*api.Application)
	if !ok {
		return obj, nil
	}
	entry := &cached{Application: app}
	if a.onMember.Load() != nil {
		entry.member.Store(rollout.MemberOf(app))
	}
	trimForCache(app)
	return entry, nil
}

func asCached(obj any) *cached {
	if last, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = last.Obj
	}
	entry, _ := obj.(*cached)
	return entry
}

func asApplication(obj any) *api.Application {
	if entry := asCached(obj); entry != nil {
		return entry.Application
	}
	return nil
}

// trimForCache drops what grows with an Application's objects and history, none of which raises a trigger.
// It keeps the resources that a handover needs, of which there are usually none.
func trimForCache(app *api.Application) {
	delete(app.Annotations, corev1.LastAppliedConfigAnnotation)
	app.Status.Resources, app.Status.History, app.Status.Summary = handover.Contested(&app.Status), nil, api.Summary{}
	if state := app.Status.OperationState; state != nil && state.SyncResult != nil {
		state.SyncResult = &api.SyncResult{Revision: state.SyncResult.Revision, Revisions: state.SyncResult.Revisions}
	}
}

func (a *applications) run(ctx context.Context) { a.controller.RunWithContext(ctx) }

func (a *applications) listed() bool { return a.controller.HasSynced() }

func (a *applications) awaitListed(ctx context.Context) bool { return await(ctx, a.listed) }

func await(ctx context.Context, done func() bool) bool {
	for !done() {
		if !wake.Sleep(ctx, 20*time.Millisecond, nil) {
			return false
		}
	}
	return true
}

// get returns an Application by its ID, or nil.
func (a *applications) get(id string) *api.Application {
	obj, _, _ := a.store.GetByKey(id) // An informer's store has no errors.
	return asApplication(obj)
}

func (a *applications) all() []*api.Application {
	objects := a.store.List()
	apps := make([]*api.Application, len(objects))
	for i, obj := range objects {
		apps[i] = asApplication(obj)
	}
	return apps
}
