package mirror

import (
	"context"
	"sync"
	"time"
)

// HeadStart has the mirrors of a process list the kinds that Applications target, in all their clusters,
// before any other kind. After a restart the others are thousands, and would hold up the first repairs.
// A nil HeadStart holds nothing back.
type HeadStart struct {
	limit time.Duration

	mu       sync.Mutex
	starting int
	over     chan struct{} // closed while no mirror is starting
}

// NewHeadStart returns a HeadStart in which no mirror waits, or is waited for, longer than limit.
func NewHeadStart(limit time.Duration) *HeadStart { return &HeadStart{limit: limit} }

// begin counts a mirror as starting, until end is first called.
func (h *HeadStart) begin() (end func()) {
	if h == nil {
		return func() {}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.starting++; h.starting == 1 {
		h.over = make(chan struct{})
	}
	end = sync.OnceFunc(func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.starting--; h.starting == 0 {
			close(h.over)
		}
	})
	time.AfterFunc(h.limit, end)
	return end
}

// wait is for a mirror that has called begin.
func (h *HeadStart) wait(ctx context.Context) {
	if h == nil {
		return
	}
	h.mu.Lock()
	over := h.over
	h.mu.Unlock()
	select {
	case <-over:
	case <-ctx.Done():
	case <-time.After(h.limit):
	}
}
