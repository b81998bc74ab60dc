// Package autosync decides whether a comparison calls for an automated sync. It does no I/O.
//
// Package policy says what the Application's spec asks for. This package adds what only the
// comparison knows: whether such a sync would do anything.
package autosync

import (
	"fmt"
	"slices"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/reconcile/handover"
)

// Decision says whether to begin an automated sync, and why.
type Decision struct {
	// Decision has no Operation unless one should begin now.
	policy.Decision
	// Warning is the message of the SyncHeldWarning condition: a wait that users should know of.
	Warning string
	// NoOp says that the policy asks for a sync which would change nothing.
	NoOp bool
	// held holds the objects that a self-heal passes over.
	held map[api.Key]bool
}

// Want returns the sync that the policy asks for. The Application's status must hold the comparison.
func Want(app *api.Application, result *compare.Result, window policy.WindowVerdict, backoff policy.HealBackoff, now time.Time) Decision {
	return want(app, result, nil, window, backoff, now)
}

// want is Want with objects that a self-heal passes over, besides those whose deletion is held.
func want(app *api.Application, result *compare.Result, passOver []api.Key, window policy.WindowVerdict, backoff policy.HealBackoff, now time.Time) Decision {
	d := Decision{Decision: policy.AutoSync(app, window, backoff, now)}
	holds := guard.Holds(app)
	approved := guard.Items(guard.WithAnswer(holds, guard.Approved), result.Items)
	idle := app.Operation == nil && app.DeletionTimestamp == nil && result.Err == nil
	switch {
	case len(approved) > 0 && idle && (d.Operation == nil || d.SelfHeal):
		return release(app, approved, window, now)
	case len(holds)+len(passOver) > 0 && d.SelfHeal:
		d.held = heldKeys(holds, result)
		for _, key := range passOver {
			d.held[key] = true
		}
		if len(d.drifted(result)) == 0 && !result.NamespaceMetadata {
			return Decision{Decision: policy.Decision{Reason: "only held objects differ"}}
		}
		d.Decision = policy.AutoSync(asSynced(app, d.held), window, backoff, now)
	}
	switch {
	case d.Held:
		d.Warning = outsideWindow + d.Reason
	case d.Operation != nil && result.OnlyLatent:
		latent := slices.DeleteFunc(Drifted(result), func(item compare.Item) bool { return !item.Latent })
		_, warning := isNoOp(latent, nil, false)
		d.NoOp = true
		return d.Hold("the only drift is of a kind that starts no sync", warning)
	}
	return d
}

// Hold returns the decision with no operation. The warning may be empty.
func (d Decision) Hold(reason, warning string) Decision {
	d.Operation, d.Reason, d.Warning = nil, reason, warning
	return d
}

// AwaitHandover holds a sync that may prune what another Application is about to take.
func (d Decision) AwaitHandover(verdict handover.Verdict) Decision {
	if verdict.Warn {
		return d.Hold(verdict.Reason, "The prune waits for "+verdict.Reason+".")
	}
	return d.Hold(verdict.Reason, "")
}

// Narrow holds a sync that has nothing to do, and keeps a self-heal to what it may repair. spare holds
// the objects that a prune must leave, each with the reason.
func (d Decision) Narrow(result *compare.Result, spare map[api.Key]string) Decision {
	drifted := d.drifted(result)
	if noOp, warning := isNoOp(drifted, spare, d.SelfHeal); noOp && !result.NamespaceMetadata {
		d.NoOp = true
		return d.Hold("a sync would change nothing", warning)
	}
	if d.SelfHeal {
		d.Operation.Sync.Resources = withoutLatent(d.Operation.Sync.Resources, drifted)
	}
	return d
}

// Forecast returns the automated sync that a task would begin after a comparison. What only delays one
// is left out: a sync window, a pause, a holder, a handover and the self-heal back-off.
func Forecast(app *api.Application, result *compare.Result, now time.Time) Decision {
	backoff := policy.DefaultHealBackoff()
	d := Want(app, result, policy.WindowVerdict{Open: true}, backoff, now.Add(2*backoff.Cap))
	if d.Operation == nil {
		return d
	}
	return d.Narrow(result, nil)
}

// Drifted returns the objects that are out of sync.
func Drifted(result *compare.Result) (drifted []compare.Item) {
	for i, item := range result.Items {
		if result.Resources[i].Status == api.OutOfSync {
			drifted = append(drifted, item)
		}
	}
	return drifted
}

func (d Decision) drifted(result *compare.Result) []compare.Item {
	return slices.DeleteFunc(Drifted(result), func(item compare.Item) bool { return d.held[item.Key] })
}

// isNoOp reports whether each object that differs is left for another Application, may not be pruned,
// is being deleted already, or has drift that Argo CD never repaired either. All but the last still get
// the one sync of their revision, whose result says what became of them.
func isNoOp(drifted []compare.Item, spare map[api.Key]string, selfHeal bool) (noOp bool, warning string) {
	for _, item := range drifted {
		why, spared := spare[item.Key]
		switch {
		case item.ManualOnly, item.Latent && !item.Modified:
			// A VolatileFieldsWarning or a SharedResourceWarning says why.
		case item.Latent:
			warning = fmt.Sprintf("%s differs at %q, and has done so since before Oars applied it. The next sync will change it.", item.Key.Describe(), item.Field)
		case selfHeal && spared:
			warning = fmt.Sprintf("%s is not pruned: %s.", item.Key.Describe(), why)
		case !selfHeal || item.Target != nil || !item.Kept && item.Live.GetDeletionTimestamp() == nil:
			return false, ""
		}
	}
	return len(drifted) > 0, warning
}

// withoutLatent takes objects whose drift must not be healed off a self-heal's list. The list names
// no namespaces, so a namesake that does need healing is then named with its own.
func withoutLatent(resources []api.SyncResource, drifted []compare.Item) []api.SyncResource {
	var healed []api.SyncResource
	for _, item := range drifted {
		if key := item.Key; !item.Latent {
			healed = append(healed, api.SyncResource{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name})
		}
	}
	// An empty list would select everything, and run the hooks.
	if len(healed) == len(drifted) || len(healed) == 0 {
		return resources
	}
	return healed
}

// NeedsNewDecision reports whether the retry of an automated sync has moved on to a version that the
// policy might not have synced: an empty one, or any if a holder governs the Application.
func NeedsNewDecision(app *api.Application, result *compare.Result, governed bool) bool {
	state := app.Status.OperationState
	revisions, sources := state.Operation.Sync.AllRevisions(), state.Operation.Sync.AllSources()
	moved := !slices.Equal(revisions, state.SyncResult.AllRevisions()) || len(sources) > 0 && !api.SameSources(sources, state.SyncResult.AllSources())
	if len(state.SyncResult.Resources) > 0 || state.RetryCount == 0 || !state.Operation.InitiatedBy.Automated || len(revisions) == 0 || !moved {
		return false
	}
	return governed || policy.WipesOut(app, result.Resources)
}
