package mirror

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	kwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/internal/watch"
	"github.com/oars-cd/oars/statecache/internal/protocol"
)

const (
	pageSize = 500

	firstRetry = 250 * time.Millisecond
	lastRetry  = 15 * time.Second
)

// stream follows one kind, in one namespace or all. It does a reflector's job, but object by object: a
// reflector holds a whole listing in memory before its store sees any of it.
type stream struct {
	scope    api.Key
	endpoint endpoint
	// guard is set, under store.mu, each time that the stream starts. It is nil before, and between polls.
	guard *watch.Guarded
	// mirrored is false for a kind that is followed only to know when discovery changes.
	mirrored bool
	// used is closed, under store.mu, once an Application targets the kind.
	used chan struct{}

	// order is held while an object is taken in, so that a body is never overtaken by an older one.
	// It is taken before store.mu.
	order sync.Mutex

	// The rest is guarded by store.mu. The maps are nil until they are needed, as most kinds have no objects.
	objects  map[name]*entry
	missing  sets.Set[api.Key] // bodies to fetch
	fetching bool
	// round counts listings, to find what the last one left out.
	round   uint32
	version string
	// listed stays true once a listing is complete; following is true from then until the next one.
	listed, following bool
	// redefined is when the kind's CRD last changed, if it has since the stream began.
	redefined time.Time
	// retired says that a new stream is to take over.
	retired bool
	// polled is true for an idle kind that has no watch, and spare for one that has taken a spare watch.
	polled, spare bool
	// pollTurn is the turn in which a polled stream is listed.
	pollTurn int
	failure  error
	// unknownReason is why the mirror cannot vouch for the stream, and unknownSince since when.
	unknownReason string
	unknownSince  time.Time
	reported      bool
}

type name struct{ namespace, name string }

func nameOf(key api.Key) name { return name{key.Namespace, key.Name} }

func (s *stream) isUsed() bool {
	select {
	case <-s.used:
		return true
	default:
		return false
	}
}

// listWatch is a stream's cache.ListerWatcherWithContext.
type listWatch struct {
	store  *store
	stream *stream
}

// ListWithContext takes in each object of a page, and returns only the list's metadata.
func (lw listWatch) ListWithContext(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	s, form := lw.stream, wholeObjects
	// The schemas in CRDs can outweigh all else in a cluster.
	if s.scope.GroupKind() == kindCRD && !s.isUsed() {
		form = metadataOnly
	}
	list, err := s.endpoint.page(ctx, options, form, func(obj *object) { lw.store.observe(s, obj, listed) })
	return &payload{list: list}, err
}

func (lw listWatch) WatchWithContext(ctx context.Context, options metav1.ListOptions) (kwatch.Interface, error) {
	return lw.stream.endpoint.watch(ctx, options)
}

// follow lists and watches until ctx ends, as it does when the kind is to be polled. It calls onListed after
// each try at a listing.
func (m *Mirror) follow(ctx context.Context, s *stream, onListed func()) {
	// A kind that has just been defined is refused for a moment, while the server fills its cache.
	const soon = 50 * time.Millisecond
	defer onListed()
	defer m.store.returnSpare(s)
	for pause := soon; ctx.Err() == nil; pause = min(2*pause, lastRetry) {
		began := time.Now()
		err := m.listAndWatch(ctx, s, onListed)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > 4*lastRetry {
			pause = soon
		}
		m.store.interrupted(s, err)
		select {
		case <-ctx.Done():
		case <-m.connection.Load().replaced:
		case <-time.After(wait.Jitter(pause, 0.2)):
		}
	}
}

func (m *Mirror) listAndWatch(ctx context.Context, s *stream, onListed func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic while following %s: %v", s.scope.GroupKind(), cause)
			m.log.Error("Recovered from a panic", "error", err)
		}
	}()
	version, err := m.list(ctx, s)
	onListed()
	if err != nil || m.store.choosePolling(s) {
		return err
	}
	for err == nil && ctx.Err() == nil {
		began := time.Now()
		version, err = m.watch(ctx, s, version)
		// A server that ends each watch at once must not be asked in a tight loop.
		if err == nil {
			wake.Sleep(ctx, time.Second/2-time.Since(began), nil)
		}
	}
	return err
}

func (m *Mirror) list(ctx context.Context, s *stream) (version string, err error) {
	m.store.beginListing(s)
	options := metav1.ListOptions{Limit: pageSize}
	for {
		err := m.turns.take(ctx, s, func() error {
			list, err := s.guard.ListWithContext(ctx, options)
			page, ok := list.(*payload)
			if err != nil || !ok {
				return err
			}
			version, options.Continue = page.list.ResourceVersion, page.list.Continue
			return nil
		})
		if err != nil {
			return "", err
		}
		if options.Continue == "" {
			m.store.endListing(s, version)
			m.noteChange(s)
			return version, nil
		}
	}
}

// watch returns the version from which to resume. An error calls for a new listing.
func (m *Mirror) watch(ctx context.Context, s *stream, version string) (string, error) {
	events, err := s.guard.Events(ctx, metav1.ListOptions{ResourceVersion: version})
	if err != nil {
		return "", err
	}
	m.store.watching(s)
	for event := range events {
		change, ok := event.Object.(*payload)
		if !ok {
			return "", apierrors.FromObject(event.Object)
		}
		version = change.object.meta.ResourceVersion
		if event.Type != kwatch.Bookmark {
			m.options.Metrics.byKind.WithLabelValues(m.options.Cluster.Server, s.scope.Group, s.scope.Kind).Inc()
			m.store.observe(s, change.object, watched)
			m.noteChange(s)
		}
	}
	return version, nil
}

// whyUnknown says why the stream cannot be vouched for, or gives "". The caller holds store.mu.
func (s *stream) whyUnknown(respectRBAC bool) string {
	err := s.failure
	if err == nil && !s.polled && s.guard != nil {
		err = s.guard.Fresh()
	}
	switch {
	case err == nil && (s.following || s.polled) && s.redefined.IsZero(), respectRBAC && apierrors.IsForbidden(err) && len(s.objects) == 0:
		return ""
	case err == nil, errors.Is(err, watch.ErrNotListed), apierrors.IsResourceExpired(err), apierrors.IsGone(err):
		return protocol.BeingListed
	}
	const limit = 300
	if reason := []rune(err.Error()); len(reason) > limit {
		return string(reason[:limit]) + "…"
	}
	return err.Error()
}
