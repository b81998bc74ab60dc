package mirror

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/statecache/internal/protocol"
	"github.com/oars-cd/oars/statecache/tree"
)

// objectIndex holds an entry for each object of the cluster, by stream, mark, owner and namespace.
type objectIndex struct {
	discovery *cluster.Discovery
	streams   map[api.Key]*stream
	// running holds the streams that have a goroutine. The others are polled or yet to be listed, and so are empty.
	running map[*stream]context.CancelFunc
	// size counts the objects.
	size int
	// unvouched holds the streams that have an unknownReason.
	unvouched sets.Set[*stream]
	marked    map[string]sets.Set[*entry] // by Application ID
	children  map[api.Key]sets.Set[*entry]
	// ownerless holds, by namespace, the namespaced objects with no owner.
	ownerless map[string]sets.Set[*entry]
	// usedGroups holds the API groups in which an Application has targeted a kind.
	usedGroups sets.Set[string]
	// toStart holds the streams that have come into use, and toFetch those that have come to lack bodies.
	toStart, toFetch []*stream
	// needed says that one of those has grown, and added that streams has.
	needed, added wake.Signal
}

func newObjectIndex() *objectIndex {
	return &objectIndex{
		streams: map[api.Key]*stream{}, marked: map[string]sets.Set[*entry]{},
		children: map[api.Key]sets.Set[*entry]{}, ownerless: map[string]sets.Set[*entry]{},
		usedGroups: sets.Set[string]{}, running: map[*stream]context.CancelFunc{}, unvouched: sets.Set[*stream]{},
		needed: wake.New(), added: wake.New(),
	}
}

func join[K comparable](groups map[K]sets.Set[*entry], key K, e *entry) {
	if groups[key] == nil {
		groups[key] = sets.Set[*entry]{}
	}
	groups[key].Insert(e)
}

func leave[K comparable](groups map[K]sets.Set[*entry], key K, e *entry) {
	if delete(groups[key], e); len(groups[key]) == 0 {
		delete(groups, key)
	}
}

// entry is all that is kept of an object. The last four fields are empty for most.
type entry struct {
	stream  *stream
	name    name
	uid, rv string
	round   uint32
	// outdated says that the object is yet to be examined by the present rules.
	outdated bool

	// app is the Application that the object is marked for, unless it has owners.
	app      string
	parents  []tree.Parent
	treeInfo *treeInfo
	state    *state
}

func (e *entry) key() api.Key {
	return api.Key{Group: e.stream.scope.Group, Kind: e.stream.scope.Kind, Namespace: e.name.namespace, Name: e.name.name}
}

// streamOf returns the stream that mirrors a key, or nil.
func (x *objectIndex) streamOf(key api.Key) *stream {
	s := x.streams[protocol.ScopeOf(key, "")]
	if s == nil {
		s = x.streams[protocol.ScopeOf(key, key.Namespace)]
	}
	if s == nil || !s.mirrored {
		return nil
	}
	return s
}

// markUsed notes that an Application targets a key, so that its kind is listed first and its group is watched.
func (x *objectIndex) markUsed(key api.Key) {
	if s := x.streamOf(key); s != nil && !s.isUsed() {
		close(s.used)
		x.need(s)
	}
	if x.usedGroups.Has(key.Group) {
		return
	}
	x.usedGroups.Insert(key.Group)
	for scope, s := range x.streams {
		if scope.Group == key.Group && s.polled {
			x.need(s)
		}
	}
}

func (x *objectIndex) need(s *stream) {
	x.toStart = append(x.toStart, s)
	x.needed.Raise()
}

func (x *objectIndex) entryOf(key api.Key) *entry {
	if s := x.streamOf(key); s != nil {
		return s.objects[nameOf(key)]
	}
	return nil
}

func (x *objectIndex) link(e *entry) {
	if e.stream.objects == nil {
		e.stream.objects = map[name]*entry{}
	}
	e.stream.objects[e.name] = e
	x.size++
	if e.app != "" {
		join(x.marked, e.app, e)
	}
	if len(e.parents) == 0 && e.name.namespace != "" {
		join(x.ownerless, e.name.namespace, e)
	}
	for _, parent := range e.parents {
		join(x.children, parent.Key, e)
	}
}

func (x *objectIndex) unlink(e *entry) {
	delete(e.stream.objects, e.name)
	x.size--
	leave(x.marked, e.app, e)
	leave(x.ownerless, e.name.namespace, e)
	for _, parent := range e.parents {
		leave(x.children, parent.Key, e)
	}
}

func (x *objectIndex) unknown() map[api.Key]string {
	unknown := make(map[api.Key]string, len(x.unvouched))
	for s := range x.unvouched {
		unknown[s.scope] = s.unknownReason
	}
	return unknown
}

// listing reports whether a kind is being listed, of all or only of those that Applications target.
func (x *objectIndex) listing(onlyUsed bool) bool {
	for s := range x.unvouched {
		if s.unknownReason == protocol.BeingListed && (!onlyUsed || s.isUsed()) {
			return true
		}
	}
	return false
}

func (x *objectIndex) setUnknownReason(s *stream, reason string) {
	if s.unknownReason = reason; reason == "" {
		x.unvouched.Delete(s)
	} else {
		x.unvouched.Insert(s)
	}
}

// withAncestors returns an entry and its ancestors.
func (x *objectIndex) withAncestors(e *entry) []*entry {
	// Owners can form a cycle, so each is visited once.
	line := []*entry{e}
	for i := 0; i < len(line); i++ {
		for _, parent := range x.parentsInTree(line[i]) {
			if above := x.entryOf(parent.Key); above != nil && !slices.Contains(line, above) {
				line = append(line, above)
			}
		}
	}
	return line
}

// withDescendants returns the roots, less any nil, and their descendants. Its cost is that of the result.
func (x *objectIndex) withDescendants(roots []*entry) []*entry {
	var found []*entry
	seen := sets.Set[*entry]{}
	add := func(e *entry) {
		if e != nil && !seen.Has(e) {
			seen.Insert(e)
			found = append(found, e)
		}
	}
	for _, root := range roots {
		add(root)
	}
	for i := 0; i < len(found); i++ {
		key, uid := found[i].key(), found[i].uid
		for child := range x.children[key] {
			if slices.ContainsFunc(child.parents, func(parent tree.Parent) bool { return parent.Is(key, uid) }) {
				add(child)
			}
		}
		for _, claim := range x.claimsOf(found[i]) {
			add(claim)
		}
	}
	return found
}
