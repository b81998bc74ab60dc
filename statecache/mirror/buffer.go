package mirror

import (
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/statecache/tree"
)

// writeBuffer holds what is yet to be written to Redis.
type writeBuffer struct {
	wake wake.Signal
	// writing is true while the mirror holds the fence. Otherwise nothing is kept for Redis.
	writing bool
	// urgent slices are written at once, and lazy ones with the next heartbeat.
	urgent, lazy sets.Set[*slice]
	dropped      []string
	// orphans holds the answers to Reader.Orphans, by nonce.
	orphans map[string][]tree.Orphan
	// heartbeatStale asks for a heartbeat ahead of its time.
	heartbeatStale bool
}

func newWriteBuffer(wake wake.Signal) *writeBuffer {
	return &writeBuffer{wake: wake, urgent: sets.Set[*slice]{}, lazy: sets.Set[*slice]{}}
}

// reset forgets the slices of the last epoch.
func (b *writeBuffer) reset(writing bool) {
	b.writing, b.dropped = writing, nil
	clear(b.urgent)
	clear(b.lazy)
}

func (b *writeBuffer) drop(s *slice) {
	delete(b.urgent, s)
	delete(b.lazy, s)
	if b.writing {
		b.dropped = append(b.dropped, s.app)
		b.wake.Raise()
	}
}

func (b *writeBuffer) putOrphans(nonce string, orphans []tree.Orphan) {
	if b.orphans == nil {
		b.orphans = map[string][]tree.Orphan{}
	}
	b.orphans[nonce] = orphans
	b.wake.Raise()
}

func (b *writeBuffer) requestHeartbeat() {
	b.heartbeatStale = true
	b.wake.Raise()
}

// take returns the urgent slices, and with all the lazy ones too. It moves the rest to a batch.
func (b *writeBuffer) take(all bool) (due sets.Set[*slice], rest batch, heartbeat bool) {
	due, rest, heartbeat = b.urgent, batch{dropped: b.dropped, orphans: b.orphans}, all || b.heartbeatStale
	b.urgent, b.dropped, b.orphans, b.heartbeatStale = sets.Set[*slice]{}, nil, nil, false
	if all {
		maps.Copy(due, b.lazy)
		clear(b.lazy)
	}
	return due, rest, heartbeat
}

func (b *writeBuffer) schedule(s *slice, urgent bool) {
	switch {
	case !b.writing:
	case urgent:
		b.urgent.Insert(s)
		b.wake.Raise()
	default:
		b.lazy.Insert(s)
	}
}
