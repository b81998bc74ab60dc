package scheduler

import (
	"context"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/argocd/uicache"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/queue"
)

const (
	// argoCDEvery is how often the leader looks whether Argo CD's Redis has lost its data.
	argoCDEvery = 2 * time.Second
	// clusterInfoEvery is Argo CD's own interval.
	clusterInfoEvery = 10 * time.Second
	// renewKeysEvery is also how long a key that was evicted stays missing, unless someone asks for it.
	renewKeysEvery = 5 * time.Minute
)

// keepArgoCDKeys renews the Applications' keys in Argo CD's Redis, with no task, and has workers write
// again those that are lost.
func (t *term) keepArgoCDKeys(ctx context.Context) {
	cache := t.opts.ArgoCD
	if cache == nil {
		return
	}
	// A new leader triggers every Application, which renews its keys.
	renewed := time.Now()
	for last, more := int64(0), true; more; more = wake.Tick(ctx, argoCDEvery, nil) {
		count, err := cache.Count(ctx, t.opts.Fleet.Namespace())
		switch {
		case err != nil:
			continue // The cache has logged it.
		case count > 1 && count <= last:
			t.refillUICache(t.uiApplications(), "Argo CD's Redis went back to an earlier state")
		case count <= last:
			renewed = time.Time{}
		}
		last = count
		if time.Since(renewed) > renewKeysEvery && t.renewKeys(ctx) == nil {
			renewed = time.Now()
		}
	}
}

// uiApplications returns, by instance name, the Applications that should have keys.
func (t *term) uiApplications() map[string]*api.Application {
	apps := map[string]*api.Application{}
	for app := range t.owned {
		if app.Status.Sync.Status != "" {
			apps[app.InstanceName(t.opts.Fleet.Namespace())] = app
		}
	}
	return apps
}

func (t *term) renewKeys(ctx context.Context) error {
	apps := t.uiApplications()
	instances := make([]string, 0, len(apps))
	for instance := range apps {
		instances = append(instances, instance)
	}
	lacking, err := t.opts.ArgoCD.Renew(ctx, instances)
	lost := map[string]*api.Application{}
	for _, instance := range lacking {
		// argocd-server answers for these from the status.
		if app := apps[instance]; app.DeletionTimestamp == nil && app.Status.Condition(api.InvalidSpecError)+app.Status.Condition(api.UnknownError) == "" {
			lost[instance] = app
		}
	}
	t.refillUICache(lost, "Argo CD's Redis has lost keys")
	return err
}

func (t *term) refillUICache(apps map[string]*api.Application, why string) {
	if len(apps) == 0 {
		return
	}
	t.log.Warn("Applications will be written to Argo CD's Redis again", "applications", len(apps), "cause", why)
	triggers := make([]queue.Trigger, 0, len(apps))
	for _, app := range apps {
		triggers = append(triggers, queue.Trigger{App: app.ID(), Reason: reason.Show, Detail: why, Lane: queue.Resync})
	}
	t.outbox.trigger(triggers...)
}

// publishClusterInfo writes the info of the clusters that this replica mirrors and, on the leader, of
// those that nobody does. It leaves that to Argo CD's own controller while it runs.
func (s *Scheduler) publishClusterInfo(ctx context.Context) {
	if s.opts.ArgoCD == nil {
		return
	}
	for wait := argoCDEvery; wake.Sleep(ctx, wait, nil); wait = clusterInfoEvery {
		_ = s.opts.ArgoCD.PutClusters(ctx, s.clusterInfo(time.Now())) // The cache has logged it.
	}
}

func (s *Scheduler) clusterInfo(now time.Time) map[string]uicache.ClusterInfo {
	current, leads := s.opts.Settings.Current(), s.term.Load() != nil
	if len(s.replicas.own()) == 0 && !leads || s.opts.Stock.Running() != "" {
		return nil
	}
	users, assigned := map[string]int{}, map[string]bool{}
	for _, app := range s.apps.all() {
		_, inProject := current.Project(app.Spec.ProjectName())
		if c, err := current.Cluster(app.Spec.Destination); err == nil && inProject && s.opts.Fleet.Covers(app.Namespace) {
			users[c.Server]++
		}
	}
	for _, clusters := range s.replicas.assignments() {
		for server := range clusters {
			assigned[server] = true
		}
	}
	infos := s.mirrors.describe(users, now)
	for _, c := range current.Clusters() {
		if _, mirrored := infos[c.Server]; !mirrored && leads && !assigned[c.Server] && !c.Skipped {
			infos[c.Server] = uicache.DescribeCluster(users[c.Server], nil, nil, now)
		}
	}
	return infos
}

// unhealthy gives the command line the health that a status leaves to the tree.
func (s *Scheduler) unhealthy(ctx context.Context, id string) (map[api.Key]api.Health, error) {
	app := s.apps.get(id)
	if s.opts.ArgoCD == nil || app == nil || app.Status.ResourceHealthSource != api.HealthInTree || app.Status.Sync.Status == "" {
		return nil, nil
	}
	health, err := s.opts.ArgoCD.Health(ctx, app.InstanceName(s.opts.Fleet.Namespace()))
	for key, h := range health {
		if h.Status == api.Healthy {
			delete(health, key)
		}
	}
	return health, err
}
