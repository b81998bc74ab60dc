package queue

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const app = "argocd/guestbook"

func TestTenThousandTriggersDuringATaskCauseOneMore(t *testing.T) {
	r := newRig(t, longLease)
	tasks, _ := r.manual(ServerOptions{Name: "w"})
	r.trigger(Trigger{App: app, Reason: "spec"})
	first := receive(t, tasks)
	require.NoError(t, first.Fence())

	storm := make([]Trigger, 10_000)
	for i := range storm {
		storm[i] = Trigger{App: app, Reason: "drift", Detail: strconv.Itoa(i)}
	}
	storm[17].Lane = Sync
	r.trigger(storm...)
	record := r.record(app)
	assert.Equal(t, StateRunning, record.State)
	assert.Equal(t, "w", record.Owner)
	first.answer <- Result{Memo: "a\xffb"}

	second := receive(t, tasks)
	require.ErrorIs(t, first.Fence(), ErrFinished)
	require.Equal(t, []Reason{"drift"}, reasons(second.Causes))
	assert.Equal(t, "9999", second.Causes[0].Detail)
	assert.Equal(t, Sync, second.Lane)
	assert.Equal(t, "a\xffb", second.Memo)
	second.answer <- Result{}

	last := r.awaitState(app, StateIdle).Last
	assert.Empty(t, tasks)
	assert.Equal(t, OutcomeDone, last.Outcome)
	assert.Equal(t, "test", last.Steps[0].Name)
	assert.InDelta(t, 1, testutil.ToFloat64(r.metrics.tasks.WithLabelValues("sync", "done")), 0)
}

func TestBadTriggersAreRefusedWhole(t *testing.T) {
	r := newRig(t, longLease)
	require.ErrorContains(t, r.Trigger(t.Context(), Trigger{App: app}, Trigger{App: "b", Lane: "fast"}), `unknown lane "fast"`)
	require.ErrorContains(t, r.Trigger(t.Context(), Trigger{}), "name is empty")
	assert.Zero(t, r.depth().Total())
}

func TestWaitingApplicationMovesUpButNeverDown(t *testing.T) {
	r := newRig(t, longLease)
	r.trigger(fleet(3, Refresh)...)
	r.trigger(Trigger{App: "ns/refresh-1", Lane: Sync}, Trigger{App: "ns/refresh-2", Lane: Resync})
	assert.Equal(t, map[Lane]int{Sync: 1, Refresh: 2, Resync: 0}, r.depth().Runnable)
	assert.EqualValues(t, 2, r.redis.LLen(t.Context(), asynqKey(Refresh, "pending")).Val(), "the old ticket is withdrawn")
}

func TestTimers(t *testing.T) {
	r := newRig(t, longLease)
	tasks, _ := r.manual(ServerOptions{})
	r.trigger(Trigger{App: app, Reason: "window", After: time.Hour, Lane: Sync})
	assert.WithinDuration(t, time.Now().Add(time.Hour), r.awaitState(app, StateParked).NextRun, 5*time.Minute)
	assert.Equal(t, 1, r.depth().Parked)

	r.trigger(Trigger{App: app, Reason: "health", After: 50 * time.Millisecond, Lane: Resync})
	task := receive(t, tasks)
	assert.Equal(t, []Reason{"window", "health"}, reasons(task.Causes), "the earliest timer delivers all")
	assert.Equal(t, Resync, task.Lane)
	task.answer <- Result{}
	r.awaitRest()
}

func TestOnlyTheSweepThatFiresATimerFollowsClosely(t *testing.T) {
	r := newRig(t, longLease)
	r.trigger(Trigger{App: app, Reason: "window", After: time.Millisecond, Lane: Sync})
	var swept sweepReply
	sweep := func() bool {
		var err error
		swept, err = r.sweep(t.Context())
		require.NoError(t, err)
		return swept.Fired
	}
	eventually(t, "the timer", sweep)
	assert.Less(t, swept.gap(r.periods), r.periods.brief)
	assert.False(t, sweep())
	assert.Equal(t, r.periods.brief, swept.gap(r.periods))
}

func TestThousandsOfTimersFire(t *testing.T) {
	r := newRig(t, longLease)
	r.background(r.Maintain)
	triggers := fleet(3000, Resync)
	for i := range triggers {
		triggers[i].After = time.Duration(1+i%200) * time.Millisecond
	}
	r.trigger(triggers...)
	eventually(t, "all timers", func() bool { return r.depth().Runnable[Resync] == len(triggers) })
	assert.Zero(t, r.depth().Parked)
}

