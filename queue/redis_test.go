package queue

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/store/redisconn"
)

func TestNothingIsClaimedInTheHoldOfANewRedis(t *testing.T) {
	r := newRig(t, foreverLease)
	require.NoError(t, r.redis.FlushAll(t.Context()).Err())
	require.ErrorIs(t, r.Ready(), errNoContact)
	r.trigger(Trigger{App: app})
	r.background(r.Maintain)
	eventually(t, "the hold to be known", func() bool { return strings.Contains(r.Ready().Error(), "older leases") })

	task, _ := r.claimNext(r.NewServer(ServerOptions{}, succeed), app)
	assert.Nil(t, task)
	assert.Equal(t, StateRunnable, r.record(app).State)

	r.skipHold()
	late := r.join(r.server.Addr)
	r.background(late.Maintain)
	eventually(t, "a process that joins later to be ready", func() bool { return late.Ready() == nil })
}

// claimNext claims app by hand, with its current ticket.
func (r *rig) claimNext(s *Server, app string) (*Task, string) {
	r.t.Helper()
	ticket := r.redis.Eval(r.t.Context(), `return cjson.decode(redis.call('GET', KEYS[1])).ticket`, []string{recordKey(app)}).Val().(string)
	task, _, err := s.claim(r.t.Context(), app, ticket, Refresh)
	require.NoError(r.t, err)
	return task, ticket
}

func TestScriptsSentTwiceGiveTheSameAnswer(t *testing.T) {
	r, ctx := newRig(t, foreverLease), t.Context()
	r.trigger(Trigger{App: app, Reason: "commit"})
	request := claimRequest{App: app, Ticket: r.redis.LIndex(ctx, asynqKey(Refresh, "pending"), 0).Val(), Token: "one", ID: "w"}
	for _, token := range []string{"one", "one", "two"} {
		var answer claimReply
		request.Token = token
		require.NoError(t, r.call(ctx, r.client, r.scripts.claim, request, &answer))
		assert.Equal(t, token == "one", answer.Claimed)
		assert.Equal(t, token == "one", len(answer.Causes) == 1)
	}
	for range 2 {
		require.NoError(t, r.call(ctx, r.client, r.scripts.finish, finishRequest{App: app, Token: "one", Verdict: verdictFailed, BackOff: 1e6}, nil))
	}
	assert.Equal(t, 1, r.record(app).Failures)
}

func TestLossOfDataBeginsAGeneration(t *testing.T) {
	for name, lose := range map[string]func(r *rig, oldGeneration string) error{
		"flushed":   func(r *rig, _ string) error { return r.redis.FlushAll(r.t.Context()).Err() },
		"restarted": func(r *rig, _ string) error { return r.server.Restart(r.t.Context()) },
		"restarted from a dump": func(r *rig, _ string) error {
			require.NoError(r.t, r.redis.Save(r.t.Context()).Err())
			return r.server.Restart(r.t.Context())
		},
		"rolled back in place": func(r *rig, old string) error {
			return r.redis.RestoreReplace(r.t.Context(), generationKey, 0, old).Err()
		},
		"generation damaged": func(r *rig, _ string) error { return r.redis.Set(r.t.Context(), generationKey, "x", 0).Err() },
		"hold damaged":       func(r *rig, _ string) error { return r.redis.HSet(r.t.Context(), generationKey, "hold", "inf").Err() },
		"leases damaged":     func(r *rig, _ string) error { return r.redis.Set(r.t.Context(), leasesKey, "x", 0).Err() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, shortLease)
			old := r.redis.Dump(t.Context(), generationKey).Val()
			generations := make(chan string, 10)
			r.OnGeneration(func(generation string) {
				_ = r.Trigger(t.Context(), Trigger{App: app}) // Maintain repeats it if it fails.
				generations <- generation
			})
			tasks, w := r.manual(ServerOptions{})
			first, before := receive(t, tasks), receive(t, generations)

			require.NoError(t, lose(r, old))
			assert.NotEqual(t, before, receive(t, generations))
			receive(t, tasks)
			require.ErrorIs(t, first.Fence(), ErrLeaseLost)
			require.NoError(t, w.Alive())
			eventually(t, "the dashboard's list of queues", func() bool { queues, _ := r.inspector().Queues(); return len(queues) == 3 })
		})
	}
}

