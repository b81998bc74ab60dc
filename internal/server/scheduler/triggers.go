package scheduler

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/queue"
)

// deleteLandsWithin is how long a parent's delete may take, with admission webhooks, before a task is due to undo its annotations.
const deleteLandsWithin = 30 * time.Second

// triggersFor says what a change to an Application calls for. Old is nil for one that is new to
// Oars. A worker's own writes call for nothing, which is what lets an Application come to rest.
func triggersFor(old, app *api.Application) []queue.Trigger {
	if old == nil || old.UID != app.UID {
		return outstanding(app, "first seen")
	}
	triggers := requests(app)
	add := func(why queue.Reason, lane queue.Lane, detail string) {
		triggers = append(triggers, queue.Trigger{App: app.ID(), Reason: why, Lane: lane, Detail: detail})
	}
	switch {
	case !sameSpec(old.Spec, app.Spec) || old.Unreadable != app.Unreadable:
		add(reason.Spec, queue.Refresh, "the spec changed")
	case !maps.Equal(taskAnnotations(old), taskAnnotations(app)):
		add(reason.Spec, queue.Refresh, "an annotation changed")
	case guard.Answered(old, app):
		add(reason.Spec, queue.Refresh, "a hold was answered")
	case old.Status.Condition(api.RollbackWarning) != app.Status.Condition(api.RollbackWarning):
		add(reason.Spec, queue.Refresh, "a rollback began or ended")
	case old.Adopted() != app.Adopted():
		add(reason.Spec, queue.Refresh, "it was adopted, or is no longer")
	case old.Status.Sync.Status != "" && app.Status.Sync.Status == "":
		add(reason.Spec, queue.Refresh, "the status was erased")
	}
	switch {
	case terminating(app) && !terminating(old):
		add(reason.Operation, queue.Sync, "terminate")
	case app.Status.OperationState.Active() && app.Operation == nil && old.Operation != nil:
		add(reason.Operation, queue.Sync, "the operation was removed")
	}
	if app.DeletionTimestamp != nil && old.DeletionTimestamp == nil {
		add(reason.Deletion, queue.Sync, "")
	}
	// This goes by state, since a task whose write meets a conflict leaves the annotations.
	if len(guard.UnusedDelegations(app)) > 0 {
		triggers = append(triggers, queue.Trigger{App: app.ID(), Reason: reason.Timer, Lane: queue.Refresh, After: deleteLandsWithin,
			Detail: "its parent was about to delete it"})
	}
	return triggers
}

// outstanding returns the triggers of an Application whose earlier ones may have been lost. There is
// always at least one, since the settings or the cluster may have changed meanwhile.
func outstanding(app *api.Application, why string) []queue.Trigger {
	triggers := requests(app)
	add := func(r queue.Reason, lane queue.Lane) {
		triggers = append(triggers, queue.Trigger{App: app.ID(), Reason: r, Lane: lane, Detail: why})
	}
	compared := &app.Status.Sync.ComparedTo
	switch {
	case app.DeletionTimestamp != nil:
		add(reason.Deletion, queue.Sync)
	case app.Status.OperationState.Active():
		add(reason.Operation, queue.Sync)
	}
	if !api.SameSources(app.Spec.AllSources(), compared.AllSources()) || app.Spec.Destination != compared.Destination {
		add(reason.Spec, queue.Refresh)
	} else {
		add(reason.Resync, queue.Resync)
	}
	return triggers
}

// requests returns the triggers of a refresh or an operation that no worker has answered yet. They
// go by state and not by change: after a break in the watch, a second request looks like the first.
func requests(app *api.Application) (triggers []queue.Trigger) {
	if how := app.RefreshRequest(); how != "" {
		triggers = append(triggers, queue.Trigger{App: app.ID(), Reason: reason.Request, Lane: queue.Refresh, Detail: how})
	}
	if op := app.Operation; op != nil && !app.Status.OperationState.Active() {
		lane := queue.Sync
		if op.InitiatedBy.Automated {
			lane = queue.Refresh
		}
		triggers = append(triggers, queue.Trigger{App: app.ID(), Reason: reason.Operation, Lane: lane,
			Detail: "sync by " + cmp.Or(op.InitiatedBy.Username, "an unnamed user")})
	}
	return triggers
}

func terminating(app *api.Application) bool {
	return app.Status.OperationState != nil && app.Status.OperationState.Phase == api.PhaseTerminating
}

func sameSpec(a, b api.Spec) bool {
	if a.MultiSource() != b.MultiSource() || !api.SameSources(a.AllSources(), b.AllSources()) {
		return false
	}
	rest := func(s api.Spec) api.Spec {
		policy := s.Policy()
		s.Project, s.SyncPolicy, s.Source, s.Sources, s.Info = s.ProjectName(), &policy, nil, nil, nil
		return s
	}
	return api.Same(rest(a), rest(b))
}

// taskAnnotations returns the annotations that change what a task does.
func taskAnnotations(app *api.Application) map[string]string {
	var found map[string]string
	for key, value := range app.Annotations {
		if key == api.AnnotationDeletionApproved || key == api.AnnotationCompareOptions || key == api.AnnotationDependsOn ||
			key == api.AnnotationDisposable ||
			strings.HasPrefix(key, api.AnnotationLinkPrefix) {
			if found == nil {
				found = map[string]string{}
			}
			found[key] = value
		}
	}
	return found
}

// mayHaveMissedRefresh reports whether a worker has just cleared a refresh annotation that could have
// been set a second time unseen. Argo CD 3.6 adds a timestamp, which shows each request.
func mayHaveMissedRefresh(old, app *api.Application) bool {
	return old.RefreshRequest() != "" && app.RefreshRequest() == "" && old.Annotations[api.AnnotationRefreshTimestamp] == ""
}

// outcomeChanged reports whether something changed that an Application which depends on this one
// could be waiting for.
func outcomeChanged(old, app *api.Application) bool {
	if old == nil || app == nil {
		return true
	}
	was, is := &old.Status, &app.Status
	return was.Sync.Status != is.Sync.Status || was.Health.Status != is.Health.Status ||
		was.OperationState.Active() != is.OperationState.Active() || !api.Same(was.Sync.AllRevisions(), is.Sync.AllRevisions()) ||
		old.Annotations[api.AnnotationDependsOn] != app.Annotations[api.AnnotationDependsOn] || old.Spec.Project != app.Spec.Project ||
		old.Annotations[api.AnnotationAllowDependents] != app.Annotations[api.AnnotationAllowDependents]
}
