package compare

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/api"
)

// Managed returns, with no render, what deleting the Application concerns: the live objects that it
// owns and may touch, hooks included. It leaves to the caller what a cascade spares.
func (r *Rules) Managed(s Subject, live Live) []Item {
	return slices.DeleteFunc(r.owned(s, live), func(item Item) bool { return !r.Selects(s.Cluster.Server, item.Live) })
}

// owned is Managed with the objects that resource.selectors leave out.
func (r *Rules) owned(s Subject, live Live) []Item {
	var items []Item
	own := r.inventoryOf(s.App)
	for _, key := range r.distinct(s, live, nil) {
		if obj := live.Objects[key]; r.Tracker.Owns(s.App.InstanceName(r.namespace), obj) && !own.foreign(key, obj) {
			hook := roleOf(obj).hook
			items = append(items, Item{Key: key, Live: obj, Hook: hook, Prunable: !hook})
		}
	}
	return items
}

func (r *Rules) visible(s Subject, key api.Key) bool {
	return reaches(s, key) && !r.resources.Excluded(key.Group, key.Kind, s.Cluster.Server) && s.permits(key)
}

// distinct returns the sorted keys of the live objects that the Application may see. Of the keys
// that one object has in several API groups it keeps the target's, else the one that its mark names.
func (r *Rules) distinct(s Subject, live Live, targets map[api.Key]*target) []api.Key {
	claim := func(key api.Key) int {
		switch {
		case targets[key] != nil:
			return 2
		case r.Tracker.namesItself(live.Objects[key]):
			return 1
		}
		return 0
	}
	keys := slices.SortedFunc(maps.Keys(live.Objects), api.Key.Compare)
	keys = slices.DeleteFunc(keys, func(key api.Key) bool { return live.Objects[key] == nil })
	best := make(map[types.UID]api.Key, len(keys))
	for _, key := range keys {
		uid := live.Objects[key].GetUID()
		if rival, ok := best[uid]; !ok || claim(key) > claim(rival) {
			best[uid] = key
		}
	}
	return slices.DeleteFunc(keys, func(key api.Key) bool {
		uid := live.Objects[key].GetUID()
		return uid != "" && best[uid] != key || !r.visible(s, key)
	})
}
