package scheduler

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// heldLock is a Lease as the replica "own" finds it.
type heldLock struct {
	resourcelock.Interface
	holder string
}

func (*heldLock) Identity() string { return "own" }

func (l *heldLock) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	return &resourcelock.LeaderElectionRecord{HolderIdentity: l.holder}, nil, nil
}

func (l *heldLock) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	l.holder = record.HolderIdentity
	return nil
}

func TestALeaderStepsDownOnceItSeesASuccessor(t *testing.T) {
	election, stepDown := context.WithCancel(t.Context())
	defer stepDown()
	lease := &heldLock{holder: "dead"}
	lock := &leaderLock{Interface: lease, stepDown: stepDown, died: func(name string) bool { return name == "dead" }}

	record, _, err := lock.Get(election)
	require.NoError(t, err)
	require.Empty(t, record.HolderIdentity)
	require.NoError(t, lock.Update(election, resourcelock.LeaderElectionRecord{HolderIdentity: "own"}))
	_, _, err = lock.Get(election)
	require.NoError(t, err)
	require.NoError(t, election.Err())

	lease.holder = "successor"
	_, _, err = lock.Get(election)
	require.ErrorIs(t, err, errReplaced, "the elector must not go on to release the Lease")
	require.Error(t, election.Err())
}
