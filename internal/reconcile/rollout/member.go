package rollout

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/autosync"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/hold"
)

// Member is what a rollout needs to know of an Application. It names versions by hold.Digest.
type Member struct {
	metav1.ObjectMeta
	Spec api.Spec
	// Sources stands for the spec's sources, and Revisions are those of the last comparison.
	Sources   string
	Revisions []string

	// Compared is what its status is about, Taken what it was last synced to, and Deployed the same with success.
	Compared, Taken, Deployed string
	// Lacks says that it has not taken the compared version, and that a sync of that would change something.
	Lacks bool
	// Rewritten says that the spec has other sources than it last synced.
	Rewritten bool
	// First says that it has never been deployed, so that there is nothing to hold it at.
	First bool
	// Busy says that an operation is asked for or under way.
	Busy bool
	// Failure is why its sync failed, Error why it cannot be compared, and Held what holds its sync.
	Failure, Error, Held string
	// Blocked is why it could not start its sync if it had its turn, or is empty.
	Blocked string

	Health      api.HealthCode
	HealthSince time.Time
	// HealthCause names the objects that give it that health.
	HealthCause string

	Hydration Hydration
}

// MemberOf sums up an Application.
func MemberOf(app *api.Application) *Member {
	status := &app.Status
	m := &Member{
		ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name, ResourceVersion: app.ResourceVersion, Labels: app.Labels},
		Spec:       app.Spec, Sources: hold.Digest(evaluate.FromSpec(app)), Revisions: status.Sync.AllRevisions(),
		First: isFirst(app), Busy: app.Operation != nil || status.OperationState.Active(),
		Health: status.Health.Status, HealthCause: strings.TrimPrefix(status.Health.Message, "Caused by "),
		Error:   cmp.Or(app.Unreadable, status.Condition(api.InvalidSpecError), status.Condition(api.ComparisonError), status.Condition(api.UnknownError)),
		Blocked: blockerOf(status),
		Held:    strings.TrimSpace(status.Condition(api.SyncHeldWarning) + " " + status.Condition(api.SyncError)),
	}
	m.Hydration = hydrationOf(app)
	if len(m.Revisions) > 0 {
		m.Compared = hold.Digest(evaluate.Compared(app))
	}
	if taken, ok := hold.LastSynced(app); ok {
		m.Taken, m.Rewritten = hold.Digest(taken), !api.SameSources(taken.Sources, app.Spec.AllSources())
	}
	if m.Deployed = m.Taken; len(status.History) > 0 {
		m.Deployed = hold.Digest(evaluate.Deployed(status.History[len(status.History)-1]))
	}
	if since := status.Health.LastTransitionTime; since != nil {
		m.HealthSince = since.Time
	}
	if m.Error == "" && status.Sync.Status == api.SyncUnknown {
		m.Error = "its sync status is Unknown"
	}
	warning := status.Condition(api.SyncHeldWarning)
	m.Lacks = m.Taken != m.Compared && (warning != "" || differs(app)) && !strings.HasSuffix(warning, hold.NeedsNoSync(evaluate.Compared(app)))
	m.Failure = failureOf(status.OperationState, m.Taken == m.Compared || m.Lacks)
	return m
}

// blockerOf leaves out a handover, which ends by itself and would begin anew with each turn.
func blockerOf(status *api.Status) string {
	warning := status.Condition(api.SyncHeldWarning)
	switch {
	case autosync.IsSuspended(warning), autosync.NamesHolder(warning) && !strings.Contains(warning, Kind+" "):
		return warning
	case warning == "" && status.Condition(api.SyncError) != "":
		return status.Condition(api.SyncError)
	}
	return status.Condition(api.WaitingWarning)
}

// canStart reports whether the member would sync if it had its turn.
func (m *Member) canStart() bool {
	return m.Blocked == "" && m.Error == "" && m.Spec.Automation() != nil
}

// keepsOthersBack reports whether the rest of its stage waits for a suspect that cannot start. It does not for
// one that another holder keeps, since that may be waiting for them.
func (m *Member) keepsOthersBack() bool {
	return autosync.IsSuspended(m.Blocked) || m.Blocked == "" && m.Error != ""
}

// because continues a sentence about its health.
func (m *Member) because() string {
	if m.HealthCause == "" {
		return ""
	}
	return ", because of " + quote(m.HealthCause)
}

func isFirst(app *api.Application) bool {
	_, synced := hold.LastSynced(app)
	return !synced && (app.Status.Health.Status == api.Missing || app.Status.Sync.Status == "")
}

// differs leaves aside objects that only a prune would remove, unless automated sync prunes.
func differs(app *api.Application) bool {
	automated, resources := app.Spec.Automation(), app.Status.Resources
	toApply := slices.ContainsFunc(resources, func(r api.ResourceStatus) bool { return r.Status == api.OutOfSync && !r.RequiresPruning })
	toPrune := slices.ContainsFunc(resources, func(r api.ResourceStatus) bool { return r.RequiresPruning && !r.Hook })
	return app.Status.Sync.Status == api.OutOfSync && (toApply || !toPrune || automated != nil && automated.Prune)
}

// failureOf returns why the last sync failed. A later version that needs no sync, such as a revert, ends the
// failure. That is not so if a PostSync hook failed, since it judged the very objects that are still there.
func failureOf(state *api.OperationState, stands bool) string {
	if state == nil || state.Active() || state.Phase == api.PhaseSucceeded || state.Operation.Sync == nil || state.Operation.Sync.DryRun {
		return ""
	}
	failedCheck := func(r api.ResourceResult) bool { return r.SyncPhase == "PostSync" && r.HookPhase != api.PhaseSucceeded }
	if stands || state.SyncResult != nil && slices.ContainsFunc(state.SyncResult.Resources, failedCheck) {
		return cmp.Or(state.Message, string(state.Phase))
	}
	return ""
}
