package rollout

import (
	"context"
	"fmt"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/hold"
)

// Holder is a hold.Holder that follows the status of the policies. It belongs after all other
// holders, so that an Application which they hold takes up no place in its stage.
type Holder struct{ Policies *Watcher }

// Governs reports whether a policy selects the Application, or may.
func (h Holder) Governs(app *api.Application) bool {
	all, known := h.Policies.Current()
	return !known || len(all.Selecting(app)) > 0
}

// Decide holds a change unless the policy's status is fresh and allows it.
func (h Holder) Decide(_ context.Context, q hold.Question) (hold.Verdict, error) {
	all, _ := h.Policies.Current()
	verdict := verdictOf(all.Rule(q.App, hold.Digest(q.Change)), q.App)
	if err := h.Policies.Fresh(); err != nil && !verdict.Holds() {
		return hold.Verdict{Reason: fmt.Sprintf("waiting until Oars can read each %s again: %v", Kind, err), RecheckAfter: settle}, nil
	}
	return verdict, nil
}

func verdictOf(ruling Ruling, app *api.Application) hold.Verdict {
	verdict := hold.Verdict{Reason: ruling.Reason, Invalid: ruling.Invalid, By: ruling.By, Reminded: ruling.Turn}
	switch {
	case ruling.Turn && isFirst(app):
		return hold.Verdict{}
	case ruling.Back == "" || syncedByPerson(app):
		return verdict
	}
	back, found := hold.Find(app, ruling.Back)
	if verdict.Back = &back; !found {
		// It stays where it is, and must say so although nothing is pending.
		stay, _ := hold.LastSynced(app)
		return hold.Verdict{Invalid: true, Back: &stay, By: ruling.By, Reason: fmt.Sprintf(
			"The Application should be %s. It cannot be, since its history no longer has the earlier revision: raise revisionHistoryLimit.", ruling.Reason)}
	}
	return verdict
}

// syncedByPerson reports whether a person chose the version that the Application was last synced to.
func syncedByPerson(app *api.Application) bool {
	if state := app.Status.OperationState; state != nil && state.Operation.Sync != nil && !state.Operation.Sync.DryRun && state.Operation.InitiatedBy.IsPerson() {
		return true
	}
	history := app.Status.History
	return len(history) > 0 && history[len(history)-1].InitiatedBy.IsPerson() && hold.HasTaken(app, evaluate.Deployed(history[len(history)-1]))
}
