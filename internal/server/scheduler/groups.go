package scheduler

import (
	"context"
	"maps"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/reconcile/handover"
	"github.com/oars-cd/oars/internal/wake"
)

// checkGroupsEvery is how often the leader asks whether Redis still has the handover groups.
const checkGroupsEvery = 3 * time.Second

// membershipsOf returns an Application's handover groups. One that Oars does not run, or that is
// invalid, still claims what its status says that it wants.
func membershipsOf(app *api.Application, p placement, s *settings.Settings) handover.Memberships {
	in := handover.Memberships{}
	var claims handover.Claims
	if app.DeletionTimestamp == nil && len(handover.Contested(&app.Status)) > 0 {
		if scope, problem := policy.Locate(app, s); problem == nil {
			claims = handover.ClaimsOf(handover.StatusClaims(&app.Status, scope.Permits))
			in = handover.ClusterGroups(scope.Cluster.Server, claims)
		}
	}
	if p.renders {
		maps.Copy(in, handover.RenderGroups(app, p.server, claims))
	}
	return in
}

// regroup brings the groups of an Application, which is nil if it is gone, in line with its placement
// and its status. Call it before raising a trigger, so that the task finds it in them.
func (t *term) regroup(id string, app *api.Application, current *settings.Settings) {
	var next handover.Memberships
	if app != nil && t.opts.Fleet.Covers(app.Namespace) {
		next = membershipsOf(app, t.index.placements[id], current)
	}
	was := t.memberships[id]
	for group := range was {
		if _, stays := next[group]; !stays {
			t.outbox.member(group, id, handover.Gone)
		}
	}
	for group, claims := range next {
		if before, ok := was[group]; !ok || before != claims {
			t.outbox.member(group, id, claims)
		}
	}
	if t.memberships[id] = next; len(next) == 0 {
		delete(t.memberships, id)
	}
}

func (t *term) regroupAll(current *settings.Settings) {
	for _, app := range t.apps.all() {
		t.regroup(app.ID(), app, current)
	}
}

// listGroups tells Redis the members of every group.
func (t *term) listGroups() {
	all := handover.Members{}
	for id, groups := range t.memberships {
		for group, claims := range groups {
			all.Set(group, id, claims)
		}
	}
	t.outbox.replaceGroups(all)
}

// keepGroups lists the groups again whenever the list has expired, or a worker has found it wanting.
func (t *term) keepGroups(ctx context.Context) {
	for wake.Tick(ctx, checkGroupsEvery, nil) {
		// The outbox reports a Redis that fails.
		if listed, err := t.outbox.ledger.Listed(ctx); err == nil && !listed {
			t.mu.Lock()
			t.listGroups()
			t.mu.Unlock()
		}
	}
}
