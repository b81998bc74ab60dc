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
// release deployed has none. Only the versions that were deployed can tell what it is.

// markGenerated comes before a step that may prune with nobody watching. It writes the mark, since the hold must
// outlast later deployments.
func (t *task) markGenerated(ctx context.Context, e *evaluate.Evaluation) error {
	state := t.state()
	sync := state.Operation.Sync
	if state.Phase != api.PhaseRunning || state.Operation.InitiatedBy.IsPerson() || !sync.Prune || sync.DryRun {
		return nil
	}
	secrets := slices.DeleteFunc(slices.Clone(e.Result.Items), func(item compare.Item) bool {
		return !item.Key.IsSecret() || !item.Prunable || item.Kept || item.Live.GetDeletionTimestamp() != nil || guard.IsGenerated(item.Live)
	})
	if len(secrets) == 0 {
		return nil
	}
	past, err := t.renderPast(ctx, &e.Version)
	if err != nil {
		return err
	}
	// An operation replaces the record of the one before, so only its first step knows what no version accounts for.
	firstStep := len(state.SyncResult.Resources) == 0
	doubt := firstStep && guard.MayGenerate(t.subject.Settings, append(past.Types, e.Types...))
	secrets = slices.DeleteFunc(secrets, func(item compare.Item) bool {
		origin := past.Origin(item.Key)
		return origin == guard.Plain || origin == guard.Unaccounted && !doubt
	})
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
	if len(secrets) == 0 {
		return nil, nil
	}
	past, err := t.renderPast(cluster.WithImpersonation(ctx, ""), nil)
	t.step("delete", t.subject.Cluster.Server, len(live.Objects))
	maps.DeleteFunc(secrets, func(key api.Key, _ bool) bool { return past.Origin(key) == guard.Plain })
	return secrets, err
}

// renderPast renders what the Application had deployed when the task began. next is the version that is being
// synced, or nil for a deletion.
func (t *task) renderPast(ctx context.Context, next *evaluate.Version) (guard.Past, error) {
	found := t.writer.Found()
	past := guard.Past{Types: append([]api.SourceType{found.Status.SourceType}, found.Status.SourceTypes...)}
	for i, version := range hold.MayBeLive(found) {
		if next != nil && version.Equal(*next) {
			continue
		}
		// The server of a source that the Application has left may never be back, and a repository that is gone
		// is a common reason for a deletion.
		awaitSource := next != nil && api.SameSources(version.Sources, next.Sources)
		earlier, err := t.evaluator.RenderEarlier(ctx, t.subject, version)
		switch failed, _ := errors.AsType[*failure.Error](err); {
		case err == nil:
			past.Renders, past.Types = append(past.Renders, earlier.Desired), append(past.Types, earlier.Types...)
		case failed == nil, failed.Class == failure.Transient && (failed.InCluster || awaitSource):
			return guard.Past{}, err
		case i == 0 && len(found.Status.History) > 0:
			t.log.Warn("the deployed revision no longer renders, so its Secrets count as generated", "error", err)
			return guard.Past{Lost: true}, nil
		}
	}
	return past, nil
}
