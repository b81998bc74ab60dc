package cache

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/oars-cd/oars/internal/wake"
)

const (
	trimEvery = 4 * time.Second
	// scanEvery spaces the looks at all of Redis' keys.
	scanEvery = time.Minute
)

// Monitor trims a Cache in the background, and publishes its Usage.
type Monitor struct {
	cache   *Cache
	log     *slog.Logger
	usage   atomic.Pointer[Usage]
	scanned time.Time
}

// NewMonitor returns a Monitor that has yet to Run. The registerer may be nil.
func NewMonitor(cache *Cache, log *slog.Logger, registerer prometheus.Registerer) *Monitor {
	m := &Monitor{cache: cache, log: log}
	m.usage.Store(new(Usage))
	gauge := func(name, help string, value func(Usage) int64) {
		promauto.With(registerer).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value(m.Usage())) })
	}
	gauge("oars_redis_max_bytes", "Redis' maxmemory, or 0 if it has none.", func(u Usage) int64 { return u.Max })
	gauge("oars_redis_essential_bytes", "Memory in Redis that cannot be evicted: the queue, the live state and Redis itself.", func(u Usage) int64 { return u.Essential })
	gauge("oars_redis_cached_bytes", "Memory in Redis that holds what can be computed again.", func(u Usage) int64 { return u.Cached })
	gauge("oars_redis_needed_bytes", "The maxmemory that Redis needs while it is too small, and otherwise 0.", func(u Usage) int64 {
		if !u.TooSmall() {
			return 0
		}
		return u.Needed()
	})
	return m
}

// Usage is as of the last time that Redis answered, and zero before the first.
func (m *Monitor) Usage() Usage { return *m.usage.Load() }

// Run trims until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	for more := true; more; more = wake.Tick(ctx, trimEvery, nil) {
		if err := m.trim(ctx); err != nil {
			m.log.Debug("the cache in Redis was not trimmed", "error", err) // The queue reports a Redis that fails.
		}
	}
}

func (m *Monitor) trim(ctx context.Context) error {
	usage, err := m.cache.Trim(ctx)
	if err != nil {
		return err
	}
	if tight := usage.Max > 0 && usage.Essential > usage.Max/2; tight && time.Since(m.scanned) > scanEvery {
		m.scanned = time.Now()
		if err := m.cache.dropUnbudgeted(ctx); err != nil {
			return err
		}
		if usage, err = m.cache.Trim(ctx); err != nil {
			return err
		}
	}
	if last := m.usage.Swap(&usage); usage.TooSmall() && !last.TooSmall() {
		m.log.Error(usage.Problem())
	}
	return nil
}
