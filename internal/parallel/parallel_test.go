package parallel

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestResultsKeepTheOrderOfTheItems(t *testing.T) {
	for _, atOnce := range []int{0, 1, 2, 100} {
		assert.Equal(t, []string{"", "b", "cc"}, Map(atOnce, []string{"a", "b", "c"}, func(i int, item string) string { return strings.Repeat(item, i) }))
		assert.Empty(t, Map(atOnce, nil, func(int, string) bool { return true }))
	}
}

func TestSoManyRunAtOnceAndNoMore(t *testing.T) {
	const atOnce = 3
	var running atomic.Int32
	var begun sync.WaitGroup
	begun.Add(atOnce)
	for _, beside := range Map(atOnce, make([]struct{}, 100), func(i int, _ struct{}) int32 {
		defer running.Add(-1)
		now := running.Add(1)
		if i < atOnce {
			begun.Done()
			begun.Wait()
		}
		return now
	}) {
		assert.LessOrEqual(t, beside, int32(atOnce))
	}
}
