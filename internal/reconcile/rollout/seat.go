package rollout

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/api"
)

// broken is the Before of an Application that could not be compared or synced.
const broken = api.HealthUnknown

func rank(health api.HealthCode) int {
	return slices.Index([]api.HealthCode{api.Healthy, api.Suspended, api.Progressing, api.Missing, api.Degraded, api.HealthUnknown}, health)
}

// excused reports whether the member was so broken before that it cannot fail.
func (a *seat) excused() bool { return rank(a.Before) >= rank(api.Degraded) }

// join starts the entry of a member that the policy has not seen.
func (a *seat) join(target string) {
	a.Version, a.State = target, Comparing
	if a.current || a.member.First {
		a.State = Unchanged
	}
	if a.member.Error != "" {
		a.Before = broken
	}
}

// retarget moves an entry to a newer version. One that took the earlier change still answers for it: the
// newer one may leave its objects as they are, and yet carry the fault to the next stage.
func (a *seat) retarget(target string, now *metav1.Time) {
	// It may have begun the earlier change since it was last observed.
	letGo := a.State == Waiting && (a.InFlight() || a.member.Taken == a.Version)
	a.Version, a.Allowed, a.Recalled = target, false, nil
	switch {
	case a.State == Failed, letGo:
		a.State, a.Cause, a.Since, a.Suspect = Updating, "", now, true
	case a.State == Unchanged, a.State == Waiting:
		a.State = Comparing
	case a.State == Updating:
		a.Suspect = true
	}
}

// observe brings an entry up to date with its member. passed says that its stage was complete.
func (s *step) observe(a *seat, passed, lastStage bool) {
	m := a.member
	switch {
	case a.State == Updating && m.Busy:
		s.checkDeadline(a)
	case !a.current || m.Error != "":
		s.observeUnknown(a)
	case m.Lacks:
		s.observeLacking(a, lastStage)
	default:
		s.observeHaving(a, passed)
	}
	s.recall(a)
}

// recall frees the place of a member that has its turn and cannot use it. It asks again once it can.
func (s *step) recall(a *seat) {
	if a.State == Waiting && a.Allowed && !a.member.Busy && !a.member.canStart() {
		a.Allowed, a.Recalled = false, s.stamp()
	}
	if a.State != Waiting || s.over(a.Recalled, settle) {
		a.Recalled = nil
	}
}

// observeUnknown is for a member whose status does not say whether it has the change.
func (s *step) observeUnknown(a *seat) {
	m := a.member
	switch {
	case a.State == Unchanged:
		if m.Error != "" && (m.Compared == a.Version || m.Compared == "") {
			a.Before = broken
		}
	case a.Before == broken && m.Error != "" && (a.current || a.mayNeverCompare() && s.over(s.status.ChangedAt, settle)):
		a.State, a.Suspect = Unchanged, false
	case a.State == Updating && a.Allowed:
		s.checkDeadline(a)
	}
}

// mayNeverCompare reports whether a member's error can keep it from ever showing the change. One of
// unknown health has a bad spec or no cluster. Any other error may only be left over from before.
func (a *seat) mayNeverCompare() bool { return !a.resolved || a.member.Health == api.HealthUnknown }

func (s *step) observeLacking(a *seat, lastStage bool) {
	m := a.member
	switch {
	case a.State == Unchanged && a.Allowed:
		// It has had this version, and what differs is drift.
	case m.First && !a.Suspect, m.Spec.Automation() == nil && lastStage:
		// Neither asks to be let go, and no stage waits for them.
		a.State, a.Before = Unchanged, ""
	case a.State != Waiting:
		// One that was rolled back still answers for the state that the change left it in.
		a.Suspect = a.Suspect || a.State == Failed || a.State == Updating
		if a.State, a.Cause = Waiting, ""; !a.Suspect {
			a.Before = s.healthBefore(a)
		}
	}
}

// observeHaving is for a member that has taken the change, or has no need to.
func (s *step) observeHaving(a *seat, passed bool) {
	m := a.member
	took := m.Taken == a.Version && (a.State == Waiting || !a.Allowed)
	switch a.Allowed = true; {
	case a.State == Unchanged, !took && !a.Suspect && a.From == "" && (a.State == Comparing || a.State == Waiting):
		a.State, a.Before = Unchanged, ""
		return
	case took, a.State == Comparing, a.State == Waiting:
		a.State, a.Cause, a.Since = Updating, "", s.stamp()
	}

	switch {
	case m.Busy:
		// Self-heal does not interrupt a soak.
	case m.Failure != "" && !a.excused():
		a.fail("failed to sync: " + quote(m.Failure))
	case m.Health == api.Healthy, a.excused(), a.Before != "" && rank(m.Health) <= rank(a.Before):
		s.succeed(a)
	case m.Health == api.Degraded && (!a.Suspect || s.over(a.Since, settle)):
		a.fail("is Degraded" + m.because())
	case a.State == Updated && !passed:
		a.State, a.Since = Updating, s.stamp()
	}
	if a.State == Updating {
		s.checkDeadline(a)
	}
}

func (s *step) checkDeadline(a *seat) {
	switch {
	case !s.over(a.Since, s.deadline):
	case a.excused():
		s.succeed(a)
	default:
		a.fail(fmt.Sprintf("missed the deadline of %s to become Healthy%s", s.deadline, a.member.because()))
	}
}

func (s *step) succeed(a *seat) {
	if a.State != Updated {
		a.State, a.Cause, a.Since, a.Suspect = Updated, "", s.stamp(), false
	}
}

func (a *seat) fail(cause string) { a.State, a.Cause = Failed, cause }

// healthBefore returns what a member that has yet to take the change will be held to.
func (s *step) healthBefore(a *seat) api.HealthCode {
	m := a.member
	switch {
	case m.Failure != "":
		return broken
	case m.Health == api.Healthy:
		return ""
	case m.Health != api.Progressing || s.now.Sub(m.HealthSince) > s.deadline:
		return m.Health
	}
	// It may only be scaling up. That is no excuse unless another member can vouch for the change.
	if slices.ContainsFunc(s.seats[s.indexOf(a.Stage)], func(other *seat) bool { return other.member.Health == api.Healthy }) {
		return api.Progressing
	}
	return ""
}

// awaited says what the member has yet to do before its stage can end, or is empty.
func (s *step) awaited(a *seat) string {
	m := a.member
	switch {
	case m.Hydration.Awaited != "" && a.State != Failed:
		return "to be hydrated: " + quote(m.Hydration.Awaited)
	case a.State == Unchanged && (a.current || a.Before == broken && m.Error != ""):
		return ""
	case a.State == Failed:
		return "to recover: it " + a.Cause
	case m.Error != "":
		return "to be compared with the change: " + quote(m.Error)
	case !a.current || a.State == Comparing:
		return "to be compared with the change"
	case a.State == Updated:
		return ""
	case a.State == Updating && m.Busy:
		return "to end its sync"
	case a.State == Updating:
		return "to become Healthy"
	case m.Spec.Automation() == nil:
		return "to be synced by a person, since its automated sync is off"
	case m.Blocked != "", m.Held != "" && !s.asks(m):
		return "to start its sync: " + quote(cmp.Or(m.Blocked, m.Held))
	}
	return "to start its sync"
}
