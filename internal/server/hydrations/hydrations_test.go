package hydrations

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
	"github.com/oars-cd/oars/internal/store/reason"
)

func TestBranchIsQueuedUntilItsMembersAreAtRest(t *testing.T) {
	c, now, apps := New(hydration.Members{}, func(api.Destination) bool { return false }, nil), time.Unix(1e9, 0), map[string]*api.Application{}
	change := func(name string, edit func(*api.Application)) {
		next := &api.Application{Spec: api.Spec{SourceHydrator: &api.SourceHydrator{SyncSource: api.SyncSource{TargetBranch: "env"}}}}
		if next.Namespace, next.Name = "argocd", name; apps[name] != nil {
			next = apps[name].DeepCopy()
		}
		edit(next)
		c.Changed(apps[name], next)
		apps[name] = next
	}
	after := func(d time.Duration) []work {
		now = now.Add(d)
		return c.takeDue(now)
	}
	succeed := func(app *api.Application) { hydration.Succeed(app, "dry", "tip", now) }

	change("web", func(*api.Application) {})
	change("db", succeed)
	due := after(0)
	require.Len(t, due, 1)
	assert.Equal(t, []string{"argocd/db", "argocd/web"}, due[0].members)

	change("web", func(app *api.Application) { hydration.Begin(app, "dry", now) })
	assert.Empty(t, after(time.Second), "a worker's own write")
	assert.Len(t, after(remindAfter), 1, "the worker may be lost")

	change("web", func(app *api.Application) { hydration.Fail(app, "dry", errors.New("no"), now) })
	assert.Empty(t, after(remindAfter))
	assert.Len(t, after(retryAfter), 1)
	c.Retry(reason.Settings)
	assert.Len(t, after(0), 1)
	c.Changed(apps["db"], nil)
	assert.Len(t, after(0), 1, "the member that left may have been the cause")

	change("web", succeed)
	c.Retry(reason.Settings)
	assert.Empty(t, after(time.Hour))
	change("web", func(app *api.Application) { app.Annotations[api.AnnotationHydrate] = "normal" })
	assert.Len(t, after(0), 1)

	c.Changed(apps["web"], nil)
	assert.Empty(t, c.branches)
}

func TestMemberOnASkippedClusterIsAtRest(t *testing.T) {
	skipped, now := true, time.Unix(1e9, 0)
	c := New(hydration.Members{}, func(to api.Destination) bool { return skipped && to.Name == "far" }, nil)
	c.Changed(nil, &api.Application{Spec: api.Spec{Destination: api.Destination{Name: "far"}, SourceHydrator: new(api.SourceHydrator)}})
	c.takeDue(now)
	c.Retry(reason.Settings)
	assert.Empty(t, c.takeDue(now.Add(time.Hour)))
	skipped = false
	assert.Len(t, c.takeDue(now.Add(time.Hour)), 1)
}
