package wake

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestLoopsThatStartApartWakeTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 12*time.Second+time.Millisecond)
		defer cancel()
		woken := make(chan time.Time, 100)
		for _, period := range []time.Duration{2 * time.Second, 2 * time.Second, 4 * time.Second} {
			time.Sleep(300 * time.Millisecond)
			go func() {
				for Tick(ctx, period, nil) {
					woken <- time.Now()
					time.Sleep(period / 7) // the loop's work
				}
			}()
		}
		time.Sleep(time.Minute)
		rounds, moments := len(woken), map[int64]bool{}
		for range rounds {
			moments[(<-woken).UnixNano()] = true
		}
		assert.Equal(t, 6+6+3, rounds)
		assert.Len(t, moments, 6)
	})
}

func TestNextIsAfterItsTimeAndWithinAPeriod(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for after, want := range map[time.Duration]time.Duration{0: 4 * time.Second, 1: 4 * time.Second, 4*time.Second - 1: 4 * time.Second, 5 * time.Second: 8 * time.Second} {
		assert.Equal(t, start.Add(want), Next(start.Add(after), 4*time.Second), after)
	}
}

func TestARaiseEndsATickEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		early, began := New(), time.Now()
		early.Raise()
		early.Raise()
		assert.True(t, Tick(t.Context(), time.Minute, early))
		assert.Zero(t, time.Since(began))
		assert.True(t, Tick(t.Context(), time.Minute, early))
		assert.Equal(t, time.Minute, time.Since(began), "two raises count as one")
	})
}
