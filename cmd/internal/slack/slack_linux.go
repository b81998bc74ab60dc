package slack

import (
	"syscall"
	"time"
)

const limit = time.Millisecond

func init() {
	// The monitor thread is already running, so all threads are told. A build with cgo cannot do that, and goes without.
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(limit), 0)
}
