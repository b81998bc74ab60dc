package queue

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/testbed"
)

const childVariable = "QUEUE_TEST_CHILD_REDIS"

// serveAsChild is a worker process whose tasks "write" for as long as their fence lets them. It
// takes one task, and reports the longest gap between two writes.
func serveAsChild(addr string) {
	q := New(Options{Lease: shortLease, Connect: func() *redis.Client {
		return redis.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true})
	}})
	opts := ServerOptions{Name: "child", OnStall: func(Stall) { fmt.Println("stall reported") }}
	err := q.NewServer(opts, func(_ context.Context, task *Task) Result {
		task.Step("write", "", time.Hour)
		fmt.Println("writing")
		for last := time.Now(); ; time.Sleep(time.Millisecond) {
			now := time.Now()
			if err := task.Fence(); err != nil {
				fmt.Println("fenced:", err)
				return Result{}
			}
			if now.Sub(last) > shortLease {
				fmt.Println("late write")
			}
			last = now
		}
	}).Run(context.Background())
	fmt.Println(err)
	os.Exit(1)
}

// startChild returns a worker process that holds app.
func (r *rig) startChild() *testbed.Process {
	path, err := os.Executable()
	require.NoError(r.t, err)
	child, err := testbed.Start(testbed.Command{
		Name: "worker", Path: path, Env: []string{childVariable + "=" + r.server.Addr}, Dir: testbed.Scratch(r.t.TempDir()),
	})
	require.NoError(r.t, err)
	r.t.Cleanup(child.Kill)
	r.background(r.Maintain)
	r.trigger(Trigger{App: app, Reason: "commit"})
	eventually(r.t, "the child's task", func() bool { return strings.Contains(child.Log(), "writing") })
	return child
}

func TestKilledWorkerIsTakenOver(t *testing.T) {
	r := newRig(t, shortLease)
	r.startChild().Kill()
	tasks, _ := r.manual(ServerOptions{Name: "heir"})
	task := receive(t, tasks)
	assert.Equal(t, []Reason{"commit"}, reasons(task.Causes))
	assert.Equal(t, 1, task.Crashes)
	task.answer <- Result{}
	eventually(t, "the dead worker and its ticket to go", func() bool {
		workers, _ := r.Workers(t.Context())
		return len(workers) == 1 && workers[0].Name == "heir" && r.redis.Exists(t.Context(), asynqKey(Refresh, "active")).Val() == 0
	})
}

func TestFrozenWorkerIsTakenOverAndWakesFenced(t *testing.T) {
	r := newRig(t, shortLease)
	child := r.startChild()
	child.Freeze()
	tasks, _ := r.manual(ServerOptions{})
	receive(t, tasks)
	child.Wake()
	eventually(t, "the fence", func() bool { return strings.Contains(child.Log(), "fenced: "+ErrLeaseLost.Error()) })
	eventually(t, "the crash to be taken back", func() bool { return r.record(app).Crashes == 0 })
	assert.NotContains(t, child.Log(), "late write")
	assert.NotContains(t, child.Log(), "stall reported")
}

func TestFenceNeedsNoTimerAndStaysClosed(t *testing.T) {
	l := &lease{periods: periodsFor(foreverLease), trace: noTracer{}}
	l.start(t.Context(), time.Now())
	require.NoError(t, l.fence())
	l.until = time.Now()
	require.ErrorIs(t, l.fence(), ErrLeaseLost)
	l.renewed(time.Now())
	require.ErrorIs(t, l.fence(), ErrLeaseLost)
}

func TestOverdueStepIsExcusedByAFreezeOrALostRedis(t *testing.T) {
	for name, c := range map[string]struct {
		late    time.Duration
		trouble error
		stalled bool
	}{
		"on time": {0, nil, true}, "frozen": {time.Hour, nil, false}, "no Redis": {0, errNoContact, false},
	} {
		l := &lease{periods: periodsFor(foreverLease), trace: noTracer{}, redisTrouble: func() error { return c.trouble }}
		l.report = func(Stall) { assert.NoError(t, l.ctx.Err(), "the handler was let go before the report") }
		l.start(t.Context(), time.Now())
		l.overdue = time.Now().Add(-c.late)
		l.ring()
		assert.Equal(t, c.stalled, l.fence() != nil, name)
	}
}

// crash lets the leases of apps expire now.
func (r *rig) crash(apps ...string) {
	for _, app := range apps {
		r.redis.ZAdd(r.t.Context(), leasesKey, redis.Z{Member: app})
	}
	_, err := r.sweep(r.t.Context())
	require.NoError(r.t, err)
}

func TestRepeatedCrashesQuarantineTheCulpritAlone(t *testing.T) {
	r := newRig(t, foreverLease)
	const neighbour = "ns/neighbour"
	r.trigger(Trigger{App: app}, Trigger{App: neighbour})
	doomed := r.NewServer(ServerOptions{}, succeed)
	r.claimNext(doomed, app)
	r.claimNext(doomed, neighbour)
	r.crash(app, neighbour)
	assert.Equal(t, 2, r.depth().Runnable[Refresh], "one expiry delays nothing")

	doomed = r.NewServer(ServerOptions{}, succeed)
	task, _ := r.claimNext(doomed, app)
	assert.Equal(t, 1, task.Crashes)
	task, _ = r.claimNext(doomed, neighbour)
	assert.Nil(t, task, "suspects do not share a worker")
	r.crash(app)

	r.claimNext(r.NewServer(ServerOptions{}, succeed), app)
	r.crash(app)
	r.trigger(Trigger{App: app, Lane: Sync})
	record := r.record(app)
	assert.Equal(t, StateQuarantined, record.State, "even when triggered")
	assert.WithinDuration(t, time.Now().Add(3*foreverLease), record.NextRun, 5*time.Minute)
	assert.Equal(t, 1, r.record(neighbour).Crashes)
	assert.Contains(t, r.logs.String(), "Quarantined")

	listed, err := r.Quarantined(t.Context(), 10)
	require.NoError(t, err)
	assert.Equal(t, []string{app}, listed)
}

func TestAWorkerSweepsSeldomButSeesEveryLease(t *testing.T) {
	r := newRig(t, longLease)
	alone := r.restBetweenSweeps()
	w := r.work(r.Queue, ServerOptions{}, make(calls).handle)
	assert.Greater(t, r.restBetweenSweeps(), alone)
	assert.Less(t, r.restBetweenSweeps(), r.lease)
	w.stop()
	assert.Equal(t, alone, r.restBetweenSweeps())
}
