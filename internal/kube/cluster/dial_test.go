package cluster_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/oars-cd/oars/internal/kube/cluster"
)

func TestABurstOfRequestsSharesOneHandshake(t *testing.T) {
	// A handshake that takes too long is not waited for, so a busy machine gets more tries.
	var opened int64
	for try := 0; try < 3 && opened != 1; try++ {
		f := newFront(t, func(http.ResponseWriter, *http.Request) bool { return false })
		c := connect(t, f.Cluster, cluster.Options{})
		var burst errgroup.Group
		for range 32 {
			burst.Go(func() error { return ping(t.Context(), c) })
		}
		require.NoError(t, burst.Wait())
		opened = f.connections.Load()
	}
	require.EqualValues(t, 1, opened)
}
