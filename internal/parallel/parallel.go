// Package parallel spreads many small pieces of work over a few goroutines.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Cores is how many pieces of work that never wait can run at once.
func Cores() int { return runtime.GOMAXPROCS(0) }

// Map runs work for each item, so many at once, and returns the results in the order of the items.
//
// A goroutine takes many items, since a new one would first have to grow its stack. The caller's is one of them,
// so where no core is free the work costs what it would in a loop.
func Map[T, R any](atOnce int, items []T, work func(int, T) R) []R {
	results := make([]R, len(items))
	var taken atomic.Int64
	take := func() {
		for i := int(taken.Add(1)) - 1; i < len(items); i = int(taken.Add(1)) - 1 {
			results[i] = work(i, items[i])
		}
	}
	var helpers sync.WaitGroup
	for range min(atOnce, len(items)) - 1 {
		helpers.Go(take)
	}
	take()
	helpers.Wait()
	return results
}
