package status

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
)

func TestTrimmingKeepsThePhaseAndSaysSo(t *testing.T) {
	running := edited(idle(), request("ann"), begin, func(a *api.Application) {
		a.Status.Resources = []api.ResourceStatus{{Name: "a"}}
		a.Status.OperationState.SyncResult = &api.SyncResult{Revision: "abc", Resources: []api.ResourceResult{
			{Name: "a", Status: "Synced", Message: strings.Repeat("é", 500)}, {Name: "b", Status: "SyncFailed"}}}
	})
	finished := edited(running, succeed)
	for level := 1; level <= lastTrim; level++ {
		status := trimmed(finished, level, noon).Status
		require.Equal(t, api.PhaseSucceeded, status.OperationState.Phase)
		require.Equal(t, "abc", status.OperationState.SyncResult.Revision)
		require.Contains(t, status.Condition(api.StatusTrimmedWarning), cuts()[level-1].what)
	}
	require.Len(t, finished.Status.OperationState.SyncResult.Resources[0].Message, 1000, "the original is left whole")

	require.Len(t, trimmed(running, lastTrim-1, noon).Status.OperationState.SyncResult.Resources, 2, "a running sync needs its results")
	ended := trimmed(running, lastTrim, noon)
	require.Equal(t, api.PhaseError, ended.Status.OperationState.Phase)
	require.Nil(t, ended.Operation)
	require.Empty(t, trimmed(ended, 0, noon).Status.Conditions)
}
