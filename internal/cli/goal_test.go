package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/oars-cd/oars/internal/api"
)

func TestGoal(t *testing.T) {
	compared := func(app *api.Application) { app.Status.Sync.ComparedTo.Source = app.Spec.Source }
	degraded := func(app *api.Application) { app.Status.Health.Status = api.Degraded }
	deleted := func(app *api.Application) { app.DeletionTimestamp = api.Stamp(time.Now()) }
	skipped := func(app *api.Application) { app.Annotations = map[string]string{api.AnnotationSkipReconcile: "true"} }
	ignored := func(app *api.Application) {
		app.Status.Sync.ComparedTo.IgnoreDifferences = []api.IgnoreDifference{{Kind: "ConfigMap"}}
	}
	ignores := func(app *api.Application) { app.Spec.IgnoreDifferences = []api.IgnoreDifference{{Kind: "ConfigMap"}} }
	hydrated := func(app *api.Application) {
		app.Spec.SourceHydrator = &api.SourceHydrator{SyncSource: api.SyncSource{TargetBranch: "env", Path: "web"}}
		app.Status.Sync.ComparedTo.Source = new(app.Spec.SourceHydrator.Synced())
		app.Status.SourceHydrator = &api.HydratorStatus{CurrentOperation: &api.Hydration{
			Phase: api.Hydrated, DrySHA: "abcdef012", HydratedSHA: commit, SourceHydrator: *app.Spec.SourceHydrator}}
	}
	both, at := goal{synced: true, healthy: true}, goal{revision: commit[:7]}
	for name, c := range map[string]struct {
		goal goal
		app  *api.Application
		want result
	}{
		"there":                {both, application(compared), resultSucceeded},
		"an earlier spec":      {both, application(), resultRequested},
		"a sync is to come":    {both, application(compared, requested), resultRequested},
		"being deleted":        {both, application(compared, deleted), resultRequested},
		"nothing compares it":  {both, application(compared, skipped), resultRequested},
		"no longer ignored":    {both, application(compared, ignored), resultRequested},
		"still ignored":        {both, application(compared, ignored, ignores), resultSucceeded},
		"degraded":             {both, application(compared, degraded), resultRequested},
		"only synced":          {goal{synced: true}, application(compared, degraded), resultSucceeded},
		"at the revision":      {at, application(compared), resultSucceeded},
		"seen and not synced":  {at, application(compared, outOfSync), resultRequested},
		"at the dry commit":    {goal{revision: "abcdef0"}, application(hydrated), resultSucceeded},
		"another dry commit":   {goal{revision: "abcdef1"}, application(hydrated), resultRequested},
		"another revision":     {goal{revision: "abcdef0"}, application(compared), resultRequested},
		"too short a revision": {goal{revision: "01"}, application(compared), resultRequested},
		"its sync failed":      {at, application(compared, inPhase(api.PhaseFailed, "")), resultFailed},
		"an older sync failed": {goal{revision: "abcdef0"}, application(compared, inPhase(api.PhaseFailed, "")), resultRequested},
	} {
		got, _ := c.goal.judge(nil, c.app)
		assert.Equal(t, c.want, got, name)
	}
}
