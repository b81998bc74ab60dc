package evaluate

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/kube/compare"
)

const (
	// keptDiffs bounds the objects that DiffCaches knows, at about 300 bytes each.
	keptDiffs = 50_000
	// emptyDiffs is the size of an Application's cache before its first object, in objects.
	emptyDiffs = 5
)

// DiffCaches holds the last diffs of the Applications that were compared last. It is safe for concurrent use.
type DiffCaches struct {
	mu      sync.Mutex
	caches  *simplelru.LRU[types.UID, sizedDiffs]
	objects int
}

type sizedDiffs struct {
	diffs   *compare.DiffCache
	objects int
}

// NewDiffCaches returns empty DiffCaches.
func NewDiffCaches() *DiffCaches {
	d := new(DiffCaches)
	d.caches, _ = simplelru.NewLRU(math.MaxInt, func(_ types.UID, c sizedDiffs) { d.objects -= c.objects }) // It fails only for a size below one.
	return d
}

// take returns an Application's cache, and makes room for that many objects in it. With anew it is empty.
func (d *DiffCaches) take(app types.UID, objects int, anew bool) *compare.DiffCache {
	d.mu.Lock()
	defer d.mu.Unlock()
	kept, ok := d.caches.Peek(app)
	if d.caches.Remove(app); !ok || anew {
		kept.diffs = new(compare.DiffCache)
	}
	kept.objects = objects + emptyDiffs
	d.caches.Add(app, kept)
	for d.objects += kept.objects; d.objects > keptDiffs; {
		d.caches.RemoveOldest()
	}
	return kept.diffs
}

// diffCacheOf returns a DiffCache that lasts at least as long as the subject. A hard refresh trusts no earlier diff.
func (e *Evaluator) diffCacheOf(s *Subject, objects int) *compare.DiffCache {
	switch {
	case s.diffs != nil:
	case e.DiffCaches == nil:
		s.diffs = new(compare.DiffCache)
	default:
		s.diffs = e.DiffCaches.take(s.App.UID, objects, s.Rerender.Hard)
	}
	return s.diffs
}
