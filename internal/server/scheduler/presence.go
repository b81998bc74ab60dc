package scheduler

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oars-cd/oars/internal/server/wake"
)

// presenceEvery is how often a replica looks for the others. One that is missing twice in a row is gone.
const presenceEvery = 500 * time.Millisecond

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
	// cutOff says that the last look did not find even this replica.
	cutOff  bool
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
	case p.cutOff:
		return presenceCutOff
	}
	return "true"
}

// look asks Redis about the other replicas, by the names of their Leases. It reports whether one has just left.
func (p *presence) look(ctx context.Context, others []string) bool {
	if len(others) == 0 || !p.announced() {
		return false
	}
	channels := []string{presenceChannel(p.own)}
	for _, name := range others {
		channels = append(channels, presenceChannel(name))
	}
	ctx, cancel := context.WithTimeout(ctx, presenceEvery)
	defer cancel()
	// After an error not even this replica is counted, so nobody is judged.
	return p.judge(others, p.redis.PubSubNumSub(ctx, channels...).Val(), time.Now())
}

func (p *presence) judge(others []string, subscribers map[string]int64, now time.Time) (anyLeft bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.missing
	p.missing = map[string]bool{}
	if p.cutOff = subscribers[presenceChannel(p.own)] == 0; p.cutOff {
		p.doubted = now
	}
	if now.Sub(p.doubted) < leaseDuration {
		return false
	}
	for _, name := range others {
		if subscribers[presenceChannel(name)] > 0 {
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
	return left.After(other.heard) || !left.IsZero() && other.cutOff && !p.cutOff
}

// lookForDead reports whether another replica has just been found dead.
func (r *replicas) lookForDead(ctx context.Context) bool {
	return r.presence.look(ctx, r.announcedOthers())
}

// announcedOthers leaves out the replicas that do not subscribe. Only their Leases can tell of their death.
func (r *replicas) announcedOthers() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(r.known)), func(name string) bool {
		return name == r.name || r.known[name].lease.Annotations[annotationPresent] == ""
	})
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
		if looks >= 2 || len(s.replicas.announcedOthers()) == 0 {
			judged.Raise()
		}
		if !wake.Sleep(ctx, presenceEvery, nil) {
			return
		}
	}
}
