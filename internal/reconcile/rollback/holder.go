package rollback

import (
	"context"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/hold"
)

// Holder is a hold.Holder that carries out what Request has stored.
type Holder struct{}

// Governs reports whether the Application is rolled back.
func (Holder) Governs(app *api.Application) bool {
	return app.Status.Condition(api.RollbackWarning) != ""
}

// Decide keeps the Application at the earlier version, or erases a rollback that has ended.
func (Holder) Decide(_ context.Context, q hold.Question) (hold.Verdict, error) {
	r, readable := recordOf(q.App)
	movedOn := readable && len(q.Change.Revisions) > 0 && hold.Digest(q.Change) != r.from
	if movedOn || isWholeManualSync(q.App.Operation) {
		erase(q.App)
		return hold.Verdict{}, nil
	}
	target, found := hold.Find(q.App, r.to)
	if !found {
		return hold.Verdict{Invalid: true, Reason: "The revision that the Application is rolled back to is not in its history. Run `oars rollback` again, or with --release."}, nil
	}
	return hold.Verdict{Reason: "held at " + target.String() + " by a rollback", Back: &target, By: r.user}, nil
}

func isWholeManualSync(operation *api.Operation) bool {
	return operation != nil && operation.InitiatedBy.IsPerson() && operation.Sync != nil && !operation.Sync.DryRun && len(operation.Sync.Resources) == 0
}
