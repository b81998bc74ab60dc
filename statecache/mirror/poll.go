package mirror

import (
	"strings"
	"time"
)

// pollEvery, with its jitter, is well below the time for which readers remember a worker's write.
const pollEvery = 4 * time.Minute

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

func (st *store) returnSpare(s *stream) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if s.spare {
		s.spare = false
		<-st.options.SpareWatches
	}
}
