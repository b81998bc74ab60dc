package queue

import (
	"math/rand/v2"
	"time"
)

// periods holds every duration that the Go side derives from the lease. The scripts derive theirs
// in lua/base.lua.
type periods struct {
	lease   time.Duration
	fence   time.Duration // how long after sending a renewal its owner trusts the lease
	beat    time.Duration // between renewals, watchdog rounds and a scheduler's sweeps at rest
	timeout time.Duration // for one call; after one that hangs there is time for another renewal
	retry   time.Duration // after a failed call
	brief   time.Duration // pauses of the dispatch loop
	linger  time.Duration // for a handler to return, before its Application is freed without it
	grace   time.Duration // for a stuck handler or loop, before the process counts as dead
	step    time.Duration // the default limit of a step
}

// graceBeats is periods.grace in watchdog rounds. The watchdog counts rounds, not time, so that a
// process is not blamed for having been frozen.
const graceBeats = 15

func periodsFor(lease time.Duration) periods {
	return periods{
		lease:   lease,
		fence:   lease * 8 / 10,
		beat:    lease / 5,
		timeout: lease * 4 / 10,
		retry:   lease / 40,
		brief:   lease / 100,
		linger:  lease / 10,
		grace:   lease / 5 * graceBeats,
		step:    lease * 12,
	}
}

// backOff is the delay after the given number of failures in a row: 100 ms, so that a peer soon
// tries it, then 1 s, doubling to a minute.
func (p periods) backOff(failures int) time.Duration {
	if failures <= 1 {
		return p.brief
	}
	return min(p.lease/10<<min(failures-2, 10), 6*p.lease)
}

// jitter takes up to a quarter off, so that Applications that failed together drift apart.
func jitter(d time.Duration) time.Duration {
	return d - rand.N(d/4+1)
}
