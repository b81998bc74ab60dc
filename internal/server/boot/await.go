package boot

import (
	"context"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/oars-cd/oars/internal/wake"
)

const (
	// checkLimit is for one try at start-up. A server that never answers must still give a message.
	checkLimit = 10 * time.Second
	checkEvery = 250 * time.Millisecond
	probeEvery = 4 * time.Second
)

// Await repeats a check until it passes or the start-up timeout is over, since what a process needs
// may be starting beside it. It says once what it waits for.
func (p *Process) Await(check func(context.Context) error) error {
	deadline := time.Now().Add(p.flags.StartupTimeout)
	for said := false; ; said = true {
		ctx, cancel := context.WithTimeout(p.lifetime, checkLimit)
		err := check(ctx)
		cancel()
		if err == nil || p.lifetime.Err() != nil || time.Now().After(deadline) {
			return err
		}
		if !said {
			p.Log.Warn("cannot start yet", "waiting", p.flags.StartupTimeout, "error", err)
		}
		time.Sleep(checkEvery)
	}
}

// watchProbes puts in the log what the probes only tell whoever asks. When liveness fails, it also
// logs the goroutines, which the restart will destroy.
func (p *Process) watchProbes() {
	alive, ready := true, false
	for wake.Tick(p.lifetime, probeEvery, nil) {
		err := p.Live.Err()
		if err != nil && alive {
			var stacks strings.Builder
			_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // A strings.Builder takes any write.
			p.Log.Error("the process has stalled, and fails /livez", "error", err, "goroutines", stacks.String())
		}
		alive = err == nil

		err = p.Ready.Err()
		if err != nil && ready && p.serving.Load() {
			p.Log.Warn("not ready", "error", err)
		} else if err == nil && !ready {
			p.Log.Info("ready")
		}
		ready = err == nil
	}
}
