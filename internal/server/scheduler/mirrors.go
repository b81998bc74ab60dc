package scheduler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"sync"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/argocd/uicache"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/events"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/statecache/mirror"
)

// mirrorRetry is how soon a mirror that could not start, or that stopped, is started again.
const mirrorRetry = 5 * time.Second

// spareWatches is how many idle kinds a scheduler watches. Each takes about 40 KiB.
const spareWatches = 1000

// headStart is the longest that a mirror's other kinds wait for the kinds in use of all clusters.
const headStart = 5 * time.Second

// mirrors runs a mirror for each cluster that is assigned to this replica.
type mirrors struct {
	*Scheduler
	shared    *mirror.Metrics
	spare     mirror.SpareWatches
	headStart *mirror.HeadStart
	changed   wake.Signal

	mu      sync.Mutex
	running map[string]*runningMirror // by server
	// unstarted holds, by server, why an assigned cluster has no mirror.
	unstarted map[string]error
	// warm is set once the replica has been ready. A mirror that restarts later does not make it
	// unready, since workers rebuild meanwhile.
	warm bool
}

type runningMirror struct {
	*mirror.Mirror
	spec mirrorSpec
	stop context.CancelFunc
	done chan struct{}
}

// mirrorSpec holds what a mirror reads only when it starts. A change restarts it, which lists the whole cluster again.
type mirrorSpec struct {
	term                       int64
	cluster                    settings.Cluster
	tracking                   settings.Tracking
	resources                  settings.Resources
	resourceLabels, nodeLabels []string
}

func specOf(term int64, c settings.Cluster, s *settings.Settings) mirrorSpec {
	c.Name, c.Project, c.Digest = "", "", ""
	// With respectRBAC, the credentials decide which kinds there are. Another CA or proxy can mean another cluster.
	if tls := c.Config.TLS; !s.Resources.RespectRBAC {
		c.Config = settings.ClusterConfig{ProxyURL: c.Config.ProxyURL, TLS: settings.ClusterTLS{ServerName: tls.ServerName, CAData: tls.CAData}}
	}
	resources := s.Resources
	resources.Overrides = nil
	return mirrorSpec{term, c, s.Tracking, resources, s.Labels.Resource, s.Labels.Node}
}

func (s mirrorSpec) equal(other mirrorSpec) bool { return reflect.DeepEqual(s, other) }

func newMirrors(s *Scheduler) *mirrors {
	return &mirrors{Scheduler: s, shared: mirror.NewMetrics(s.opts.Registerer), spare: make(mirror.SpareWatches, spareWatches),
		headStart: mirror.NewHeadStart(headStart), changed: wake.New(), running: map[string]*runningMirror{}}
}

func (m *mirrors) run(ctx context.Context) {
	for more := true; more; more = wake.Tick(ctx, mirrorRetry, m.changed) {
		m.reconcile(ctx, m.replicas.own(), m.opts.Settings.Current())
	}
	m.reconcile(ctx, nil, m.opts.Settings.Current())
}

func (m *mirrors) reconcile(ctx context.Context, assigned assignment, current *settings.Settings) {
	defer m.watchdog.begin("starting and stopping mirrors")()
	wanted := map[string]settings.Cluster{}
	for _, c := range current.Clusters() {
		if _, ok := assigned[c.Server]; ok {
			wanted[c.Server] = c
		}
	}

	for server, running := range m.snapshot() {
		c, ok := wanted[server]
		// With a broken argocd-cm no task runs, so the mirror is left as it is until that is mended.
		if ok && !running.ended() && (current.Invalid != nil || m.update(running, assigned[server], c, current)) {
			delete(wanted, server)
			continue
		}
		running.stop()
		<-running.done
		m.locked(func() { delete(m.running, server) })
		m.log.Info("stopped mirroring", "server", server)
	}
	unstarted := map[string]error{}
	for server, c := range wanted {
		if err := m.start(ctx, c, specOf(assigned[server], c, current), current); err != nil {
			m.log.Warn("a cluster cannot be mirrored", "server", server, "error", err)
			unstarted[server] = err
		}
	}
	m.locked(func() { m.unstarted = unstarted })
}

