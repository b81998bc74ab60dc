package queue

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/oars-cd/oars/internal/testbed"
	"github.com/oars-cd/oars/internal/wake"
)

var seeds = flag.Uint64("seeds", 2, "how many seeds the property test tries")

// world is the truth that the queue is checked against. A change raises an Application's wanted
// version and triggers it; a task that succeeds behind an open fence has applied the version that
// was wanted when it began.
type world struct {
	t *testing.T

	mu              sync.Mutex
	random          *rand.Rand
	wanted, applied map[string]int
	owners          map[string]*Task
	calm            bool
}

func (w *world) change(app string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wanted[app]++
}

func (w *world) handle(ctx context.Context, task *Task) Result {
	w.mu.Lock()
	// A task whose fence closed before it got here is nobody's rival.
	if previous := w.owners[task.App]; task.Fence() == nil {
		if previous != nil && previous.Fence() == nil {
			w.t.Errorf("%s has two owners", task.App)
		}
		w.owners[task.App] = task
	}
	version, dice, calm := w.wanted[task.App], w.random.IntN(100), w.calm
	w.mu.Unlock()

	wake.Sleep(ctx, time.Duration(dice%10)*time.Millisecond, nil)
	switch {
	case calm:
	case dice < 10:
		return Result{Err: errors.New("bad luck")}
	case dice < 12:
		panic("worse luck")
	case dice < 14:
		task.Step("hang", "", time.Millisecond)
		<-ctx.Done()
	case dice < 18:
		wake.Sleep(ctx, shortLease*3/2, nil) // needs renewals, and is in hand when faults strike
	case dice < 28:
		return Result{Next: &Next{After: time.Duration(dice) * time.Millisecond, Keep: true}}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if task.Fence() == nil {
		w.applied[task.App] = version
	}
	return Result{Seen: map[string]string{"spec": fmt.Sprint(version)}}
}

func (w *world) settled() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calm = true
	return assert.ObjectsAreEqual(w.wanted, w.applied)
}

func TestNoTriggerIsLostAndNoApplicationHasTwoOwners(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { runProperty(t, seed) })
	}
}

func runProperty(t *testing.T, seed uint64) {
	r, ctx := newRig(t, shortLease), t.Context()
	random := rand.New(rand.NewPCG(seed, 1))
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 2)), wanted: map[string]int{}, applied: map[string]int{}, owners: map[string]*Task{}}
	all := fleet(30, Refresh)
	// Triggering everything would hide a lost trigger, so only odd seeds lose data, and early.
	generations := 0
	r.OnGeneration(func(string) {
		if generations++; generations > 1 {
			_ = r.Trigger(ctx, all...)
		}
	})
	r.background(r.Maintain)

	var proxies []*testbed.Proxy
	var restarts []wake.Signal
	for range 3 {
		proxy, restart := testbed.NewProxy(t, r.server.Addr), wake.New()
		proxies, restarts = append(proxies, proxy), append(restarts, restart)
		q := r.join(proxy.Addr)
		r.background(q.Maintain)
		r.background(func(ctx context.Context) {
			for ctx.Err() == nil {
				life, end := context.WithCancel(ctx)
				go func() { wake.Sleep(life, time.Hour, restart); end() }()
				assert.NoError(t, q.NewServer(ServerOptions{Slots: 4, ReservedSlots: 1, Drain: 5 * time.Millisecond}, w.handle).Run(life))
			}
		})
	}

	const steps = 1200
	for step := range steps {
		app, victim := all[random.IntN(len(all))].App, random.IntN(len(proxies))
		w.change(app)
		trigger := Trigger{App: app, Reason: Reason(fmt.Sprint("r", random.IntN(3))), Lane: Lanes()[random.IntN(3)]}
		if random.IntN(4) == 0 {
			trigger.After = time.Duration(random.IntN(100)) * time.Millisecond
		}
		if random.IntN(2) == 0 {
			trigger.Subject, trigger.Version = "spec", fmt.Sprint(w.wanted[app])
		}
		_ = r.Trigger(ctx, trigger) // Maintain repeats it if it fails.
		if seed%2 == 1 && step == steps/4 {
			r.redis.FlushAll(ctx)
		}
		r.strike(random.IntN(400), app, trigger.Lane, proxies[victim], restarts[victim])
		time.Sleep(4 * time.Millisecond) // paces the run over several leases
	}
	r.redis.ConfigSet(ctx, "maxmemory", "0")
	for _, proxy := range proxies {
		proxy.Resume()
	}
	eventually(t, "every change to be applied", w.settled)
	r.awaitRest()
	t.Log("leases expired:", strings.Count(r.logs.String(), "A lease expired"))
}

// strike causes a fault for a low roll of the dice.
func (r *rig) strike(dice int, app string, lane Lane, proxy *testbed.Proxy, restart wake.Signal) {
	ctx := r.t.Context()
	switch dice {
	case 0:
		proxy.Hang()
	case 1:
		proxy.Cut()
	case 2, 3:
		proxy.Resume()
	case 4:
		restart.Raise()
	case 5:
		_, _ = r.inspector().DeleteAllPendingTasks(string(lane))
	case 6:
		_, _ = r.inspector().ArchiveAllPendingTasks(string(lane))
	case 7, 8:
		r.redis.Set(ctx, recordKey(app), "garbage", 0)
	case 9:
		r.redis.ScriptFlush(ctx)
	case 10:
		r.redis.ClientKillByFilter(ctx, "TYPE", "pubsub")
	case 11:
		r.redis.ConfigSet(ctx, "maxmemory", "1")
	default:
		if dice < 60 {
			r.redis.ConfigSet(ctx, "maxmemory", "0")
		}
	}
}
