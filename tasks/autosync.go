package tasks

import (
	"context"
	"fmt"
	"slices"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/kube/events"
	"github.com/oars-cd/oars/internal/reconcile/autosync"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/handover"
	"github.com/oars-cd/oars/internal/reconcile/hold"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/queue"
)

// fightAfter is the number of self-heals in a row from which they are reported as a fight.
const fightAfter = 3

// automatedSync is a sync that should begin now.
type automatedSync struct {
	operation api.Operation
	// attempt is of the version that was compared, or of a held one.
	attempt attempt
}

// decideAutoSync returns the automated sync that should begin now, or nil. For one that must wait, it
// sets a timer and says why in the status, which must hold the comparison. e is nil if that has failed.
func (t *task) decideAutoSync(ctx context.Context, e *evaluate.Evaluation) (*automatedSync, error) {
	intact := t.stillIntact(e)
	t.memo.Intact = false
	verdict, err := t.askHolders(ctx, t.question(e))
	if err != nil {
		return nil, err
	}
	var d autosync.Decision
	if verdict.Holds() {
		t.keepHookFinalizers(verdict)
	}
	waits := verdict.Holds() && verdict.Back == nil
	switch {
	case waits && intact:
		t.memo.Intact = true
	case verdict.Holds():
		if d, e, err = t.wantHeld(ctx, verdict); err != nil {
			return nil, err
		}
	case e == nil:
		if !t.wasPaused() {
			t.setCondition(api.SyncHeldWarning, "")
		}
		return nil, nil
	default:
		t.reviewHolds(e)
		d = t.want(e)
	}
	if waits {
		d = d.NoteWindow(t.window(), t.now())
	}
	if d.After > 0 {
		t.next.add(queue.Next{After: d.After, Lane: queue.Refresh, Reason: reason.Timer, For: d.Reason})
	}
	var spare map[api.Key]string
	if d.Operation != nil {
		if d, spare, err = t.applyHolds(ctx, e, d); err != nil {
			return nil, err
		}
	} else if !t.state().Active() {
		t.memo.Prune = handover.Wait{}
	}
	if verdict.Holds() && t.pause != "" {
		d.Warning = t.pause // The task after the pause knows by it to list the repository again.
	}
	if verdict.Reminded && autosync.IsSuspended(d.Warning) {
		// No turn comes while the status says this, and a worker can hear of the end later than the trigger does.
		t.next.recheck(d.Warning)
	}

	if verdict.Holds() || t.opts.Holders.Govern(t.app) {
		d = d.Explain(t.app, verdict)
	}
	t.log.Debug("decided", "sync", d.Operation != nil, "reason", d.Reason, "held", verdict.Reason)
	if !d.KeepError {
		t.setCondition(api.SyncError, d.Error)
	}
	t.setCondition(api.SyncHeldWarning, d.Warning)
	if d.Operation == nil {
		return nil, nil
	}
	if d.SelfHeal {
		t.reportFights(d.Operation, e.Result)
	}
	return &automatedSync{operation: *d.Operation, attempt: attempt{Evaluation: e, spare: spare}}, nil
}

func (t *task) want(e *evaluate.Evaluation) autosync.Decision {
	return autosync.Want(t.app, e.Result, t.window(), t.opts.HealBackoff, t.now())
}

func (t *task) window() policy.WindowVerdict {
	return policy.Windows(t.subject.Scope, t.app, false, nil, t.now())
}

// question is what holders are asked after a comparison.
func (t *task) question(e *evaluate.Evaluation) hold.Question {
	q := hold.Question{Change: evaluate.Compared(t.app)}
	switch {
	case !t.opts.Holders.Govern(t.app):
	case e == nil:
		q.Pending = autosync.MayBePending(t.app, q.Change)
	default:
		q.Pending = t.want(e).Pending(t.app, q.Change)
	}
	return q
}

// applyHolds asks all that can delay a sync which is wanted, the cheapest first.
func (t *task) applyHolds(ctx context.Context, e *evaluate.Evaluation, d autosync.Decision) (_ autosync.Decision, spare map[api.Key]string, _ error) {
	if t.pause != "" {
		t.next.recheck(t.pause)
		return d.Hold(t.pause, t.pause), nil, nil
	}
	if d.Operation.Sync.Prune {
		verdict, err := t.checkHandover(ctx, e, *d.Operation)
		if err != nil || verdict.Hold {
			return d.AwaitHandover(verdict), nil, err
		}
		spare = verdict.Spare
	}
	switch d = d.Narrow(e.Result, spare); {
	case d.Warning != "":
		t.next.recheck(d.Warning)
	case d.Operation != nil && !d.SelfHeal && len(e.Result.Hooks) > 0 && t.awaitNextSecond(lastOperationStart(&t.writer.Stored.Status)):
		d = d.Hold(nextSecond, "")
	}
	return d, spare, nil
}

// reportFights names the objects and fields that something else keeps changing back.
func (t *task) reportFights(selfHeal *api.Operation, result *compare.Result) {
	const named = 3
	repairs := policy.Repairs(selfHeal)
	items := slices.DeleteFunc(autosync.Drifted(result), func(item compare.Item) bool { return item.Latent || repairs(item.Key) < fightAfter })
	for _, item := range items[:min(len(items), named)] {
		if dropped, ok := t.state().Dropped(item.Key); ok {
			t.log.Warn("self-heal cannot succeed, since the API server drops a field of the manifest", "object", item.Key.Describe(), "result", dropped.Message)
			t.opts.Events.Warning(t.app, events.SelfHealFight, fmt.Sprintf("%s stays OutOfSync until its manifest is mended: %s", item.Key.Describe(), dropped.Message))
			continue
		}
		t.log.Warn("self-heal is fighting another writer", "object", item.Key.Describe(), "field", item.Field, "attempts", repairs(item.Key))
		t.metrics.fight(t.claim.App, item)
		t.opts.Events.Warning(t.app, events.SelfHealFight, fmt.Sprintf(
			"Self-heal %d in a row: something keeps changing %s at %q. Repairs of it are slowed down. Stop the other writer, or add the field to ignoreDifferences.",
			repairs(item.Key), item.Key.Describe(), item.Field))
	}
}
