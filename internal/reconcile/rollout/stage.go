package rollout

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/reconcile/autosync"
)

// failUnrendered fails the members of an open stage that cannot be compared with the change.
func (s *step) failUnrendered(i int) {
	for _, a := range s.seats[i] {
		if a.current && a.member.Error != "" && !a.Allowed && a.State != Unchanged && a.State != Waiting {
			a.fail("cannot be compared with the change: " + quote(a.member.Error))
		}
	}
}

// judgeStage returns the phase of a stage whose predecessors are complete, and what it waits for.
func (s *step) judgeStage(i int) (_ Phase, waitsFor string) {
	stage, seats := s.stages[i], s.seats[i]
	if stage.Approval && !s.approved(i) && slices.ContainsFunc(seats, s.wantsTurn) {
		return AwaitingApproval, "approval: run `oars rollout promote " + s.Name + "`"
	}

	var first *seat
	var left int
	var healthySince *metav1.Time
	for _, a := range seats {
		// No stage follows the last, so it can end with fewer failures than halt a rollout.
		if s.awaited(a) != "" && (a.State != Failed || i < len(s.stages)-1) {
			if left++; first == nil || a.urgency() > first.urgency() {
				first = a
			}
		}
		if a.State == Updated && (healthySince == nil || healthySince.Before(a.Since)) {
			healthySince = a.Since
		}
	}
	switch {
	case left > 1:
		return Progressing, fmt.Sprintf("%d Applications, and first for %s %s", left, first.Name, s.awaited(first))
	case left == 1:
		return Progressing, first.Name + " " + s.awaited(first)
	case !s.over(healthySince, stage.soak):
		return Soaking, "the end of its soak, at " + healthySince.Add(stage.soak).UTC().Format(time.RFC3339)
	case s.mayBeRewritten(i) && !s.over(s.status.ChangedAt, settle):
		return Progressing, "the specs of its Applications, in case they are being rewritten too"
	}
	return Complete, ""
}

// Unattended reports whether a rollout waits for something that has no deadline, and that is no soak, approval, pause or
// sync window.
func (r *Rules) Unattended(status Status, members []*Member) bool {
	hasDeadline := func(e Entry) bool { return e.State == Updating && e.Allowed }
	suspended := func(m *Member) bool {
		return autosync.IsSuspended(m.Blocked) && r.StageOf(m) == r.indexOf(status.Stage)
	}
	return status.Phase == Progressing && !slices.ContainsFunc(status.Applications, hasDeadline) && !slices.ContainsFunc(members, suspended)
}

// urgency chooses the member that a message names. With none in flight, one that cannot start is what
// holds up the stage.
func (a *seat) urgency() int {
	switch {
	case a.InFlight():
		return 2
	case !a.member.canStart():
		return 1
	}
	return 0
}

// mayBeRewritten reports whether a later stage has a new spec, and this one has a member that has
// taken nothing since.
// An ApplicationSet rewrites its Applications one by one, in no particular order.
func (s *step) mayBeRewritten(i int) bool {
	rewritten := func(a *seat) bool { return a.State == Waiting && a.member.Rewritten }
	idle := func(a *seat) bool { return a.State == Unchanged || !s.status.ChangedAt.Before(a.Since) }
	return slices.ContainsFunc(s.seats[i], idle) && slices.ContainsFunc(slices.Concat(s.seats[i+1:]...), rewritten)
}

// wantsTurn reports whether this policy is the holder that keeps a member from the change. One that another
// holds, such as a dependency in the same stage, must not take up a place.
func (s *step) wantsTurn(a *seat) bool {
	return a.State == Waiting && !a.Allowed && a.current && a.member.Error == "" && s.asks(a.member)
}

// admit lets members of the open stage go, up to its limit. Suspects go first and alone, so that a newer
// commit which mends nothing reaches nobody else.
func (s *step) admit(i int) {
	seats := s.seats[i]
	room := s.stages[i].limit(len(seats)) - count(seats).InFlight
	onlySuspects := slices.ContainsFunc(seats, func(a *seat) bool {
		return a.Suspect && (a.InFlight() || a.State == Comparing || s.wantsTurn(a) || a.State == Waiting && a.member.keepsOthersBack())
	})
	for _, a := range seats {
		if room <= 0 || !s.wantsTurn(a) || !a.member.canStart() || a.InFlight() || onlySuspects && !a.Suspect {
			continue
		}
		if a.Allowed = true; !a.Suspect {
			a.From, a.Before = a.member.Deployed, s.healthBefore(a)
		} else if a.From == "" {
			a.From = a.member.Deployed
		}
		room--
	}
}

func count(seats []*seat) (counts StageStatus) {
	counts.Applications = int64(len(seats))
	for _, a := range seats {
		switch {
		case a.InFlight():
			counts.InFlight++
		case a.State == Failed:
			counts.Failed++
		case a.State == Updated, a.State == Unchanged:
			counts.Updated++
		}
	}
	return counts
}
