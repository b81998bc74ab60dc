package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	kwatch "k8s.io/apimachinery/pkg/watch"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/internal/watch"
)

const (
	labelReplica = "oars/scheduler-replica"
	// annotationClusters holds a replica's assignment: a JSON object from server to term.
	annotationClusters = "oars/clusters"
	// annotationPresent says that a replica's presence shows in Redis, or with presenceCutOff that it should and does not.
	annotationPresent = "oars/present"
	presenceCutOff    = "cut-off"
	requestLimit      = 5 * time.Second
)

func leaseOf(replica string) string { return leaderLease + "-" + replica }

// replicas keeps this replica's Lease, and follows those of all. The leader writes each replica's
// clusters on its Lease, and deletes the Lease of one that has died or no longer renews it.
type replicas struct {
	leases     coordination.LeaseInterface
	name       string
	log        *slog.Logger
	presence   *presence
	watch      *watch.Guarded
	controller cache.Controller

	mu    sync.Mutex
	known map[string]replica // by the name of the Lease
}

type replica struct {
	lease    *coordinationv1.Lease
	clusters assignment
	// heard is when this process saw the Lease renewed, so that no two clocks are compared.
	heard time.Time
	// cutOff is the replica's own word that it cannot reach Redis.
	cutOff bool
}

func newReplicas(leases coordination.LeaseInterface, client *redis.Client, name string, log *slog.Logger, reassigned func()) *replicas {
	r := &replicas{leases: leases, name: leaseOf(name), log: log, presence: newPresence(client, leaseOf(name)), known: map[string]replica{}}
	r.watch = watch.Guard(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = labelReplica
			return leases.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (kwatch.Interface, error) {
			options.LabelSelector = labelReplica
			return leases.Watch(ctx, options)
		},
	}, 0)
	changed := func(obj any, exists bool) {
		if last, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = last.Obj
		}
		if lease, ok := obj.(*coordinationv1.Lease); ok && r.note(lease, exists) {
			reassigned()
		}
	}
	_, r.controller = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: r.watch, ObjectType: new(coordinationv1.Lease),
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(obj any) { changed(obj, true) },
			UpdateFunc: func(_, obj any) { changed(obj, true) },
			DeleteFunc: func(obj any) { changed(obj, false) },
		},
	})
	return r
}

// note takes in a Lease, and reports whether this replica's own assignment changed.
func (r *replicas) note(lease *coordinationv1.Lease, exists bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	was, next := r.known[lease.Name], replica{lease: lease, heard: time.Now(), cutOff: lease.Annotations[annotationPresent] == presenceCutOff}
	delete(r.known, lease.Name)
	if exists {
		if was.lease != nil && was.lease.Spec.RenewTime.Equal(lease.Spec.RenewTime) {
			next.heard = was.heard
		}
		if json.Unmarshal([]byte(lease.Annotations[annotationClusters]), &next.clusters) != nil {
			next.clusters = nil // The leader assigns anew what nobody can read.
		}
		r.known[lease.Name] = next
	}
	return lease.Name == r.name && !maps.Equal(was.clusters, next.clusters)
}

func (r *replicas) own() assignment {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.known[r.name].clusters
}

func (r *replicas) awaitListed(ctx context.Context) bool { return await(ctx, r.controller.HasSynced) }

// ready returns nil once a leader has dealt with this replica, so that its mirrors are known.
func (r *replicas) ready() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known[r.name].clusters == nil {
		return errors.New("no leader has assigned this replica its clusters yet")
	}
	return nil
}

// run renews this replica's Lease until ctx ends, and then deletes it.
func (r *replicas) run(ctx context.Context) {
	go r.controller.RunWithContext(ctx)
	announced := wake.New()
	go r.presence.announce(ctx, announced)
	for pause := renewEvery; wake.Tick(ctx, pause, announced); {
		err := r.renew(ctx)
		if err != nil && pause == renewEvery && ctx.Err() == nil {
			r.log.Warn("this scheduler will lose its clusters", "error", err)
		}
		if pause = renewEvery; err != nil {
			pause = retryPeriod
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestLimit)
	defer cancel()
	if err := r.leases.Delete(ctx, r.name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		r.log.Warn("this scheduler's clusters will move only when its Lease expires", "error", err)
	}
}

func (r *replicas) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{RenewTime: ptr.To(metav1.NowMicro())}}
	if present := r.presence.annotation(); present != "" {
		lease.Annotations = map[string]string{annotationPresent: present}
	}
	err := r.patch(ctx, r.name, lease)
	if apierrors.IsNotFound(err) {
		lease.Name, lease.Labels = r.name, map[string]string{labelReplica: "true"}
		lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = &r.name, ptr.To(int32(leaseDuration/time.Second))
		_, err = r.leases.Create(ctx, lease, metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("renewing Lease %s: %w", r.name, err)
	}
	return nil
}

func (r *replicas) patch(ctx context.Context, name string, change *coordinationv1.Lease) error {
	body, err := json.Marshal(change)
	if err != nil {
		return err
	}
	_, err = r.leases.Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{})
	return err
}

// assign, on the leader, spreads the servers over the living replicas. Its writes carry the
// resourceVersion that it saw, so a leader with an old view changes nothing.
func (r *replicas) assign(ctx context.Context, servers []string) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	r.mu.Lock()
	known := maps.Clone(r.known)
	r.mu.Unlock()

	living, latest := map[string]assignment{}, int64(0)
	for name, rep := range known {
		for _, term := range rep.clusters {
			latest = max(latest, term)
		}
		if name == r.name || time.Since(rep.heard) <= leaseDuration && !r.presence.gone(name, rep) {
			living[name] = rep.clusters
			continue
		}
		stale := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &rep.lease.ResourceVersion}}
		if err := r.leases.Delete(ctx, name, stale); err != nil && !apierrors.IsNotFound(err) {
			return unlessConflict(err)
		}
		r.log.Warn("a scheduler has died, lost Redis, or stopped renewing its Lease", "lease", name, "clusters", len(rep.clusters))
	}
	for name, clusters := range spread(servers, living, max(time.Now().UnixMilli(), latest+1)) {
		if living[name] != nil && maps.Equal(living[name], clusters) {
			continue
		}
		text, err := json.Marshal(clusters)
		if err != nil {
			return err
		}
		meta := metav1.ObjectMeta{ResourceVersion: known[name].lease.ResourceVersion, Annotations: map[string]string{annotationClusters: string(text)}}
		if err := r.patch(ctx, name, &coordinationv1.Lease{ObjectMeta: meta}); err != nil {
			return unlessConflict(err)
		}
	}
	return nil
}

// unlessConflict drops the errors of a view that is a moment old. The next round has a newer one.
func unlessConflict(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
