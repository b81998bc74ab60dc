package queue

import (
	"context"
	"slices"
	"sync"
	"time"
)

// lease is a worker's own view of one claim: the fence, and the clock of the current step. All
// times are monotonic, so a process that wakes from a freeze finds its fence closed before any
// timer has had a chance to run.
type lease struct {
	app, token, generation string
	periods                periods
	// redisTrouble excuses a step that overran while it may have been waiting for Redis.
	redisTrouble func() error
	// report is told of a stall while the handler is still stuck, so that a dump of goroutines shows where.
	report func(Stall)
	// trace is set before the handler runs.
	trace TaskTrace

	// ctx is the handler's. Its end, whatever the cause, closes the fence.
	ctx context.Context
	end context.CancelCauseFunc

	mu      sync.Mutex
	until   time.Time
	step    Stall // For is unset
	began   time.Time
	limit   time.Duration
	overdue time.Time
	steps   []StepTime
	alarm   *time.Timer // for the earlier of until and overdue
}

const (
	firstStep = "start"
	maxSteps  = 32
)

// start opens the fence for a claim that was sent at the given time.
func (l *lease) start(parent context.Context, sent time.Time) {
	l.ctx, l.end = context.WithCancelCause(parent)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.until = sent.Add(l.periods.fence)
	l.step, l.began, l.limit = Stall{App: l.app, Step: firstStep}, time.Now(), l.periods.step
	l.overdue = l.began.Add(l.limit)
	l.alarm = time.AfterFunc(time.Until(l.until), l.ring)
}

func (l *lease) fence() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.checkLocked()
}

func (l *lease) checkLocked() error {
	if !time.Now().Before(l.until) {
		l.end(ErrLeaseLost)
	}
	return context.Cause(l.ctx)
}

// renewed extends the lease by a renewal that was sent at the given time.
func (l *lease) renewed(sent time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if until := sent.Add(l.periods.fence); l.checkLocked() == nil && until.After(l.until) {
		l.until = until
		l.armLocked()
	}
}

func (l *lease) beginStep(name, server string, limit time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.checkLocked() != nil {
		return
	}
	if limit <= 0 {
		limit = l.periods.step
	}
	if l.step.Step != firstStep {
		l.closeStepLocked()
	}
	l.trace.Step(name, server)
	l.step, l.began, l.limit = Stall{App: l.app, Step: name, Server: server}, time.Now(), limit
	l.overdue = l.began.Add(limit)
	l.armLocked()
}

func (l *lease) closeStepLocked() {
	took := time.Since(l.began)
	if i := slices.IndexFunc(l.steps, func(s StepTime) bool { return s.Name == l.step.Step }); i >= 0 {
		l.steps[i].Took += took
	} else if len(l.steps) < maxSteps {
		l.steps = append(l.steps, StepTime{Name: l.step.Step, Took: took})
	}
}

func (l *lease) armLocked() {
	l.alarm.Reset(min(time.Until(l.until), time.Until(l.overdue)))
}

func (l *lease) ring() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.checkLocked() != nil {
		return
	}
	switch late := time.Since(l.overdue); {
	case late < 0:
	case late > l.periods.linger, l.redisTrouble() != nil:
		// A late alarm means that the whole process stood still, which is not the step's fault.
		// Without Redis the lease runs out soon enough.
		l.overdue = time.Now().Add(max(l.limit, l.periods.linger))
	default:
		stall := l.positionLocked()
		l.report(stall)
		l.end(stall)
		return
	}
	l.armLocked()
}

// position says which step the task is in, and since when.
func (l *lease) position() Stall {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.positionLocked()
}

func (l *lease) positionLocked() Stall {
	position := l.step
	position.For = time.Since(l.began)
	return position
}

// close shuts the fence for good. It returns the time per step, and why the fence first closed:
// ErrFinished if it was open until now.
func (l *lease) close() ([]StepTime, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.checkLocked() == nil {
		l.end(ErrFinished)
	}
	l.alarm.Stop()
	l.closeStepLocked()
	return l.steps, context.Cause(l.ctx)
}
