// Package rollouts is the leading scheduler's part in RolloutPolicies. It writes their status, and queues
// the Applications that must hear of it. It asks for Applications only once there is a policy.
package rollouts

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/events"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/reconcile/rollout"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/queue"
)

// Fleet is the scheduler's watch of the Applications.
type Fleet interface {
	OnMemberChange(func(old, m *rollout.Member))
	ListMembers(context.Context) error
	Members() []*rollout.Member
	Fresh() error
}

// Controller holds what a term as leader needs.
type Controller struct {
	Fleet    Fleet
	Policies *rollout.Watcher
	Settings *settings.Store
	// Sources must wait for a listing to its end.
	Sources *source.Store
	Events  *events.Recorder
	Logger  *slog.Logger

	leading atomic.Pointer[term]
}

// term is one spell as leader.
type term struct {
	*Controller
	trigger func(...queue.Trigger)
	// changed wakes the loop that starts runners and queues outdated Applications.
	changed wake.Signal

	mu      sync.Mutex
	runners map[types.UID]*runner
}

// Lead works until ctx ends. trigger must not wait.
func (c *Controller) Lead(ctx context.Context, trigger func(...queue.Trigger)) {
	t := &term{Controller: c, trigger: trigger, changed: wake.New(), runners: map[types.UID]*runner{}}
	c.leading.Store(t)
	defer c.leading.Store(nil)
	c.Policies.OnChange(t.changed.Raise)
	defer c.Policies.OnChange(nil)
	for len(t.policies()) == 0 {
		if !t.changed.Await(ctx, time.Time{}) {
			return
		}
	}

	c.Fleet.OnMemberChange(t.memberChanged)
	defer c.Fleet.OnMemberChange(nil)
	if !c.awaitMembers(ctx) {
		return
	}

	var all sync.WaitGroup
	defer all.Wait()
	for outdated := new(reminders); ; {
		policies := t.policies()
		t.follow(ctx, policies, &all)
		members := c.Fleet.Members()
		again := outdated.send(time.Now(), members, policies.Outdated, func(id string) {
			// The workers' own watches need a moment to see the same status.
			trigger(queue.Trigger{App: id, Reason: reason.Rollout, Lane: queue.Refresh, After: 50 * time.Millisecond})
		})
		if !wake.Sleep(ctx, pace(len(members))/10, nil) || !t.changed.Await(ctx, again) {
			return
		}
	}
}

// awaitMembers reports false once ctx has ended.
func (c *Controller) awaitMembers(ctx context.Context) bool {
	for {
		limited, cancel := context.WithTimeout(ctx, listLimit)
		err := c.Fleet.ListMembers(limited)
		if cancel(); err == nil || ctx.Err() != nil {
			return ctx.Err() == nil
		}
		c.Logger.Warn("rollouts stand still until their Applications are known", "error", err)
		wake.Sleep(ctx, retryAfter, nil)
	}
}

func (c *Controller) policies() rollout.Set {
	all, _ := c.Policies.Current()
	return all
}

// follow keeps one runner for each policy. A change to any spec wakes all, since it can begin or end an overlap.
func (t *term) follow(ctx context.Context, policies rollout.Set, all *sync.WaitGroup) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next, edited := map[types.UID]*runner{}, len(policies) != len(t.runners)
	for _, rules := range policies {
		r := t.runners[rules.Policy.UID]
		if r == nil {
			running, stop := context.WithCancel(ctx)
			r, edited = &runner{term: t, changed: wake.New(), stop: stop, lagging: reminders{grace: lagGrace}}, true
			r.rules.Store(rules)
			all.Go(func() { r.run(running) })
		} else if old := r.rules.Swap(rules); old != rules {
			edited = edited || old.Policy.Generation != rules.Policy.Generation
			r.changed.Raise()
		}
		next[rules.Policy.UID] = r
	}
	for uid, r := range t.runners {
		if next[uid] == nil {
			r.stop()
		} else if edited {
			r.changed.Raise()
		}
	}
	t.runners = next
}

// memberChanged is given nil for a side that is not in the fleet.
func (t *term) memberChanged(old, m *rollout.Member) {
	if m != nil {
		if _, outdated := t.policies().Outdated(m); outdated {
			t.changed.Raise()
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.runners {
		if rules := r.rules.Load(); old != nil && rules.Selects(old) || m != nil && rules.Selects(m) {
			r.changed.Raise()
		}
	}
}
