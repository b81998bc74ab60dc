package sandbox

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/oars-cd/oars/internal/manifests/render/job"
)

const (
	checkEvery = 20 * time.Millisecond
	// A job stops holding up those that wait when it has run for longJob, has grown by largeJob, or has read a
	// largeFile, which foretells both. If there is no place for another such job, it is stopped at twice that.
	longJob   = time.Second / 2
	largeJob  = 64 << 20
	largeFile = 2 << 20
	// startLimit bounds a child's start-up, which is not the job's fault and not counted against it.
	startLimit = time.Minute
	// maxGap is the most that one check counts for: a frozen process must not time its jobs out.
	maxGap = time.Second
)

var errTimeout = errors.New("the time is up")

// watch holds one job to its limits.
type watch struct {
	pool *Pool
	// slot is the channel in which the job has its place. A heavy job has none.
	slot chan struct{}
	// base is the child's memory before the job, and peak the most that it has had since.
	base, peak int64
	begun      atomic.Bool
	// file is the size of the largest file that the job has been given.
	file atomic.Int64
}

// usage is what a job has taken so far.
type usage struct {
	running     time.Duration
	grown, file int64
}

// reaches reports whether the job has taken so many times what makes a job long.
func (u usage) reaches(times int64) bool {
	return u.running >= time.Duration(times)*longJob || u.grown >= times*largeJob || u.file >= times*largeFile
}

func (w *watch) supervise(ctx context.Context, c *child, j job.Job, answer Answerer) (end message, refusal, err error) {
	w.base = c.memory()
	done, verdict := make(chan struct{}), make(chan error)
	go func() {
		cause := w.await(ctx, c, done)
		if cause != nil {
			w.pool.mark(c, time.Now())
			c.kill()
		}
		verdict <- cause
	}()
	defer func() {
		close(done)
		if cause := <-verdict; cause != nil {
			end, err = message{}, cause
		}
	}()
	return c.converse(j, func(q job.Question) (job.Answer, error) {
		w.begun.Store(true)
		a, err := answer(q)
		w.file.Store(max(w.file.Load(), int64(len(a.Data))))
		return a, err
	})
}

// await returns nil when the job is done, or earlier with the reason to kill it.
func (w *watch) await(ctx context.Context, c *child, done <-chan struct{}) error {
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	var starting, running time.Duration
	for last := time.Now(); starting < startLimit; last = time.Now() {
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-w.pool.closed:
			return errClosed
		case <-ticker.C:
		}
		if gap := min(time.Since(last), maxGap); w.begun.Load() {
			running += gap
		} else {
			starting += gap
		}
		if err := w.check(c, running); err != nil {
			return err
		}
	}
	return fmt.Errorf("the render process did not start within %s", startLimit)
}

func (w *watch) check(c *child, running time.Duration) error {
	memory := c.memory()
	w.peak = max(w.peak, memory)
	if err := w.pool.checkMemory(c, load{bytes: memory, heavy: w.slot == nil}); err != nil {
		return err
	}
	if running > w.pool.options.Timeout {
		return errTimeout
	}
	return w.makeWay(usage{running: running, grown: memory - w.base, file: w.file.Load()})
}

// makeWay moves a long job out of the way of those that wait. It returns ErrHeavy if the job must stop for them.
func (w *watch) makeWay(used usage) error {
	if w.slot != w.pool.slots || !used.reaches(1) {
		return nil
	}
	select {
	case w.pool.longSlots <- struct{}{}:
		<-w.slot
		w.slot = w.pool.longSlots
	default:
		if w.pool.waiting.Load() > 0 && used.reaches(2) {
			return ErrHeavy
		}
	}
	return nil
}
