package scheduler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/oars-cd/oars/internal/server/report"
)

// A standby looks at the Lease every one to 2.2 s. So it leads within 2.2 s of a clean stop, a second
// more of a crash, and leaseDuration plus 4.4 s of a leader's silence. A leader that cannot renew gives
// up after at most renewEvery plus renewDeadline, and one that was replaced at its next renewal.
const (
	leaderLease   = report.LeaderLease
	leaseDuration = 12 * time.Second
	renewEvery    = 4 * time.Second
	renewDeadline = 7 * time.Second
	retryPeriod   = time.Second
)

// campaign leads whenever it is elected, until ctx ends. A replica that loses the Lease becomes a
// standby and keeps its mirrors: two leaders for a moment only raise some triggers twice.
func (s *Scheduler) campaign(ctx context.Context) error {
	// oneTerm keeps a term from beginning before the last has ended.
	var oneTerm sync.Mutex
	config := leaderelection.LeaderElectionConfig{
		Name: leaderLease, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnNewLeader: func(name string) { s.leader.Store(&name) },
			OnStartedLeading: func(ctx context.Context) {
				oneTerm.Lock()
				defer oneTerm.Unlock()
				s.lead(ctx)
			},
			OnStoppedLeading: func() {},
		},
	}
	for ctx.Err() == nil {
		election, stepDown := context.WithCancel(ctx)
		config.Lock = &leaderLock{died: s.replicas.died, stepDown: stepDown, Interface: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: s.opts.Fleet.Namespace(), Name: leaderLease},
			Client:     oneNamespace{s.leases},
			LockConfig: resourcelock.ResourceLockConfig{Identity: s.opts.Name},
		}}
		elector, err := leaderelection.NewLeaderElector(config)
		if err != nil {
			stepDown()
			return fmt.Errorf("setting up leader election: %w", err)
		}
		elector.Run(election)
		stepDown()
	}
	oneTerm.Lock()
	defer oneTerm.Unlock()
	return nil
}

// leaderLock is the leader's Lease as the elector is to see it.
type leaderLock struct {
	resourcelock.Interface
	died     func(identity string) bool
	stepDown func()
	renewed  time.Time
}

var errReplaced = errors.New("another scheduler has taken over")

// Get shows the Lease of a dead holder as free. The write that takes it fails if it was renewed meanwhile.
//
// A leader can be taken for dead and replaced while it works. The elector would lead on until renewDeadline,
// and if it stopped before its next renewal it would release its successor's Lease.
func (l *leaderLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && !l.renewed.IsZero() && record.HolderIdentity != l.Identity() {
		l.stepDown()
		return nil, nil, errReplaced
	}
	if err == nil && l.died(record.HolderIdentity) {
		record.HolderIdentity = ""
	}
	return record, raw, err
}

// Update leaves out most renewals. The elector has one period for them and for a standby's tries,
// which must be frequent.
func (l *leaderLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	began := time.Now()
	if record.HolderIdentity == l.Identity() && began.Sub(l.renewed) < renewEvery-retryPeriod/2 {
		return nil
	}
	err := l.Interface.Update(ctx, record)
	if err == nil {
		l.renewed = began
	}
	return err
}

type oneNamespace struct{ leases coordination.LeaseInterface }

func (o oneNamespace) Leases(string) coordination.LeaseInterface { return o.leases }

func (s *Scheduler) lead(ctx context.Context) {
	s.log.Info("leading", "replica", s.opts.Name)
	s.metrics.leader.Set(1)
	t := newTerm(ctx, s)
	s.term.Store(t)
	t.triggerAll("a new leader")

	var loops sync.WaitGroup
	loops.Go(func() { t.outbox.run(ctx) })
	loops.Go(func() { t.keepGroups(ctx) })
	loops.Go(func() { t.resync(ctx) })
	loops.Go(func() { t.refreshHard(ctx) })
	loops.Go(func() { t.poller.pollRemotes(ctx) })
	loops.Go(func() { t.labelVersions(ctx) })
	loops.Go(func() { t.assignClusters(ctx) })
	loops.Go(func() { t.followPushes(ctx) })
	loops.Go(func() { t.keepArgoCDKeys(ctx) })
	for _, loop := range s.opts.Loops {
		loops.Go(func() { loop(ctx, t.outbox.trigger) })
	}
	loops.Wait()

	s.term.Store(nil)
	s.metrics.leader.Set(0)
	s.log.Info("no longer leading", "replica", s.opts.Name)
}
