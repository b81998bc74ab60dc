package evaluate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oars-cd/oars/internal/testbed/appbed"
)

func TestDiffCachesAreBoundedByTheirObjects(t *testing.T) {
	const third = keptDiffs/3 - emptyDiffs
	caches := NewDiffCaches()
	a, b, c := caches.take("a", third, false), caches.take("b", third, false), caches.take("c", third, false)
	assert.Same(t, a, caches.take("a", third, false))
	assert.Same(t, c, caches.take("c", 2*third, false))
	assert.Same(t, a, caches.take("a", third, false))
	assert.NotSame(t, b, caches.take("b", 0, false), "it was the longest unused when another grew")

	assert.NotSame(t, caches.take("huge", keptDiffs, false), caches.take("huge", keptDiffs, false))
	assert.Zero(t, caches.objects)
}

func TestDiffsOutlastATaskUntilAHardRefresh(t *testing.T) {
	e, app := &Evaluator{DiffCaches: NewDiffCaches()}, appbed.New()
	first := e.diffCacheOf(&Subject{App: app}, 1)
	assert.Same(t, first, e.diffCacheOf(&Subject{App: app}, 1))

	hard := &Subject{App: app, Rerender: Rerender{Hard: true}}
	renewed := e.diffCacheOf(hard, 1)
	assert.NotSame(t, first, renewed)
	assert.Same(t, renewed, e.diffCacheOf(hard, 1), "a second comparison in that task")
	assert.Same(t, renewed, e.diffCacheOf(&Subject{App: app}, 1))
}
