package tasks

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/apply"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/reconcile/hold"
	"github.com/oars-cd/oars/internal/reconcile/status"
)

// The guard knows a Secret with generated values by a mark that a sync leaves, and one that Argo CD or an earlier
// release deployed has none. Only the version that was deployed can tell what it is.

// markGenerated comes before a step that may prune with nobody watching. It writes the mark, since the hold must
// outlast later deployments.
func (t *task) markGenerated(ctx context.Context, e *evaluate.Evaluation) error {
	state, history := t.state(), t.app.Status.History
	sync := state.Operation.Sync
	if state.Phase != api.PhaseRunning || state.Operation.InitiatedBy.IsPerson() || !sync.Prune || sync.DryRun || len(history) == 0 {
		return nil
	}
	secrets := slices.DeleteFunc(slices.Clone(e.Result.Items), func(item compare.Item) bool {
		return !item.Key.IsSecret() || !item.Prunable || item.Kept || item.Live.GetDeletionTimestamp() != nil || guard.IsGenerated(item.Live)
	})
	deployed := evaluate.Deployed(history[len(history)-1])
	if len(secrets) == 0 || deployed.Equal(e.Version) {
		return nil
	}
	// The server of a source that the Application has left may never be back.
	earlier, err := t.renderDeployed(ctx, deployed, api.SameSources(deployed.Sources, e.Version.Sources))
	if err != nil {
		return err
	}
	if earlier != nil {
		secrets = slices.DeleteFunc(secrets, func(item compare.Item) bool {
			target := earlier.Target(item.Key)
			return target == nil || !guard.IsGenerated(target)
		})
	}
	markCtx, err := t.writing(ctx, true)
	if err != nil {
		return err
	}
	written, err := t.opts.Applier.MarkGenerated(markCtx, t.evaluator.Target(t.subject), secrets)
	return errors.Join(err, t.recordWrites(ctx, e.Live, written))
}

// secretsToLeave returns, for a cascade that nobody asked for, all Secrets but those that are known to be plain.
func (t *task) secretsToLeave(ctx context.Context, target apply.Target, live compare.Live) (map[api.Key]bool, error) {
	if !guard.DeletedUnattended(t.app) || target.Inspector().Disposable(t.app) {
		return nil, nil
	}
	secrets := map[api.Key]bool{}
	for _, key := range slices.AppendSeq(status.Keys(t.app.Status.Resources), maps.Keys(live.Objects)) {
		if key.IsSecret() {
			secrets[key] = true
		}
	}
	deployed, ok := hold.LastSynced(t.app)
	if len(secrets) == 0 || !ok {
		return secrets, nil
	}
	// A repository that is gone is a common reason for the deletion, so none is waited for.
	earlier, err := t.renderDeployed(cluster.WithImpersonation(ctx, ""), deployed, false)
	t.step("delete", t.subject.Cluster.Server, len(live.Objects))
	if earlier != nil {
		maps.DeleteFunc(secrets, func(key api.Key, _ bool) bool {
			rendered := earlier.Target(key)
			return rendered != nil && !guard.IsGenerated(rendered)
		})
	}
	return secrets, err
}

// renderDeployed returns nil for a version that no longer renders. With awaitSource, a source that does not
// answer is an error instead.
func (t *task) renderDeployed(ctx context.Context, deployed evaluate.Version, awaitSource bool) (*compare.Desired, error) {
	earlier, err := t.evaluator.RenderEarlier(ctx, t.subject, deployed)
	switch failed, _ := errors.AsType[*failure.Error](err); {
	case err == nil:
		return earlier.Desired, nil
	case failed == nil, failed.Class == failure.Transient && (failed.InCluster || awaitSource):
		return nil, err
	}
	t.log.Warn("the deployed revision no longer renders, so its Secrets count as generated", "error", err)
	return nil, nil
}
