package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/fleet"
	"github.com/oars-cd/oars/internal/config/pause"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
	"github.com/oars-cd/oars/internal/server/report"
	"github.com/oars-cd/oars/queue"
)

const nothingOutstanding = "Nothing is outstanding."

// explain says why an Application is as it is, the weightiest reason first. All but app may be nil.
func explain(app *api.Application, held *pause.Pause, place *report.Application, cause *Cause) []string {
	if why := NotRun(app, place); why != "" {
		return []string{why}
	}
	var said []string
	for _, c := range app.Status.Conditions {
		if isError(c) {
			said = append(said, joined(string(c.Type), c.Message))
		}
	}
	blocked := len(said) > 0 || held != nil
	if held != nil {
		said = append(said, sentence(held.Error())+" Nothing is applied or deleted until `oars resume`.")
	}
	said = append(said, explainHydration(app), explainQueue(place))
	if app.DeletionTimestamp != nil {
		said = append(said, "It is being deleted, and waits for the finalizers "+strings.Join(app.Finalizers, ", ")+".")
	}
	operation := explainOperation(app, held)
	said = append(said, operation)
	for _, c := range app.Status.Conditions {
		if c.Type == api.DeletionHeldWarning || c.Type == api.RollbackWarning {
			said = append(said, guard.Prose(c))
			continue
		}
		// The conditions that a pause causes only repeat it.
		if !isError(c) && (held == nil || !strings.Contains(c.Message, held.Error())) {
			said = append(said, fmt.Sprintf("%s: %s", c.Type, c.Message))
			blocked = blocked || c.Type == api.SyncHeldWarning
		}
	}
	if !blocked && app.Operation == nil && app.DeletionTimestamp == nil {
		said = append(said, explainDrift(app))
	}
	if health := explainHealth(app, cause); cause != nil && cause.Blocked && !blocked {
		said = slices.Insert(said, 0, health)
	} else {
		said = append(said, health)
	}
	if _, asked := app.Annotations[api.AnnotationRefresh]; asked {
		said = append(said, "A refresh has been asked for, and is not done yet.")
	}
	if said = slices.DeleteFunc(said, func(s string) bool { return s == "" }); len(said) > 0 {
		return said
	}
	switch {
	case place == nil:
		return []string{"No scheduler answered, so this status may be out of date."}
	case place.Record.State == queue.StateRunning || place.Record.State == queue.StateRunnable:
		return []string{"A task is due or running, so this status may be about to change."}
	}
	return []string{nothingOutstanding}
}

// explainHydration speaks of a dry source that has not reached the branch which is synced.
func explainHydration(app *api.Application) string {
	if hydration.BranchOf(app) == "" {
		return ""
	}
	h, current := app.Spec.SourceHydrator, app.Status.SourceHydrator.Current()
	switch why := hydration.Unfinished(app); {
	case hydration.Failed(app):
		return sentence(current.Message)
	case why != "":
		return "Its dry source is yet to be hydrated: " + why + "."
	case h.Target().FollowedRef() != h.Synced().FollowedRef() && (app.Status.Sync.Status == api.SyncUnknown || app.Status.Sync.Revision != current.HydratedSHA):
		return fmt.Sprintf("It is hydrated to branch %s and syncs from %s, which Oars leaves to others to move.", h.Target().TargetRevision, h.Synced().TargetRevision)
	}
	return ""
}

// NotRun says why Oars does not run an Application, or gives "". Without a scheduler's word it goes by
// the Application alone.
func NotRun(app *api.Application, place *report.Application) string {
	switch {
	case app.Skipped() && !app.Adopted():
		return fleet.Skipped.Explain()
	case place != nil:
		return place.NotRun
	}
	return ""
}

func sentence(text string) string { return strings.TrimRight(text, ". :\n") + "." }

func explainHealth(app *api.Application, cause *Cause) string {
	health := app.Status.Health.Status
	unhealthy := health == api.Progressing || health == api.Degraded || health == api.Suspended
	switch {
	case cause != nil && cause.Child != "" && cause.Blocked:
		return sentence("Its child Application " + cause.Child + " has a problem: " + cause.Message)
	case cause != nil && unhealthy:
		return sentence("It is " + string(health) + ": " + cause.String())
	case cause != nil && cause.Blocked:
		return sentence("It is held up by " + cause.String())
	case unhealthy:
		return "It is " + string(health) + "."
	}
	return ""
}

