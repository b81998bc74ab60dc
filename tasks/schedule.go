package tasks

import (
	"cmp"
	"fmt"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/queue"
)

const (
	// quietWait is how long an Application waits before a condition says for what.
	quietWait = 10 * time.Second
	// recheckEvery is how often a failure that no event will announce the end of is tried again.
	recheckEvery = 3 * time.Minute
	// A sync that waits is woken by the mirror. These are its timers in case that fails, and for the
	// time when there is no mirror.
	stepEvery           = 30 * time.Second
	stepEveryUnmirrored = 2 * time.Second
)

// schedule collects a task's wishes for another task. The earliest wins.
type schedule struct {
	timer *queue.Next
	// parked is set once the task has found a server to wait for.
	parked bool
}

func (s *schedule) add(next queue.Next) {
	if s.timer != nil {
		keep := next.Keep || s.timer.Keep
		if s.timer.After <= next.After {
			next = *s.timer
		}
		next.Keep = keep
	}
	next.After = max(next.After, 0)
	s.timer = &next
}

// recheck is for what a trigger should end, in case that is lost.
func (s *schedule) recheck(what string) {
	s.add(queue.Next{After: recheckEvery, Lane: queue.Resync, Reason: reason.Timer, For: what})
}

// stepAgain asks for the next step. Those of an automated sync queue behind users' own requests.
func (t *task) stepAgain(after time.Duration, waitsFor string) {
	lane := queue.Sync
	if state := t.state(); t.app.DeletionTimestamp == nil && (state == nil || state.Operation.InitiatedBy.Automated) {
		lane = queue.Refresh
	}
	t.next.add(queue.Next{After: after, Lane: lane, Reason: reason.Step, For: waitsFor})
}

// park arranges for the task to be repeated with its causes. It reports whether the wait has been
// long, in which case the status says so.
func (t *task) park(wait *failure.Wait) (long bool) {
	waited := t.waited()
	t.memo.WaitingSince, t.next.parked = cmp.Or(t.memo.WaitingSince, t.now()), true
	t.next.add(parkingTimer(wait, waited, t.claim.Lane))
	if wait.Done != nil {
		t.wakers.wake(wait.Done, queue.Trigger{App: t.claim.App, Reason: reason.Resume, Detail: wait.What, Lane: t.claim.Lane})
	}
	if waited >= quietWait {
		t.setCondition(api.WaitingWarning, fmt.Sprintf("The status may be out of date: Oars has waited over %s for %s.", quietWait, wait.What))
	}
	return waited >= quietWait
}

func parkingTimer(wait *failure.Wait, waited time.Duration, lane queue.Lane) queue.Next {
	next := queue.Next{After: min(max(waited/2, time.Second), 30*time.Second), Lane: queue.Resync, Reason: reason.Resume, For: wait.What, Keep: true}
	switch {
	case wait.Done != nil:
		// It is woken when the wait ends. The timer is for the condition, and in case this worker dies.
		next.After = max(next.After, quietWait-waited)
	case wait.Cause == nil:
		// It waits only for its turn, and keeps its priority.
		next.Lane = lane
	}
	return next
}

// waited returns how long the Application has been parked.
func (t *task) waited() time.Duration {
	if t.memo.WaitingSince.IsZero() {
		return 0
	}
	return t.now().Sub(t.memo.WaitingSince)
}

// untilNextSecond returns what is left of the second of t, or zero if that is over.
func untilNextSecond(t, now time.Time) time.Duration {
	if left := t.Truncate(time.Second).Add(time.Second).Sub(now); left > 0 && left <= time.Second {
		return left
	}
	return 0
}

// lastOperationStart is a time not before the start of the last operation. Hooks tell attempts
// apart by their start, so two operations with hooks must not share a second.
func lastOperationStart(stored *api.Status) time.Time {
	switch {
	case stored.OperationState != nil:
		return stored.OperationState.StartedAt.Time
	case stored.ReconciledAt != nil:
		// argocd-server erases the last state when it sets an operation.
		return stored.ReconciledAt.Time
	}
	return time.Time{}
}

// awaitNextSecond reports whether it is still the second of at, and if so asks for a task in the next.
func (t *task) awaitNextSecond(at time.Time) bool {
	left := untilNextSecond(at, t.now())
	if left > 0 {
		t.next.add(queue.Next{After: left, Lane: t.claim.Lane, Reason: reason.Step, For: nextSecond, Keep: true})
	}
	return left > 0
}

const nextSecond = "the next second"
