package queue

import (
	"context"
	"sync"
	"time"

	"github.com/oars-cd/oars/internal/wake"
)

type sweepReply struct {
	header
	// Next is the number of milliseconds until a timer or a lease is due, and at most a lease.
	Next int64 `json:"next"`
	// More says that the sweep stopped at its batch size.
	More bool `json:"more"`
	// Fired says that this sweep fired a timer, and so came before the other processes'.
	Fired bool `json:"fired"`
	// Lost names the Applications whose leases expired.
	Lost map[string]struct {
		Worker     string `json:"worker"`
		Crashes    int    `json:"crashes"`
		Quarantine int64  `json:"quarantine"`
	} `json:"lost"`
}

// gap is the least time until the next sweep. A stream of timers is followed closely by the process that fires
// them, and not by every process.
func (r sweepReply) gap(p periods) time.Duration {
	if r.Fired {
		return p.brief / 10
	}
	return p.brief
}

// Maintain fires timers, takes back expired leases, repairs tickets and follows the generation
// until ctx ends. Every process runs it, once; it is idempotent and needs no leader. At rest it
// makes one call every two seconds, or every six beside a Server.
func (q *Queue) Maintain(ctx context.Context) {
	woken := wake.New()
	defer q.wakeups.listen(func(message string) {
		if message == wakeTimer || message == wakeAll {
			woken.Raise()
		}
	})()
	var callbacks sync.WaitGroup
	defer callbacks.Wait()

	for ctx.Err() == nil {
		swept, err := q.sweep(ctx)
		if err != nil {
			wake.Sleep(ctx, q.periods.retry, nil)
			continue
		}
		q.tellFollowers(&callbacks, swept.Generation)
		if swept.More {
			continue
		}
		start := time.Now()
		wake.Sleep(ctx, min(wake.Next(start, q.restBetweenSweeps()).Sub(start), time.Duration(swept.Next)*time.Millisecond), woken)
		if early := swept.gap(q.periods) - time.Since(start); early > 0 {
			wake.Sleep(ctx, early, nil)
		}
	}
}

// restBetweenSweeps is longer where a Server's heartbeats keep in touch with Redis. It stays below a lease, so
// a sweep learns of each lease before it can expire. Timers announce themselves.
func (q *Queue) restBetweenSweeps() time.Duration {
	if q.heartbeats.Load() > 0 {
		return 3 * q.periods.beat
	}
	return q.periods.beat
}

func (q *Queue) sweep(ctx context.Context) (sweepReply, error) {
	var swept sweepReply
	err := q.call(ctx, q.client, q.scripts.sweep, "", &swept)
	if err == nil {
		err = q.send(ctx, q.unsent.take())
	}
	if ctx.Err() == nil {
		q.noteContact(err)
	}
	for app, lost := range swept.Lost {
		if lost.Quarantine > 0 {
			q.log.Error("Quarantined an Application whose workers keep dying", "app", app, "worker", lost.Worker,
				"crashes", lost.Crashes, "for", time.Duration(lost.Quarantine)*time.Millisecond)
		} else {
			q.log.Warn("A lease expired", "app", app, "worker", lost.Worker)
		}
	}
	return swept, err
}

// follower is a callback of OnGeneration. Its fields are guarded by Queue.mu.
type follower struct {
	tell func(generation string)
	told string
	busy bool
}

// OnGeneration has Maintain call f at first contact with Redis and after each change of generation.
// Triggers and timers may then have been lost. f runs in a goroutine of its own, one call at a
// time, and must return once Maintain's context ends.
func (q *Queue) OnGeneration(f func(generation string)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.followers = append(q.followers, &follower{tell: f})
}

func (q *Queue) tellFollowers(callbacks *sync.WaitGroup, generation string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, f := range q.followers {
		if f.busy || f.told == generation {
			continue
		}
		f.busy, f.told = true, generation
		callbacks.Go(func() {
			f.tell(generation)
			q.mu.Lock()
			defer q.mu.Unlock()
			f.busy = false
		})
	}
}
