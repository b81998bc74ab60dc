package mirror

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/queue"
)

const (
	noticeEvery = 10 * time.Minute
	// noisiest bounds the objects that a mirror's status and metrics name.
	noisiest = 20
)

// triggerFilter holds the triggers that are yet to be sent. It merges repeats, and backs off objects
// that keep changing.
type triggerFilter struct {
	objects *objectIndex
	wake    wake.Signal
	// release is called, with no lock held, when an object's delay is over.
	release func(*stream, api.Key)

	pending map[triggerID]queue.Trigger
	noises  map[api.Key]*noise
	notices []Noise
	// changedKinds holds the scopes that failed or recovered, whose users are to be triggered.
	changedKinds sets.Set[api.Key]
}

func newTriggerFilter(objects *objectIndex, wake wake.Signal, release func(*stream, api.Key)) *triggerFilter {
	return &triggerFilter{
		objects: objects, wake: wake, release: release,
		pending: map[triggerID]queue.Trigger{}, noises: map[api.Key]*noise{}, changedKinds: sets.Set[api.Key]{},
	}
}

// triggerID is what a later trigger must share with a waiting one to replace it.
type triggerID struct {
	app, subject string
	reason       queue.Reason
}

// Noise names an object that keeps triggering an Application, and is backed off for it.
type Noise struct {
	App    string
	Object api.Key
	// Field is a path that changed, or "" for an object that keeps being created and deleted.
	Field string
	Delay time.Duration
}

// noise is kept for an object from its first trigger until it has come to rest.
type noise struct {
	backoff
	// holding is true from the start of a delay until the release that ends it.
	holding bool
	timer   *time.Timer
	// latest is the last change that was held back, and delayed the triggers of those that were not.
	latest  *object
	delayed map[string]queue.Trigger

	app, field string
	noticed    time.Time
}

// hold keeps back a change if its object is backed off. first says that it replaces no other.
func (f *triggerFilter) hold(obj *object) (held, first bool) {
	n := f.noises[obj.key]
	if n == nil || !n.holding {
		return false, false
	}
	first, n.latest = n.latest == nil, obj
	return true, first
}

func (f *triggerFilter) isHeld(key api.Key) bool {
	n := f.noises[key]
	return n != nil && n.latest != nil
}

// dropHeld forgets a held change, once it or a later one is in the index.
func (f *triggerFilter) dropHeld(key api.Key) {
	if n := f.noises[key]; n != nil {
		n.latest = nil
	}
}

func (f *triggerFilter) heldIn(s *stream) (keys []api.Key) {
	for key, n := range f.noises {
		if n.latest != nil && f.objects.streamOf(key) == s {
			keys = append(keys, key)
		}
	}
	return keys
}

// throttle raises an object's trigger for each user, or delays it while the object is backed off.
func (f *triggerFilter) throttle(key api.Key, c change, trigger queue.Trigger, users []*slice) {
	n := f.noises[key]
	if n == nil {
		n = new(noise)
		f.noises[key] = n
	}
	if n.holding && n.delayed == nil {
		n.delayed = map[string]queue.Trigger{}
	}
	for _, user := range users {
		if trigger.App = user.app; n.holding {
			n.delayed[user.app] = trigger
		} else {
			f.raise(trigger)
		}
	}
	if !n.holding && !c.blameless {
		n.app, n.field = users[0].app, c.field
		f.countTrigger(key, n)
	}
}

// countTrigger counts one trigger against an object, and begins a delay if that was one too many.
func (f *triggerFilter) countTrigger(key api.Key, n *noise) {
	now := time.Now()
	if n.backoff = n.after(now); !n.holds(now) {
		return
	}
	s := f.objects.streamOf(key)
	if s == nil {
		return
	}
	n.holding = true
	n.timer = time.AfterFunc(n.delay, func() { f.release(s, key) })
	// The first delay is as likely to be the end of a busy moment as the start of noise.
	if n.delay > firstDelay && now.Sub(n.noticed) > noticeEvery {
		n.noticed = now
		f.notices = append(f.notices, Noise{App: n.app, Object: key, Field: n.field, Delay: n.delay})
	}
}

// endDelay raises the triggers that waited for it, and returns the change that was held, if any.
func (f *triggerFilter) endDelay(key api.Key) *object {
	n := f.noises[key]
	if n == nil || !n.holding {
		return nil
	}
	n.timer.Stop()
	delayed := n.delayed
	n.holding, n.delayed = false, nil
	for _, trigger := range delayed {
		f.raise(trigger)
	}
	if n.latest == nil && len(delayed) > 0 {
		f.countTrigger(key, n)
	}
	return n.latest
}

func (f *triggerFilter) takeTriggers(due func(queue.Reason) bool) (triggers []queue.Trigger) {
	waiting := f.pending
	f.pending = map[triggerID]queue.Trigger{}
	for id, trigger := range waiting {
		if due(id.reason) {
			triggers = append(triggers, trigger)
		} else {
			f.pending[id] = trigger
		}
	}
	return triggers
}

func (f *triggerFilter) takeNotices() (notices []Noise) {
	notices, f.notices = f.notices, nil
	return notices
}

// noisy forgets the objects that have come to rest, and returns the most delayed of the others.
func (f *triggerFilter) noisy(now time.Time) []Noise {
	var all []Noise
	for key, n := range f.noises {
		if delay := n.decayed(now); delay > 0 {
			all = append(all, Noise{App: n.app, Object: key, Field: n.field, Delay: delay})
		} else if n.rested(now) && !n.holding && n.latest == nil {
			delete(f.noises, key)
		}
	}
	slices.SortFunc(all, func(a, b Noise) int { return cmp.Or(cmp.Compare(b.Delay, a.Delay), a.Object.Compare(b.Object)) })
	return all[:min(len(all), noisiest)]
}

// raise queues a trigger, to be sent once all that is now urgent has been written.
func (f *triggerFilter) raise(trigger queue.Trigger) {
	f.pending[triggerID{trigger.App, trigger.Subject, trigger.Reason}] = trigger
	f.wake.Raise()
}
