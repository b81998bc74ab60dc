package rollback

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/hold"
)

var source = &api.Source{RepoURL: "https://git.example.com/shop", Path: "shop"}

// deployed has synced the revisions in turn, and is compared with the last.
func deployed(revisions string) *api.Application {
	app := &api.Application{Spec: api.Spec{Source: source}}
	for _, revision := range strings.Fields(revisions) {
		app.Status.Sync = api.SyncStatus{Revision: revision, ComparedTo: api.ComparedTo{Source: source}}
		synced(app, revision, api.PhaseSucceeded)
	}
	return app
}

func synced(app *api.Application, revision string, phase api.Phase) {
	app.Status.OperationState = &api.OperationState{Phase: phase, SyncResult: &api.SyncResult{Source: source, Revision: revision},
		Operation: api.Operation{Sync: &api.SyncOperation{}, InitiatedBy: api.Initiator{Automated: true}}}
	if phase == api.PhaseSucceeded {
		app.Status.History = append(app.Status.History, api.HistoryEntry{ID: int64(len(app.Status.History)), Source: source, Revision: revision})
	}
}

func request(t *testing.T, app *api.Application) string {
	t.Helper()
	entry, err := Request(app, nil, "alice", time.Now())
	require.NoError(t, err)
	return entry.Revision
}

func TestTheDefaultTarget(t *testing.T) {
	app := deployed("a b c c")
	require.Equal(t, "b", request(t, app))
	synced(app, "b", api.PhaseFailed)
	require.Equal(t, "b", request(t, app), "a rollback that failed is tried again")
	require.Nil(t, app.Status.OperationState)
	synced(app, "b", api.PhaseSucceeded)
	require.Equal(t, "a", request(t, app), "a second rollback goes further back")
	synced(app, "a", api.PhaseSucceeded)
	_, err := Request(app, nil, "alice", time.Now())
	require.ErrorContains(t, err, "no earlier revision")

	app = deployed("a b")
	app.Status.Sync.Revision = "c"
	synced(app, "c", api.PhaseFailed)
	require.Equal(t, "b", request(t, app), "after a failed sync it is the last that succeeded")
}

func TestRefusals(t *testing.T) {
	for want, change := range map[string]func(*api.Application){
		"no entry 0":         func(app *api.Application) { app.Status.History = app.Status.History[1:] },
		"being deleted":      func(app *api.Application) { app.DeletionTimestamp = api.Stamp(time.Now()) },
		"a person's sync":    func(app *api.Application) { app.Operation = new(api.Operation) },
		"local manifests":    func(app *api.Application) { app.Status.History[0].Revision = "" },
		"cannot be resolved": func(app *api.Application) { app.Status.Sync.Revision = "" },
	} {
		app := deployed("a b")
		change(app)
		_, err := Request(app, new(int64(0)), "alice", time.Now())
		require.ErrorContains(t, err, want)
		require.ErrorIs(t, Release(app), ErrNone)
	}
}

func TestReleaseNamesAnotherHolder(t *testing.T) {
	app := deployed("a b")
	app.Status.Conditions = []api.Condition{{Type: api.SyncHeldWarning, Message: "The automated sync is rolled back by RolloutPolicy shop"}}
	err := Release(app)
	require.ErrorIs(t, err, ErrNone)
	require.ErrorContains(t, err, "RolloutPolicy shop")
}

func TestWhatEndsARollback(t *testing.T) {
	type app = *api.Application
	for name, c := range map[string]struct {
		change func(app)
		ends   bool
	}{
		"nothing":                   {func(app) {}, false},
		"a repository that is down": {func(a app) { a.Status.Sync.Revision = "" }, false},
		"no history is kept":        {func(a app) { synced(a, "a", api.PhaseSucceeded); a.Status.History = nil }, false},
		"a dry run":                 {func(a app) { a.Operation = &api.Operation{Sync: &api.SyncOperation{DryRun: true}} }, false},
		"a RollingSync": {func(a app) {
			a.Operation = &api.Operation{Sync: &api.SyncOperation{}, InitiatedBy: api.Initiator{Username: api.RollingSyncUser}}
		}, false},
		"a newer commit": {func(a app) { a.Status.Sync.Revision = "c" }, true},
		"another source": {func(a app) { a.Status.Sync.ComparedTo.Source = &api.Source{Path: "other"} }, true},
		"a manual sync":  {func(a app) { a.Operation = &api.Operation{Sync: &api.SyncOperation{}} }, true},
	} {
		t.Run(name, func(t *testing.T) {
			a := deployed("a b")
			request(t, a)
			c.change(a)
			verdict, err := hold.Holders{Holder{}}.Decide(t.Context(), hold.Question{App: a, Change: evaluate.Compared(a)})
			require.NoError(t, err)
			require.Equal(t, !c.ends, Holder{}.Governs(a))
			require.Equal(t, !c.ends, verdict.Holds())
			if !c.ends {
				require.Equal(t, []string{"a"}, verdict.Back.Revisions)
				require.Equal(t, "alice", verdict.By)
			}
		})
	}
}
