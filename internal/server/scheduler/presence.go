package scheduler

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oars-cd/oars/internal/wake"
)

// presenceEvery is how often a replica looks for the others. One that is missing twice in a row is gone.
const presenceEvery = 500 * time.Millisecond

// cutOffAfter is how many looks in a row must fail before a replica says so. A busy one misses a few.
const cutOffAfter = 10

func presenceChannel(lease string) string { return "oars:1:present:" + lease }

// presence tells that a replica has died, long before its Lease runs out. Each replica subscribes to a
// channel of its own. The kernel closes that connection when the process dies, and keeps it however
// busy the process is. A wrong verdict only moves clusters, since terms fence the mirrors.
type presence struct {
	redis *redis.Client
	own   string // the name of this replica's Lease

	mu         sync.Mutex
	subscribed bool
	// doubted is when Redis last lost this replica, and so perhaps the others too.
	doubted time.Time
	// failed counts the latest looks that did not find even this replica.
	failed  int
	missing map[string]bool // at the last look
	// left holds when each replica was found gone. Only being seen again clears it, so two that reach
	// Redis but cannot see each other do not depose each other over and over.
	left map[string]time.Time
}

func newPresence(client *redis.Client, own string) *presence {
	return &presence{redis: client, own: own, left: map[string]time.Time{}}
}

// announce stays subscribed until ctx ends. It raises first once the others can see this replica.
func (p *presence) announce(ctx context.Context, first wake.Signal) {
	subscription := p.redis.Subscribe(ctx, presenceChannel(p.own))
	context.AfterFunc(ctx, func() { _ = subscription.Close() }) // This ends the loop.
	for event := range subscription.ChannelWithSubscriptions(redis.WithChannelHealthCheckInterval(10 * time.Second)) {
		if _, ok := event.(*redis.Subscription); !ok {
			continue
		}
		p.mu.Lock()
		if p.subscribed {
			p.doubted = time.Now()
		} else {
			first.Raise()
		}
		p.subscribed = true
		p.mu.Unlock()
	}
}

func (p *presence) announced() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.subscribed
}

// annotation returns this replica's value of annotationPresent, which is "" until it has subscribed.
func (p *presence) annotation() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case !p.subscribed:
		return ""
	case p.failed >= cutOffAfter:
		return presenceCutOff
	}
	return "true"
}

// look asks Redis about the other replicas. It reports whether one has just left.
func (p *presence) look(ctx context.Context, others map[string]replica) bool {
	if len(others) == 0 || !p.announced() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.failed = 0 // No look will show that Redis is back.
		return false
	}
	channels := []string{presenceChannel(p.own)}
	for name := range others {
		channels = append(channels, presenceChannel(name))
	}
	ctx, cancel := context.WithTimeout(ctx, presenceEvery)
	defer cancel()
	// After an error not even this replica is counted, so nobody is judged.
	return p.judge(others, p.redis.PubSubNumSub(ctx, channels...).Val(), time.Now())
}

func (p *presence) judge(others map[string]replica, subscribers map[string]int64, now time.Time) (anyLeft bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.missing
	p.missing = map[string]bool{}
	if subscribers[presenceChannel(p.own)] == 0 {
		p.failed, p.doubted = p.failed+1, now
	} else {
		p.failed = 0
	}
	if now.Sub(p.doubted) < leaseDuration {
		return false
	}
	for name, other := range others {
		// Where the network drops packets, Redis goes on counting a subscriber for minutes.
		if subscribers[presenceChannel(name)] > 0 && !other.cutOff {
			delete(p.left, name)
			continue
		}
		if p.missing[name] = true; before[name] && p.left[name].IsZero() {
			p.left[name], anyLeft = now, true
		}
	}
	return anyLeft
}

// gone reports whether a replica can do no work. Either it left Redis after it last renewed its Lease, or it
// has left, and says that it cannot reach Redis while this one can.
func (p *presence) gone(name string, other replica) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	left := p.left[name]
	return left.After(other.heard) || !left.IsZero() && other.cutOff && p.failed == 0
}

// lookForDead reports whether another replica has just been found dead.
func (r *replicas) lookForDead(ctx context.Context) bool {
	return r.presence.look(ctx, r.announcedOthers())
}

// announcedOthers leaves out the replicas that do not subscribe. Only their Leases can tell of their death.
func (r *replicas) announcedOthers() map[string]replica {
	r.mu.Lock()
	defer r.mu.Unlock()
	others := maps.Clone(r.known)
	maps.DeleteFunc(others, func(name string, other replica) bool {
		return name == r.name || other.lease.Annotations[annotationPresent] == ""
	})
	return others
}

// died reports whether a replica, by its Options.Name, is known to be dead or cut off from Redis.
func (r *replicas) died(identity string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := leaseOf(identity)
	return r.presence.gone(name, r.known[name])
}

// noticeDeaths looks for dead replicas until ctx ends. It raises judged once it can have found those
// that died before this one started.
func (s *Scheduler) noticeDeaths(ctx context.Context, judged wake.Signal) {
	for looks := 1; ; looks++ {
		if t := s.term.Load(); s.replicas.lookForDead(ctx) && t != nil {
			t.reassign.Raise()
		}
		next, alone := time.Now().Add(presenceEvery), len(s.replicas.announcedOthers()) == 0
		if alone {
			next = wake.Next(time.Now(), time.Second)
		}
		if looks >= 2 || alone {
			judged.Raise()
		}
		if !wake.Sleep(ctx, time.Until(next), nil) {
			return
		}
	}
}
