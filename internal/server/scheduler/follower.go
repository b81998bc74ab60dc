package scheduler

import (
	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
)

// Follower is a feature that works on the input which an Application reads and does not sync. It queues
// tasks of its own, from a Loop. Its methods must not wait.
type Follower interface {
	// Changed is told of each change on every replica, with nil for a side that is not in the fleet.
	Changed(old, app *api.Application)
	// Revision returns the revision of that input which has been dealt with, or "".
	Revision(*api.Application) string
	// Outdated is told that a listing disagrees with that revision, or cannot be had.
	Outdated(*api.Application)
}

func (s *Scheduler) tellFollower(old, app *api.Application) {
	inFleet := func(app *api.Application) *api.Application {
		if app == nil || !s.opts.Fleet.Takes(app) {
			return nil
		}
		return app
	}
	if s.opts.Follower != nil {
		s.opts.Follower.Changed(inFleet(old), inFleet(app))
	}
}

// polls reports whether the input at a position can move, and has somebody to tell.
func (p *poller) polls(app *api.Application, position int) bool {
	target, compared := app.Spec.Inputs()[position].TargetRevision, app.Status.Sync.AllRevisions()
	switch {
	case position >= len(app.Spec.AllSources()):
		return p.opts.Follower != nil && !evaluate.Abbreviates(target, p.opts.Follower.Revision(app))
	case position < len(compared):
		return !evaluate.Abbreviates(target, compared[position])
	}
	return !evaluate.Abbreviates(target, target) // Until the status shows otherwise, digits name a commit.
}

// deliver passes on what the input at a position resolves to. The listing may have taken long, and the
// Application moved on meanwhile.
func (p *poller) deliver(asked *api.Application, position int, a answer) {
	app := p.apps.get(asked.ID())
	if position < len(asked.Spec.AllSources()) {
		if trigger, ok := triggerIfStale(app, position, a); ok {
			p.outbox.trigger(trigger)
		}
	} else if app != nil && p.opts.Follower.Revision(app) != a.revision {
		p.opts.Follower.Outdated(app)
	}
}
