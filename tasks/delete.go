package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/kube/events"
	"github.com/oars-cd/oars/internal/reconcile/apply"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/reconcile/hold"
	"github.com/oars-cd/oars/internal/reconcile/plan"
	"github.com/oars-cd/oars/internal/reconcile/status"
	"github.com/oars-cd/oars/statecache"
)

// stage is one part of deleting an Application, and the finalizers that are released when it is done.
type stage struct {
	finalizers []string
	// phase is that of the hooks that the stage runs or cleans up.
	phase string
	step  func(t *task, ctx context.Context, phase string) (apply.Progress, error)
}

// nextStage returns the first stage whose finalizer is still there.
func nextStage(finalizers []string) (stage, bool) {
	for _, s := range []stage{
		{[]string{api.FinalizerPreDelete}, compare.PreDelete, (*task).runPreDeleteHooks},
		{[]string{api.FinalizerPostDelete}, compare.PostDelete, (*task).runPostDeleteHooks},
		{[]string{api.FinalizerPostDelete + api.CleanupSuffix}, compare.PostDelete, (*task).cleanUpHooks},
		{[]string{api.FinalizerResources, api.FinalizerForeground, api.FinalizerBackground}, "", (*task).cascade},
		{[]string{api.FinalizerPreDelete + api.CleanupSuffix}, compare.PreDelete, (*task).cleanUpHooks},
	} {
		if len(status.Without(finalizers, s.finalizers...)) < len(finalizers) {
			return s, true
		}
	}
	return stage{}, false
}

// delete takes one step of deleting the Application. A finalizer is released only on knowing that its
// work is done: whatever cannot be looked up keeps it, and says so.
func (t *task) delete(ctx context.Context) error {
	if t.writer.Request() != "" {
		t.ui.pending = new(treeUpdate)
	}
	t.writer.AnswerRequest()
	stage, ok := nextStage(t.app.Finalizers)
	if !ok {
		t.ui.delete(ctx, t.claim.App)
		return t.publish(ctx)
	}

	t.endPruneHolds()
	progress, err := t.stepDeletion(ctx, stage)
	t.recordDeletionHolds(progress.Holds, progress.Done)
	switch {
	case errors.As(err, new(*failure.Wait)) || ctx.Err() != nil:
		return errors.Join(err, context.Cause(ctx))
	case err != nil:
		t.setCondition(api.DeletionError, err.Error())
		// A task's error reaches the unauthenticated port, and the cause can be in the words of a hook's Pod.
		return cmp.Or(t.publish(ctx), errors.New("the deletion failed: see the condition DeletionError"))
	}

	warning := ""
	if progress.Done {
		t.app.Finalizers = status.Without(t.app.Finalizers, stage.finalizers...)
		t.stepAgain(0, "")
	} else {
		age := t.now().Sub(t.app.DeletionTimestamp.Time)
		if age > quietWait && !guard.Waits(t.app) {
			warning = "The deletion is not finished: " + progress.Waiting
		}
		status.SetHealth(t.app, api.Progressing, t.now())
		t.stepAgain(min(max(age/4, time.Second), stepEvery), progress.Waiting)
	}
	t.setCondition(api.DeletionError, "")
	t.setCondition(api.WaitingWarning, warning)
	return t.publish(ctx)
}

func (t *task) stepDeletion(ctx context.Context, s stage) (apply.Progress, error) {
	if err := t.dropApprovalOfStandingSet(ctx); err != nil {
		return apply.Progress{}, err
	}
	if err := t.locate(ctx); err != nil {
		return apply.Progress{}, fmt.Errorf("%w. Mend that, or remove the finalizer %s to leave the objects where they are", err, s.finalizers[0])
	}
	if t.pause != "" {
		return apply.Progress{Waiting: t.pause}, nil
	}
	return s.step(t, ctx, s.phase)
}

func (t *task) cascade(ctx context.Context, _ string) (apply.Progress, error) {
	return t.withLive(ctx, nil, func(ctx context.Context, target apply.Target, slice *statecache.Slice) (apply.Progress, error) {
		progress, err := t.deleteObjects(ctx, target, slice)
		if progress.Done && slices.ContainsFunc(slices.Collect(maps.Values(slice.Live.Objects)), t.subject.Rules.Foreign(t.app)) {
			t.opts.Events.Warning(t.app, events.ObjectsLeft, "Some objects are marked for an Application of this name, but its status never listed them, so they are left in place.")
		}
		return progress, err
	})
}

func (t *task) deleteObjects(ctx context.Context, target apply.Target, slice *statecache.Slice, except ...api.Key) (apply.Progress, error) {
	var err error
	if target.Generated, err = t.secretsToLeave(ctx, target, slice.Live); err != nil {
		return apply.Progress{}, err
	}
	progress, err := t.opts.Applier.Cascade(ctx, target, t.subject.Managed(slice.Live), except...)
	if progress.Done && slice.Incomplete != "" {
		progress.Done, progress.Waiting = false, "there may be more objects: "+slice.Incomplete
	}
	return progress, err
}

