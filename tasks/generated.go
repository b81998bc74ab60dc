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
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/reconcile/hold"
	"github.com/oars-cd/oars/internal/reconcile/status"
	"github.com/oars-cd/oars/internal/reconcile/unmarked"
)

// markGenerated comes before a step that may prune with nobody watching. It writes the mark, since the hold must
// outlast later deployments. What the history will not show to be plain, it notes in the operation.
func (t *task) markGenerated(ctx context.Context, op *api.Operation, a *attempt) (err error) {
	if a.marked || op.InitiatedBy.IsPerson() || !op.Sync.Prune || op.Sync.DryRun {
		return nil
	}
	defer func() { a.marked = err == nil }()
	found := &t.writer.Found().Status
	var secrets []compare.Item
	for _, item := range unmarked.ToPrune(a.Result) {
		if note := guard.PlainNoteOf(item.Live, t.opts.Sealer); note.In(op) || found.OperationState != nil && note.In(&found.OperationState.Operation) {
			note.AddTo(op)
		} else {
			secrets = append(secrets, item)
		}
	}
	if len(secrets) == 0 {
		return nil
	}
	plain, generated, err := t.history().Judge(ctx, a.Evaluation, secrets)
	if err != nil {
		return err
	}
	if !hold.HistoryIsCurrent(found) {
		for _, item := range plain {
			guard.PlainNoteOf(item.Live, t.opts.Sealer).AddTo(op)
		}
	}
	markCtx, err := t.writing(ctx, true)
	if err != nil {
		return err
	}
	written, err := t.opts.Applier.MarkGenerated(markCtx, t.evaluator.Target(t.subject), generated)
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
	past, err := t.history().Render(cluster.WithImpersonation(ctx, ""), nil, nil)
	t.step("delete", t.subject.Cluster.Server, len(live.Objects))
	maps.DeleteFunc(secrets, func(key api.Key, _ bool) bool {
		secret := live.Objects[key]
		return secret != nil && past.Origin(secret) == guard.Plain
	})
	return secrets, err
}

// history is what the Application had deployed when the task began.
func (t *task) history() unmarked.History {
	return unmarked.History{App: t.writer.Found(), Evaluator: t.evaluator, Subject: t.subject, Log: t.log}
}
