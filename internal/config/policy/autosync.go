package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/oars-cd/oars/internal/api"
)

// defaultRetries is the limit of an automated sync whose spec gives none.
const defaultRetries = 5

// Decision is the outcome of AutoSync.
type Decision struct {
	// Operation is the sync to start, or nil.
	Operation *api.Operation
	// Error is the message of the SyncError condition. If it is empty the condition is cleared,
	// unless KeepError is set.
	Error     string
	KeepError bool
	// After is how long until the same inputs could give an operation, or zero.
	After time.Duration
	// SelfHeal says that the operation, or the one waited for, repairs drift.
	SelfHeal bool
	// Held says that there would be an operation, now or after a wait, but for a sync window.
	Held   bool
	Reason string
}

// AutoSync decides whether to start an automated sync. The status must hold the new comparison.
func AutoSync(app *api.Application, window WindowVerdict, backoff HealBackoff, now time.Time) Decision {
	wanted := decide(app, backoff, now)
	if window.Open {
		return wanted
	}
	if wanted.Operation == nil && wanted.After == 0 {
		return Decision{KeepError: true, Reason: wanted.Reason}
	}
	held := Decision{KeepError: true, Held: true, SelfHeal: wanted.SelfHeal, Reason: window.Reason}
	if !window.Changes.IsZero() {
		held.After = max(window.Changes.Sub(now), time.Millisecond)
	}
	return held
}

func decide(app *api.Application, backoff HealBackoff, now time.Time) Decision {
	if reason := nothingToDo(app); reason != "" {
		return Decision{Reason: reason}
	}
	automated, last := app.Spec.Automation(), app.Status.OperationState
	decision := Decision{Operation: FullSync(app), Reason: "the revision or the source has not been synced yet"}
	if attempted(app) {
		switch {
		case last.Phase != api.PhaseSucceeded && !changedNothing(app):
			return refuse(fmt.Sprintf("Failed last sync attempt to %s: %s", lastRevisions(last), last.Message))
		case !automated.SelfHeal:
			return Decision{Reason: "this revision was synced already, and self-heal is off"}
		}
		if decision = selfHeal(app, decision.Operation, backoff, now); decision.Operation == nil {
			return decision
		}
	}
	if WipesOut(app, app.Status.Resources) {
		return refuse(fmt.Sprintf("Skipping sync attempt to %s: auto-sync will wipe out all resources", app.Status.Sync.AllRevisions()))
	}
	return decision
}

// WipesOut reports whether an automated sync would prune all that the Application has, and may not.
func WipesOut(app *api.Application, resources []api.ResourceStatus) bool {
	automated := app.Spec.Automation()
	if automated == nil || !automated.Prune || automated.AllowEmpty {
		return false
	}
	prunes := slices.ContainsFunc(resources, func(r api.ResourceStatus) bool { return r.RequiresPruning && !r.Hook })
	if !prunes && app.Status.Condition(api.HookChangedWarning) != "" {
		return false // It may have nothing but hooks.
	}
	return !slices.ContainsFunc(resources, func(r api.ResourceStatus) bool {
		// A namespace whose metadata the spec manages is listed as Synced with or without a manifest.
		shielded := app.Spec.Policy().ManagedNamespaceMetadata != nil && r.Group == "" && r.Kind == "Namespace" && r.Name == app.Spec.Destination.Namespace
		return isTarget(r) && (!shielded || !prunes)
	})
}

func refuse(message string) Decision { return Decision{Error: message, Reason: message} }

// nothingToDo gives the reason for a silent stop, or "".
func nothingToDo(app *api.Application) string {
	automated, status := app.Spec.Automation(), &app.Status
	needsApply := func(r api.ResourceStatus) bool { return isTarget(r) && r.Status != api.Synced }
	switch {
	case automated == nil:
		return "automated sync is off"
	case app.Operation != nil:
		return "another operation is in progress"
	case app.DeletionTimestamp != nil:
		return "the Application is being deleted"
	case status.Sync.Status == api.Synced:
		return "the Application is Synced"
	case status.Sync.Status != api.OutOfSync, status.ComparisonFailed():
		return "the comparison failed"
	case !automated.Prune && !slices.ContainsFunc(status.Resources, needsApply) && status.Condition(api.HookChangedWarning) == "" && !app.NamespaceMetadataChanged():
		return "only pruning is left to do, and automated pruning is off"
	}
	return ""
}

// isTarget reports whether the source asks for the object. Hooks, and objects that are only listed,
// must not make a source that has lost everything look as if it had something left.
func isTarget(r api.ResourceStatus) bool { return !r.RequiresPruning && !r.Hook && r.Status != "" }

// attempted reports whether the last operation, whoever ran it, was for what is wanted now.
func attempted(app *api.Application) bool {
	last := app.Status.OperationState
	switch {
	case last == nil:
		return false
	case changedNothing(app):
		// Only the history knows what was synced.
		return app.Status.LastDeployed(app.Spec.AllSources(), app.Status.Sync.AllRevisions())
	case last.SyncResult == nil:
		return last.Phase.Finished()
	case app.NamespaceMetadataChanged():
		return false
	}
	return slices.Equal(last.SyncResult.AllRevisions(), app.Status.Sync.AllRevisions()) &&
		api.SameSources(last.SyncResult.AllSources(), app.Spec.AllSources())
}

// changedNothing reports whether the last operation deployed nothing and ran no hook: a dry run, or a
// person's sync that was refused at a commit which is deployed already.
func changedNothing(app *api.Application) bool {
	last := app.Status.OperationState
	refused := last.Phase != api.PhaseSucceeded && !last.Operation.InitiatedBy.Automated && last.SyncResult != nil && len(last.SyncResult.Resources) == 0
	return last.Operation.Sync != nil && last.Operation.Sync.DryRun ||
		refused && app.Status.LastDeployed(app.Spec.AllSources(), app.Status.Sync.AllRevisions())
}

func lastRevisions(last *api.OperationState) []string {
	if last.SyncResult == nil {
		return nil
	}
	return last.SyncResult.AllRevisions()
}

// FullSync returns an automated sync of the revision that was compared. It shares the spec's sources
// and options, which nothing modifies.
func FullSync(app *api.Application) *api.Operation {
	policy, compared := app.Spec.Policy(), app.Status.Sync
	operation := &api.Operation{
		Sync:        &api.SyncOperation{Prune: policy.Automated != nil && policy.Automated.Prune, SyncOptions: policy.SyncOptions},
		InitiatedBy: api.Initiator{Automated: true},
		Retry:       api.Retry{Limit: defaultRetries},
	}
	if sources := app.Spec.AllSources(); app.Spec.MultiSource() {
		operation.Sync.Sources, operation.Sync.Revisions = sources, compared.Revisions
	} else if len(sources) > 0 {
		operation.Sync.Source, operation.Sync.Revision = &sources[0], compared.Revision
	}
	if policy.Retry != nil {
		operation.Retry = *policy.Retry
	}
	return operation
}
