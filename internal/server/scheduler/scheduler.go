// Package scheduler turns everything that can call for work on an Application into a queue trigger.
//
// Every replica watches the Applications and the settings, holds a Lease of its own, and mirrors
// the clusters that are assigned to it. One replica, the leader, also raises the triggers that come
// from Applications, settings, repositories and time, and makes the assignments. A new leader, or
// one that finds Redis without its data, triggers every Application, so no trigger needs to outlive
// either.
//
// This package never writes an Application.
package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/argocd/controller"
	argometrics "github.com/oars-cd/oars/internal/argocd/metrics"
	"github.com/oars-cd/oars/internal/argocd/uicache"
	"github.com/oars-cd/oars/internal/config/fleet"
	"github.com/oars-cd/oars/internal/config/pause"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/events"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/store/cache"
	"github.com/oars-cd/oars/internal/store/seal"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/queue"
)

// Options holds what a Scheduler is made of.
type Options struct {
	// Name tells this replica from the others, and from its own earlier runs. It is a DNS label.
	Name         string
	Fleet        fleet.Fleet
	Applications *api.Client
	Settings     *settings.Store
	Pauses       *pause.Watcher
	Stock        *controller.Watch
	Clusters     *cluster.Pool
	// Sources must wait for a listing to its end.
	Sources     *source.Store
	Queue       *queue.Queue
	Redis       *redis.Client
	RedisMemory *cache.Monitor
	Sealer      *seal.Sealer
	Events      *events.Recorder
	// ArgoCD is nil unless argocd-server's keys are to be written.
	ArgoCD      *uicache.Cache
	ArgoMetrics argometrics.Options
	// Loops run while this replica leads.
	Loops []Loop
	// Follower may be nil.
	Follower Follower

	// PollInterval, unless zero, replaces the settings' timeout.reconciliation.
	PollInterval time.Duration
	// ResyncInterval is how often each Application is checked though nothing has changed.
	ResyncInterval time.Duration

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// Loop is a feature's work as leader, which lasts until ctx ends. trigger never waits, and loses nothing.
type Loop func(ctx context.Context, trigger func(...queue.Trigger))

// Scheduler is one replica.
type Scheduler struct {
	opts     Options
	log      *slog.Logger
	metrics  *metrics
	leases   coordination.LeaseInterface
	apps     *applications
	replicas *replicas
	mirrors  *mirrors
	watchdog watchdog
	// term is set while this replica leads.
	term   atomic.Pointer[term]
	leader atomic.Pointer[string]
}

// New returns a Scheduler. It does no I/O.
func New(opts Options) (*Scheduler, error) {
	local, err := opts.Clusters.Local()
	if err != nil {
		return nil, err
	}
	client, err := coordination.NewForConfigAndClient(local.Config, local.HTTP)
	if err != nil {
		return nil, fmt.Errorf("making a client for Leases: %w", err)
	}
	s := &Scheduler{opts: opts, log: opts.Logger, metrics: newMetrics(opts.Registerer, opts.Pauses), leases: client.Leases(opts.Fleet.Namespace())}
	s.apps = newApplications(opts.Applications, opts.Fleet, func(old, app *api.Application) {
		if app == nil && old != nil {
			s.mirrors.deleted(old.ID())
			s.metrics.syncs.Forget(old.ID())
		}
		s.tellFollower(old, app)
		if t := s.term.Load(); t != nil {
			t.applicationChanged(old, app)
		}
	})
	s.mirrors = newMirrors(s)
	s.replicas = newReplicas(s.leases, opts.Redis, opts.Name, s.log, s.mirrors.changed.Raise)

	if opts.Registerer != nil {
		s.exportHolds()
		opts.Registerer.MustRegister(newOrphanCounts(s), newOwnershipGauges(s), newUnsettledGauges(s.owned), s.metrics.syncs,
			argometrics.NewApplications(opts.ArgoMetrics, s.owned), argometrics.NewClusters(opts.ArgoMetrics, s.mirrored))
	}
	opts.Stock.OnChange(func(running controller.Running) {
		if t := s.term.Load(); t != nil && running == "" {
			t.triggerAll("Argo CD's own controller has stopped")
		}
	})
	opts.Settings.OnChange(func(old, next *settings.Settings) {
		s.mirrors.changed.Raise()
		if t := s.term.Load(); t != nil {
			t.settingsChanged(old, next)
		}
	})
	opts.Pauses.OnChange(func(old, next pause.Set) {
		if t := s.term.Load(); t != nil {
			t.pausesChanged(old, next)
		}
	})
	opts.Queue.OnGeneration(func(string) {
		s.mirrors.reset()
		if t := s.term.Load(); t != nil {
			t.triggerAll("Redis has a new generation")
		}
	})
	return s, nil
}

// Join creates this replica's Lease, which shows that it may use Leases at all.
func (s *Scheduler) Join(ctx context.Context) error { return s.replicas.renew(ctx) }

// Run works until ctx ends. It then gives up its leadership and its clusters, so that another
// replica takes them at once.
func (s *Scheduler) Run(ctx context.Context) error {
	var all sync.WaitGroup
	defer all.Wait()
	all.Go(func() { s.apps.run(ctx) })
	all.Go(func() { s.replicas.run(ctx) })
	if !s.apps.awaitListed(ctx) || !s.replicas.awaitListed(ctx) {
		return nil
	}
	all.Go(func() { s.mirrors.run(ctx) })
	all.Go(func() { s.publishMirrors(ctx) })
	all.Go(func() { s.publishClusterInfo(ctx) })
	// After a crash, the first try for the Lease should know that its holder is dead.
	judged := wake.New()
	all.Go(func() { s.noticeDeaths(ctx, judged) })
	wake.Sleep(ctx, requestLimit, judged)
	return s.campaign(ctx)
}

// Ready returns nil once this replica could lead, and the cluster that it runs in is mirrored.
// Another cluster that cannot be reached is the problem of its own Applications alone.
func (s *Scheduler) Ready() error {
	if !s.apps.listed() {
		return fmt.Errorf("the Applications are not listed yet: %w", s.apps.watch.Fresh())
	}
	if err := s.replicas.ready(); err != nil {
		return err
	}
	return s.mirrors.ready()
}

// Alive returns an error that names any loop which has stopped making progress.
func (s *Scheduler) Alive() error {
	return errors.Join(s.apps.watch.Alive(), s.replicas.watch.Alive(), s.watchdog.alive(time.Now()), s.mirrors.alive())
}