func explainQueue(place *report.Application) string {
	switch {
	case place == nil:
		return ""
	case place.Halted != "":
		return sentence("No task runs, so this status may be out of date: " + place.Halted)
	case place.ReadyWorkers == 0:
		return "No worker is ready, so no task runs and this status may be out of date."
	case place.Record.State == queue.StateQuarantined:
		return fmt.Sprintf("It is quarantined: the last %d workers that took it died or stalled. See their logs.", place.Record.Crashes)
	case place.Record.Failures > 0:
		return fmt.Sprintf("It is backing off after %s.", Count(place.Record.Failures, "failed task"))
	}
	return ""
}

func explainOperation(app *api.Application, held *pause.Pause) string {
	state := app.Status.OperationState
	switch {
	case state.Active() && held != nil && state.Message == held.Error():
		return "The " + syncBy(state.Operation) + " is held by the pause."
	case state.Active():
		return sentence(fmt.Sprintf("The %s is %s: %s", syncBy(state.Operation), state.Phase, state.Message)) + behindRetries(app)
	case app.Operation != nil:
		return "The " + syncBy(*app.Operation) + " has not begun yet."
	case failureStands(app):
		return sentence(fmt.Sprintf("The last %s ended as %s: %s", syncBy(state.Operation), state.Phase, state.Message))
	}
	return ""
}

// behindRetries is for a newer commit, which waits while the sync of an older one is tried again.
func behindRetries(app *api.Application) string {
	state := app.Status.OperationState
	if state.RetryCount == 0 || state.SyncResult == nil || slices.Equal(state.SyncResult.AllRevisions(), app.Status.Sync.AllRevisions()) {
		return ""
	}
	return " It is still trying " + ShortRevisions(state.SyncResult.AllRevisions()) + ": `oars terminate` lets the newer revision go ahead."
}

func syncBy(operation api.Operation) string {
	if operation.InitiatedBy.Automated {
		return Initiator(operation.InitiatedBy)
	}
	return "sync by " + Initiator(operation.InitiatedBy)
}

// explainDrift covers an Application that nothing holds back, and that no sync is mending.
func explainDrift(app *api.Application) string {
	status, automated := &app.Status, app.Spec.Automation()
	if status.Sync.Status == "" {
		return "No worker has compared it yet."
	}
	if status.Sync.Status != api.OutOfSync {
		return ""
	}
	if drifted := slices.DeleteFunc(slices.Clone(status.Resources), func(r api.ResourceStatus) bool { return r.Status != api.OutOfSync }); len(drifted) > 0 && len(drifted) <= len(guard.Holds(app)) {
		return "" // The holds explain it.
	}
	differs := slices.ContainsFunc(status.Resources, func(r api.ResourceStatus) bool { return r.Status == api.OutOfSync && !r.RequiresPruning })
	surplus := slices.ContainsFunc(status.Resources, func(r api.ResourceStatus) bool { return r.Status == api.OutOfSync && r.RequiresPruning })
	state := status.OperationState
	for _, r := range status.Resources {
		if result, ok := state.Dropped(r.Key()); ok && r.Status == api.OutOfSync {
			return sentence(r.Key().Describe() + " has a field that the API server drops, so mend its manifest: " + result.Message)
		}
	}
	tried := state != nil && state.SyncResult != nil && slices.Equal(state.SyncResult.AllRevisions(), status.Sync.AllRevisions())
	switch {
	case surplus && !differs && tried && slices.ContainsFunc(state.SyncResult.Resources, func(r api.ResourceResult) bool { return r.Status == "Pruned" }):
		return "The last sync deleted objects that are not gone yet. Their finalizers, which `kubectl describe` shows, say what they wait for."
	case surplus && !differs && (automated == nil || !automated.Prune):
		return "Objects that left the source are still there, and automated pruning is off: `oars sync --prune` deletes them."
	case automated == nil:
		return "Automated sync is off: `oars diff` shows the changes, and `oars sync` applies them."
	case len(compare.TakenBy(status)) > 0 && !SyncFailed(state):
		return "Automated syncs leave what another Application has taken over: remove it from one of the two."
	case tried && SyncFailed(state):
		return "A revision that failed is not synced again by itself: push a commit, or run `oars sync`. Self-heal waits until then."
	case tried && status.Condition(api.VolatileFieldsWarning) != "":
		return "Automated syncs leave generated values as they are: see the warning."
	case tried && !automated.SelfHeal:
		return "The cluster changed after this revision was synced, and self-heal is off: `oars sync` undoes the change."
	}
	return "Automated sync is on, and has yet to mend the difference."
}
