package pages

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/oars-cd/oars/internal/server/report"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/queue"
)

const (
	sampleEvery = 10 * time.Second
	maxSamples  = int(time.Hour / sampleEvery)
)

// depthHistory is the queue's depth in the last hour, as this replica has seen it.
type depthHistory struct {
	mu      sync.Mutex
	samples []sample
}

type sample struct {
	at           time.Time
	busy, parked int
}

func sampleOf(d queue.Depth) sample { return sample{time.Now(), d.Total() - d.Backlog, d.Parked} }

// Run samples the queue's depth until ctx ends.
func (s *Site) Run(ctx context.Context) {
	for more := true; more; more = wake.Tick(ctx, sampleEvery, nil) {
		if depth, err := s.report.Queue.Depth(ctx); err == nil { // A page says so while Redis does not answer.
			s.depths.add(sampleOf(depth))
		}
	}
}

func (h *depthHistory) add(s sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.samples = append(h.samples[max(len(h.samples)+1-maxSamples, 0):], s)
}

// chart holds the points of two lines in a square of 100, whose top is Peak and whose left is Since.
type chart struct {
	Busy, Parked string
	Peak         int
	Since        time.Time
}

// chart ends in the present depth.
func (h *depthHistory) chart(now report.Status) chart {
	h.mu.Lock()
	samples := slices.Clone(h.samples)
	h.mu.Unlock()
	if now.Queue != nil {
		samples = append(samples, sampleOf(*now.Queue))
	}
	if len(samples) < 2 {
		return chart{}
	}
	c := chart{Peak: 4, Since: samples[0].at}
	for _, s := range samples {
		c.Peak = max(c.Peak, s.busy, s.parked)
	}
	var busy, parked strings.Builder
	for _, s := range samples {
		x := 100 * s.at.Sub(c.Since).Seconds() / time.Since(c.Since).Seconds()
		fmt.Fprintf(&busy, "%.1f,%.1f ", x, 100-100*float64(s.busy)/float64(c.Peak))
		fmt.Fprintf(&parked, "%.1f,%.1f ", x, 100-100*float64(s.parked)/float64(c.Peak))
	}
	c.Busy, c.Parked = busy.String(), parked.String()
	return c
}
