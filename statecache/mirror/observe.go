package mirror

import (
	"slices"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/queue"
	"github.com/oars-cd/oars/statecache"
)

// origin is how an object reached the index.
type origin int

const (
	watched origin = iota
	listed
	// released is the last of the changes that a back-off held.
	released
	// refetched is a body that was asked for. It changes nothing that the index knows.
	refetched
)

// observe takes in one object.
func (st *store) observe(s *stream, obj *object, from origin) {
	if s.scope.GroupKind() == kindCRD {
		st.noteDefinition(obj)
	}
	if !s.mirrored {
		return
	}
	s.order.Lock()
	defer s.order.Unlock()
	st.take(s, obj, from)
}

// take is observe for a caller that holds s.order.
func (st *store) take(s *stream, obj *object, from origin) {
	r := &observation{object: obj}
	if !obj.gone {
		st.examiner.identify(r)
		used, before, proceed := st.admit(s, r, from)
		if !proceed {
			return
		}
		if r.used = used; used || len(r.parents) > 0 || isStatefulSet(r.key) || r.shown {
			// Metadata says all that a summary needs of a descendant, but not its health.
			if r.lacksBody = obj.partial && (used || st.options.Trees); !r.lacksBody {
				st.examiner.examine(r, before)
			}
		}
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.objects.streams[s.scope] == s {
		st.commit(s, r, from)
	}
}

// admit decides whether an object needs a closer look, and holds back one that is backed off.
func (st *store) admit(s *stream, r *observation, from origin) (used bool, before *state, proceed bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	for i, parent := range r.parents {
		if resource, ok := st.objects.discovery.Preferred(parent.Key.GroupKind()); ok && !resource.Namespaced {
			r.parents[i].Key.Namespace = ""
		}
	}
	users := st.slices.users(r.key, r.app)
	used = r.runs || len(users) > 0
	r.shown = st.options.Trees && (isClaim(r.key) || isPod(r.key) || isHost(r.key) || st.slices.orphanWatchers.EverAsked(r.key.Namespace))
	if from == listed || from == refetched {
		st.progressed = time.Now()
	}
	e := s.objects[nameOf(r.key)]
	if e == nil {
		return used, nil, from != refetched
	}
	same := e.uid == r.meta.UID && e.rv == r.meta.ResourceVersion
	switch {
	case from == refetched:
		return used, e.state, same && (e.needsBody(users) || r.shown && e.treeInfo == nil)
	case from == listed && same:
		e.round = s.round
		return used, e.state, e.needsBody(users)
	case from == watched && e.uid == r.meta.UID && e.app == r.app && st.holdBack(r.object, users):
		s.version = r.meta.ResourceVersion
		return false, nil, false
	}
	return used, e.state, true
}

// commit puts an observation in the index and in its slices, and triggers what it affects.
func (st *store) commit(s *stream, r *observation, from origin) {
	if from == watched {
		s.version = r.meta.ResourceVersion
	}
	if r.runs {
		st.slices.sliceOf(r.app)
	}
	old, now := s.objects[nameOf(r.key)], r.entry(s)
	var before []*slice
	if old != nil {
		before = st.slices.users(r.key, old.app)
	}
	st.replace(old, now)
	if r.lacksBody {
		st.objects.fetchBody(s, r.key)
	}
	if from != refetched {
		st.triggers.dropHeld(r.key)
	}

	after := st.slices.users(r.key, r.app)
	users := slices.Clip(after)
	for _, user := range before {
		if !slices.Contains(users, user) {
			users = append(users, user)
		}
	}
	if len(users) == 0 {
		st.options.Metrics.events.WithLabelValues("unrelated").Inc()
		return
	}
	// The Applications of a first listing are triggered when it is complete.
	quiet := !s.listed || old == nil && now == nil || old != nil && now != nil && old.uid == now.uid && old.rv == now.rv
	var c change
	if !quiet {
		c = changeOf(old, now, r, from)
	}
	var body *object
	if r.used && !r.lacksBody {
		body = r.object
	}
	for _, user := range users {
		st.slices.updateRecord(user, r.key, body, quiet || from != watched || c.effect >= newHealth)
	}
	if !quiet {
		st.triggerUsers(r.key, c, users)
	}
}

func (r *observation) entry(s *stream) *entry {
	if r.gone {
		return nil
	}
	return &entry{
		stream: s, name: nameOf(r.key), uid: r.meta.UID, rv: r.meta.ResourceVersion, round: s.round, outdated: r.lacksBody,
		app: r.app, parents: r.parents, treeInfo: r.treeInfo, state: r.state,
	}
}

// replace swaps one entry for another; either may be nil.
func (st *store) replace(old, now *entry) {
	reshaped := old == nil || now == nil || old.uid != now.uid || old.app != now.app ||
		old.treeInfo.sum() != now.treeInfo.sum() || !slices.Equal(old.parents, now.parents)
	altered := old != nil && now != nil
	if old != nil {
		if reshaped {
			st.slices.invalidateTrees(old, altered)
		}
		st.objects.unlink(old)
	}
	if now != nil {
		st.objects.link(now)
		if reshaped {
			st.slices.invalidateTrees(now, altered)
		}
	}
	if st.options.Trees {
		st.updateNodeUsage(old, now)
	}
}

func (st *store) triggerUsers(key api.Key, c change, users []*slice) {
	if c.effect < newHealth {
		st.options.Metrics.events.WithLabelValues("ignored").Inc()
		if c.effect == newMessage {
			for _, user := range users {
				st.slices.raiseLater(user, statecache.ReasonHealth, key.Describe()+" has a new health message")
			}
		}
		return
	}
	st.options.Metrics.events.WithLabelValues("triggered").Inc()
	trigger := queue.Trigger{Reason: statecache.ReasonDrift, Lane: queue.Sync, Detail: key.Describe() + " " + c.what, Subject: key.String(), Version: c.version}
	if c.effect == newHealth {
		trigger.Reason, trigger.Lane = statecache.ReasonHealth, queue.Refresh
	}
	st.triggers.throttle(key, c, trigger, users)
}

// holdBack reports whether a change is held. Readers are then told that the slice is behind on the
// object, and ask the API server.
func (st *store) holdBack(obj *object, users []*slice) bool {
	held, first := st.triggers.hold(obj)
	if held {
		st.options.Metrics.events.WithLabelValues("held").Inc()
	}
	if first {
		for _, user := range users {
			st.slices.updateRecord(user, obj.key, nil, true)
		}
	}
	return held
}

// release ends an object's delay, and takes in its last change.
func (st *store) release(s *stream, key api.Key) {
	s.order.Lock()
	defer s.order.Unlock()
	st.mu.Lock()
	latest := st.triggers.endDelay(key)
	st.mu.Unlock()
	if latest != nil {
		st.take(s, latest, released)
	}
}
