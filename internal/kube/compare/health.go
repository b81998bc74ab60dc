package compare

import (
	"sync"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/kube/health"
)

// judgeHealth gives the Application the worst health among its objects, not their children.
func (c *comparison) judgeHealth(cache *DiffCache) {
	worst, expected, found := api.Healthy, false, false
	secrets := sync.OnceValue(c.secretValues)
	judged := c.newHealths()
	known := cache.recallHealths(judged)
	for i := range c.entries {
		e := &c.entries[i]
		if e.Hook || e.skipped {
			continue
		}
		expected, found = true, found || e.Live != nil
		switch {
		case e.unknown:
			e.status.Health, worst = &api.Health{Status: api.HealthUnknown}, api.HealthUnknown
		case e.Live == nil:
			e.status.Health = &api.Health{Status: api.Missing}
		case annotation(e.Live, annotationIgnoreHealth) != "true" && !c.isItself(e.Key):
			object := e.identity().live
			checked, lasts := known[object]
			if !lasts {
				c.result.Checked++
				checked, lasts = c.healthOf(e.Item, secrets)
			}
			if lasts {
				judged.byObject[object] = checked
			}
			if checked != nil {
				e.status.Health = new(*checked)
			}
			worst = health.Worse(worst, contribution(e.Key, e.status.Health))
		}
	}
	if expected && !found {
		worst = health.Worse(worst, api.Missing)
	}
	c.result.Health = worst
	cache.keepHealths(judged)
}

func (c *comparison) secretValues() *redact.Values {
	items := make([]Item, len(c.entries))
	for i := range c.entries {
		items[i] = c.entries[i].Item
	}
	return redact.Objects(Secrets(items, nil)...)
}

// healthOf also says whether the same object would have the same health again.
func (c *comparison) healthOf(item Item, secrets func() *redact.Values) (_ *api.Health, lasts bool) {
	if item.Live.GetDeletionTimestamp() != nil {
		found, _ := c.rules.Health.Redacted(c.rules.Health.OfTerminating(item.Live), nil, item.Live, secrets) // It only passes an error on.
		return found, false
	}
	found, err := c.rules.Health.Of(item.Live)
	found, err = c.rules.Health.Redacted(found, err, item.Live, secrets)
	if err != nil {
		c.report(conditionf(api.ComparisonError, "Cannot assess the health of %s: %v", item.Key.GroupKind(), err))
	}
	return found, err == nil && !c.rules.Health.Timed(item.Key.GroupKind())
}

func (c *comparison) isItself(key api.Key) bool {
	app := c.subject.App
	return key.GroupKind() == kindApplication && key.Name == app.Name && key.Namespace == app.Namespace
}

// contribution leaves out a child Application that has not got as far as having a health.
func contribution(key api.Key, h *api.Health) api.HealthCode {
	if h == nil || key.GroupKind() == kindApplication && (h.Status == api.Missing || h.Status == api.HealthUnknown) {
		return api.Healthy
	}
	return h.Status
}
