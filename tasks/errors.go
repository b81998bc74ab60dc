package tasks

import (
	"context"
	"errors"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/reconcile/operation"
	"github.com/oars-cd/oars/internal/reconcile/status"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/queue"
)

const afterComparisonError = "a look at whether the comparison error has passed"

// handleError deals with what stopped a task: it parks the task, or shows the error on the Application.
// What it returns fails the task, which the queue then tries again.
func (t *task) handleError(ctx context.Context, err error) error {
	if wait, ok := errors.AsType[*failure.Wait](context.Cause(ctx)); ok && err != nil {
		// The task was called off because its cluster stopped answering. The fence still holds.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.opts.StepLimit)
		defer cancel()
		return t.handleWait(ctx, wait)
	}
	if wait, ok := errors.AsType[*failure.Wait](err); ok {
		return t.handleWait(ctx, wait)
	}
	failed, ok := errors.AsType[*failure.Error](err)
	if !ok || failed.Class == failure.Transient && t.claim.Failures == 0 {
		// The fault may be this worker's own, so another tries before users are told.
		return err
	}

	isNew := t.writer.Stored.Status.Condition(failed.Condition) == ""
	t.reportFailure(ctx, failed)
	if t.invalid == nil && !failed.InCluster {
		// Neither a rollback nor the self-heal of a held version needs the latest commit.
		if sync, err := t.decideAutoSync(ctx, nil); err != nil {
			t.log.Warn("it is not known whether the Application is held at an earlier version", "error", err)
		} else if sync != nil {
			t.begin(sync)
			t.stepAgain(0, "")
		}
	}
	switch err := t.publish(ctx); {
	case err != nil:
		return err
	case failed.Class == failure.Transient:
		return failed
	case t.invalid != nil:
		// The scheduler triggers the Application when its spec or its project changes.
	case isNew:
		// A Secret that is created together with its Application can reach the scheduler before the
		// status shows that it is lacking, and this worker after. Nothing else would announce it.
		t.next.add(queue.Next{After: quietWait, Lane: queue.Resync, Reason: reason.Timer, For: "a second try after a comparison error"})
	default:
		t.next.recheck(afterComparisonError)
	}
	return nil
}

func (t *task) handleWait(ctx context.Context, wait *failure.Wait) error {
	long := t.park(wait)
	if wait.Cause == nil {
		return t.publish(ctx)
	}
	outage := failure.Outage(wait.Cause)
	if t.state().Active() {
		// The operation may have to end all the same, by a request to terminate or by its timeout.
		if _, err := t.advance(ctx, nil, operation.Observation{Err: outage, SecondTry: true}); err != nil {
			return err
		}
	}
	if long {
		t.reportFailure(ctx, outage)
	}
	return t.publish(ctx)
}

// reportFailure puts a failure to compare into the status, and keeps health current if the cluster can
// still be read.
func (t *task) reportFailure(ctx context.Context, failed *failure.Error) {
	var health *compare.Result
	t.ui.pending = new(treeUpdate)
	if t.invalid == nil && !failed.InCluster && len(t.app.Status.Resources) > 0 {
		if e, err := t.evaluator.WithoutSource(ctx, t.subject); err == nil {
			health, t.ui.pending = e.Result, &treeUpdate{slice: e.Live, resources: t.app.Status.Resources, result: e.Result, unrendered: true}
			t.releaseLeftoverHooks(ctx, e.Live)
		}
	}
	status.SetFailure(t.app, failed, health, t.now())
	t.setCondition(api.WaitingWarning, "")
	t.markReconciled(true)
}
