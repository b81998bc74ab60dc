package mirror

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/wake"
)

const (
	parallelGets = 8
	// From listFrom missing bodies, a list is cheaper than a GET for each, unless it takes more than
	// listExcess objects for each.
	listFrom   = 24
	listExcess = 40
)

// fetchBody asks for an object that is needed after its stream has passed it.
func (x *objectIndex) fetchBody(s *stream, key api.Key) {
	if s.missing == nil {
		s.missing = sets.Set[api.Key]{}
	}
	s.missing.Insert(key)
	if !s.fetching {
		s.fetching, x.toFetch = true, append(x.toFetch, s)
		x.needed.Raise()
	}
}

func (m *Mirror) fetchMissing(ctx context.Context, s *stream) {
	for pause := firstRetry; ctx.Err() == nil; {
		keys, total := m.store.missingIn(s)
		var err error
		switch {
		case len(keys) == 0:
			return
		case len(keys) >= listFrom && total <= listExcess*len(keys):
			err = m.fetchByList(ctx, s)
		default:
			err = m.fetchEach(ctx, s, keys)
		}
		m.store.fetched(s, keys, err == nil)
		if err == nil {
			pause = firstRetry
			continue
		}
		m.warnings.Warn("Could not fetch objects for the state cache", "kind", s.scope.GroupKind().String(), "error", err)
		wake.Sleep(ctx, pause, nil)
		pause = min(2*pause, lastRetry)
	}
}

func (m *Mirror) fetchEach(ctx context.Context, s *stream, keys []api.Key) error {
	gets, ctx := errgroup.WithContext(ctx)
	gets.SetLimit(parallelGets)
	for _, key := range keys {
		gets.Go(func() error {
			obj, err := s.endpoint.get(ctx, key)
			if obj != nil {
				m.store.observe(s, obj, refetched)
			}
			return err
		})
	}
	return gets.Wait()
}

func (m *Mirror) fetchByList(ctx context.Context, s *stream) error {
	options := metav1.ListOptions{Limit: pageSize}
	for {
		err := m.turns.take(ctx, s, func() error {
			list, err := s.endpoint.page(ctx, options, wholeObjects, func(obj *object) { m.store.observe(s, obj, refetched) })
			options.Continue = list.Continue
			return err
		})
		if err != nil || options.Continue == "" {
			return err
		}
	}
}

// missingIn takes the keys to fetch. With none, the stream's fetching is over.
func (st *store) missingIn(s *stream) (keys []api.Key, total int) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.objects.streams[s.scope] == s {
		keys = slices.Collect(maps.Keys(s.missing))
	}
	clear(s.missing)
	s.fetching = len(keys) > 0
	return keys, len(s.objects)
}

// fetched ends the wait for keys. One that the fetch did not settle has changed since the index
// last heard of it, so its body is on its way through the watch.
func (st *store) fetched(s *stream, keys []api.Key, ok bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	for _, key := range keys {
		e := s.objects[nameOf(key)]
		if e == nil {
			continue
		}
		users := st.slices.users(key, e.app)
		if !ok && e.needsBody(users) {
			s.missing.Insert(key)
		}
		for _, user := range users {
			st.slices.stopWaiting(user, key)
		}
	}
	st.progressed = time.Now()
}

func (e *entry) needsBody(users []*slice) bool {
	return e.outdated || slices.ContainsFunc(users, func(user *slice) bool { return user.missingBodies.Has(e.key()) })
}
