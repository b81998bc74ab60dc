package compare

import (
	"maps"
	"slices"

	"github.com/oars-cd/oars/internal/api"
)

// healths holds the outcomes of health checks, and what they depend on besides their object. It is not changed
// once it is stored.
type healths struct {
	rules *Rules
	// secrets have their values taken out of each message.
	secrets  []diffInputs
	byObject healthByObject
}

type healthByObject map[liveState]*api.Health

func (c *comparison) newHealths() *healths {
	h := &healths{rules: c.rules, byObject: make(healthByObject, len(c.entries))}
	for i := range c.entries {
		if e := &c.entries[i]; e.Key.IsSecret() {
			h.secrets = append(h.secrets, e.identity())
		}
	}
	return h
}

// recallHealths returns the outcomes that hold under the rules and Secrets of next.
func (c *DiffCache) recallHealths(next *healths) healthByObject {
	if c == nil {
		return nil
	}
	last := c.healths.Load()
	if last == nil || last.rules != next.rules {
		return nil
	}
	if slices.Equal(last.secrets, next.secrets) {
		return last.byObject
	}
	silent := maps.Clone(last.byObject)
	maps.DeleteFunc(silent, func(_ liveState, h *api.Health) bool {
		return h != nil && h.Message != ""
	})
	return silent
}

func (c *DiffCache) keepHealths(next *healths) {
	if c != nil {
		c.healths.Store(next)
	}
}
