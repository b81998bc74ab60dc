package tasks

import (
	"context"
	"errors"
	"slices"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/statecache"
)

// The guard knows a Secret with generated values by a mark that a sync leaves, and one that Argo CD or an earlier
// release deployed has none. So Secrets are marked before a step that may delete them with nobody watching.

// markBeforePrune waits for a source that the Application still has, since the sync needs that anyway.
func (t *task) markBeforePrune(ctx context.Context, e *evaluate.Evaluation) error {
	state := t.state()
	sync := state.Operation.Sync
	deployed, ok := t.lastDeployed()
	if !ok || deployed.Equal(e.Version) || state.Phase != api.PhaseRunning || state.Operation.InitiatedBy.IsPerson() || !sync.Prune || sync.DryRun {
		return nil
	}
	return t.markGenerated(ctx, e.Live, e.Result.Items, deployed, api.SameSources(deployed.Sources, e.Version.Sources))
}

// markBeforeCascade waits for no source, since a repository that is gone is a common reason for the deletion.
func (t *task) markBeforeCascade(ctx context.Context, slice *statecache.Slice) error {
	deployed, ok := t.lastDeployed()
	if !ok || !guard.DeletedUnattended(t.app) {
		return nil
	}
	return t.markGenerated(ctx, slice, t.subject.Managed(slice.Live), deployed, false)
}

func (t *task) lastDeployed() (_ evaluate.Version, ok bool) {
	history := t.app.Status.History
	if len(history) == 0 {
		return evaluate.Version{}, false
	}
	return evaluate.Deployed(history[len(history)-1]), true
}

// markGenerated marks the Secrets among items that the deployed version generates, or all of them if that no
// longer renders. With awaitSource, a source that does not answer is an error instead.
func (t *task) markGenerated(ctx context.Context, slice *statecache.Slice, items []compare.Item, deployed evaluate.Version, awaitSource bool) error {
	inspector := t.evaluator.Target(t.subject).Inspector()
	secrets := slices.DeleteFunc(slices.Clone(items), func(item compare.Item) bool {
		return !item.Key.IsSecret() || !item.Prunable || item.Kept || item.Live.GetDeletionTimestamp() != nil ||
			guard.IsGenerated(item.Live) || inspector.Disposable(item.Live)
	})
	if len(secrets) == 0 {
		return nil
	}
	earlier, err := t.evaluator.RenderEarlier(ctx, t.subject, deployed)
	switch failed, _ := errors.AsType[*failure.Error](err); {
	case err == nil:
		secrets = slices.DeleteFunc(secrets, func(item compare.Item) bool {
			target := earlier.Desired.Target(item.Key)
			return target == nil || !guard.IsGenerated(target)
		})
	case failed == nil, failed.Class == failure.Transient && (failed.InCluster || awaitSource):
		return err
	default:
		t.log.Warn("the deployed revision no longer renders, so its Secrets count as generated", "error", err)
	}
	markCtx, err := t.writing(ctx, true)
	if err != nil {
		return err
	}
	written, err := t.opts.Applier.MarkGenerated(markCtx, t.evaluator.Target(t.subject), secrets)
	return errors.Join(err, t.recordWrites(ctx, slice, written))
}
