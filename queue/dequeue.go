package queue

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oars-cd/oars/internal/wake"
)

// dequeueHook turns asynq's polling into waiting. It is a go-redis hook on the asynq server's client:
// it lets a dequeue through only if that lane may have a ticket and a slot is free for it, answers
// "empty" by itself if only another lane qualifies, and blocks while none does.
type dequeueHook struct {
	slots, reserved int
	periods         periods
	changed         wake.Signal

	mu         sync.Mutex
	lanes      map[Lane]*laneState
	busy       int       // slots in use
	busyOthers int       // those of them that are not for Sync
	handOff    time.Time // until when a dequeued ticket is expected to take its slot
	paused     time.Time
	held       time.Time
	closed     bool
	passes     uint64 // rises whenever the dispatch loop comes by
}

type laneState struct {
	// The lane is known to be empty while emptyAt equals wakeups. A wake-up during a dequeue thus
	// keeps it from being marked empty.
	wakeups, emptyAt uint64
	paused           time.Time
}

func newDequeueHook(slots, reserved int, p periods) *dequeueHook {
	h := &dequeueHook{slots: slots, reserved: reserved, periods: p, changed: wake.New(), lanes: map[Lane]*laneState{}}
	for _, lane := range Lanes() {
		h.lanes[lane] = &laneState{wakeups: 1}
	}
	return h
}

// admit blocks until some lane is open, and reports whether this one is. After a long wait it says
// no, and asynq asks again: asynq dates its own 30 s lease on a ticket from before the call, and
// cancels the task when that runs out.
func (h *dequeueHook) admit(lane Lane) (wakeups uint64, ok bool) {
	stale := time.Now().Add(min(h.periods.beat, 5*time.Second))
	for {
		h.mu.Lock()
		h.passes++
		now := time.Now()
		closed, wakeups := h.closed, h.lanes[lane].wakeups
		mine, wait := h.waitLocked(lane, now), h.shortestWaitLocked(now)
		h.mu.Unlock()
		switch {
		case closed:
			time.Sleep(time.Millisecond) // asynq comes straight back until it notices its shutdown.
			return 0, false
		case wait <= 0:
			return wakeups, mine <= 0 && now.Before(stale)
		}
		wake.Sleep(context.Background(), wait, h.changed)
	}
}

// untilChanged is the wait of a lane that only an event can open.
const untilChanged = time.Hour

func (h *dequeueHook) waitLocked(lane Lane, now time.Time) time.Duration {
	state := h.lanes[lane]
	full := h.busy >= h.slots+h.reserved || (lane != Sync && h.busyOthers >= h.slots)
	if full || h.closed || state.emptyAt == state.wakeups {
		return untilChanged
	}
	return max(state.paused.Sub(now), h.paused.Sub(now), h.held.Sub(now), h.handOff.Sub(now))
}

func (h *dequeueHook) shortestWaitLocked(now time.Time) time.Duration {
	wait := untilChanged
	for lane := range h.lanes {
		wait = min(wait, h.waitLocked(lane, now))
	}
	return wait
}

func (h *dequeueHook) dequeued(lane Lane, wakeups uint64, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case err == nil:
		// Slots are counted by the handler, which asynq never calls for a ticket that it cannot
		// decode: hence a time limit.
		h.handOff = time.Now().Add(h.periods.brief)
	case errors.Is(err, redis.Nil):
		h.lanes[lane].emptyAt = wakeups
	case !redis.HasErrorPrefix(err, "NOSCRIPT"):
		h.paused = time.Now().Add(h.periods.retry) // asynq itself would spin.
	}
}

func (h *dequeueHook) update(change func()) {
	h.mu.Lock()
	change()
	h.mu.Unlock()
	h.changed.Raise()
}

// occupy counts a slot as taken until the returned function is called.
func (h *dequeueHook) occupy(lane Lane) (free func()) {
	others := 1
	if lane == Sync {
		others = 0
	}
	h.update(func() { h.busy, h.busyOthers, h.handOff = h.busy+1, h.busyOthers+others, time.Time{} })
	return func() { h.update(func() { h.busy, h.busyOthers = h.busy-1, h.busyOthers-others }) }
}

// wake says that the lane may have a ticket. Other names are ignored.
func (h *dequeueHook) wake(lane Lane) {
	if state, ok := h.lanes[lane]; ok {
		h.update(func() { state.wakeups++ })
	}
}

func (h *dequeueHook) pause(d time.Duration) { h.update(func() { h.paused = time.Now().Add(d) }) }

func (h *dequeueHook) pauseLane(lane Lane, d time.Duration) {
	h.update(func() { h.lanes[lane].paused = time.Now().Add(d) })
}

// hold lets no dequeue through until the given time, which replaces an earlier one.
func (h *dequeueHook) hold(until time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.held.Equal(until) {
		h.held = until
		h.changed.Raise()
	}
}

func (h *dequeueHook) close() { h.update(func() { h.closed = true }) }

// progress returns the count of passes, and whether the dispatch loop has reason to make another.
func (h *dequeueHook) progress() (passes uint64, due bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.passes, h.shortestWaitLocked(time.Now()) <= 0
}
