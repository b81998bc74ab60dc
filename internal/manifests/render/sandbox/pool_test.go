package sandbox

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/manifests/render/job"
)

const parentVariable = "SANDBOX_TEST_PARENT"

func TestMain(m *testing.M) {
	if IsChild() {
		Serve(act)
	}
	if os.Getenv(parentVariable) != "" {
		pool, _ := NewPool(limits(time.Hour))
		_, _ = pool.Run(context.Background(), job.Job{Name: "loop"}, func(q job.Question) (job.Answer, error) {
			fmt.Println(q.Name)
			return job.Answer{}, nil
		})
	}
	m.Run()
}

// act tells the parent the child's process ID, and does what the job's name says.
func act(j job.Job, ask job.Ask) job.Outcome {
	pid := strconv.Itoa(os.Getpid())
	ask(job.Question{Name: pid})
	switch j.Name {
	case "loop":
		for n := 0; ; n++ {
			_ = n
		}
	case "hold":
		held := bytes.Repeat([]byte("x"), 32<<20)
		ask(job.Question{Op: job.Read})
		time.Sleep(time.Hour)
		return job.Outcome{Output: held}
	case "work":
		for usage := new(syscall.Rusage); time.Duration(usage.Utime.Nano()) < 250*time.Millisecond; {
			_ = syscall.Getrusage(syscall.RUSAGE_SELF, usage)
			_ = strings.Count(strings.Repeat(pid, 10000), pid)
		}
	case "ask again":
		ask(job.Question{Op: job.Read})
	case "idle":
		time.Sleep(time.Hour)
	case "panic":
		panic("boom")
	case "environment":
		return job.Outcome{Output: []byte(strings.Join(os.Environ(), " "))}
	}
	return job.Outcome{Output: []byte(pid)}
}

func limits(idle time.Duration) Options {
	return Options{Children: 1, Timeout: 5 * time.Minute, MemoryLimit: 1 << 30, Idle: idle}
}

func newPool(t *testing.T, idle time.Duration) *Pool {
	pool, err := NewPool(limits(idle))
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func run(t *testing.T, pool *Pool, name string) job.Outcome {
	outcome, err := pool.Run(t.Context(), job.Job{Name: name}, func(job.Question) (job.Answer, error) { return job.Answer{}, nil })
	require.NoError(t, err)
	return outcome
}

// awaitEnd takes a process that nobody has reaped for one that has ended.
func awaitEnd(t *testing.T, pid string) {
	id, err := strconv.Atoi(pid)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		stat, _ := os.ReadFile("/proc/" + pid + "/stat")
		return syscall.Kill(id, 0) != nil || strings.Contains(string(stat), ") Z ")
	}, time.Minute, 10*time.Millisecond)
}

func TestChildIsReusedUntilItPanics(t *testing.T) {
	pool := newPool(t, time.Hour)
	require.Zero(t, pool.Children())
	first := run(t, pool, "").Output

	refusal := errors.New("no answer")
	_, err := pool.Run(t.Context(), job.Job{Name: "loop"}, func(job.Question) (job.Answer, error) { return job.Answer{}, refusal })
	require.ErrorIs(t, err, refusal)
	require.Equal(t, first, run(t, pool, "").Output)

	require.Equal(t, "the renderer panicked: boom", run(t, pool, "panic").Failure)
	require.NotEqual(t, first, run(t, pool, "").Output)
}

func TestWhoStopsAtTheMemoryLimit(t *testing.T) {
	failed := &LimitError{Cause: "rendering was stopped at the memory limit of 0 MiB"}
	for name, c := range map[string]struct {
		own    load
		others []load
		want   error
	}{
		"all fit":                               {load{bytes: 780}, []load{{bytes: 20}}, nil},
		"too large by itself":                   {load{bytes: 801, heavy: true}, nil, failed},
		"nearly so":                             {load{bytes: 780}, []load{{bytes: 30}}, failed},
		"the largest makes way":                 {load{bytes: 500}, []load{{bytes: 400}}, ErrHeavy},
		"a smaller one goes on":                 {load{bytes: 400}, []load{{bytes: 500}}, nil},
		"a heavy one goes on":                   {load{bytes: 500, heavy: true}, []load{{bytes: 400}}, nil},
		"the next largest makes way for it":     {load{bytes: 400}, []load{{bytes: 500, heavy: true}}, ErrHeavy},
		"but not for one that is about to fail": {load{bytes: 30}, []load{{bytes: 780, heavy: true}}, nil},
	} {
		require.Equal(t, c.want, judge(c.own, c.others, 800), name)
	}
}

// start runs a job until the test ends, and returns once the child has asked a question of this kind.
func start(t *testing.T, run func(context.Context, job.Job, Answerer) (job.Outcome, error), name string, op job.Op, ended chan<- error) {
	asked := make(chan struct{}, 2)
	go func() {
		_, err := run(t.Context(), job.Job{Name: name}, func(q job.Question) (job.Answer, error) {
			if q.Op == op {
				asked <- struct{}{}
			}
			return job.Answer{}, nil
		})
		ended <- err
		asked <- struct{}{}
	}()
	<-asked
}

