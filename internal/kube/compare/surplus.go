package compare

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
)

// addUntargeted lists the live objects that have no target, other than those of another installation.
func (c *comparison) addUntargeted(live Live) {
	isForeign := c.rules.Foreign(c.subject.App)
	var foreign []api.Key
	for _, key := range c.rules.untargeted(c.subject, live, c.byKey) {
		switch t, obj := c.byKey[key], live.Objects[key]; {
		case t == nil && (c.unselected.Has(key) || !c.rules.Selects(c.subject.Cluster.Server, obj)):
		case t == nil && isForeign(obj):
			foreign = append(foreign, key)
		default:
			c.addSurplus(key, obj, t)
		}
	}
	if len(foreign) > 0 {
		c.report(foreignWarning(foreign[0]))
	}
}

// addSurplus lists a live object that has no target. hook is the rendered hook of that name, if any.
func (c *comparison) addSurplus(key api.Key, obj *unstructured.Unstructured, hook *target) {
	tracker, role := c.rules.Tracker, roleOf(obj)
	tracked := tracker.tracks(c.instance, obj)
	if !tracked && (hook == nil || !hook.applied()) {
		return
	}
	e := entry{Item: Item{Key: key, Live: obj, Hook: role.hook || hook != nil}, skipped: role.skipped}
	e.status = c.statusOf(e.Item)
	owned := tracked && tracker.namesItself(obj)
	switch {
	case e.Hook:
		e.status.RequiresPruning = owned
		if hook != nil {
			e.status.SyncWave = wave(hook.object)
		}
	case !owned || e.skipped || c.wantedInOtherScope(key):
	case c.managesNamespace(key):
		e.status.Status = api.Synced
	default:
		e.Prunable, e.status.RequiresPruning, e.status.Status = true, true, api.OutOfSync
		e.extraneous = hasOption(obj, api.AnnotationCompareOptions, "IgnoreExtraneous")
	}
	c.entries = append(c.entries, e)
}

// wantedInOtherScope recognises an object whose target has another key only because the Discovery lacks
// its kind, or is out of date on whether it is namespaced. A kind has one scope, so the two are one.
func (c *comparison) wantedInOtherScope(key api.Key) bool {
	if key.Namespace != "" {
		key.Namespace = ""
		return c.byKey[key] != nil
	}
	return slices.ContainsFunc(c.targets, func(t *target) bool {
		return t.key.Name == key.Name && t.key.GroupKind() == key.GroupKind()
	})
}

// managesNamespace shields a destination namespace that once came from a manifest, and so is marked.
func (c *comparison) managesNamespace(key api.Key) bool {
	spec := &c.subject.App.Spec
	return key.GroupKind() == kindNamespace && key.Name == spec.Destination.Namespace && spec.Policy().ManagedNamespaceMetadata != nil
}
