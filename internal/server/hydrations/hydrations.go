// Package hydrations is the scheduler's part in the source hydrator. It knows which Applications share a
// branch, and queues the branch when one of them may be due.
//
// It goes by state: a branch is queued again for as long as a status shows unfinished work, and each poll
// sets the dry commit against the statuses. No trigger therefore needs to outlive a worker, a leader or Redis.
package hydrations

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/queue"
)

const (
	// gather is how long a change waits for those of the branch's other Applications.
	gather = 250 * time.Millisecond
	// remindAfter is how often unfinished work is queued again, and retryAfter how often a failure is.
	remindAfter = 15 * time.Second
	retryAfter  = 2 * time.Minute
	writeLimit  = 10 * time.Second
)

// Controller is a scheduler.Follower. Every replica keeps its index, and the leader runs Lead.
type Controller struct {
	members hydration.Members
	skipped func(api.Destination) bool
	log     *slog.Logger
	wake    wake.Signal

	mu       sync.Mutex
	branches map[string]*branch
}

type branch struct {
	members map[string]member
	// due is why the branch is to be queued, or empty.
	due    queue.Reason
	queued time.Time
}

type member struct {
	// patience is how long after a trigger it needs another. It is zero for one at rest.
	patience    time.Duration
	destination api.Destination
}

// New returns a Controller. skipped says, without waiting, whether Oars leaves a cluster's Applications alone.
func New(members hydration.Members, skipped func(api.Destination) bool, log *slog.Logger) *Controller {
	return &Controller{members: members, skipped: skipped, log: log, wake: wake.New(), branches: map[string]*branch{}}
}

// Changed is given nil for a side that is not in the fleet.
func (c *Controller) Changed(old, app *api.Application) {
	from, to := hydration.BranchOf(old), hydration.BranchOf(app)
	if from == "" && to == "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if b := c.branches[from]; b != nil && from != to {
		if delete(b.members, old.ID()); len(b.members) == 0 {
			delete(c.branches, from)
		} else if c.wait(b) > 0 {
			c.mark(b, reason.Spec) // It may have been what the others failed for.
		}
	}
	if to == "" {
		return
	}
	if c.branches[to] == nil {
		c.branches[to] = &branch{members: map[string]member{}}
	}
	b := c.branches[to]
	b.members[app.ID()] = member{patienceOf(app), app.Spec.Destination}
	if from != to {
		old = nil
	}
	if why := reasonFor(old, app); why != "" {
		c.mark(b, why)
	}
}

func patienceOf(app *api.Application) time.Duration {
	switch asked := hydration.RequestOf(app).Asked; {
	case hydration.Failed(app) && !asked:
		return retryAfter
	case hydration.Unfinished(app) != "" || asked:
		return remindAfter
	}
	return 0
}

// reasonFor says why a change calls for a task, or gives "". A worker's own writes call for none.
func reasonFor(old, app *api.Application) queue.Reason {
	request := hydration.RequestOf(app)
	switch {
	case patienceOf(app) == 0:
		return ""
	case old == nil, !old.Spec.SourceHydrator.Equal(app.Spec.SourceHydrator),
		old.Spec.Project != app.Spec.Project, old.Spec.Destination != app.Spec.Destination,
		old.Annotations[api.AnnotationHydrateGenerated] != app.Annotations[api.AnnotationHydrateGenerated]:
		return reason.Spec
	case request.Asked && request != hydration.RequestOf(old):
		return reason.Request
	}
	return ""
}

// Revision returns the dry commit that an Application's status speaks of.
func (c *Controller) Revision(app *api.Application) string { return hydration.DryRevision(app) }

// Outdated queues the branch of an Application whose dry source has moved, or cannot be listed.
func (c *Controller) Outdated(app *api.Application) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b := c.branches[hydration.BranchOf(app)]; b != nil {
		c.mark(b, reason.Commit)
	}
}

// Retry queues every branch that has failed or unfinished work, for a change that may have mended it.
func (c *Controller) Retry(why queue.Reason) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, b := range c.branches {
		if c.wait(b) > 0 {
			c.mark(b, why)
		}
	}
}

// mark keeps a reason that makes the worker read the settings anew.
func (c *Controller) mark(b *branch, why queue.Reason) {
	if b.due != reason.Spec && b.due != reason.Settings {
		b.due = why
	}
	c.wake.Raise()
}

// wait returns the least patience of a member, or zero if all are at rest or are skipped.
func (c *Controller) wait(b *branch) (least time.Duration) {
	for _, m := range b.members {
		if m.patience > 0 && !c.skipped(m.destination) {
			least = min(cmp.Or(least, m.patience), m.patience)
		}
	}
	return least
}

// Lead is a scheduler.Loop.
func (c *Controller) Lead(ctx context.Context, trigger func(...queue.Trigger)) {
	tick := time.NewTicker(remindAfter / 3)
	defer tick.Stop()
	for {
		for _, work := range c.takeDue(time.Now()) {
			limited, cancel := context.WithTimeout(ctx, writeLimit)
			err := c.members.Put(limited, work.App, work.members)
			cancel()
			if err != nil {
				c.log.Warn("hydrations are put off until a reminder or the next poll", "error", err)
				break
			}
			trigger(work.Trigger)
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-c.wake:
			time.Sleep(gather)
		}
	}
}

type work struct {
	queue.Trigger
	members []string
}

func (c *Controller) takeDue(now time.Time) (all []work) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, b := range c.branches {
		if wait := c.wait(b); b.due == "" && (wait == 0 || now.Sub(b.queued) < wait) {
			continue
		}
		all = append(all, work{queue.Trigger{App: name, Reason: cmp.Or(b.due, reason.Timer), Lane: queue.Refresh}, slices.Sorted(maps.Keys(b.members))})
		b.due, b.queued = "", now
	}
	return all
}
