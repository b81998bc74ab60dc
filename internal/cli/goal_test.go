package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/testbed/appbed"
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
			Phase: api.Hydrated, DrySHA: "abcdef012", HydratedSHA: appbed.Commit, SourceHydrator: *app.Spec.SourceHydrator}}
	}
	says := func(kind api.ConditionType) appbed.Edit {
		return func(app *api.Application) { app.Status.Conditions = []api.Condition{{Type: kind, Message: "why"}} }
	}
	unknown := func(app *api.Application) { app.Status.Sync.Status = api.SyncUnknown }
	healthy := goal{healthy: true}
	both, at := goal{synced: true, healthy: true}, goal{revision: appbed.Commit[:7]}
	for name, c := range map[string]struct {
		goal goal
		app  *api.Application
		want result
	}{
		"there":                 {both, appbed.New(compared), resultSucceeded},
		"an earlier spec":       {both, appbed.New(), resultRequested},
		"a sync is to come":     {both, appbed.New(compared, appbed.Requested), resultRequested},
		"being deleted":         {both, appbed.New(compared, deleted), resultRequested},
		"nothing compares it":   {both, appbed.New(compared, skipped), resultRequested},
		"no longer ignored":     {both, appbed.New(compared, ignored), resultRequested},
		"still ignored":         {both, appbed.New(compared, ignored, ignores), resultSucceeded},
		"degraded":              {both, appbed.New(compared, degraded), resultRequested},
		"only healthy":          {healthy, appbed.New(compared, appbed.OutOfSync), resultSucceeded},
		"healthy, not rendered": {healthy, appbed.New(compared, unknown, says(api.ComparisonError)), resultRequested},
		"healthy, not compared": {healthy, appbed.New(compared, unknown), resultRequested},
		"a health check fails":  {healthy, appbed.New(compared, says(api.ComparisonError)), resultRequested},
		"an invalid spec":       {healthy, appbed.New(compared, says(api.InvalidSpecError)), resultRequested},
		"it loses its workers":  {both, appbed.New(compared, says(api.UnknownError)), resultRequested},
		"its cluster is away":   {both, appbed.New(compared, says(api.WaitingWarning)), resultRequested},
		"a mere warning":        {both, appbed.New(compared, says(api.OrphanedResourceWarning)), resultSucceeded},
		"only synced":           {goal{synced: true}, appbed.New(compared, degraded), resultSucceeded},
		"at the revision":       {at, appbed.New(compared), resultSucceeded},
		"seen and not synced":   {at, appbed.New(compared, appbed.OutOfSync), resultRequested},
		"another revision":      {goal{revision: "abcdef0"}, appbed.New(compared), resultRequested},
		"too short a revision":  {goal{revision: "01"}, appbed.New(compared), resultRequested},
		"its sync failed":       {at, appbed.New(compared, appbed.InPhase(api.PhaseFailed, "")), resultFailed},
		"an older sync failed":  {goal{revision: "abcdef0"}, appbed.New(compared, appbed.InPhase(api.PhaseFailed, "")), resultRequested},
		"at the dry commit":     {goal{revision: "abcdef0"}, appbed.New(hydrated), resultSucceeded},
		"another dry commit":    {goal{revision: "abcdef1"}, appbed.New(hydrated), resultRequested},
	} {
		got, _ := c.goal.judge(nil, c.app)
		assert.Equal(t, c.want, got, name)
	}
}
