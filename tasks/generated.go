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
// outlast later deployments. What the history will not show to be plain, it notes in the operation.
func (t *task) markGenerated(ctx context.Context, op *api.Operation, a *attempt) (err error) {
	if a.marked || op.InitiatedBy.IsPerson() || !op.Sync.Prune || op.Sync.DryRun {
		return nil
	}
	defer func() { a.marked = err == nil }()
	found := &t.writer.Found().Status
	var secrets []compare.Item
	for _, item := range a.Result.Items {
		if !item.Key.IsSecret() || !item.Prunable || item.Kept || item.Live.GetDeletionTimestamp() != nil || guard.IsGenerated(item.Live) {
			continue
		}
		if note := guard.PlainNoteOf(item.Live, t.opts.Sealer); note.In(op) || found.OperationState != nil && note.In(&found.OperationState.Operation) {
			note.AddTo(op)
		} else {
			secrets = append(secrets, item)
		}
	}
	if len(secrets) == 0 {
		return nil
	}
	past, err := t.renderPast(ctx, &a.Version, secrets)
	if err != nil {
		return err
	}
	knowsNothing := len(found.History)+len(past.Renders) == 0
	doubt := knowsNothing || guard.MayGenerate(t.subject.Settings, append(past.Types, a.Types...))
	secrets = slices.DeleteFunc(secrets, func(item compare.Item) bool {
		origin := past.Origin(item.Live)
		plain := origin == guard.Plain || origin == guard.Unaccounted && !doubt
		if plain && !hold.HistoryIsCurrent(found) {
			guard.PlainNoteOf(item.Live, t.opts.Sealer).AddTo(op)
		}
		return plain
	})
	markCtx, err := t.writing(ctx, true)
	if err != nil {
		return err
	}
	written, err := t.opts.Applier.MarkGenerated(markCtx, t.evaluator.Target(t.subject), secrets)
	return errors.Join(err, t.recordWrites(ctx, a.Live, written))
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
	past, err := t.renderPast(cluster.WithImpersonation(ctx, ""), nil, nil)
	t.step("delete", t.subject.Cluster.Server, len(live.Objects))
	maps.DeleteFunc(secrets, func(key api.Key, _ bool) bool {
		secret := live.Objects[key]
		return secret != nil && past.Origin(secret) == guard.Plain
	})
	return secrets, err
}

// renderPast renders what the Application had deployed when the task began, and older entries of its history until
// all of sought are accounted for. next is the version that is being synced, or nil for a deletion.
func (t *task) renderPast(ctx context.Context, next *evaluate.Version, sought []compare.Item) (guard.Past, error) {
	found := t.writer.Found()
	past := guard.Past{Types: append([]api.SourceType{found.Status.SourceType}, found.Status.SourceTypes...)}
	unaccounted := func(item compare.Item) bool {
		// A version that does not render is no reason to stop: an older one may have the Secret.
		return guard.Past{Renders: past.Renders}.Origin(item.Live) == guard.Unaccounted
	}
	recent, older := hold.MayBeLive(found)
	for i, version := range slices.Concat(recent, older) {
		if i >= len(recent) && !slices.ContainsFunc(sought, unaccounted) {
			break
		}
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
		default:
			t.log.Warn("an earlier revision does not render, so Secrets that no other accounts for count as generated", "error", err)
			past.Lost = true
		}
	}
	return past, nil
}
