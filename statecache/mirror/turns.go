package mirror

import (
	"context"
	"sync"
	"time"
)

const (
	usedPages  = 8
	otherPages = 8
	// A page that takes longer than slowPage gives up its turn, so a kind that hangs holds up no other.
	slowPage = 2 * time.Second
)

// turns bounds a mirror's lists in flight. The kinds that Applications target have turns of their own,
// and so never wait behind the hundreds that none does.
type turns struct{ used, other chan struct{} }

func newTurns() turns {
	return turns{used: make(chan struct{}, usedPages), other: make(chan struct{}, otherPages)}
}

// take runs the fetching and handling of one page.
func (t turns) take(ctx context.Context, s *stream, page func() error) error {
	pool := t.other
	select {
	case pool <- struct{}{}:
	case <-s.used:
		pool = t.used
		select {
		case pool <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	case <-ctx.Done():
		return ctx.Err()
	}
	defer holdTurn(pool)()
	return page()
}

// holdTurn keeps a turn that was taken from pool until giveBack is first called, or for slowPage.
func holdTurn(pool chan struct{}) (giveBack func()) {
	free := sync.OnceFunc(func() { <-pool })
	slow := time.AfterFunc(slowPage, free)
	return func() {
		slow.Stop()
		free()
	}
}
