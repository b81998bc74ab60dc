package compare

import (
	"cmp"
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
	for _, key := range r.untargeted(s, live, nil) {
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

// untargeted returns the sorted keys of the live objects that the Application may see, and that have no target
// or that of a hook. Of the keys that one object has in several API groups only one counts: the target's, else
// the one that its mark names, else the first.
func (r *Rules) untargeted(s Subject, live Live, targets map[api.Key]*target) []api.Key {
	claim := func(key api.Key) int {
		switch {
		case targets[key] != nil:
			return 2
		case r.Tracker.namesItself(live.Objects[key]):
			return 1
		}
		return 0
	}
	var keys []api.Key
	for key, obj := range live.Objects {
		if t := targets[key]; obj != nil && (t == nil || t.role.hook) && r.visible(s, key) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	best := make(map[types.UID]api.Key, len(live.Objects))
	for key, obj := range live.Objects {
		if obj == nil {
			continue
		}
		if rival, ok := best[obj.GetUID()]; !ok || cmp.Or(claim(key)-claim(rival), rival.Compare(key)) > 0 {
			best[obj.GetUID()] = key
		}
	}
	slices.SortFunc(keys, api.Key.Compare)
	return slices.DeleteFunc(keys, func(key api.Key) bool {
		uid := live.Objects[key].GetUID()
		return uid != "" && best[uid] != key
	})
}
