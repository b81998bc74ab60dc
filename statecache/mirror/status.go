package mirror

import (
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/store/redisconn"
	"github.com/oars-cd/oars/statecache/internal/protocol"
)

// Status describes a mirror for an operator.
type Status struct {
	// Fresh says that readers can borrow. All that the mirror had seen by AsOf is in Redis.
	Fresh bool
	AsOf  time.Time
	// Error says why the mirror cannot write to Redis, or why discovery fails.
	Error string
	// Kinds counts streams, so in a restricted cluster a kind counts once for each namespace.
	Objects, Kinds, Slices int
	Unknown                []UnknownKind
	// Noisy holds the objects with the longest back-off, longest first.
	Noisy []Noise
	// Discovery is nil until the first discovery. ListedAt is zero until the first listing has ended, and
	// then says when it began.
	Discovery *cluster.Discovery
	ListedAt  time.Time
}

// UnknownKind is a kind that the mirror cannot vouch for, in one namespace or with "" in all.
type UnknownKind struct {
	Group, Kind, Namespace string
	Reason                 string
}

// writerState is how the writer last fared.
type writerState struct {
	asOf time.Time
	err  error
}

func (m *Mirror) setWriterState(asOf time.Time, err error) {
	m.writerState.Store(&writerState{asOf, err})
}

// Status returns the mirror's present state. It does no I/O.
func (m *Mirror) Status() Status {
	now, last := time.Now(), m.writerState.Load()
	status := Status{Fresh: protocol.Fresh(last.asOf, now), AsOf: last.asOf, Discovery: m.discovered.Load().discovery}
	if m.listed.Load() {
		status.ListedAt = m.started
	}
	if err := m.discoveryErr.Load(); err != nil {
		status.Error = (*err).Error()
	}
	if last.err != nil {
		status.Error = redisconn.Explain(last.err).Error()
	}

	st := m.store
	st.mu.Lock()
	defer st.mu.Unlock()
	status.Slices, status.Noisy = len(st.slices.byApp), st.triggers.noisy(now)
	for _, s := range st.objects.streams {
		if s.mirrored {
			status.Kinds++
			status.Objects += len(s.objects)
		}
	}
	unknown := st.objects.unknown()
	for _, scope := range slices.SortedFunc(maps.Keys(unknown), api.Key.Compare) {
		status.Unknown = append(status.Unknown, UnknownKind{scope.Group, scope.Kind, scope.Namespace, unknown[scope]})
	}
	return status
}

// Trouble says why the cluster cannot be reached, or returns nil. It does no I/O.
func (m *Mirror) Trouble() error {
	if err := m.discoveryErr.Load(); err != nil {
		return *err
	}
	return m.connection.Load().cluster.Trouble()
}

func (w *writer) measure() {
	st, server, metrics := w.store, w.options.Cluster.Server, w.options.Metrics
	st.mu.Lock()
	objects, unknown, noisy := st.objects.size, len(st.objects.unvouched), st.triggers.noisy(time.Now())
	st.mu.Unlock()
	metrics.objects.WithLabelValues(server).Set(float64(objects))
	metrics.unknown.WithLabelValues(server).Set(float64(unknown))
	if slices.Equal(noisy, w.noisy) {
		return
	}
	w.noisy = noisy
	metrics.backoff.DeletePartialMatch(prometheus.Labels{"server": server})
	for _, n := range noisy {
		metrics.backoff.WithLabelValues(server, n.Object.Describe(), n.Field).Set(n.Delay.Seconds())
	}
}
