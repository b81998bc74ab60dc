package source

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/oars-cd/oars/internal/manifests/flight"
	"github.com/oars-cd/oars/internal/manifests/source/gitwire"
)

// clockSlack is how far in the future a listing may seem to have begun. One further ahead is from a
// clock that has since been set back, and would pass for fresh.
const clockSlack = time.Second

// listingQuery says which listing a caller needs.
type listingQuery struct {
	*remote
	ref Ref
	// key is Ref.Listing, also for a pinned revision, unless allRefs is set.
	key       string
	allRefs   bool
	notBefore time.Time
}

func (r *remote) listingQuery(ref Ref, notBefore time.Time) listingQuery {
	w := listingQuery{remote: r, ref: ref, key: r.id, notBefore: notBefore.Round(0)}
	if r.transport == viaArtifact {
		w.key = ref.Listing()
	}
	if r.transport == viaGit && needsAllRefs(ref.Revision) {
		return w.withAllRefs()
	}
	return w
}

// listing returns the latest listing if it will do, and otherwise sees to a new one.
func (s *Store) listing(ctx context.Context, w listingQuery, deadline time.Time) (*listing, error) {
	n := s.shared.status(ctx, w.key, "")
	if w.notBefore.After(n.now) {
		w.notBefore = n.now
	}
	op := flight.Call{
		Key: "list " + w.key, What: "the listing of " + w.name, Host: w.address.Host,
		NotBefore: w.notBefore, Deadline: deadline, NoLimit: deadline.IsZero(),
	}
	// A listing under way may have begun too early. All who find that share the next one.
	for {
		if l := s.knownListing(ctx, w, n); l != nil {
			return l, nil
		}
		mine := false
		l, err := share(ctx, s.flights, op, func(ctx context.Context) (l *listing, err error) {
			mine = true
			// The turn comes first, since another process may list the repository during the wait for it.
			err = s.inTurn(ctx, w.remote, w.address, op.What, func() (err error) {
				l, err = s.listWithLock(ctx, w)
				return err
			})
			return l, err
		})
		if err != nil || mine || !l.at.Before(w.notBefore) {
			return l, err
		}
	}
}

// knownListing returns the later of this process' listing and the published one, if that will do. If the
// published one is later but gone, neither will: it may have shown the commit that a task was queued for.
func (s *Store) knownListing(ctx context.Context, w listingQuery, n cacheStatus) *listing {
	behind := func(l *listing) bool {
		return !n.published.IsZero() && !n.published.Before(w.notBefore) && (!s.current(l) || l.at.Before(n.published))
	}
	l, _ := s.listings.get(w.key)
	if behind(l) {
		w.loading.Lock()
		defer w.loading.Unlock()
		if l, _ = s.listings.get(w.key); behind(l) {
			if published := s.shared.read(ctx, w.key); s.current(published) {
				l = s.remember(w, published)
			}
		}
	}
	if !s.current(l) || l.at.Before(w.notBefore) || behind(l) {
		return nil
	}
	return l
}

func (s *Store) current(l *listing) bool {
	if l == nil {
		return false
	}
	age := s.clock.now().Sub(l.at)
	return age > -clockSlack && age < listingLife
}

// remember keeps a listing unless this process has a later one, and returns the one that it keeps.
func (s *Store) remember(w listingQuery, l *listing) *listing {
	l = s.listings.putUnless(w.key, l, l.size(), func(held *listing) bool { return s.current(held) && held.at.After(l.at) })
	w.listedAt.Store(l.at.UnixMicro())
	return l
}

// listWithLock waits until another process has published a listing that will do, or this one has the lock.
func (s *Store) listWithLock(ctx context.Context, w listingQuery) (*listing, error) {
	token := rand.Text()
	// Processes that each hang for a whole lockTTL must not hold up a healthy one by their number.
	giveUp := time.Now().Add(lockTTL)
	for pause := 2 * time.Millisecond; ; pause = min(pause*3/2, 50*time.Millisecond) {
		n := s.shared.status(ctx, w.key, token)
		if l := s.knownListing(ctx, w, n); l != nil {
			if n.locked {
				s.shared.publish(ctx, w.key, token, nil)
			}
			return l, nil
		}
		if n.locked || time.Now().After(giveUp) {
			return s.listAndPublish(ctx, w, n, token)
		}
		select {
		case <-ctx.Done():
			return nil, flight.ErrClosed
		case <-time.After(pause):
		}
	}
}

// listAndPublish keeps to itself a listing that only stands in for a published one that is gone, unless it shows a
// change. Its start would outdate those of the other processes, which would then list in turn for every task.
func (s *Store) listAndPublish(ctx context.Context, w listingQuery, n cacheStatus, token string) (*listing, error) {
	previous, _ := s.listings.get(w.key)
	l, err := s.list(ctx, w, n.now)
	if err == nil {
		l = s.remember(w, l)
	}
	news := l
	standsIn := previous != nil && previous.at.Before(n.published) && !n.published.Before(w.notBefore) && !n.published.After(n.now)
	if err == nil && standsIn && slices.Equal(previous.items, l.items) {
		news = nil
	}
	s.shared.publish(ctx, w.key, token, news)
	return l, err
}

// list asks the server.
func (s *Store) list(ctx context.Context, w listingQuery, at time.Time) (*listing, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.limits.listing, fmt.Errorf("the server gave no full answer in %s", s.limits.listing))
	defer cancel()
	var items []item
	var err error
	begun := time.Now()
	switch w.transport {
	case viaGit:
		var refs []gitwire.Ref
		refs, err = s.listRefs(ctx, w.remote, w.refPrefixes())
		items = refItems(refs)
	case viaHelm:
		previous, _ := s.listings.get(w.key)
		items, err = w.listIndex(ctx, previous)
	case viaRegistry:
		items, err = w.listTags(ctx, w.ref.Chart+"/")
	case viaArtifact:
		items, err = w.listArtifact(ctx, w.ref.Revision)
	}
	s.metrics.observe(w.transport, "list", begun, err)
	if err != nil {
		return nil, w.explain(ctx, "the listing of "+w.name, err)
	}
	return newListing(at, items), nil
}
