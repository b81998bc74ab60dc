package rollout

import (
	"cmp"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
)

// Hydration is how far a member's dry source has come towards the branch that it syncs. Until it is there, the
// branch does not show whether a change touches the member. It is zero where others move that branch.
type Hydration struct {
	// Dry is the commit that has been hydrated as Commit, unless Awaited says why none has.
	Dry, Commit, Awaited string
}

func hydrationOf(app *api.Application) Hydration {
	h, current := app.Spec.SourceHydrator, app.Status.SourceHydrator.Current()
	if h == nil || h.Target().FollowedRef() != h.Synced().FollowedRef() {
		return Hydration{}
	}
	switch why := hydration.Unfinished(app); {
	case hydration.Failed(app):
		return Hydration{Awaited: cmp.Or(current.Message, why)}
	case why != "":
		return Hydration{Awaited: why}
	}
	return Hydration{Dry: current.DrySHA, Commit: current.HydratedSHA}
}
