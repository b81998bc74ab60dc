package autosync

import (
	"maps"
	"strings"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/pause"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/hold"
	"github.com/oars-cd/oars/internal/reconcile/status"
)

// These begin the sentences of a SyncHeldWarning for a sync window and for a holder.
const (
	outsideWindow = "The automated sync waits: "
	heldBy        = "The automated sync is "
)

// IsSuspended reports whether a SyncHeldWarning is that of a pause or a sync window.
func IsSuspended(warning string) bool {
	return pause.IsMessage(warning) || strings.HasPrefix(warning, outsideWindow)
}

// NamesHolder reports whether a SyncHeldWarning gives the reason of a holder.
func NamesHolder(warning string) bool { return strings.Contains(warning, heldBy) }

// Held is a version that a holder keeps an Application at.
type Held struct {
	Verdict hold.Verdict
	*evaluate.Evaluation
	// HandedOver holds the objects that the change gives up and another Application has taken.
	HandedOver []api.Key
}

// Pending reports whether a decision is for a change that the Application has yet to take.
func (d Decision) Pending(app *api.Application, change evaluate.Version) bool {
	wanted := d.Operation != nil || d.Held || d.After > 0 || app.Status.OperationState.Active()
	return wanted && MayBePending(app, change)
}

// MayBePending is Pending for a change that could not be compared.
func MayBePending(app *api.Application, change evaluate.Version) bool {
	if state := app.Status.OperationState; state.Active() {
		return hold.IsHeld(state.Operation)
	}
	return len(change.Revisions) > 0 && app.Spec.Automation() != nil && !hold.HasTaken(app, change)
}

// WantHeld is Want for a held Application: the sync that takes it back to the held version, or else what
// would follow if the spec named that version, as long as it is only a repair or an approved deletion.
func WantHeld(app *api.Application, held Held, window policy.WindowVerdict, backoff policy.HealBackoff, now time.Time) Decision {
	view := asCompared(app, held.Evaluation, now)
	rollback := held.Verdict.Back != nil && !triedLast(app, held.Version)
	var d Decision
	switch {
	case !rollback:
		if d = want(view, held.Result, held.HandedOver, window, backoff, now); d.Operation != nil && !d.SelfHeal && !IsRelease(*d.Operation) {
			d = Decision{}
		}
	case !window.Open:
		d = awaitWindow("The rollback", window, now)
	case policy.WipesOut(view, view.Status.Resources):
		d.Error = "The rollback would prune all that the Application has, and allowEmpty is off."
	default:
		d.Operation, d.Reason = policy.FullSync(view), held.Verdict.Reason
	}
	if d.Operation != nil {
		hold.Mark(d.Operation, held.Verdict, rollback)
	}
	return d
}

// SpareTakenOver returns spare with the objects that a sync of a held version must leave too: those that the
// change took over. Whoever gave one up claims it no longer, so going back would leave nobody with it.
func SpareTakenOver(spare map[api.Key]string, app *api.Application, operation api.Operation, e *evaluate.Evaluation) map[api.Key]string {
	if !hold.IsHeld(operation) || IsRelease(operation) {
		return spare
	}
	all := map[api.Key]string{}
	for _, item := range e.Result.Items {
		if item.Target == nil && item.Live != nil && hold.Predates(item.Live, app, e.Version) {
			all[item.Key] = "it was there before the change that is held back"
		}
	}
	maps.Copy(all, spare)
	return all
}

// triedLast reports whether the last operation that could change anything was of a version. With no
// operation in the status, the cluster may be anywhere.
func triedLast(app *api.Application, version evaluate.Version) bool {
	return app.Status.OperationState != nil && hold.HasTaken(app, version)
}

// asCompared returns a copy of the Application as if its spec named the evaluated version.
func asCompared(app *api.Application, e *evaluate.Evaluation, now time.Time) *api.Application {
	view := app.DeepCopy()
	status.SetComparison(view, e, now)
	view.Spec.Source, view.Spec.Sources = view.Status.Sync.ComparedTo.Source, view.Status.Sync.ComparedTo.Sources
	view.Spec.SourceHydrator = nil
	return view
}

// NoteWindow has a waiting Application say that its sync window is closed too, until that opens. A rollout
// then gives the turn to another.
func (d Decision) NoteWindow(window policy.WindowVerdict, now time.Time) Decision {
	if !window.Open && !d.Held {
		d.Warning, d.After = outsideWindow+window.Reason, awaitWindow("", window, now).After
	}
	return d
}

// Explain adds to the conditions of a governed Application what holds it, or that the change needs no sync.
func (d Decision) Explain(app *api.Application, verdict hold.Verdict) Decision {
	switch change := evaluate.Compared(app); {
	case verdict.Invalid:
		d.Error, d.KeepError = verdict.Reason, false
	case verdict.Holds() && d.Warning != "":
		d.Warning = strings.TrimSuffix(d.Warning, ".") + ". " + heldBy + "also " + verdict.Reason
	case verdict.Holds():
		d.Warning = heldBy + verdict.Reason
	case d.NoOp && !hold.HasTaken(app, change):
		d.Warning = strings.TrimSpace(d.Warning + " " + hold.NeedsNoSync(change))
	}
	return d
}
