package rollouts

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/reconcile/rollout"
)

const (
	firstReminder = 2 * time.Second
	lastReminder  = 3 * time.Minute
)

// reminders queues an Application once it is behind, and then less and less often while it stays so.
// A worker can take the first trigger before its own watch has shown it why.
//
// While others that fell behind no later are catching up, it is taken to be in line, and is left alone.
type reminders struct {
	// grace is how long the first trigger waits.
	grace  time.Duration
	behind map[types.NamespacedName]reminder
}

type reminder struct {
	since, at time.Time
	delay     time.Duration
	// news is what the member has yet to hear. Other news starts the delays afresh.
	news string
}

// send triggers the members that are behind and due. It returns when the next is due, or the zero time.
func (all *reminders) send(now time.Time, members []*rollout.Member, isBehind func(*rollout.Member) (news string, _ bool), trigger func(id string)) (next time.Time) {
	behind := make(map[types.NamespacedName]reminder, len(all.behind))
	for _, m := range members {
		news, late := isBehind(m)
		if !late {
			continue
		}
		id := types.NamespacedName{Namespace: m.Namespace, Name: m.Name}
		r, known := all.behind[id]
		if !known || r.news != news {
			r = reminder{since: now, at: now.Add(all.grace), delay: all.grace, news: news}
		}
		behind[id] = r
		delete(all.behind, id)
	}
	var caughtUp time.Time
	for _, r := range all.behind {
		caughtUp = earliest(caughtUp, r.since)
	}
	for id, r := range behind {
		if !caughtUp.IsZero() && !caughtUp.After(r.since) {
			r.at = now.Add(r.delay)
		}
		if !now.Before(r.at) {
			trigger(id.String())
			r.delay = min(max(2*r.delay, firstReminder), lastReminder)
			r.at = now.Add(r.delay)
		}
		behind[id], next = r, earliest(next, r.at)
	}
	all.behind = behind
	return next
}

// earliest passes over zero times.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if first.IsZero() || !t.IsZero() && t.Before(first) {
			first = t
		}
	}
	return first
}
