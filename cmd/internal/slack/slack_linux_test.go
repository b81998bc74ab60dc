//go:build !cgo

package slack

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryThreadHasTheSlack(t *testing.T) {
	// The runtime ends the process if the threads' answers differ.
	got, _, errno := syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_GET_TIMERSLACK, 0, 0)
	require.Zero(t, errno)
	require.EqualValues(t, limit, got)
}
