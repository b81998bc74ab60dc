package status

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/operation"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

type edit = func(*api.Application)

func edited(app *api.Application, edits ...edit) *api.Application {
	app = app.DeepCopy()
	for _, e := range edits {
		e(app)
	}
	return app
}

func idle() *api.Application {
	app := &api.Application{Spec: api.Spec{Source: &api.Source{RepoURL: "https://git.example.com/shop", Path: "."}}}
	app.Name, app.Namespace, app.UID = "shop", "argocd", "1"
	app.Status.Sync.Status = api.OutOfSync
	return app
}

func request(user string) edit {
	return func(a *api.Application) {
		a.Operation = &api.Operation{Sync: &api.SyncOperation{}, InitiatedBy: api.Initiator{Username: user}}
	}
}

func begin(a *api.Application) { a.Status.OperationState = operation.Begin(*a.Operation, nil, noon) }

func phase(p api.Phase) edit { return func(a *api.Application) { a.Status.OperationState.Phase = p } }

func progress(a *api.Application) { a.Status.OperationState.Message = "wave 1" }

func succeed(a *api.Application) {
	a.Operation, a.Status.OperationState.Phase, a.Status.Sync.Status = nil, api.PhaseSucceeded, api.Synced
	a.Status.History = []api.HistoryEntry{{Revision: "abc"}}
}

func ask(how string) edit {
	return func(a *api.Application) { a.Annotations = map[string]string{api.AnnotationRefresh: how} }
}

func askAt(timestamp string) edit {
	return func(a *api.Application) {
		a.Annotations = map[string]string{api.AnnotationRefresh: api.RefreshNormal, api.AnnotationRefreshTimestamp: timestamp}
	}
}

func answer(a *api.Application)   { a.Annotations, a.Status.Sync.Status = nil, api.Synced }
func label(a *api.Application)    { a.Labels = map[string]string{"team": "a"} }
func movePath(a *api.Application) { a.Spec.Source.Path = "prod" }
func remove(a *api.Application)   { a.DeletionTimestamp = api.Stamp(noon) }

func finalizers(names ...string) edit { return func(a *api.Application) { a.Finalizers = names } }

func TestMergeKeepsBothSides(t *testing.T) {
	hydrate := func(a *api.Application) {
		a.Status.SourceHydrator = &api.HydratorStatus{LastComparedDryRevision: "dry"}
	}
	told := func(a *api.Application) { a.Annotations = map[string]string{api.AnnotationCascadeUnattended: "1"} }
	running := []edit{request("ann"), begin}
	for name, c := range map[string]struct{ base, ours, theirs, want []edit }{
		"a label beside a comparison": {
			base: []edit{ask("normal")}, ours: []edit{answer}, theirs: []edit{label}, want: []edit{answer, label}},
		"a refresh request that came during the task stays": {
			ours: []edit{answer}, theirs: []edit{ask("normal")}, want: []edit{answer, ask("normal")}},
		"a request that became hard stays": {
			base: []edit{ask("normal")}, ours: []edit{answer}, theirs: []edit{ask("hard")}, want: []edit{answer, ask("hard")}},
		"a request that was renewed stays": {
			base: []edit{askAt("1")}, ours: []edit{answer}, theirs: []edit{askAt("2")}, want: []edit{answer, askAt("2")}},
		"a request goes with its timestamp": {
			base: []edit{askAt("1")}, ours: []edit{answer}, theirs: []edit{label}, want: []edit{answer, label}},
		"an operation that came during a refresh stays": {
			ours: []edit{answer}, theirs: []edit{request("ann")}, want: []edit{answer, request("ann")}},
		"terminate outranks progress": {
			base: running, ours: []edit{progress}, theirs: []edit{phase(api.PhaseTerminating)},
			want: []edit{progress, phase(api.PhaseTerminating)}},
		"a finished operation outranks terminate": {
			base: running, ours: []edit{succeed}, theirs: []edit{phase(api.PhaseTerminating)}, want: []edit{succeed}},
		"a finished operation clears a request that was patched over its own": {
			base: running, ours: []edit{succeed}, theirs: []edit{request("bob")}, want: []edit{succeed}},
		"a new spec keeps the step's result, but not its Synced": {
			base: running, ours: []edit{succeed}, theirs: []edit{movePath},
			want: []edit{succeed, movePath, func(a *api.Application) { a.Status.Sync.Status = api.OutOfSync }}},
		"a hydration that ended during the task stays": {
			ours: []edit{answer}, theirs: []edit{hydrate}, want: []edit{answer, hydrate}},
		"a parent's word stays if its delete lands while the child withdraws it": {
			base: []edit{told}, ours: []edit{answer}, theirs: []edit{remove}, want: []edit{answer, told, remove}},
		"finalizers merge": {
			base: []edit{finalizers("a", "b")}, ours: []edit{finalizers("b", "c")}, theirs: []edit{finalizers("a", "b", "d")},
			want: []edit{finalizers("b", "d", "c")}},
		"hook finalizers are left alone once deletion has begun": {
			base: []edit{finalizers("a")}, ours: []edit{finalizers("b")}, theirs: []edit{remove}, want: []edit{remove}},
	} {
		t.Run(name, func(t *testing.T) {
			base := edited(idle(), c.base...)
			merged, ok := merge(base, edited(base, c.ours...), edited(base, c.theirs...), time.Time{})
			require.True(t, ok)
			if len(merged.Annotations) == 0 {
				merged.Annotations = nil
			}
			require.Equal(t, edited(base, c.want...), merged)
		})
	}
}

func TestMergeDropsOutdatedWork(t *testing.T) {
	running := []edit{request("ann"), begin}
	automated := []edit{request(""), begin}
	for name, c := range map[string]struct{ base, ours, theirs []edit }{
		"the Application was recreated":            {ours: []edit{answer}, theirs: []edit{func(a *api.Application) { a.UID = "2" }}},
		"the spec changed under a comparison":      {ours: []edit{answer}, theirs: []edit{movePath}},
		"the spec changed under an automated sync": {ours: automated, theirs: []edit{movePath}},
		"a user's sync came first":                 {ours: automated, theirs: []edit{request("ann")}},
		"deletion began":                           {ours: automated, theirs: []edit{remove}},
		"the request was withdrawn": {
			base: []edit{request("ann")}, ours: []edit{begin}, theirs: []edit{func(a *api.Application) { a.Operation = nil }}},
		"another worker finished the operation": {base: running, ours: []edit{progress}, theirs: []edit{succeed}},
		"another worker took a step":            {base: running, ours: []edit{succeed}, theirs: []edit{progress}},
	} {
		t.Run(name, func(t *testing.T) {
			base := edited(idle(), c.base...)
			_, ok := merge(base, edited(base, c.ours...), edited(base, c.theirs...), time.Time{})
			require.False(t, ok)
		})
	}
}
