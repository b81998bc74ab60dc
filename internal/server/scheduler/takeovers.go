package scheduler

import (
	"cmp"
	"slices"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/queue"
)

// takeovers holds, for each Application that leaves objects to others, the IDs of those.
type takeovers map[string][]string

// update notes a change to an Application, and returns the triggers of those that may now get an object
// back from it. Either version can be nil.
func (all takeovers) update(old, app *api.Application) (triggers []queue.Trigger) {
	id := cmp.Or(app, old).ID()
	if outcomeChanged(old, app) {
		for other, takers := range all {
			if slices.Contains(takers, id) {
				triggers = append(triggers, queue.Trigger{App: other, Reason: reason.Dependency, Detail: id, Lane: queue.Refresh})
			}
		}
	}
	delete(all, id)
	if app != nil {
		if takers := compare.TakenBy(&app.Status); len(takers) > 0 {
			all[id] = takers
		}
	}
	return triggers
}
