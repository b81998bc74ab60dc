package tasks

import (
	"context"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/reconcile/hold"
	"github.com/oars-cd/oars/internal/reconcile/operation"
	"github.com/oars-cd/oars/internal/reconcile/status"
	"github.com/oars-cd/oars/statecache"
)

// refresh compares the Application with its source and publishes the result. If that calls for an
// automated sync, the same task begins it and takes its first step.
func (t *task) refresh(ctx context.Context) error {
	if t.invalid != nil {
		return t.invalid
	}
	version, err := t.versionToCompare(ctx)
	if err != nil {
		return t.recordFailedRender(ctx, version, err)
	}
	e, err := t.evaluator.Evaluate(ctx, t.subject, version)
	if err != nil {
		return t.recordFailedRender(ctx, version, err)
	}
	if err := t.recordRender(ctx, e.Version, e.Desired); err != nil {
		return err
	}
	t.releaseLeftoverHooks(ctx, e.Live)
	if t.leaveKept(ctx, e) {
		e.Result = t.evaluator.Compare(ctx, t.subject, e.Desired, e.Live)
	}
	if err := t.compareHooks(ctx, e); err != nil {
		return err
	}
	t.report(e)
	t.saveDiff(ctx, e)

	sync, err := t.decideAutoSync(ctx, e)
	if err != nil {
		return err
	}
	if sync == nil {
		return t.publish(ctx)
	}
	// The operation replaces the record of the one before, which may be all that tells of a Secret. An error
	// that lasts comes again in the step, and is then the operation's.
	if err := failure.Passing(ctx, t.markGenerated(ctx, &sync.operation, &sync.attempt)); err != nil {
		return err
	}
	// The first write holds the comparison, the operation and its pinned revision, so that the sync
	// can be seen, terminated and resumed from the moment that it may touch the cluster.
	t.begin(sync)
	if _, err := t.advance(ctx, &sync.attempt, operation.Observation{Attempt: &operation.Attempt{}}); err != nil {
		return err
	}
	if hold.IsHeld(sync.operation) {
		// The replies are of another version than e, so the next task compares again.
		t.stepAgain(0, "")
		return t.publish(ctx)
	}
	return t.conclude(ctx, e)
}

func (t *task) begin(sync *automatedSync) {
	t.app.Operation = &sync.operation
	t.app.Status.OperationState = operation.Begin(sync.operation, sync.attempt.Version.Pin(t.app), t.now())
}

// conclude publishes the result of a sync step together with the state that it left, which it takes
// from the API server's replies.
func (t *task) conclude(ctx context.Context, e *evaluate.Evaluation) error {
	t.leaveKept(ctx, e)
	e.Result = t.evaluator.Compare(ctx, t.subject, e.Desired, e.Live)
	if err := t.compareHooks(ctx, e); err != nil {
		t.log.Warn("the comparison is left to the next task", "error", err)
		t.stepAgain(0, "")
		return t.publish(ctx)
	}
	t.report(e)
	sync, err := t.decideAutoSync(ctx, e)
	if err != nil {
		t.log.Warn("the next sync could not be decided", "error", err)
	}
	if sync != nil || err != nil || t.app.DeletionTimestamp != nil && t.app.Operation == nil {
		// What follows needs a task of its own, or the final phase of this operation would never be stored.
		t.stepAgain(0, "")
	}
	return t.publish(ctx)
}

// report puts an evaluation into the status, and has the next publish show it in Argo CD's UI.
func (t *task) report(e *evaluate.Evaluation) {
	status.SetComparison(t.app, e, t.now())
	t.ui.pending = &treeUpdate{slice: e.Live, resources: e.Result.Resources, result: e.Result}
	if !t.next.parked {
		t.setCondition(api.WaitingWarning, "")
	}
	if e.Result.Sync == api.SyncUnknown || t.app.Status.Condition(api.ComparisonError) != "" {
		t.next.recheck(afterComparisonError)
	} else if e.Result.Unwatched {
		t.next.recheck("a look at a field that no sync has written, which the mirror does not watch")
	}
	t.markReconciled(e.Version.Latest())
}

func (t *task) markReconciled(latest bool) {
	t.app.Status.ControllerNamespace = t.subject.Settings.Namespace
	if t.invalid == nil {
		status.SetHealthSource(t.app, t.opts.UICache != nil && !t.opts.PersistHealth)
	}
	t.writer.MarkReconciled(latest)
}

// onlyTreeChanged reports whether the last comparison still stands, and lists the Application's objects.
func (t *task) onlyTreeChanged() bool {
	stored := &t.app.Status
	return t.causes.only(statecache.ReasonTree) && t.invalid == nil && t.writer.Request() == "" && t.claim.Failures+t.claim.Crashes == 0 &&
		stored.Sync.Status != "" && !sourceChanged(t.app) && stored.Sync.ComparedTo.Destination == t.app.Spec.Destination &&
		stored.Condition(api.StatusTrimmedWarning) == "" && stored.Condition(api.ArgoCDCacheWarning) == ""
}

// refreshTree brings the tree, the summary and the orphans up to date, with no render and no diff.
func (t *task) refreshTree(ctx context.Context) error {
	slice, err := t.evaluator.LoadTree(ctx, t.subject)
	if err != nil {
		return err
	}
	status.SetSummary(t.app, slice.Summary)
	t.ui.pending = &treeUpdate{slice: slice, resources: t.app.Status.Resources, treeOnly: true}
	return t.publish(ctx)
}
