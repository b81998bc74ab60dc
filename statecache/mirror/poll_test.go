package mirror

import (
	"log/slog"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
)

func TestEachTurnPollsItsShareOfTheIdleKinds(t *testing.T) {
	const spare, share = 5, 3
	st := newStore(&Options{Settings: newBed(t).settings, SpareWatches: make(SpareWatches, spare)}, slog.New(slog.DiscardHandler))
	for i := range spare + share*pollTurns {
		s := &stream{scope: api.Key{Group: "example.com", Kind: strconv.Itoa(i)}}
		st.objects.streams[s.scope] = s
		require.Equal(t, i >= spare, st.choosePolling(s))
	}
	polls := map[*stream]int{}
	for turn := range 2 * pollTurns {
		due := st.polledStreams(turn % pollTurns)
		require.Len(t, due, share)
		for _, s := range due {
			polls[s]++
			require.True(t, st.choosePolling(s))
		}
	}
	require.Len(t, polls, share*pollTurns)
	for s, count := range polls {
		require.Equal(t, 2, count, s.scope.Kind)
	}
}
