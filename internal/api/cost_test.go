package api_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
)

func TestLargeStatusIsNotEncodedToFindAChange(t *testing.T) {
	const objects = 5000
	stored := &api.Application{Status: filled[api.Status](filler{})}
	status, result := &stored.Status, stored.Status.OperationState.SyncResult
	status.Resources, result.Resources = slices.Repeat(status.Resources, objects), slices.Repeat(result.Resources, objects)
	next, size := stored.DeepCopy(), len(marshal(t, status))

	// The count is the whole process's, and the first call also fills the encoder's caches, so the least is taken.
	var allocated []int
	for range 5 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		wrote, err := client.Write(t.Context(), stored, next)
		runtime.ReadMemStats(&after)
		require.NoError(t, err)
		assert.False(t, wrote)
		allocated = append(allocated, int(after.TotalAlloc-before.TotalAlloc))
	}
	assert.Less(t, slices.Min(allocated), size/2, "encoding both statuses would take twice their size")
}
