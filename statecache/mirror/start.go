package mirror

import (
	"context"
	"sync"
	"time"

	"github.com/oars-cd/oars/internal/watch"
)

// startNeeded starts at once what an Application waits for: the stream of a kind in use, and the
// fetching of bodies.
func (m *Mirror) startNeeded(ctx context.Context, running *sync.WaitGroup) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.store.objects.needed:
		}
		toStart, toFetch := m.store.takeNeeded()
		for _, s := range toStart {
			m.start(ctx, running, s, func() {})
		}
		for _, s := range toFetch {
			running.Go(func() { m.fetchMissing(ctx, s) })
		}
	}
}

// startOthers starts the other streams a few at a time: each that is new, and each that is polled when its turn comes.
func (m *Mirror) startOthers(ctx context.Context, running *sync.WaitGroup) {
	m.options.HeadStart.wait(ctx)
	m.store.setYielding(false)
	listing := make(chan struct{}, otherPages)
	poll := time.NewTimer(m.pollPause())
	for due, turn := m.store.newStreams(), 0; ; {
		for _, s := range due {
			select {
			case <-ctx.Done():
				return
			case listing <- struct{}{}:
				m.start(ctx, running, s, holdTurn(listing))
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-m.store.objects.added:
			due = m.store.newStreams()
		case <-poll.C:
			due, turn = m.store.polledStreams(turn), (turn+1)%pollTurns
			poll.Reset(m.pollPause())
		}
	}
}

// start gives a stream a goroutine, unless it has one or is gone. onListed is called once it has tried a listing,
// or is not started, and may be called again.
func (m *Mirror) start(ctx context.Context, running *sync.WaitGroup, s *stream, onListed func()) {
	m.store.mu.Lock()
	defer m.store.mu.Unlock()
	objects := m.store.objects
	if objects.streams[s.scope] != s || objects.running[s] != nil {
		onListed()
		return
	}
	s.guard = watch.Guard(listWatch{m.store, s}, watch.DefaultSilence)
	ctx, objects.running[s] = context.WithCancel(ctx)
	running.Go(func() { m.follow(ctx, s, onListed) })
}

func (x *objectIndex) stop(s *stream) {
	if cancel := x.running[s]; cancel != nil {
		cancel()
		delete(x.running, s)
	}
}

func (st *store) takeNeeded() (toStart, toFetch []*stream) {
	st.mu.Lock()
	defer st.mu.Unlock()
	toStart, toFetch = st.objects.toStart, st.objects.toFetch
	st.objects.toStart, st.objects.toFetch = nil, nil
	return toStart, toFetch
}

// newStreams returns the streams that have never run. Built-in kinds come first, since they hold most
// descendants of what Applications target.
func (st *store) newStreams() []*stream {
	st.mu.Lock()
	defer st.mu.Unlock()
	var builtIn, custom []*stream
	for _, s := range st.objects.streams {
		switch {
		case st.objects.running[s] != nil, s.polled:
		case isBuiltIn(s.scope.Group):
			builtIn = append(builtIn, s)
		default:
			custom = append(custom, s)
		}
	}
	return append(builtIn, custom...)
}

func (st *store) setYielding(yielding bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.yielding, st.progressed = yielding, time.Now()
}
