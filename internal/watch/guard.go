// Package watch makes a client-go reflector's list and watch say whether they can be believed.
//
// A guarded watch must prove itself once in each silence period, by an event, a bookmark, or by
// ending at the timeout that it asked the server for. One that does not is cut, and the reflector
// resumes from where it was. While bookmarks come, a watch stays open and costs no requests.
//
// A server that cannot be reached is tried every two to three seconds
// within the reflector's call, since the reflector's own back-off grows to a minute: such errors
// show in Fresh and never reach the reflector. Errors that the server answers with reach both.
package watch

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/watchlist"
)

// DefaultSilence is how long a watch may go without proving itself.
const DefaultSilence = 90 * time.Second

// bookmarkWait is how long to wait for a bookmark, which an API server sends about once a minute.
const bookmarkWait = 68 * time.Second

// timedWatchRoom is what must be left of the silence period after that, for a watch that proves
// itself by ending.
const timedWatchRoom = 10 * time.Second

// reflectorBackoff is the longest that a reflector waits after an error.
const reflectorBackoff = time.Minute

var (
	// ErrNotListed is Fresh's answer while the first listing has neither arrived nor failed.
	ErrNotListed = errors.New("not listed yet")
	// ErrSilent is Fresh's answer when nothing has failed, but nothing has been heard either.
	ErrSilent = errors.New("the watch is silent")
)

// Guarded is a cache.ListerWatcher for one reflector at a time.
type Guarded struct {
	inner   cache.ListerWatcherWithContext
	silence time.Duration

	mu       sync.Mutex
	proven   time.Time       // the last proof; zero before the first listing
	failure  error           // the last error, until the next proof
	listedAt time.Time       // of a plain listing that no watch has followed yet
	idle     time.Time       // since when it has been the consumer's turn; zero while it is the server's
	backoff  bool            // the consumer's turn began with an error, so it may be backing off
	stopped  <-chan struct{} // of the consumer's context
	// noBookmarks is true from when one failed to come until one does.
	noBookmarks bool
	endWatch    context.CancelFunc // of the latest watch
}

// Guard wraps a list and watch. A silence of zero means DefaultSilence.
func Guard(lw cache.ListerWatcherWithContext, silence time.Duration) *Guarded {
	if silence <= 0 {
		silence = DefaultSilence
	}
	return &Guarded{inner: lw, silence: silence}
}

// Fresh returns nil if the reflector's store has taken a whole listing and is following changes.
// Otherwise it gives the last error, ErrNotListed or ErrSilent.
func (g *Guarded) Fresh() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.failure != nil:
		return g.failure
	case g.proven.IsZero():
		return ErrNotListed
	case time.Since(g.proven) > g.silence:
		return fmt.Errorf("%w: no event or bookmark for %s", ErrSilent, g.silence)
	}
	return nil
}

// Alive returns an error if the consumer has for two silence periods neither taken the event that
// waits for it nor come back for a new watch. A server that is down, slow or refusing is no stall,
// nor is a consumer whose context has ended.
func (g *Guarded) Alive() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	limit := 2 * g.silence
	if g.backoff {
		limit += reflectorBackoff
	}
	if !g.idle.IsZero() && time.Since(g.idle) > limit && !isClosed(g.stopped) {
		return fmt.Errorf("the watch's consumer has taken nothing for over %s", limit)
	}
	return nil
}

// ListWithContext lists one page, within the silence period.
func (g *Guarded) ListWithContext(ctx context.Context, options metav1.ListOptions) (list runtime.Object, err error) {
	err = g.retry(ctx, "listing", func() error {
		ctx, cancel := context.WithTimeout(ctx, g.silence)
		defer cancel()
		list, err = g.inner.ListWithContext(ctx, options)
		return err
	})
	if err != nil {
		return nil, err
	}
	g.locked(func() { g.listedAt = time.Now() })
	g.waitOnConsumer(false)
	return list, nil
}

// WatchWithContext starts a watch that is cut when it falls silent.
func (g *Guarded) WatchWithContext(ctx context.Context, options metav1.ListOptions) (kwatch.Interface, error) {
	s, err := g.begin(ctx, options)
	if err != nil {
		return nil, err
	}
	return newWatcher(s), nil
}

// Events is WatchWithContext for those who keep thousands of watches: over a Stream, it starts no
// goroutine. The caller must range over the result, once.
func (g *Guarded) Events(ctx context.Context, options metav1.ListOptions) (iter.Seq[kwatch.Event], error) {
	s, err := g.begin(ctx, options)
	if err != nil {
		return nil, err
	}
	return s.run, nil
}

// Reopen ends the open watch, if there is one. Its consumer resumes from where it was.
func (g *Guarded) Reopen() {
	g.locked(func() {
		if g.endWatch != nil {
			g.endWatch()
		}
	})
}

func (g *Guarded) begin(ctx context.Context, options metav1.ListOptions) (s *stream, err error) {
	err = g.retry(ctx, "watching", func() (err error) {
		s, err = g.open(ctx, options)
		return err
	})
	if err != nil {
		return nil, err
	}
	// A reflector watches only once its store has taken the listing, which from now on counts.
	g.locked(func() {
		if !s.listing && !g.listedAt.IsZero() {
			g.proven, g.failure = g.listedAt, nil
		}
		g.listedAt, g.endWatch = time.Time{}, s.stop
	})
	return s, nil
}

// List implements cache.Lister.
func (g *Guarded) List(options metav1.ListOptions) (runtime.Object, error) {
	return g.ListWithContext(context.Background(), options)
}

// Watch implements cache.Watcher.
func (g *Guarded) Watch(options metav1.ListOptions) (kwatch.Interface, error) {
	return g.WatchWithContext(context.Background(), options)
}

// IsWatchListSemanticsUnSupported passes on a refusal of streaming lists to the reflector.
func (g *Guarded) IsWatchListSemanticsUnSupported() bool {
	return watchlist.DoesClientNotSupportWatchListSemantics(g.inner)
}

// nextTimeout is how long the server should keep the next watch open, so that its end comes before
// the last proof runs out. A watch that is in doubt gets the shortest, and so proves itself soon.
// Zero leaves the proof to bookmarks.
func (g *Guarded) nextTimeout() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	var left time.Duration
	switch {
	case !g.listedAt.IsZero():
		left = g.silence - time.Since(g.listedAt)
	case g.failure == nil && !g.proven.IsZero():
		left = g.silence - time.Since(g.proven)
	}
	if !g.noBookmarks && left >= bookmarkWait+timedWatchRoom {
		return 0
	}
	spread := 0.8 + rand.Float64()/10
	return max(time.Duration(float64(left)*spread).Truncate(time.Second), time.Second)
}

func (g *Guarded) prove() { g.locked(func() { g.proven, g.failure = time.Now(), nil }) }

func (g *Guarded) fail(err error) { g.locked(func() { g.failure = err }) }

func (g *Guarded) waitOnServer() { g.locked(func() { g.idle = time.Time{} }) }

func (g *Guarded) waitOnConsumer(afterError bool) {
	g.locked(func() { g.idle, g.backoff = time.Now(), afterError })
}

func (g *Guarded) locked(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
}
