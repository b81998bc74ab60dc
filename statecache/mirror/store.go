package mirror

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/queue"
	"github.com/oars-cd/oars/statecache"
	"github.com/oars-cd/oars/statecache/internal/protocol"
	"github.com/oars-cd/oars/statecache/tree"
)

// store is a mirror's memory: what exists, which slices it belongs to, and what is yet to be written
// and triggered. It keeps its parts in step under one lock; none of them locks by itself. It does no
// I/O, and calls neither Lua nor its owner's code while it is locked.
type store struct {
	options  *Options
	log      *slog.Logger
	examiner *examiner
	maxWait  time.Duration // for listings
	// wake tells the writer that something should not wait for the next heartbeat.
	wake wake.Signal

	mu       sync.Mutex
	objects  *objectIndex
	slices   *sliceSet
	buffer   *writeBuffer
	triggers *triggerFilter
	hosts    *tree.Usage[*entry] // empty without trees
	// generations has that of each CRD, by its name.
	generations map[string]int64
	// progressed is when a listing last got anywhere.
	progressed time.Time
	// yielding is true while most listings wait for the HeadStart, and so cannot get anywhere.
	yielding bool
	stage    stage // of the last batch
	// nextPollTurn is the turn for the next stream that comes to be polled.
	nextPollTurn int
}

func newStore(options *Options, log *slog.Logger) *store {
	st := &store{
		options: options, log: log, examiner: newExaminer(options, log), wake: wake.New(),
		objects: newObjectIndex(), hosts: tree.NewUsage[*entry](), maxWait: listingMaxWait, generations: map[string]int64{},
	}
	st.buffer = newWriteBuffer(st.wake)
	st.triggers = newTriggerFilter(st.objects, st.wake, st.release)
	st.slices = newSliceSet(st.objects, st.buffer, st.triggers, options.Trees)
	return st
}

// setDiscovery makes the streams match wanted, and returns those that are new.
func (st *store) setDiscovery(discovery *cluster.Discovery, wanted map[api.Key]*stream) (added []*stream) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.objects.discovery = discovery
	st.buffer.requestHeartbeat()
	for scope, s := range st.objects.streams {
		if next := wanted[scope]; next == nil || s.retired || next.endpoint.resource.GroupVersionResource() != s.endpoint.resource.GroupVersionResource() {
			st.removeStream(s)
		}
	}
	for scope, s := range wanted {
		if st.objects.streams[scope] == nil {
			st.objects.streams[scope], st.progressed = s, time.Now()
			st.checkStream(s, st.progressed)
			added = append(added, s)
			if scope.GroupKind() == kindCRD {
				st.objects.need(s) // A watch that began before it could miss a change to its own kind's schema.
			}
		}
	}
	for key := range st.slices.wanted {
		st.objects.markUsed(key)
	}
	st.objects.added.Raise()
	return added
}

func (st *store) removeStream(s *stream) {
	st.objects.stop(s)
	st.objects.unvouched.Delete(s)
	st.markKindChanged(s.scope)
	delete(st.objects.streams, s.scope)
	for _, e := range s.objects {
		st.replace(e, nil)
		delete(st.triggers.noises, e.key())
		if owner := st.slices.byApp[e.app]; owner != nil {
			st.slices.updateRecord(owner, e.key(), nil, true)
			st.triggers.raise(queue.Trigger{App: owner.app, Reason: statecache.ReasonMirror, Lane: queue.Resync, Detail: s.scope.GroupKind().String() + " is served differently, or no longer"})
		}
	}
	st.slices.answerWanted(s)
}

// beginListing first takes in what is held back, which the listing would otherwise overtake.
func (st *store) beginListing(s *stream) {
	st.mu.Lock()
	held := st.triggers.heldIn(s)
	st.mu.Unlock()
	for _, key := range held {
		st.release(s, key)
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	s.round++
}

// endListing purges the objects that were deleted while the stream was not watching.
func (st *store) endListing(s *stream, version string) {
	s.order.Lock()
	defer s.order.Unlock()
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.objects.streams[s.scope] != s {
		return
	}
	for _, e := range slices.Collect(maps.Values(s.objects)) {
		if e.round != s.round {
			st.commit(s, &observation{object: &object{key: e.key(), gone: true}}, listed)
		}
	}
	first := !s.listed
	s.listed, s.version, st.progressed = true, version, time.Now()
	if first && s.mirrored {
		st.slices.answerWanted(s)
	}
}

func (st *store) watching(s *stream) {
	st.mu.Lock()
	defer st.mu.Unlock()
	s.following, s.failure = true, nil
	st.checkStream(s, time.Now())
}

func (st *store) interrupted(s *stream, err error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	s.following, s.failure = false, err
	st.checkStream(s, time.Now())
}

// failureGrace is how long a kind fails before its users are told. Until then, a task that happens
// to run reads it from the API server.
const failureGrace = 3 * time.Second

// checkStream brings a stream's unknownReason up to date.
func (st *store) checkStream(s *stream, now time.Time) {
	reason := s.whyUnknown(st.options.Settings.Resources.RespectRBAC)
	if reason == "" && s.unknownReason == "" || !s.mirrored || st.objects.streams[s.scope] != s {
		return
	}
	switch {
	case reason == "" && s.unknownReason == protocol.BeingListed && st.stage < serving && !s.isUsed():
		// Hundreds of these can wait for the next heartbeat, but the writer must hear of the last.
		s.reported = false
		if st.objects.setUnknownReason(s, ""); !st.objects.listing(false) {
			st.wake.Raise()
		}
	case reason == "" && s.unknownReason != "":
		if s.reported {
			st.log.Info("A kind can be watched again", "kind", s.scope.GroupKind().String(), "namespace", s.scope.Namespace)
		}
		s.reported = false
		st.markKindChanged(s.scope)
	case reason != "" && s.unknownReason == "":
		s.unknownSince = now
	case reason != "" && reason != protocol.BeingListed && !s.reported && now.Sub(s.unknownSince) >= failureGrace:
		st.log.Warn("A kind cannot be watched", "kind", s.scope.GroupKind().String(), "namespace", s.scope.Namespace, "error", reason)
		s.reported = true
		st.markKindChanged(s.scope)
	}
	if reason != s.unknownReason {
		st.objects.setUnknownReason(s, reason)
		st.buffer.requestHeartbeat()
	}
}

// checkStreams looks at each watch, since one that is silent or cannot connect says nothing by itself.
func (st *store) checkStreams(now time.Time) {
	st.mu.Lock()
	defer st.mu.Unlock()
	for s := range st.objects.running {
		st.checkStream(s, now)
	}
}

func (st *store) markKindChanged(scope api.Key) {
	st.triggers.changedKinds.Insert(scope)
	st.buffer.requestHeartbeat()
}

// sweep drops the slices of Applications that two sweeps in a row have found gone, and returns them.
// One sweep is not enough, since a worker can know of an Application before the scheduler does.
func (st *store) sweep() (gone []string) {
	runs := map[string]bool{}
	for _, app := range st.apps() {
		runs[app] = st.options.Apps(app)
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	for app, ok := range runs {
		switch s := st.slices.byApp[app]; {
		case s == nil:
		case ok:
			if s.missedSweeps = 0; s.deleted {
				s.deleted = false
				st.slices.marksChanged(app)
			}
		case s.missedSweeps == 0:
			s.missedSweeps++
		default:
			st.slices.drop(app)
			gone = append(gone, app)
		}
	}
	return gone
}

func (st *store) apps() []string {
	st.mu.Lock()
	defer st.mu.Unlock()
	return slices.Collect(maps.Keys(st.slices.byApp))
}
