package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhenAReplicaCountsAsDead(t *testing.T) {
	// Each letter is one look: b for both replicas seen, o for only this one, n for neither.
	for name, c := range map[string]struct {
		looks    string
		verdicts int
	}{
		"missing twice":              {"boo", 1},
		"dead before this one began": {"oo", 1},
		"reconnecting":               {"bobobob", 0},
		"Redis lost both":            {"bnoooooob", 0},
		"never seen again":           {"booooooooo", 1},
		"back, and then dead":        {"booboo", 2},
	} {
		p, now, verdicts := newPresence(nil, "own"), time.Unix(1e9, 0), 0
		for _, look := range c.looks {
			now = now.Add(presenceEvery)
			seen := map[rune]map[string]int64{'b': {presenceChannel("own"): 1, presenceChannel("other"): 1}, 'o': {presenceChannel("own"): 1}}
			if p.judge(map[string]replica{"other": {}}, seen[look], now) {
				verdicts++
			}
		}
		assert.Equal(t, c.verdicts, verdicts, name)
		assert.Equal(t, c.verdicts > 0, p.gone("other", replica{heard: time.Unix(1e9, 0)}), name)
		assert.False(t, p.gone("other", replica{heard: now.Add(time.Second)}), "%s: a renewal shows that it lives", name)
	}
}

func TestAReplicaThatIsCutOffFromRedisGivesWay(t *testing.T) {
	p, now := newPresence(nil, "own"), time.Unix(1e9, 0)
	p.subscribed = true
	other := replica{heard: now.Add(time.Hour)}
	look := func(seen ...string) {
		subscribers := map[string]int64{}
		for _, name := range seen {
			subscribers[presenceChannel(name)] = 1
		}
		p.judge(map[string]replica{"other": other}, subscribers, now)
	}

	other.cutOff = true
	look("own", "other")
	look("own", "other")
	assert.True(t, p.gone("other", other), "Redis has not noticed that the connection is dead")
	other.cutOff = false
	look("own", "other")
	assert.False(t, p.gone("other", other), "it is back")

	look("own")
	look("own")
	other.cutOff = true
	assert.True(t, p.gone("other", other))
	look()
	assert.False(t, p.gone("other", other), "Redis is down for both")
	assert.Equal(t, "true", p.annotation(), "one look can be late")
	for range cutOffAfter {
		look()
	}
	assert.Equal(t, presenceCutOff, p.annotation())
	p.look(t.Context(), nil)
	assert.Equal(t, "true", p.annotation(), "alone, it does not know")
}