func TestNext(t *testing.T) {
	r := newRig(t, longLease)
	tasks, _ := r.manual(ServerOptions{})
	r.trigger(Trigger{App: app, Reason: "refresh", Detail: "by hand"})
	first := receive(t, tasks)
	first.answer <- Result{Next: &Next{After: time.Hour, Reason: "refresh", For: "a fetch", Keep: true}}
	assert.Equal(t, "a fetch", r.awaitState(app, StateParked).WaitingFor)

	r.trigger(Trigger{App: app, Reason: "fetched"})
	second := receive(t, tasks)
	kept, _ := second.Cause("refresh")
	assert.Equal(t, first.Causes[0], kept, "with its detail and time")
	second.answer <- Result{Next: &Next{Lane: Sync, Reason: "wave"}}

	third := receive(t, tasks)
	assert.Equal(t, []Reason{"wave"}, reasons(third.Causes))
	assert.Equal(t, Sync, third.Lane)
	third.answer <- Result{Next: &Next{Lane: "fast"}}
	receive(t, tasks)
	assert.Contains(t, r.record(app).Last.Error, `unknown lane "fast"`)
}

func TestSeen(t *testing.T) {
	r := newRig(t, longLease)
	tasks, _ := r.manual(ServerOptions{})
	for name, c := range map[string]struct {
		versions []string // "" is a trigger without a subject
		seen     string
		again    bool
	}{
		"equal":          {[]string{"10"}, "10", false},
		"lower":          {[]string{"9", "10"}, "100", false},
		"higher":         {[]string{"100", "9"}, "99", true},
		"equal words":    {[]string{"gone"}, "gone", false},
		"other words":    {[]string{"a", "b"}, "b", true},
		"no subject too": {[]string{"1", "", "1"}, "1", true},
	} {
		for _, during := range []bool{true, false} {
			name := name + strconv.FormatBool(during)
			var echoes []Trigger
			for _, version := range c.versions {
				echoes = append(echoes, Trigger{App: name, Reason: "drift", Subject: strings.Repeat("x", min(len(version), 1)), Version: version, After: time.Hour})
			}
			r.trigger(Trigger{App: name})
			task := receive(t, tasks)
			if during {
				r.trigger(echoes...)
			}
			task.answer <- Result{Seen: map[string]string{"x": c.seen}}
			eventually(t, "the end of the task", func() bool { return r.record(name).Last != nil })
			if !during {
				r.trigger(echoes...)
			}
			assert.Equal(t, c.again, r.record(name).State == StateParked, name)
		}
	}
}

func TestForget(t *testing.T) {
	r := newRig(t, longLease)
	exists := func() bool { return r.redis.Exists(t.Context(), recordKey(app)).Val() == 1 }
	r.trigger(Trigger{App: app})
	require.NoError(t, r.Forget(t.Context(), app))
	assert.False(t, exists())
	assert.Zero(t, r.depth().Total())

	tasks, _ := r.manual(ServerOptions{})
	r.trigger(Trigger{App: app})
	task := receive(t, tasks)
	r.trigger(Trigger{App: app, Reason: "recreated"})
	task.answer <- Result{Forget: true, Memo: "old"}
	task = receive(t, tasks)
	assert.Equal(t, []Reason{"recreated"}, reasons(task.Causes))
	assert.Empty(t, task.Memo)

	require.NoError(t, r.Forget(t.Context(), app))
	assert.Equal(t, StateRunning, r.record(app).State, "the lease stands")
	task.answer <- Result{Err: errors.New("ignored")}
	eventually(t, "the record to go", func() bool { return !exists() })
	r.awaitRest()
}

func TestFailuresAndPanicsAreRetriedWithTheirCauses(t *testing.T) {
	r := newRig(t, longLease)
	last := make(chan *Task, 1)
	r.work(r.Queue, ServerOptions{}, func(_ context.Context, task *Task) Result {
		switch task.Failures {
		case 0:
			return Result{Err: errors.New("no route")}
		case 1:
			panic("boom")
		}
		last <- task
		return Result{}
	})
	r.trigger(Trigger{App: app, Reason: "commit"})
	assert.Equal(t, []Reason{"commit"}, reasons(receive(t, last).Causes))
	assert.Zero(t, r.awaitState(app, StateIdle).Failures)
	assert.Contains(t, r.logs.String(), "panic: boom")
}

func TestTriggerEndsABackOff(t *testing.T) {
	r := newRig(t, foreverLease)
	tasks, _ := r.manual(ServerOptions{})
	r.trigger(Trigger{App: app, Reason: "commit"})
	receive(t, tasks).answer <- Result{Err: errors.New("no route")}
	assert.Equal(t, 1, r.awaitState(app, StateParked).Failures)
	r.trigger(Trigger{App: app, Reason: "spec"})
	assert.Equal(t, []Reason{"commit", "spec"}, reasons(receive(t, tasks).Causes))
}

func TestBackOff(t *testing.T) {
	p := periodsFor(DefaultLease)
	for failures, want := range map[int]time.Duration{1: 100 * time.Millisecond, 2: time.Second, 4: 4 * time.Second, 9: time.Minute, 1 << 40: time.Minute} {
		assert.Equal(t, want, p.backOff(failures))
	}
}

func TestClip(t *testing.T) {
	assert.Equal(t, "héllo", clip("héllo", 6))
	assert.Equal(t, "h…", clip("héllo", 5))
	assert.Equal(t, "a\uFFFD", clip("a\xff", 10))
}
