package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/autosync"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/reconcile/hold"
	"github.com/oars-cd/oars/internal/reconcile/operation"
	"github.com/oars-cd/oars/internal/reconcile/status"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/queue"
)

// askHolders fills in the rest of a question, and sets the timers for a verdict that holds.
func (t *task) askHolders(ctx context.Context, q hold.Question) (hold.Verdict, error) {
	if !t.opts.Holders.Govern(t.app) {
		return hold.Verdict{}, nil
	}
	q.App, q.Settings = t.app, t.subject.Settings
	verdict, err := t.opts.Holders.Decide(ctx, q)
	if verdict.Holds() && !verdict.Reminded {
		t.next.recheck(verdict.Reason)
	}
	if verdict.RecheckAfter > 0 {
		t.next.add(queue.Next{After: verdict.RecheckAfter, Lane: queue.Refresh, Reason: reason.Timer, For: verdict.Reason})
	}
	return verdict, err
}

// stillIntact reports whether a waiting Application needs no look at its held version: it needed no repair
// at the last task, and the mirror has seen no change since. Drift causes a task of its own.
func (t *task) stillIntact(change *evaluate.Evaluation) bool {
	stored := t.writer.Stored.Status.Sync.Status
	was := stored == api.Synced || stored == api.OutOfSync && t.memo.Intact
	watched := change != nil && change.Live.Borrowed && !change.Result.Unwatched
	return was && watched && !t.subject.Rerender.Hard && len(guard.Holds(t.app)) == 0 &&
		t.causes.only(reason.Commit, reason.Request, reason.Rollout, reason.Dependency, reason.Resume, reason.Show)
}

// wantHeld returns the sync that a held Application needs, with the evaluation of the held version if
// it had to make one. A version that cannot be evaluated does not void the comparison with the change.
func (t *task) wantHeld(ctx context.Context, verdict hold.Verdict) (autosync.Decision, *evaluate.Evaluation, error) {
	var d autosync.Decision
	version, synced := verdict.Version(t.app)
	automated := t.app.Spec.Automation()
	mayAct := verdict.Back != nil || automated != nil && automated.SelfHeal || len(guard.Holds(t.app)) > 0
	if !synced || !mayAct || t.app.Operation != nil {
		return d, nil, nil
	}
	e, err := t.evaluator.EvaluateEarlier(ctx, t.subject, version)
	if err == nil {
		err = failure.FromComparison(ctx, e.Result)
	}
	if failed, ok := errors.AsType[*failure.Error](err); ok && failed.Class != failure.Conflict {
		t.next.add(queue.Next{After: stepEvery, Lane: queue.Resync, Reason: reason.Timer, For: "another try at the held revision"})
		d.Error = fmt.Sprintf("The Application is held at %s, which cannot be synced: %v", version, failed)
		return d, nil, nil
	} else if err != nil {
		return d, nil, err
	}
	if t.leaveKept(ctx, e) {
		e.Result = t.evaluator.Compare(ctx, t.subject, e.Desired, e.Live)
	}
	status.SetHookFinalizers(t.app, e.Desired)
	t.reviewHolds(e)
	t.memo.Intact = e.Result.Sync == api.Synced && !e.Result.Unwatched
	held := autosync.Held{Verdict: verdict, Evaluation: e, HandedOver: t.handedOver(e)}
	return autosync.WantHeld(t.app, held, t.window(), t.opts.HealBackoff, t.now()), e, nil
}

// keepHookFinalizers undoes what the comparison with a change did to the finalizers. The delete hooks are
// those of the held version.
func (t *task) keepHookFinalizers(verdict hold.Verdict) {
	if _, synced := verdict.Version(t.app); synced {
		t.app.Finalizers = slices.Clone(t.writer.Stored.Finalizers)
	}
}

// heldInsteadOf returns the version that a holder keeps the Application at, or else the change.
func (t *task) heldInsteadOf(ctx context.Context, change evaluate.Version) (evaluate.Version, error) {
	has := t.app.Status.Sync.Status == api.Synced && evaluate.Compared(t.app).Equal(change)
	verdict, err := t.opts.Holders.Decide(ctx, hold.Question{
		App: t.app, Settings: t.subject.Settings, Change: change, Pending: !has && autosync.MayBePending(t.app, change),
	})
	if held, synced := verdict.Version(t.app); verdict.Holds() && synced {
		return held, err
	}
	return change, err
}

// handedOver returns the objects of a held version that are now another Application's, and that the
// change does not want either.
func (t *task) handedOver(held *evaluate.Evaluation) (keys []api.Key) {
	for _, item := range autosync.Drifted(held.Result) {
		if item.Live == nil {
			continue
		}
		owner := t.subject.Rules.Tracker.Owner(item.Live)
		if owner != "" && owner != t.subject.Instance() && !slices.ContainsFunc(t.app.Status.Resources, func(r api.ResourceStatus) bool { return r.Key() == item.Key }) {
			keys = append(keys, item.Key)
		}
	}
	return keys
}

// checkRollback is for an operation that is asked for or under way. It answers as CheckSource does if the
// operation must give way to a rollback, and otherwise returns nil.
func (t *task) checkRollback(ctx context.Context) (*operation.Source, error) {
	verdict, err := t.askHolders(ctx, hold.Question{Change: evaluate.Compared(t.app)})
	request, state := t.app.Operation, t.state()
	switch {
	case err != nil || verdict.Back == nil || request == nil:
		return nil, err
	case request.InitiatedBy.IsPerson() || request.Sync == nil || request.Sync.DryRun:
		return nil, nil
	case state.Active() && state.SyncResult != nil && evaluate.Pinned(state).Equal(*verdict.Back):
		return nil, nil
	}
	return t.supersededBy(ctx, "a rollback to "+verdict.Back.String())
}