func (t *task) runPreDeleteHooks(ctx context.Context, phase string) (apply.Progress, error) {
	desired, err := t.renderDeleteHooks(ctx, phase)
	if err != nil {
		return apply.Progress{}, err
	}
	return t.runDeleteHooks(ctx, phase, desired)
}

// runPostDeleteHooks first deletes the objects, but for the Namespaces that the hooks are to run in. Those
// are left to the cascade, which follows.
func (t *task) runPostDeleteHooks(ctx context.Context, phase string) (apply.Progress, error) {
	desired, renderErr := t.renderDeleteHooks(ctx, phase)
	if t.app.Cascades() {
		progress, err := t.withLive(ctx, desired, func(ctx context.Context, target apply.Target, slice *statecache.Slice) (apply.Progress, error) {
			return t.deleteObjects(ctx, target, slice, hookNamespaces(t.app, desired)...)
		})
		if err != nil || !progress.Done {
			return progress, err
		}
	}
	if renderErr != nil {
		return apply.Progress{}, renderErr
	}
	return t.runDeleteHooks(ctx, phase, desired)
}

// hookNamespaces returns the Namespaces that PostDelete hooks need. With no render, any may be needed.
func hookNamespaces(app *api.Application, desired *compare.Desired) (keys []api.Key) {
	if desired == nil {
		return slices.DeleteFunc(status.Keys(app.Status.Resources), func(key api.Key) bool { return !plan.IsNamespace(key) })
	}
	for _, hook := range desired.DeleteHooks(compare.PostDelete) {
		keys = append(keys, api.Key{Kind: "Namespace", Name: hook.GetNamespace()})
	}
	return keys
}

// renderDeleteHooks renders no change that is held back. It falls back on what was last synced, since the
// commit that removes an Application often removes its source too.
func (t *task) renderDeleteHooks(ctx context.Context, phase string) (*compare.Desired, error) {
	if t.invalid != nil {
		return nil, fmt.Errorf("the %s hooks cannot be rendered: %w", phase, t.invalid)
	}
	var rendered evaluate.Rendered
	version, err := t.evaluator.Resolve(ctx, t.subject, evaluate.FromSpec(t.app), nil, time.Time{})
	if err == nil {
		version, err = t.heldInsteadOf(ctx, version)
	}
	if err == nil {
		rendered, err = t.evaluator.Render(ctx, t.subject, version)
	}
	if synced, ok := hold.LastSynced(t.app); ok && err != nil && failure.ClassOf(err) == failure.Permanent {
		if earlier, err := t.evaluator.Render(ctx, t.subject, synced); err == nil || failure.ClassOf(err) != failure.Permanent {
			return earlier.Desired, err
		}
	}
	return rendered.Desired, err
}

func (t *task) runDeleteHooks(ctx context.Context, phase string, desired *compare.Desired) (apply.Progress, error) {
	return t.withLive(ctx, desired, func(ctx context.Context, target apply.Target, slice *statecache.Slice) (apply.Progress, error) {
		progress, err := t.opts.Applier.DeleteHooks(ctx, target, phase, desired.DeleteHooks(phase), slice.Live)
		if progress.Done && len(progress.Skipped) > 0 {
			t.opts.Events.Warning(t.app, events.HookSkipped, fmt.Sprintf("%s hooks cannot run in a namespace that is gone or going: %s.",
				phase, plan.AndMore(progress.Skipped[0].Describe(), len(progress.Skipped), "hooks")))
		}
		return progress, err
	})
}

func (t *task) cleanUpHooks(ctx context.Context, phase string) (apply.Progress, error) {
	return t.withLive(ctx, nil, func(ctx context.Context, target apply.Target, slice *statecache.Slice) (apply.Progress, error) {
		if slice.Incomplete != "" {
			return apply.Progress{Waiting: "there may be more hooks: " + slice.Incomplete}, nil
		}
		return t.opts.Applier.CleanUpHooks(ctx, target, phase, slice.Live)
	})
}

// withLive runs a step of the deletion on the live state, and records what it wrote.
func (t *task) withLive(ctx context.Context, desired *compare.Desired, step func(context.Context, apply.Target, *statecache.Slice) (apply.Progress, error)) (apply.Progress, error) {
	stepCtx, err := t.writing(ctx, true)
	if err != nil {
		return apply.Progress{}, err
	}
	slice, err := t.evaluator.Load(ctx, t.subject, desired)
	if err != nil {
		return apply.Progress{}, err
	}
	t.step("delete", t.subject.Cluster.Server, len(slice.Live.Objects))
	progress, err := step(stepCtx, t.evaluator.Target(t.subject), slice)
	err = errors.Join(err, t.recordWrites(ctx, slice, progress.Written))
	if t.opts.UICache != nil {
		t.ui.pending = remainsOf(t.subject, slice)
	}
	return progress, err
}
