package view

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/pause"
	"github.com/oars-cd/oars/internal/server/report"
	"github.com/oars-cd/oars/internal/testbed/appbed"
	"github.com/oars-cd/oars/queue"
)

var now = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

func withCondition(kind api.ConditionType, message string) appbed.Edit {
	return func(app *api.Application) {
		app.Status.Conditions = append(app.Status.Conditions, api.Condition{Type: kind, Message: message})
	}
}

func TestExplain(t *testing.T) {
	held := &pause.Pause{Reason: "bad commit"}
	const paused = "Oars is paused for everything: bad commit. Nothing is applied or deleted"
	for name, c := range map[string]struct {
		app   *api.Application
		held  *pause.Pause
		place *report.Application
		// want holds a part of each sentence.
		want []string
	}{
		"at rest": {app: appbed.New(appbed.InPhase(api.PhaseSucceeded, "")), place: &report.Application{ReadyWorkers: 1}, want: []string{"Nothing is outstanding."}},
		"unheard": {app: appbed.New(), want: []string{"may be out of date"}},
		"queued":  {app: appbed.New(), place: &report.Application{ReadyWorkers: 1, Record: queue.Record{State: queue.StateRunnable}}, want: []string{"about to change"}},
		"halted":  {app: appbed.New(), place: &report.Application{ReadyWorkers: 1, Halted: "Redis is new"}, want: []string{"Redis is new"}},
		"behind retries": {app: appbed.New(appbed.OutOfSync, appbed.InPhase(api.PhaseRunning, "a is invalid"), func(a *api.Application) {
			a.Status.OperationState.RetryCount, a.Status.Sync.Revision = 1, "newer"
		}), want: []string{"still trying 0123456: `oars terminate`"}},
		"new": {app: new(api.Application), want: []string{"No worker has compared it yet."}},
		"skipped": {app: appbed.New(appbed.OutOfSync, func(a *api.Application) { a.Annotations = map[string]string{api.AnnotationSkipReconcile: "true"} }),
			want: []string{"leaves it alone"}},
		"an error": {app: appbed.New(appbed.OutOfSync, withCondition(api.ComparisonError, "a.yaml, line 2")), want: []string{"ComparisonError: a.yaml, line 2"}},
		"manual":   {app: appbed.New(appbed.OutOfSync, appbed.Manual), want: []string{"Automated sync is off"}},
		"to prune": {app: appbed.New(appbed.OutOfSync, func(a *api.Application) { a.Status.Resources[0].RequiresPruning = true }), want: []string{"`oars sync --prune`"}},
		"drift":    {app: appbed.New(appbed.OutOfSync, appbed.InPhase(api.PhaseSucceeded, "")), want: []string{"self-heal is off"}},
		"due":      {app: appbed.New(appbed.OutOfSync), want: []string{"has yet to mend"}},
		"window":   {app: appbed.New(appbed.OutOfSync, withCondition(api.SyncHeldWarning, "a sync window is closed")), want: []string{"a sync window is closed"}},
		"failed": {app: appbed.New(appbed.OutOfSync, appbed.InPhase(api.PhaseFailed, "a hook failed.")),
			want: []string{"The last automated sync ended as Failed: a hook failed.", "not synced again by itself"}},
		"running":   {app: appbed.New(appbed.OutOfSync, appbed.InPhase(api.PhaseRunning, "waiting for Job a")), want: []string{"The automated sync is Running: waiting for Job a."}},
		"requested": {app: appbed.New(appbed.OutOfSync, appbed.Requested), want: []string{"The sync by ana has not begun yet."}},
		"paused":    {app: appbed.New(appbed.OutOfSync, withCondition(api.SyncHeldWarning, held.Error())), held: held, want: []string{paused}},
		"paused in a sync": {app: appbed.New(appbed.OutOfSync, appbed.InPhase(api.PhaseRunning, held.Error())), held: held,
			want: []string{paused, "is held by the pause"}},
		"deleted": {app: appbed.New(appbed.OutOfSync, func(a *api.Application) { a.DeletionTimestamp, a.Finalizers = api.Stamp(now), []string{"a/b"} }),
			want: []string{"waits for the finalizers a/b."}},
		"degraded": {app: appbed.New(func(a *api.Application) {
			a.Status.Health.Status, a.Status.Resources[0].Health = api.Degraded, &api.Health{Status: api.Degraded, Message: "no quota"}
		}), want: []string{"It is Degraded: ConfigMap shop/a: no quota."}},
		"no workers": {app: appbed.New(), place: new(report.Application), want: []string{"No worker is ready"}},
		"quarantined": {app: appbed.New(), place: &report.Application{ReadyWorkers: 1, Record: queue.Record{State: queue.StateQuarantined, Crashes: 3}},
			want: []string{"the last 3 workers"}},
		"backing off": {app: appbed.New(), place: &report.Application{ReadyWorkers: 1, Record: queue.Record{Failures: 2}}, want: []string{"after 2 failed tasks"}},
	} {
		said := AccountOf(c.app, c.held, c.place, nil).Explanation
		if assert.Len(t, said, len(c.want), name) {
			for i, part := range c.want {
				assert.Contains(t, said[i], part, name)
			}
		}
	}
}

func TestHydratedCommitThatOthersPromote(t *testing.T) {
	h := api.SourceHydrator{SyncSource: api.SyncSource{TargetBranch: "env"}, HydrateTo: &api.HydrateTo{TargetBranch: "next"}}
	current := &api.Hydration{Phase: api.Hydrated, HydratedSHA: appbed.Commit, SourceHydrator: h}
	app := appbed.New(func(app *api.Application) {
		app.Spec.SourceHydrator, app.Status.SourceHydrator = &h, &api.HydratorStatus{CurrentOperation: current}
	})
	assert.Empty(t, explainHydration(app))
	current.HydratedSHA = "newer"
	assert.Contains(t, explainHydration(app), "hydrated to branch next and syncs from env")
}
