package view

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/pause"
	"github.com/oars-cd/oars/internal/server/report"
	"github.com/oars-cd/oars/queue"
)

const commit = "0123456789abcdef0123456789abcdef01234567"

var now = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

type edit = func(*api.Application)

// application is Synced, Healthy and automated, with neither pruning nor self-heal, before the edits.
func application(edits ...edit) *api.Application {
	app := &api.Application{
		ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: "web"},
		Spec:       api.Spec{Source: &api.Source{RepoURL: "https://git.test/a"}, SyncPolicy: &api.SyncPolicy{Automated: new(api.Automated)}},
		Status: api.Status{
			Sync: api.SyncStatus{Status: api.Synced, Revision: commit}, Health: api.AppHealth{Status: api.Healthy},
			Resources: []api.ResourceStatus{{Kind: "ConfigMap", Namespace: "shop", Name: "a", Status: api.Synced}},
		},
	}
	for _, edit := range edits {
		edit(app)
	}
	return app
}

func outOfSync(app *api.Application) {
	app.Status.Sync.Status, app.Status.Resources[0].Status = api.OutOfSync, api.OutOfSync
}

func manual(app *api.Application) { app.Spec.SyncPolicy.Automated = nil }

func requested(app *api.Application) {
	app.Operation = &api.Operation{InitiatedBy: api.Initiator{Username: "ana"}}
}

func inPhase(phase api.Phase, message string) edit {
	return func(app *api.Application) {
		operation := api.Operation{InitiatedBy: api.Initiator{Automated: true}}
		app.Status.OperationState = &api.OperationState{Operation: operation, Phase: phase, Message: message, SyncResult: &api.SyncResult{Revision: commit}}
		if !phase.Finished() {
			app.Operation = &operation
		}
	}
}

func withCondition(kind api.ConditionType, message string) edit {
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
		"at rest": {app: application(inPhase(api.PhaseSucceeded, "")), place: &report.Application{ReadyWorkers: 1}, want: []string{"Nothing is outstanding."}},
		"unheard": {app: application(), want: []string{"may be out of date"}},
		"queued":  {app: application(), place: &report.Application{ReadyWorkers: 1, Record: queue.Record{State: queue.StateRunnable}}, want: []string{"about to change"}},
		"halted":  {app: application(), place: &report.Application{ReadyWorkers: 1, Halted: "Redis is new"}, want: []string{"Redis is new"}},
		"behind retries": {app: application(outOfSync, inPhase(api.PhaseRunning, "a is invalid"), func(a *api.Application) {
			a.Status.OperationState.RetryCount, a.Status.Sync.Revision = 1, "newer"
		}), want: []string{"still trying 0123456: `oars terminate`"}},
		"new": {app: new(api.Application), want: []string{"No worker has compared it yet."}},
		"skipped": {app: application(outOfSync, func(a *api.Application) { a.Annotations = map[string]string{api.AnnotationSkipReconcile: "true"} }),
			want: []string{"leaves it alone"}},
		"an error": {app: application(outOfSync, withCondition(api.ComparisonError, "a.yaml, line 2")), want: []string{"ComparisonError: a.yaml, line 2"}},
		"manual":   {app: application(outOfSync, manual), want: []string{"Automated sync is off"}},
		"to prune": {app: application(outOfSync, func(a *api.Application) { a.Status.Resources[0].RequiresPruning = true }), want: []string{"`oars sync --prune`"}},
		"drift":    {app: application(outOfSync, inPhase(api.PhaseSucceeded, "")), want: []string{"self-heal is off"}},
		"due":      {app: application(outOfSync), want: []string{"has yet to mend"}},
		"window":   {app: application(outOfSync, withCondition(api.SyncHeldWarning, "a sync window is closed")), want: []string{"a sync window is closed"}},
		"failed": {app: application(outOfSync, inPhase(api.PhaseFailed, "a hook failed.")),
			want: []string{"The last automated sync ended as Failed: a hook failed.", "not synced again by itself"}},
		"running":   {app: application(outOfSync, inPhase(api.PhaseRunning, "waiting for Job a")), want: []string{"The automated sync is Running: waiting for Job a."}},
		"requested": {app: application(outOfSync, requested), want: []string{"The sync by ana has not begun yet."}},
		"paused":    {app: application(outOfSync, withCondition(api.SyncHeldWarning, held.Error())), held: held, want: []string{paused}},
		"paused in a sync": {app: application(outOfSync, inPhase(api.PhaseRunning, held.Error())), held: held,
			want: []string{paused, "is held by the pause"}},
		"deleted": {app: application(outOfSync, func(a *api.Application) { a.DeletionTimestamp, a.Finalizers = api.Stamp(now), []string{"a/b"} }),
			want: []string{"waits for the finalizers a/b."}},
		"degraded": {app: application(func(a *api.Application) {
			a.Status.Health.Status, a.Status.Resources[0].Health = api.Degraded, &api.Health{Status: api.Degraded, Message: "no quota"}
		}), want: []string{"It is Degraded: ConfigMap shop/a: no quota."}},
		"no workers": {app: application(), place: new(report.Application), want: []string{"No worker is ready"}},
		"quarantined": {app: application(), place: &report.Application{ReadyWorkers: 1, Record: queue.Record{State: queue.StateQuarantined, Crashes: 3}},
			want: []string{"the last 3 workers"}},
		"backing off": {app: application(), place: &report.Application{ReadyWorkers: 1, Record: queue.Record{Failures: 2}}, want: []string{"after 2 failed tasks"}},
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
	current := &api.Hydration{Phase: api.Hydrated, HydratedSHA: commit, SourceHydrator: h}
	app := application(func(app *api.Application) {
		app.Spec.SourceHydrator, app.Status.SourceHydrator = &h, &api.HydratorStatus{CurrentOperation: current}
	})
	assert.Empty(t, explainHydration(app))
	current.HydratedSHA = "newer"
	assert.Contains(t, explainHydration(app), "hydrated to branch next and syncs from env")
}
