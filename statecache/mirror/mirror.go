package mirror

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/store/seal"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/queue"
	"github.com/oars-cd/oars/statecache/internal/protocol"
	"github.com/oars-cd/oars/statecache/internal/throttledlog"
)

// Options configures a Mirror.
type Options struct {
	Cluster  *cluster.Cluster
	Redis    *redis.Client
	Sealer   *seal.Sealer
	Queue    *queue.Queue
	Settings *settings.Settings
	// A mirror with a higher Term takes over from one with a lower, which then stands by. Within a
	// Term, the mirror made last does. Owner names the process.
	Owner string
	Term  int64
	// Apps reports whether Oars runs this Application, with this cluster as its destination. It is
	// called for each change to a marked object, from several goroutines, and must be quick.
	Apps func(id string) bool
	// Exists reports whether there is such an Application, whoever runs it. The default is Apps.
	Exists func(id string) bool
	// OnNoise, if set, is told of a noisy object at most every ten minutes. It must not block.
	OnNoise func(Noise)
	// Trees keeps Slice.Nodes and the hosts, and triggers an Application when any of them changes.
	Trees bool
	// SpareWatches and HeadStart are shared by the mirrors of a process.
	SpareWatches SpareWatches
	HeadStart    *HeadStart
	// Metrics may be nil.
	Metrics *Metrics
	Logger  *slog.Logger
}

// Mirror watches one cluster, keeps the slices of its Applications in Redis and triggers them. It runs
// once, under one version of the cluster's and the installation's settings but for what Update takes.
type Mirror struct {
	options    Options
	keys       protocol.Keys
	log        *slog.Logger
	warnings   *throttledlog.Logger
	started    time.Time
	sweepEvery time.Duration
	pollEvery  time.Duration

	store      *store
	turns      turns
	rediscover wake.Signal

	connection   atomic.Pointer[connection]
	discovered   atomic.Pointer[discovered]
	discoveryErr atomic.Pointer[error]
	writerState  atomic.Pointer[writerState]
	stepped      atomic.Pointer[time.Time] // nil unless running
	listed       atomic.Bool
	reset        atomic.Bool
}

// New returns a Mirror. It does no I/O.
func New(options Options) *Mirror {
	if options.Metrics == nil {
		options.Metrics = NewMetrics(nil)
	}
	if options.Exists == nil {
		options.Exists = options.Apps
	}
	log := options.Logger.With("server", options.Cluster.Server)
	m := &Mirror{
		options: options, keys: protocol.KeysOf(options.Cluster.Server), log: log, warnings: throttledlog.New(log),
		started: time.Now().Round(0), sweepEvery: sweepEvery, pollEvery: pollEvery,
		turns: newTurns(), rediscover: wake.New(),
	}
	m.store = newStore(&m.options, log)
	m.connection.Store(connect(options.Cluster))
	m.discovered.Store(&discovered{})
	m.writerState.Store(&writerState{})
	return m
}

// Run mirrors until ctx ends, and then returns nil. It outlasts any failure of the cluster or Redis.
func (m *Mirror) Run(ctx context.Context) error {
	if err := m.options.Settings.Invalid; err != nil {
		return fmt.Errorf("not mirroring %s: %w", m.options.Cluster.Server, err)
	}
	if err := m.connection.Load().err; err != nil {
		return err
	}
	defer m.options.Metrics.forget(m.options.Cluster.Server)
	defer m.stepped.Store(nil)
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// With the fence and the targets in hand first, one listing brings every body that is needed.
	w := &writer{Mirror: m, endHeadStart: m.options.HeadStart.begin()}
	defer w.endHeadStart()
	m.store.setYielding(true)
	m.reset.Store(false)
	w.acquire(ctx, time.Now())
	running.Go(func() { m.listen(ctx) })
	running.Go(func() { m.trackKinds(ctx) })
	running.Go(func() { m.startNeeded(ctx, &running) })
	running.Go(func() { m.startOthers(ctx, &running) })
	w.run(ctx)
	return nil
}

// Reset has every slice written again and every Application triggered. Call it when Redis has a new
// generation. The mirror notices lost writes and a new sealing key by itself, within two seconds.
func (m *Mirror) Reset() {
	m.reset.Store(true)
	m.store.wake.Raise()
}

// Ready returns nil once every kind has been listed, has failed, or has hung for some seconds.
func (m *Mirror) Ready() error {
	if m.listed.Load() {
		return nil
	}
	if err := m.discoveryErr.Load(); err != nil {
		return *err
	}
	return fmt.Errorf("still listing the objects of %s", m.options.Cluster.Server)
}

// stallAfter is well above the sum of the writer's deadlines.
const stallAfter = 5 * time.Minute

// Alive returns an error if the mirror is stuck. A cluster or Redis that is down is no such case.
func (m *Mirror) Alive() error {
	stepped := m.stepped.Load()
	if stepped == nil {
		return nil
	}
	if time.Since(*stepped) > stallAfter {
		return fmt.Errorf("the mirror of %s has made no progress for over %s", m.options.Cluster.Server, stallAfter)
	}
	// A lock that is never released shows above, as the writer takes it too. Waiting for it would hang the probe.
	if !m.store.mu.TryLock() {
		return nil
	}
	defer m.store.mu.Unlock()
	var stalls []error
	for s := range m.store.objects.running {
		if err := s.guard.Alive(); err != nil && !s.polled {
			stalls = append(stalls, fmt.Errorf("the mirror of %s, for %s: %w", m.options.Cluster.Server, s.scope.GroupKind(), err))
		}
	}
	return errors.Join(stalls...)
}

func (m *Mirror) heartbeat(f *fence, unknown map[api.Key]string) *protocol.Heartbeat {
	return &protocol.Heartbeat{
		Term: m.options.Term, Owner: m.options.Owner, Started: m.started, Epoch: f.epoch, At: time.Now(),
		Cluster: m.connection.Load().cluster.Digest, Tracking: m.options.Settings.Tracking, Trees: m.options.Trees, Unknown: unknown,
	}
}

func (m *Mirror) reject(value string, err error) {
	m.options.Metrics.rejected.WithLabelValues(value).Inc()
	m.warnings.Warn("Ignoring a value in Redis", "value", value, "error", err)
}
