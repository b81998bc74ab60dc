package scheduler

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/oars-cd/oars/internal/reconcile/handover"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/queue"
)

const (
	sendLimit = 30 * time.Second
	sendRetry = 500 * time.Millisecond

	// A stream of triggers is sent in batches, sendEvery apart, once sendBurst have gone one by one. Workers
	// then wake once and share one listing for many tasks. A trigger for the sync lane ends the pause.
	sendEvery = 250 * time.Millisecond
	sendBurst = 10
)

// outbox takes what the leader has to tell Redis without ever blocking, and delivers it however long
// Redis is away. Repeats are merged, so its size follows the number of Applications.
type outbox struct {
	queue    *queue.Queue
	ledger   *handover.Ledger
	watchdog *watchdog
	log      *slog.Logger
	filled   wake.Signal
	urgent   wake.Signal
	pace     *rate.Limiter

	mu      sync.Mutex
	pending batch
}

type cause struct {
	app    string
	reason queue.Reason
}

// batch is delivered in the order of its fields, so that a task finds its Application in its group.
type batch struct {
	// groups holds whole lists of members, and members the comings and goings since.
	groups   handover.Members
	members  handover.Members
	triggers []queue.Trigger
	position map[cause]int
}

func newBatch() batch {
	return batch{members: handover.Members{}, position: map[cause]int{}}
}

func (b *batch) trigger(t queue.Trigger) {
	at, ok := b.position[cause{t.App, t.Reason}]
	if !ok {
		b.position[cause{t.App, t.Reason}] = len(b.triggers)
		b.triggers = append(b.triggers, t)
		return
	}
	if byLane(b.triggers[at], t) < 0 {
		t.Lane = b.triggers[at].Lane
	}
	b.triggers[at] = t
}

// byLane puts the more urgent trigger first.
func byLane(a, b queue.Trigger) int {
	lanes := queue.Lanes()
	return slices.Index(lanes, a.Lane) - slices.Index(lanes, b.Lane)
}

// followedBy returns the batch with a later one added.
func (b batch) followedBy(later batch) batch {
	if later.groups != nil {
		b.groups = later.groups
	}
	for group, members := range later.members {
		for app, claims := range members {
			b.members.Set(group, app, claims)
		}
	}
	for _, t := range later.triggers {
		b.trigger(t)
	}
	return b
}

func newOutbox(q *queue.Queue, ledger *handover.Ledger, p *watchdog, log *slog.Logger) *outbox {
	return &outbox{queue: q, ledger: ledger, watchdog: p, log: log, pending: newBatch(),
		filled: wake.New(), urgent: wake.New(), pace: rate.NewLimiter(rate.Every(sendEvery), sendBurst)}
}

func (o *outbox) add(change func(*batch)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	change(&o.pending)
	o.filled.Raise()
}

func (o *outbox) trigger(triggers ...queue.Trigger) {
	if len(triggers) == 0 {
		return
	}
	o.add(func(b *batch) {
		for _, t := range triggers {
			if b.trigger(t); t.Lane == queue.Sync {
				o.urgent.Raise()
			}
		}
	})
}

func (o *outbox) member(group handover.Group, app string, claims handover.Claims) {
	o.add(func(b *batch) { b.members.Set(group, app, claims) })
}

func (o *outbox) replaceGroups(groups handover.Members) {
	o.add(func(b *batch) { b.groups = groups })
}

func (o *outbox) run(ctx context.Context) {
	for failing := false; ; {
		b, ok := o.next(ctx)
		if !ok {
			return
		}
		err := o.send(ctx, b)
		if err != nil && !failing && ctx.Err() == nil {
			o.log.Error("triggers cannot be queued, and are held until they can", "error", err)
		} else if err == nil && failing {
			o.log.Info("triggers are being queued again")
		}
		if failing = err != nil; failing {
			o.add(func(later *batch) { *later = b.followedBy(*later) })
			wake.Sleep(ctx, sendRetry, nil)
		}
	}
}

// next waits until a batch is due, and takes it. It reports false once ctx has ended.
func (o *outbox) next(ctx context.Context) (batch, bool) {
	select {
	case <-ctx.Done():
		return batch{}, false
	case <-o.filled:
	}
	if !o.pace.Allow() {
		wake.Sleep(ctx, sendEvery, o.urgent)
		o.pace.Allow()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.filled.Clear()
	o.urgent.Clear()
	b := o.pending
	o.pending = newBatch()
	return b, ctx.Err() == nil
}

// send may be repeated: nothing in a batch does harm the second time.
func (o *outbox) send(ctx context.Context, b batch) error {
	defer o.watchdog.begin("queueing triggers")()
	ctx, cancel := context.WithTimeout(ctx, sendLimit)
	defer cancel()
	if b.groups != nil {
		if err := o.ledger.Replace(ctx, b.groups); err != nil {
			return err
		}
	}
	if err := o.ledger.Change(ctx, b.members); err != nil {
		return err
	}
	return o.queue.Trigger(ctx, slices.SortedStableFunc(slices.Values(b.triggers), byLane)...)
}
