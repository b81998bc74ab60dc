package mirror

import (
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/queue"
	"github.com/oars-cd/oars/statecache"
	"github.com/oars-cd/oars/statecache/internal/protocol"
	"github.com/oars-cd/oars/statecache/tree"
)

// listingMaxWait is how long a new mirror waits for listings that get nowhere. It then serves
// without those kinds.
const listingMaxWait = 3 * time.Second

// stage is how far an epoch has come.
type stage int

const (
	// starting lasts until the cluster's kinds are known.
	starting stage = iota
	// partial lasts until all are listed. Readers borrow the kinds that are, and their changes trigger,
	// but no slice is complete.
	partial
	serving
)

// batch is all that is to be written, in one order: slices, heartbeat, triggers.
type batch struct {
	dropped []string
	orphans map[string][]tree.Orphan
	hosts   map[string]*tree.Host
	updates []update
	// unknown is nil if the heartbeat can stay as it is.
	unknown  map[api.Key]string
	triggers []queue.Trigger
	notices  []Noise
}

// update is one atomic change to a slice.
type update struct {
	app            string
	wipe           bool
	objects, nodes hashUpdate
	head           protocol.Head
	replies        []string
}

// setWriting begins an epoch, in which every slice is written afresh, or ends one.
func (st *store) setWriting(writing bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.progressed = time.Now()
	st.buffer.reset(writing)
	st.hosts.MarkAllChanged()
	for _, s := range st.slices.byApp {
		s.replies = nil
		st.slices.rewrite(s)
	}
}

// progress is how far the listings have come. A kind that has failed counts as listed.
type progress struct {
	discovered bool
	// usedListed is for the kinds that Applications target, and listed for all.
	usedListed, listed bool
	// fetched adds to listed that no slice waits for a body.
	fetched bool
}

func (st *store) progress(now time.Time) progress {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.objects.discovery == nil {
		return progress{}
	}
	p := progress{discovered: true, usedListed: true, listed: true, fetched: true}
	if !st.yielding && now.Sub(st.progressed) > st.maxWait {
		return p
	}
	if st.objects.listing(false) {
		return progress{discovered: true, usedListed: !st.objects.listing(true)}
	}
	for _, s := range st.slices.byApp {
		p.fetched = p.fetched && len(s.awaited) == 0
	}
	return p
}

func (st *store) hasLazyWork() bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	return len(st.buffer.lazy) > 0
}

// takeBatch takes the urgent work, with all the lazy work too, and with triggers those that the stage allows.
func (st *store) takeBatch(all bool, stage stage, triggers bool, now time.Time) batch {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.stage = stage
	due, b, beat := st.buffer.take(all)
	b.hosts, b.notices = st.hosts.TakeChanged(), st.triggers.takeNotices()
	for s := range due {
		if u, ok := st.slices.takeUpdate(s, all, now); ok {
			b.updates = append(b.updates, u)
		}
	}
	if beat {
		b.unknown = st.objects.unknown()
	}
	switch {
	case triggers && stage == serving:
		st.slices.raiseChangedKinds()
		b.triggers = st.triggers.takeTriggers(func(queue.Reason) bool { return true })
	case triggers && stage == partial:
		// The others are of no use until slices are complete.
		b.triggers = st.triggers.takeTriggers(func(why queue.Reason) bool { return why == statecache.ReasonDrift || why == statecache.ReasonHealth })
	}
	return b
}

// raiseAll triggers every Application after a delay. Any task that runs sooner takes the trigger along.
func (st *store) raiseAll(detail string, after time.Duration) {
	st.mu.Lock()
	defer st.mu.Unlock()
	clear(st.triggers.changedKinds)
	for app := range st.slices.byApp {
		st.triggers.raise(queue.Trigger{App: app, Reason: statecache.ReasonMirror, Lane: queue.Resync, Detail: detail, After: after})
	}
}

// maxDrifted is the most Applications that a new mirror sends to the sync lane. More than that are
// more likely a change of settings than drift, and would hold up manual syncs.
const maxDrifted = 100

// raiseDrifted triggers the Applications whose Head.Watched differs from what the last mirror wrote.
func (st *store) raiseDrifted(previousDigests map[string]uint64) {
	st.mu.Lock()
	defer st.mu.Unlock()
	var drifted []string
	for app, watched := range previousDigests {
		if s := st.slices.byApp[app]; s != nil && s.objects.sum.watched != watched {
			drifted = append(drifted, app)
		}
	}
	if len(drifted) > maxDrifted {
		return
	}
	for _, app := range drifted {
		st.triggers.raise(queue.Trigger{App: app, Reason: statecache.ReasonDrift, Lane: queue.Sync, Detail: "objects changed while the cluster had no mirror"})
	}
}

// putBack keeps triggers that could not be sent, unless later ones have replaced them.
func (st *store) putBack(triggers []queue.Trigger) {
	st.mu.Lock()
	defer st.mu.Unlock()
	for _, trigger := range triggers {
		id := triggerID{trigger.App, trigger.Subject, trigger.Reason}
		if _, replaced := st.triggers.pending[id]; !replaced {
			st.triggers.pending[id] = trigger
		}
	}
}