func TestChildrenShareOneMemoryLimit(t *testing.T) {
	// The race detector multiplies a child's size, so the limit goes by that of a sample.
	sample, pool, ended := newPool(t, time.Hour), newPool(t, time.Hour), make(chan error, 2)
	start(t, sample.Run, "hold", job.Read, make(chan error, 1))
	sample.mu.Lock()
	for c := range sample.busy {
		pool.options.MemoryLimit = c.memory() * 3 / 2
	}
	sample.mu.Unlock()
	start(t, pool.RunHeavy, "hold", job.Read, ended)
	start(t, pool.Run, "hold", job.Read, ended)
	require.ErrorIs(t, <-ended, ErrHeavy)

	_, err := pool.RunHeavy(t.Context(), job.Job{}, nil)
	require.ErrorAs(t, err, new(*BusyError))
	require.NotEmpty(t, run(t, pool, "").Output)
}

func TestSlowJobWithNoPlaceMakesWay(t *testing.T) {
	pool, ended := newPool(t, time.Hour), make(chan error, 1)
	for range maxLongJobs {
		pool.longSlots <- struct{}{}
	}
	start(t, pool.Run, "hold", job.Read, ended)
	require.NotEmpty(t, run(t, pool, "").Output)
	require.ErrorIs(t, <-ended, ErrHeavy)
}

func TestWhichJobMakesWay(t *testing.T) {
	for name, c := range map[string]struct {
		used          usage
		long, waiting int32
		moves         bool
		want          error
	}{
		"a short one stays":             {used: usage{longJob - 1, largeJob - 1, largeFile - 1}, waiting: 1},
		"a slow one moves":              {used: usage{running: longJob}, moves: true},
		"one that has grown":            {used: usage{grown: largeJob}, moves: true},
		"one with a large file":         {used: usage{file: largeFile}, moves: true},
		"with no place it goes on":      {used: usage{file: largeFile}, long: maxLongJobs, waiting: 1},
		"until twice that":              {used: usage{file: 2 * largeFile}, long: maxLongJobs, waiting: 1, want: ErrHeavy},
		"and longer if no other awaits": {used: usage{file: 2 * largeFile}, long: maxLongJobs},
	} {
		pool := newPool(t, time.Hour)
		require.NoError(t, pool.awaitSlot(t.Context()))
		for range c.long {
			pool.longSlots <- struct{}{}
		}
		pool.waiting.Store(c.waiting)
		require.Equal(t, c.want, (&watch{pool: pool, slot: pool.slots}).makeWay(c.used), name)
		require.Equal(t, c.moves, len(pool.slots) == 0, name)
	}
}

func TestOnlyTheLargestFileOfAJobCounts(t *testing.T) {
	w, files := &watch{pool: newPool(t, time.Hour)}, []string{"a: long", "b: c"}
	_, err := w.pool.run(t.Context(), w, job.Job{Name: "ask again"}, func(job.Question) (job.Answer, error) {
		data := []byte(files[0])
		files = files[1:]
		return job.Answer{Data: data}, nil
	})
	require.NoError(t, err)
	require.Empty(t, files)
	require.EqualValues(t, len("a: long"), w.file.Load())
}

func TestJobThatGotNoCPUMayPassAfterOthersInItsChild(t *testing.T) {
	pool := newPool(t, time.Hour)
	run(t, pool, "work")
	pool.options.Timeout = 400 * time.Millisecond
	_, err := pool.Run(t.Context(), job.Job{Name: "idle"}, func(job.Question) (job.Answer, error) { return job.Answer{}, nil })
	var limit *LimitError
	require.ErrorAs(t, err, &limit)
	require.True(t, limit.MayPass)
}

func TestChildHasNoneOfTheEnvironment(t *testing.T) {
	t.Setenv("PASSWORD", "x")
	require.NotRegexp(t, "PASSWORD|PATH|HOME", string(run(t, newPool(t, time.Hour), "environment").Output))
}

func TestChildStopsWhenIdleOrClosed(t *testing.T) {
	awaitEnd(t, string(run(t, newPool(t, time.Millisecond), "").Output))

	pool := newPool(t, time.Hour)
	pid := string(run(t, pool, "").Output)
	pool.Close()
	awaitEnd(t, pid)
}

func TestChildKilledFromOutsideIsNotTheJobsFault(t *testing.T) {
	pool := newPool(t, time.Hour)
	_, err := pool.Run(t.Context(), job.Job{Name: "loop"}, func(q job.Question) (job.Answer, error) {
		pid, _ := strconv.Atoi(q.Name)
		return job.Answer{}, syscall.Kill(pid, syscall.SIGKILL)
	})
	require.ErrorIs(t, err, errGone)
	require.NotEmpty(t, run(t, pool, "").Output)
}

func TestLoopingChildDiesWithItsParent(t *testing.T) {
	program, err := os.Executable()
	require.NoError(t, err)
	parent := exec.CommandContext(t.Context(), program)
	parent.Env = []string{parentVariable + "=1"}
	output, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	pid, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	awaitEnd(t, strings.TrimSpace(pid))
}