// update brings a running mirror in line with the settings, and reports whether that could be done.
func (m *mirrors) update(running *runningMirror, term int64, destination settings.Cluster, current *settings.Settings) bool {
	if !running.spec.equal(specOf(term, destination, current)) {
		return false
	}
	c, err := m.opts.Clusters.Get(destination)
	return err == nil && running.Update(c, current) == nil // A new start names the error.
}

// describe gives the info of each cluster that is assigned to this replica, by server. users counts
// their Applications.
func (m *mirrors) describe(users map[string]int, now time.Time) map[string]uicache.ClusterInfo {
	infos := map[string]uicache.ClusterInfo{}
	m.locked(func() {
		for server, err := range m.unstarted {
			infos[server] = uicache.DescribeCluster(users[server], nil, err, now)
		}
	})
	for server, running := range m.snapshot() {
		infos[server] = uicache.DescribeCluster(users[server], new(running.Status()), running.Trouble(), now)
	}
	return infos
}

func (m *mirrors) start(ctx context.Context, destination settings.Cluster, spec mirrorSpec, current *settings.Settings) error {
	if current.Invalid != nil {
		return current.Invalid
	}
	c, err := m.opts.Clusters.Get(destination)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(cluster.WithObserver(ctx, m.metrics.work.Requests(nil)))
	running := &runningMirror{spec: spec, stop: stop, done: make(chan struct{}), Mirror: mirror.New(mirror.Options{
		Cluster: c, Redis: m.opts.Redis, Sealer: m.opts.Sealer, Queue: m.opts.Queue, Settings: current,
		Owner: m.opts.Name, Term: spec.term, Metrics: m.shared, SpareWatches: m.spare, HeadStart: m.headStart, Logger: m.log,
		Apps:    func(id string) bool { return m.deploysTo(id, destination.Server) },
		Exists:  func(id string) bool { return m.apps.get(id) != nil },
		OnNoise: m.reportNoise, Trees: m.opts.ArgoCD != nil,
	})}
	m.locked(func() { m.running[destination.Server] = running })
	m.log.Info("mirroring", "server", destination.Server)
	go func() {
		defer close(running.done)
		if err := running.Run(ctx); err != nil && ctx.Err() == nil {
			m.log.Warn("a mirror stopped", "server", destination.Server, "error", err)
		}
	}()
	return nil
}

func (r *runningMirror) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (m *mirrors) deploysTo(id, server string) bool {
	app := m.apps.get(id)
	if app == nil || !m.opts.Fleet.Takes(app) {
		return false
	}
	c, err := m.opts.Settings.Current().Cluster(app.Spec.Destination)
	return err == nil && c.Server == server
}

func (m *mirrors) reportNoise(noise mirror.Noise) {
	if app := m.apps.get(noise.App); app != nil && m.ownershipOf(app, m.opts.Settings.Current()) == (ownership{}) {
		m.opts.Events.Warning(app, events.NoisyObject, fmt.Sprintf(
			"%s keeps changing at %q, so Oars looks at it less often (now after %s). Other objects are not delayed.",
			noise.Object.Describe(), noise.Field, noise.Delay))
	}
}

func (m *mirrors) deleted(app string) {
	for _, running := range m.snapshot() {
		running.Deleted(app)
	}
}

func (m *mirrors) reset() {
	for _, running := range m.snapshot() {
		running.Reset()
	}
}

func (m *mirrors) ready() (err error) {
	_, assigned := m.replicas.own()[api.InClusterServer]
	m.mu.Lock()
	defer m.mu.Unlock()
	if assigned && !m.warm && m.opts.Settings.Current().Invalid == nil {
		err = errors.New("the mirror of this cluster has not started")
		if local := m.running[api.InClusterServer]; local != nil {
			err = local.Ready()
		}
	}
	m.warm = err == nil
	return err
}

func (m *mirrors) alive() error {
	var stalls []error
	for server, running := range m.snapshot() {
		if err := running.Alive(); err != nil {
			stalls = append(stalls, fmt.Errorf("the mirror of %s: %w", server, err))
		}
	}
	return errors.Join(stalls...)
}

func (m *mirrors) snapshot() (running map[string]*runningMirror) {
	m.locked(func() { running = maps.Clone(m.running) })
	return running
}

func (m *mirrors) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}