func TestOutOfMemory(t *testing.T) {
	r, ctx := newRig(t, shortLease), t.Context()
	tasks, w := r.manual(ServerOptions{})
	r.trigger(Trigger{App: app})
	first := receive(t, tasks)

	require.NoError(t, r.redis.ConfigSet(ctx, "maxmemory", "1").Err())
	require.Error(t, r.Trigger(ctx, Trigger{App: "ns/refused"}))
	eventually(t, "the cause", func() bool { return errors.Is(w.Ready(), redisconn.ErrFull) })
	receive(t, first.context().Done())
	require.ErrorIs(t, context.Cause(first.context()), ErrLeaseLost)
	require.NoError(t, w.Alive())
	eventually(t, "the worker to leave the list", func() bool { workers, err := r.Workers(ctx); return err == nil && len(workers) == 0 })

	require.NoError(t, r.redis.ConfigSet(ctx, "maxmemory", "0").Err())
	for ran := map[string]bool{}; !ran[app] || !ran["ns/refused"]; {
		ran[receive(t, tasks).App] = true
	}
	eventually(t, "readiness", func() bool { return w.Ready() == nil })
}

func TestDamagedRecordsHeal(t *testing.T) {
	r, ctx := newRig(t, shortLease), t.Context()
	cause := `"causes":{"x":{"detail":"","at":"1","lane":"sync","due":0}}`
	garbage := map[string]string{
		"bytes":      "\x00\xff",
		"scalar":     "7",
		"swapped":    `{"app":"other","causes":{}}`,
		"types":      `{"app":"types","causes":{"x":5}}`,
		"list":       `{"app":"list","causes":[{}]}`,
		"fraction":   `{"app":"fraction","failures":1.5,` + cause + `}`,
		"infinite":   `{"app":"infinite","since":1e999,` + cause + `}`,
		"half-owned": `{"app":"half-owned","token":"t",` + cause + `}`,
		"locked":     `{"app":"locked","quarantine":9999999999999,` + cause + `}`,
		"hash":       "",
		"deleted":    "",
	}
	for name, value := range garbage {
		r.trigger(Trigger{App: name})
		require.NoError(t, r.redis.Set(ctx, recordKey(name), value, 0).Err())
	}
	r.redis.Del(ctx, recordKey("hash"), recordKey("deleted"))
	r.redis.HSet(ctx, recordKey("hash"), "a", "b")
	r.redis.ZAdd(ctx, timersKey, redis.Z{Member: "\xff"}, redis.Z{Member: "ghost"})
	r.redis.ZAdd(ctx, leasesKey, redis.Z{Member: "immortal", Score: 1e18})
	r.redis.Set(ctx, workersKey, "x", 0)
	r.redis.Set(ctx, keyPrefix+"seen:bytes", "x", 0)

	r.work(r.Queue, ServerOptions{}, func(context.Context, *Task) Result { return Result{Seen: map[string]string{"x": "1"}} })
	r.awaitRest()
	for name := range garbage {
		last := r.record(name).Last
		require.NotNil(t, last, name)
		assert.Equal(t, []Reason{ReasonRepair}, reasons(last.Causes), name)
	}
}

func TestDamagingARunningRecordMakesNoSecondOwner(t *testing.T) {
	r := newRig(t, foreverLease)
	tasks, _ := r.manual(ServerOptions{})
	r.trigger(Trigger{App: app})
	receive(t, tasks)
	require.NoError(t, r.redis.Del(t.Context(), recordKey(app)).Err())
	r.trigger(Trigger{App: app, After: time.Nanosecond}, Trigger{App: app})
	assert.Equal(t, StateRunning, r.record(app).State)
	assert.Zero(t, r.depth().Runnable[Refresh])
}
