package queue

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"github.com/oars-cd/oars/internal/store/redisconn"
)

// DefaultLease is the lease when Options gives none.
const DefaultLease = 10 * time.Second

// Options configures a Queue.
type Options struct {
	// Connect returns a new pool, which the queue closes, on each call. It must honour context
	// deadlines, and lead to one primary, with or without Sentinel.
	Connect func() *redis.Client
	// Lease is how long a silent worker keeps an Application. All other periods scale with it.
	Lease time.Duration
	// Logger defaults to slog.Default().
	Logger *slog.Logger
	// Registerer receives the metrics, but for DepthCollector's. Nil means none.
	Registerer prometheus.Registerer
	// Tracer is told of triggers and tasks. Nil means none.
	Tracer Tracer
}

// Queue is one process's handle on the shared queue. It is safe for concurrent use.
type Queue struct {
	connect func() *redis.Client
	client  *redis.Client
	periods periods
	scripts scripts
	log     *slog.Logger
	metrics *metrics
	tracer  Tracer
	wakeups *wakeups
	unsent  unsent
	// heartbeats counts the Servers that are running.
	heartbeats atomic.Int32

	mu        sync.Mutex
	sequence  int64 // the highest that Redis has shown; see begin in lua/generation.lua
	holdUntil time.Time
	trouble   error
	followers []*follower
}

var errNoContact = errors.New("no contact with Redis yet")

// New returns a Queue. It does no I/O.
func New(opts Options) *Queue {
	if opts.Lease <= 0 {
		opts.Lease = DefaultLease
	}
	if opts.Logger == nil {
		opts.Logger = slog.Default()
	}
	if opts.Tracer == nil {
		opts.Tracer = noTracer{}
	}
	q := &Queue{
		connect: opts.Connect,
		client:  opts.Connect(),
		periods: periodsFor(opts.Lease),
		scripts: loadScripts(),
		log:     opts.Logger,
		metrics: newMetrics(opts.Registerer),
		tracer:  opts.Tracer,
		trouble: errNoContact,
	}
	q.wakeups = newWakeups(q.client, q.periods.grace)
	return q
}

// Close releases the queue's connections. Call it after Maintain and every Server have returned.
func (q *Queue) Close() {
	q.wakeups.close()
	_ = q.client.Close() // It fails only when closed already.
}

// Ready returns nil if Redis took the last periodic write of Maintain or a Server, and the safety
// hold after a new generation is over. It does no I/O.
func (q *Queue) Ready() error {
	if err := q.redisTrouble(); err != nil {
		return err
	}
	if left := time.Until(q.heldUntil()); left > 0 {
		return fmt.Errorf("waiting %s for older leases to run out, as Redis is new or has lost data", left.Round(time.Millisecond))
	}
	return nil
}

func (q *Queue) redisTrouble() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.trouble
}

func (q *Queue) heldUntil() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.holdUntil
}

// noteContact records how a periodic write went, and logs changes only.
func (q *Queue) noteContact(err error) {
	if err != nil {
		err = fmt.Errorf("writing to Redis: %w", redisconn.Explain(err))
	}
	q.mu.Lock()
	before := q.trouble
	q.trouble = err
	q.mu.Unlock()
	wasTroubled := before != nil && !errors.Is(before, errNoContact)
	switch {
	case err != nil && !wasTroubled:
		q.log.Error("The queue cannot use Redis", "error", err)
	case err == nil && wasTroubled:
		q.log.Info("The queue can use Redis again")
	}
}

// observe takes in the header of a reply to a call made when the sequence stood at sent. Replies
// overtake each other, so an older one is ignored.
func (q *Queue) observe(h header, sent int64) {
	if h.Began != "" {
		q.metrics.generations.Inc()
		q.log.Info("Began a new queue generation", "generation", h.Generation, "because", h.Began, "hold", q.periods.lease)
	}
	q.metrics.expiries.Add(float64(h.Expired))
	for what, n := range h.Repaired {
		q.metrics.repairs.WithLabelValues(what).Add(float64(n))
		q.log.Warn("Repaired the queue", "what", what, "count", n)
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	if h.Sequence < q.sequence && sent != q.sequence {
		return
	}
	q.sequence, q.holdUntil = h.Sequence, time.Time{}
	if h.Hold > 0 {
		q.holdUntil = time.Now().Add(time.Duration(h.Hold) * time.Millisecond)
	}
}
