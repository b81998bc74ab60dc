package scheduler

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/testbed/appbed"
)

func TestAChangeInATakerTriggersThoseThatLeaveItAnObject(t *testing.T) {
	all, taker := takeovers{}, appbed.New()
	former := appbed.New(func(app *api.Application) {
		app.Name, app.Status.Conditions = "old", []api.Condition{{Type: api.SharedResourceWarning, Message: "ConfigMap/a is part of applications " +
			"argocd/old and web. Application argocd/web took it over and still wants it, so only a manual sync takes it back"}}
	})
	require.Empty(t, all.update(nil, former))
	require.Empty(t, all.update(taker, taker))
	for _, changed := range []*api.Application{appbed.New(appbed.OutOfSync), nil} {
		triggers := all.update(taker, changed)
		require.Len(t, triggers, 1)
		require.Equal(t, "argocd/old", triggers[0].App)
	}
	all.update(former, nil)
	require.Empty(t, all)
}
