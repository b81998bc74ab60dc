package scheduler

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/handover"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/queue"
)

type edit = func(*api.Application)

// settled returns an Application that is Synced at revision abc, after the edits.
func settled(edits ...edit) *api.Application {
	app := &api.Application{Spec: api.Spec{Source: &api.Source{RepoURL: "https://git.example.com/shop", Path: "."}}}
	app.Name, app.Namespace, app.UID = "shop", "argocd", "1"
	app.Status.Sync = api.SyncStatus{Status: api.Synced, Revision: "abc", ComparedTo: api.ComparedTo{Source: app.Spec.Source}}
	app = app.DeepCopy()
	for _, e := range edits {
		e(app)
	}
	return app
}

func annotate(key, value string) edit {
	return func(a *api.Application) { a.Annotations = map[string]string{key: value} }
}

func request(a *api.Application) { a.Operation = &api.Operation{Sync: &api.SyncOperation{}} }

func phase(p api.Phase) edit {
	return func(a *api.Application) { a.Status.OperationState = &api.OperationState{Phase: p} }
}

func remove(a *api.Application) { a.DeletionTimestamp = api.Stamp(time.Unix(1, 0)) }

func summary(triggers []queue.Trigger) (all []string) {
	for _, t := range triggers {
		all = append(all, string(t.Reason)+" in "+string(t.Lane))
	}
	return all
}

func TestWhatAChangeTriggers(t *testing.T) {
	refresh, running := annotate(api.AnnotationRefresh, "normal"), phase(api.PhaseRunning)
	for name, c := range map[string]struct {
		old, app *api.Application
		want     []string
	}{
		"a new path":          {settled(), settled(func(a *api.Application) { a.Spec.Source.Path = "prod" }), []string{"spec in refresh"}},
		"automation on":       {settled(), settled(func(a *api.Application) { a.Spec.SyncPolicy = &api.SyncPolicy{Automated: &api.Automated{}} }), []string{"spec in refresh"}},
		"an approval":         {settled(), settled(annotate(api.AnnotationDeletionApproved, "now")), []string{"spec in refresh"}},
		"an erased status":    {settled(), settled(func(a *api.Application) { a.Status = api.Status{} }), []string{"spec in refresh"}},
		"a refresh":           {settled(), settled(refresh), []string{"refresh in refresh"}},
		"a refresh once more": {settled(refresh), settled(refresh), []string{"refresh in refresh"}},
		"a user's sync":       {settled(), settled(request), []string{"operation in sync"}},
		"a sync after another": {settled(phase(api.PhaseSucceeded)), settled(phase(api.PhaseSucceeded), request),
			[]string{"operation in sync"}},
		"terminate":           {settled(request, running), settled(request, phase(api.PhaseTerminating)), []string{"operation in sync"}},
		"a withdrawn request": {settled(request, running), settled(running), []string{"operation in sync"}},
		"deletion":            {settled(), settled(remove), []string{"deletion in sync"}},
		"a parent's delete":   {settled(), settled(annotate(api.AnnotationCascadeUnattended, "1")), []string{"timer in refresh"}},
		"a recreation":        {settled(), settled(func(a *api.Application) { a.UID, a.Status = "2", api.Status{} }), []string{"spec in refresh"}},

		"after a gap, at rest":  {nil, settled(), []string{"resync in resync"}},
		"after a gap, syncing":  {nil, settled(request, running), []string{"operation in sync", "resync in resync"}},
		"after a gap, deleting": {nil, settled(remove), []string{"deletion in sync", "resync in resync"}},

		"a worker begins a sync":     {settled(), settled(request, running), nil},
		"a worker ends a sync":       {settled(request, running), settled(phase(api.PhaseSucceeded)), nil},
		"a worker answers a refresh": {settled(refresh), settled(), nil},
		"a notification's mark":      {settled(), settled(annotate("notified.notifications.argoproj.io", "{}")), nil},
		"empty fields are spelled out": {settled(), settled(func(a *api.Application) {
			a.Spec.Project, a.Spec.SyncPolicy = api.DefaultProject, &api.SyncPolicy{SyncOptions: []string{}}
			a.Spec.Source.Helm = &api.Helm{Parameters: []api.HelmParameter{}}
		}), nil},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.want, summary(triggersFor(c.old, c.app))) })
	}
}

func TestAPollIsCheckedAgainstTheApplication(t *testing.T) {
	unresolved := func(a *api.Application) { a.Status.Sync.Revision = "" }
	down := answer{err: errors.New("down")}
	for name, c := range map[string]struct {
		app    *api.Application
		answer answer
		want   queue.Reason
	}{
		"the same commit":            {settled(), answer{revision: "abc"}, ""},
		"another commit":             {settled(), answer{revision: "def"}, reason.Commit},
		"a refresh is coming anyway": {settled(annotate(api.AnnotationRefresh, "normal")), answer{revision: "def"}, ""},
		"a failure that is news":     {settled(), down, reason.SourceDown},
		"a failure that is known":    {settled(unresolved), down, ""},
		"the end of a failure":       {settled(unresolved), answer{revision: "abc"}, reason.Commit},
	} {
		t.Run(name, func(t *testing.T) {
			trigger, ok := triggerIfStale(c.app, 0, c.answer)
			require.Equal(t, c.want != "", ok)
			if ok {
				require.Equal(t, c.want, trigger.Reason)
			}
		})
	}
}

func TestHeldTriggersMergeAndKeepTheFasterLane(t *testing.T) {
	first, later := newBatch(), newBatch()
	first.trigger(queue.Trigger{App: "a", Reason: reason.Operation, Lane: queue.Sync})
	first.members.Set("group", "a", "")
	for range 1000 {
		later.trigger(queue.Trigger{App: "a", Reason: reason.Operation, Lane: queue.Refresh, Detail: "latest"})
	}
	later.members.Set("group", "a", handover.Gone)

	merged := first.followedBy(later)
	require.Equal(t, []queue.Trigger{{App: "a", Reason: reason.Operation, Lane: queue.Sync, Detail: "latest"}}, merged.triggers)
	require.Equal(t, map[string]handover.Claims{"a": handover.Gone}, merged.members["group"])
}

func TestOnlyARoundThatOverrunsIsAStall(t *testing.T) {
	var p watchdog
	later := time.Now().Add(2 * stallLimit)
	require.NoError(t, p.alive(later), "idle")
	end := p.begin("listing")
	require.NoError(t, p.alive(time.Now()), "busy")
	require.ErrorContains(t, p.alive(later), "listing has made no progress")
	end()
	require.NoError(t, p.alive(later))
}

func TestOnlyARefreshWithNoTimestampCostsASecondListing(t *testing.T) {
	asked, answered := new(api.Application), new(api.Application)
	asked.Annotations = map[string]string{api.AnnotationRefresh: "normal"}
	assert.True(t, mayHaveMissedRefresh(asked, answered))
	assert.False(t, mayHaveMissedRefresh(asked, asked))
	asked.Annotations[api.AnnotationRefreshTimestamp] = "2026-01-01T00:00:00Z"
	assert.False(t, mayHaveMissedRefresh(asked, answered))
}
