package mirror

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// pollEvery, with its jitter, is well below the time for which readers remember a worker's write.
	pollEvery = 4 * time.Minute
	// pollTurns is over how many turns a mirror spreads its polls, so that they cost the same in every minute.
	pollTurns = 16
)

// SpareWatches bounds the watches that the mirrors of a process keep on idle kinds: custom kinds with no
// objects, in an API group that no Application targets. The other idle kinds are polled. Nil is no bound.
type SpareWatches chan struct{}

func isBuiltIn(group string) bool {
	return !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")
}

// choosePolling decides, after a listing, between polling and watching. A stream that is to be polled is
// stopped, and has no goroutine until it is started again.
func (st *store) choosePolling(s *stream) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	idle := len(s.objects) == 0 && !isBuiltIn(s.scope.Group) && !st.objects.usedGroups.Has(s.scope.Group)
	if idle && !s.spare && st.options.SpareWatches != nil {
		select {
		case st.options.SpareWatches <- struct{}{}:
			s.spare = true
		default:
			if !s.polled {
				s.pollTurn, st.nextPollTurn = st.nextPollTurn, (st.nextPollTurn+1)%pollTurns
			}
			s.polled, s.failure, s.guard = true, nil, nil
			st.checkStream(s, time.Now())
			st.objects.stop(s)
			return true
		}
	}
	if s.polled {
		s.polled = false
		st.slices.answerWanted(s)
	}
	return false
}

// pollPause is the time between two turns.
func (m *Mirror) pollPause() time.Duration { return wait.Jitter(m.pollEvery/pollTurns, 0.25) }

// polledStreams returns the streams to list in a turn.
func (st *store) polledStreams(turn int) []*stream {
	st.mu.Lock()
	defer st.mu.Unlock()
	var due []*stream
	for _, s := range st.objects.streams {
		if s.polled && s.pollTurn == turn {
			due = append(due, s)
		}
	}
	return due
}

func (st *store) returnSpare(s *stream) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if s.spare {
		s.spare = false
		<-st.options.SpareWatches
	}
}
