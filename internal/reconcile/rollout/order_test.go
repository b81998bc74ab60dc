package rollout

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
)

const threeStages = `
selector: {}
stages:
  - {name: a, selector: {matchLabels: {ring: a}}, soak: 20s}
  - {name: b, selector: {matchLabels: {ring: b}}, maxInFlight: 50%}
  - {name: c, maxInFlight: 1, approval: true}
`

// TestNoOrderOfEventsBreaksTheRules judges each sync by what has really run, and not by the status.
func TestNoOrderOfEventsBreaksTheRules(t *testing.T) {
	var lastStageSyncs int
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(t, threeStages+[]string{"", rollsBack}[seed%2], "a-1", "a-2", "b-1", "b-2", "b-3", "b-4", "c-1", "c-2")
		names, limits := w.names(), map[byte]int{'a': 2, 'b': 2, 'c': 1}
		// proven holds how long each content has been Healthy in each Application.
		proven, inFlight, approved := map[[2]string]time.Duration{}, map[string]bool{}, -1
		note := func(elapsed time.Duration) {
			for name, app := range w.apps {
				if health := app.Status.Health.Status; app.Operation == nil && health != api.Progressing {
					if delete(inFlight, name); health == api.Healthy {
						proven[[2]string{name, w.live[name]}] += elapsed + 1
					}
				}
			}
		}
		note(time.Hour)
		w.onSync = func(name string, revision int) {
			inFlight[name] = true
			alike := 0
			for _, other := range names {
				if inFlight[other] && other[0] == name[0] {
					alike++
				}
				if other[0] < name[0] {
					soak := map[byte]time.Duration{'a': 20 * time.Second, 'b': 0}[other[0]]
					require.Greater(t, proven[[2]string{other, w.commits[revision][other]}], soak, "seed %d: %s took revision %d ahead of %s", seed, name, revision, other)
				}
			}
			require.LessOrEqual(t, alike, limits[name[0]], "seed %d: too many in flight with %s", seed, name)
			if name[0] == 'c' {
				lastStageSyncs++
				require.GreaterOrEqual(t, approved, revision, "seed %d: %s took a change that nobody approved", seed, name)
			}
		}
		promote := func() {
			if w.ask((*Rules).Promote) == nil {
				approved = len(w.commits) - 1
			}
		}

		for range 1000 {
			name := names[random.IntN(len(names))]
			switch n := random.IntN(1000); {
			case n < 6:
				kind := []string{"good", "good", "good", "bad", "refused", "garbled"}[random.IntN(6)]
				w.commit([]string{"", "", name, name[:1], "nobody"}[random.IntN(5)], fmt.Sprint(kind, len(w.commits)))
			case n < 30:
				promote()
			case n < 70:
				if clear(w.blocked); n < 45 {
					w.blocked[name] = []string{"pause", "window", "dependency"}[n%3]
				}
				note(7 * time.Second)
				w.now = w.now.Add(7 * time.Second)
			case n < 220:
				w.round()
			case n < 600:
				w.refresh(name)
			default:
				w.proceed(name)
			}
			note(0)
		}

		w.onSync, w.blocked = nil, nil
		w.commit("", "last")
		for range 2 {
			w.run()
			w.now = w.now.Add(time.Minute)
			promote()
		}
		w.run()
		w.expect(Complete, "", strings.Join(slices.Repeat([]string{"last"}, len(names)), " "))
	}
	require.Greater(t, lastStageSyncs, 5, "few runs got far enough to show anything")
}
