// Package wake lets a background loop sleep until a time, or until there is work for it.
package wake

import (
	"context"
	"time"
)

// Signal wakes one loop. Any number of raises before it looks count as one.
type Signal chan struct{}

// New returns a Signal that is not raised.
func New() Signal { return make(Signal, 1) }

// Raise never waits.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Clear forgets the raises so far.
func (s Signal) Clear() {
	select {
	case <-s:
	default:
	}
}

// Await waits for a raise or, unless it is zero, for a time. It reports false once ctx has ended.
func (s Signal) Await(ctx context.Context, until time.Time) bool {
	var timer <-chan time.Time
	if !until.IsZero() {
		timer = time.After(time.Until(until))
	}
	select {
	case <-s:
	case <-timer:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep is Await for a duration. early may be nil.
func Sleep(ctx context.Context, d time.Duration, early Signal) bool {
	return early.Await(ctx, time.Now().Add(d))
}

// Next returns the first multiple of period on the clock after a time. Loops that sleep until then wake together,
// and waking an idle process costs far more than what a loop does at rest.
func Next(after time.Time, period time.Duration) time.Time {
	// Adding keeps the monotonic reading, so a step of the clock cannot lengthen the sleep.
	return after.Add(period - after.Sub(after.Truncate(period)))
}

// Tick is Await for the Next multiple of period. early may be nil.
func Tick(ctx context.Context, period time.Duration, early Signal) bool {
	return early.Await(ctx, Next(time.Now(), period))
}
