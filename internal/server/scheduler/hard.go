package scheduler

import (
	"context"
	"hash/crc32"
	"time"

	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/queue"
)

// refreshHard has each Application rendered anew once in timeout.hard.reconciliation, which finds
// what no commit announces: a chart that was published again, or a change in what a plugin reads.
func (t *term) refreshHard(ctx context.Context) {
	for from := time.Now(); wake.Tick(ctx, time.Second, nil); {
		interval, to := t.opts.Settings.Current().HardRefreshInterval, time.Now()
		if interval > 0 {
			t.mu.Lock()
			for id := range t.index.placements {
				if hasTurn(id, interval, from, to) {
					t.outbox.trigger(queue.Trigger{App: id, Reason: reason.HardRefresh, Lane: queue.Resync})
				}
			}
			t.mu.Unlock()
		}
		from = to
	}
}

// hasTurn reports whether an Application's turn in each interval falls after from and not after to.
// Turns are spread by name and go by the clock, so a new leader keeps them.
func hasTurn(id string, interval time.Duration, from, to time.Time) bool {
	offset := int64(float64(interval) * float64(crc32.ChecksumIEEE([]byte(id))) / (1 << 32))
	round := func(t time.Time) int64 { return (t.UnixNano() - offset) / int64(interval) }
	return round(to) > round(from)
}
