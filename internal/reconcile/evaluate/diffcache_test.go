package evaluate

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDiffCachesAreBoundedByTheirObjects(t *testing.T) {
	const third = keptDiffs/3 - 1
	caches := NewDiffCaches()
	a, b, c := caches.take("a", third, false), caches.take("b", third, false), caches.take("c", third, false)
	assert.Same(t, a, caches.take("a", third, false))
	assert.Same(t, c, caches.take("c", 2*third, false))
	assert.Same(t, a, caches.take("a", third, false))
	assert.NotSame(t, b, caches.take("b", 0, false), "it was the longest unused when another grew")
	assert.NotSame(t, a, caches.take("a", third, true), "a hard refresh")

	assert.NotSame(t, caches.take("huge", keptDiffs, false), caches.take("huge", keptDiffs, false))
	assert.Zero(t, caches.objects)
}
