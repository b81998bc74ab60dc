package mirror

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/statecache/internal/protocol"
)

const (
	// discoveryGap spaces out discoveries while CRDs are being installed.
	discoveryGap = 100 * time.Millisecond
	// Discovery lags behind the event that announces it, so it is repeated at growing intervals, up to
	// the slow one. That also catches an upgrade of the server, and CRDs that may not be watched.
	slowDiscovery   = 5 * time.Minute
	failedDiscovery = 15 * time.Second
	// discoveryDebounce is the quiet after a change of Discovery before the Applications are triggered,
	// and discoveryDeadline the most that changes can put that off.
	discoveryDebounce = 2 * time.Second
	discoveryDeadline = 30 * time.Second
)

// discovered is the mirror's latest discovery, and when that began.
type discovered struct {
	discovery *cluster.Discovery
	digest    string
	at        time.Time
}

func shapesDiscovery(kind schema.GroupKind) bool {
	return kind == kindCRD || kind == schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
}

func (m *Mirror) noteChange(s *stream) {
	if shapesDiscovery(s.scope.GroupKind()) {
		m.rediscover.Raise()
	}
}

// trackKinds keeps one stream for each kind, until ctx ends.
func (m *Mirror) trackKinds(ctx context.Context) {
	settle := time.NewTimer(discoveryDebounce)
	settle.Stop()
	next := time.NewTimer(0)
	var changed time.Time // the first change that has not triggered yet
	for pause := discoveryGap; ; {
		select {
		case <-ctx.Done():
			return
		case <-settle.C:
			changed = time.Time{}
			m.store.raiseAll("the cluster's API changed", 0)
			continue
		case <-m.rediscover:
			pause = discoveryGap
		case <-next.C:
			pause = min(4*pause, slowDiscovery)
		}
		before := m.discovered.Load().discovery
		after, err := m.discover(ctx)
		if err != nil || len(after.Failed) > 0 || len(m.store.redefinedStreams()) > 0 {
			pause = min(pause, failedDiscovery)
		}
		if err == nil && before != nil && !sameKinds(before, after) {
			if changed.IsZero() {
				changed = time.Now()
			}
			settle.Reset(min(discoveryDebounce, discoveryDeadline-time.Since(changed)))
		}
		next.Reset(pause)
		wake.Sleep(ctx, discoveryGap, nil)
	}
}

// sameKinds disregards the text of a group's failure, which can differ from one try to the next.
func sameKinds(a, b *cluster.Discovery) bool {
	return a.Version == b.Version && maps.EqualFunc(a.Failed, b.Failed, func(string, string) bool { return true }) &&
		slices.EqualFunc(a.Resources, b.Resources, func(a, b cluster.Resource) bool {
			return a.GroupVersionResource() == b.GroupVersionResource() && a.Kind == b.Kind && a.Namespaced == b.Namespaced
		})
}

func (m *Mirror) discover(ctx context.Context) (*cluster.Discovery, error) {
	known, began := m.discovered.Load(), time.Now()
	discovery, err := m.connection.Load().cluster.Discover(ctx, known.discovery)
	if err != nil {
		if ctx.Err() == nil {
			m.discoveryErr.Store(&err)
			m.warnings.Warn("Discovery failed", "error", err)
		}
		return nil, err
	}
	m.discoveryErr.Store(nil)
	found := &discovered{discovery: discovery, digest: known.digest, at: began}
	if discovery != known.discovery {
		found.digest = protocol.DigestOf(discovery)
	}
	m.discovered.Store(found)
	if retired := m.retireRedefined(ctx); retired || found.digest != known.digest {
		m.store.setDiscovery(discovery, m.streamsFor(discovery))
	}
	return discovery, nil
}

// streamsFor returns a stream, not yet started, for each scope that should be followed.
func (m *Mirror) streamsFor(discovery *cluster.Discovery) map[api.Key]*stream {
	c := m.options.Cluster
	streams := map[api.Key]*stream{}
	for _, served := range discovery.Resources {
		resource, _ := discovery.Preferred(served.GroupKind())
		if resource.Version != served.Version || !resource.Watchable() {
			continue
		}
		namespaces := []string{""}
		if resource.Namespaced && len(c.Namespaces) > 0 {
			namespaces = c.Namespaces
		}
		for _, namespace := range namespaces {
			scope := api.Key{Group: resource.Group, Kind: resource.Kind, Namespace: namespace}
			mirrored := protocol.OutOfReach(c.Cluster, scope) == nil && !m.options.Settings.Resources.Excluded(resource.Group, resource.Kind, c.Server)
			if !mirrored && !shapesDiscovery(resource.GroupKind()) {
				continue
			}
			streams[scope] = &stream{scope: scope, endpoint: endpoint{&m.connection, resource, namespace}, mirrored: mirrored, used: make(chan struct{})}
		}
	}
	return streams
}
