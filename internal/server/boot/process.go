package boot

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/redis/go-redis/v9"
	"k8s.io/apimachinery/pkg/util/validation"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/argocd/controller"
	"github.com/oars-cd/oars/internal/argocd/line"
	"github.com/oars-cd/oars/internal/argocd/uicache"
	"github.com/oars-cd/oars/internal/config/fleet"
	"github.com/oars-cd/oars/internal/config/pause"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/events"
	"github.com/oars-cd/oars/internal/reconcile/rollout"
	"github.com/oars-cd/oars/internal/server/report"
	"github.com/oars-cd/oars/internal/server/tracing"
	"github.com/oars-cd/oars/internal/server/web"
	"github.com/oars-cd/oars/internal/store/cache"
	"github.com/oars-cd/oars/internal/store/redisconn"
	"github.com/oars-cd/oars/internal/store/seal"
	"github.com/oars-cd/oars/internal/version"
	"github.com/oars-cd/oars/queue"
)

// Process holds the connections and services of a running scheduler or worker.
type Process struct {
	// Name is the host's, with a suffix that is new in each run.
	Name        string
	Log         *slog.Logger
	Metrics     *prometheus.Registry
	Live, Ready web.Probe
	// Mux serves the --listen address.
	Mux *http.ServeMux

	Fleet            fleet.Fleet
	Clusters         *cluster.Pool
	Applications     *api.Client
	Settings         *settings.Store
	Pauses           *pause.Watcher
	Rollouts         *rollout.Watcher
	ArgoCDController *controller.Watch
	Sealer           *seal.Sealer
	Events           *events.Recorder
	RedisConfig      redisconn.Config
	Redis            *redis.Client
	Cache            *cache.Cache
	RedisMemory      *cache.Monitor
	Queue            *queue.Queue
	// ArgoCD is nil without --argocd-redis.
	ArgoCD *uicache.Cache

	flags   *Flags
	local   *cluster.Cluster
	serving atomic.Bool
	// tuning is the data of argocd-cmd-params-cm at the start, or nil if there was none.
	tuning       map[string]string
	installation line.Installation
	// lifetime outlasts the command's context, so that what is draining still has these services.
	lifetime    context.Context
	end         context.CancelFunc
	services    sync.WaitGroup
	stopTracing func()
}

// Start checks the flags, opens the port and connects to all that the process needs. Its error
// names the one thing that is wrong. Close must follow a Start that succeeded.
func Start(ctx context.Context, flags *Flags) (_ *Process, err error) {
	p := &Process{Name: uniqueName(), flags: flags, Metrics: prometheus.NewRegistry()}
	p.lifetime, p.end = context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			p.end()
		}
	}()
	// Until the process serves, a signal need wait for nothing.
	defer context.AfterFunc(ctx, p.end)()
	for _, step := range []func() error{flags.check, p.openLog, p.listen, p.tune, p.configure, p.openArgoCD, p.connect} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *Process) openLog() (err error) {
	p.Log, err = newLogger(p.flags.LogLevel, p.flags.LogFormat)
	return err
}

func (p *Process) kubeconfig() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = p.flags.Kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: give --kubeconfig, or run in a pod")
	} else if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	return config, nil
}

func (p *Process) configure() (err error) {
	if p.flags.Profiling {
		p.Mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		p.Mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	} else {
		runtime.MemProfileRate = 0
	}
	p.warnOfUnknownVariables(os.Environ())
	if p.Fleet, err = fleet.New(p.flags.Namespace, p.flags.ApplicationNamespaces); err != nil {
		return fmt.Errorf("--application-namespaces: %w", err)
	}
	p.Fleet = p.Fleet.Adopting(p.flags.Adopt)
	if p.RedisConfig, err = redisconn.Parse(p.flags.Redis); err != nil {
		return fmt.Errorf("--redis: %w", err)
	}
	if p.flags.RedisPassword != "" {
		p.RedisConfig = p.RedisConfig.WithPassword(p.flags.RedisPassword)
	}

	config, err := p.kubeconfig()
	if err != nil {
		return err
	}
	p.Clusters = cluster.NewPool(config, cluster.Options{Logger: p.Log, Registerer: p.Metrics, Timeout: p.flags.RequestTimeout})
	if p.local, err = p.Clusters.Local(); err != nil {
		return fmt.Errorf("--kubeconfig: %w", err)
	}
	if p.Applications, err = api.NewClient(p.local.Config, p.local.HTTP); err != nil {
		return err
	}
	p.Events, err = events.NewRecorder(p.local.Config, p.local.HTTP, events.Options{
		Enabled: p.flags.Events, Logger: p.Log, Registerer: p.Metrics,
		Labels: func(app *api.Application) map[string]string { return p.Settings.Current().EventLabels(app) },
	})
	return err
}

func (p *Process) listen() error {
	p.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "oars_build_info", Help: "Always 1, with the version as a label.",
			ConstLabels: prometheus.Labels{"version": version.String()}}, func() float64 { return 1 }))
	p.Ready.Add("process", func() error {
		if !p.serving.Load() {
			return errors.New("starting or stopping")
		}
		return nil
	})
	p.Mux = web.NewMux(&p.Live, &p.Ready, p.Metrics)
	return p.Listen("listen", p.flags.Listen, p.Mux)
}

// Listen serves a handler at the address that a flag gives, until the process ends.
func (p *Process) Listen(flag, address string, handler http.Handler) error {
	if err := web.Serve(p.lifetime, address, handler, p.Log); err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	return nil
}

func (p *Process) connect() (err error) {
	if err := p.Await(p.readRedisPassword); err != nil {
		return err
	}
	p.Redis = p.RedisConfig.Open()
	namespace := p.flags.Namespace
	if p.Settings, err = settings.NewStore(p.local.Config, p.local.HTTP, namespace, p.Log); err != nil {
		return err
	}
	p.Settings.OnChange(func(_, next *settings.Settings) {
		var servers []string
		for _, c := range next.Clusters() {
			servers = append(servers, c.Server)
		}
		p.Clusters.Retain(servers)
	})
	pauses, err := pause.NewClient(p.local.Config, p.local.HTTP, namespace)
	if err != nil {
		return err
	}
	rollouts, err := rollout.NewClient(p.local.Config, p.local.HTTP, namespace)
	if err != nil {
		return err
	}
	// The API server can go away at any of these, and each leaves nothing behind if it fails.
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { return redisconn.Check(ctx, p.Redis) },
		func(ctx context.Context) error { return p.Applications.Check(ctx, namespace, p.Fleet.Watched()) },
		func(context.Context) (err error) {
			p.Sealer, err = seal.Keep(p.lifetime, p.local.Config, p.local.HTTP, namespace, p.Log)
			return err
		},
		p.findLine,
		func(context.Context) error { return p.Settings.Start(p.lifetime) },
		func(context.Context) (err error) {
			p.Pauses, err = pauses.Watch(p.lifetime)
			return err
		},
		func(context.Context) (err error) {
			p.Rollouts, err = rollouts.Watch(p.lifetime, p.Fleet, p.Log)
			return err
		},
		func(ctx context.Context) (err error) {
			p.ArgoCDController, err = controller.Start(ctx, p.lifetime, p.local.Dynamic, namespace, p.Log)
			return err
		},
	} {
		if err := p.Await(step); err != nil {
			return err
		}
	}
	p.Cache = cache.New(p.Redis, p.Sealer)
	p.RedisMemory = cache.NewMonitor(p.Cache, p.Log, p.Metrics)
	var tracer queue.Tracer
	if tracer, p.stopTracing, err = tracing.Start(p.lifetime, "oars-"+p.flags.set.Name(), p.Name, p.Log); err != nil {
		p.Log.Error("no traces are sent", "error", err) // That is no reason to stop deploying.
	}
	p.Queue = queue.New(queue.Options{Connect: p.RedisConfig.Open, Lease: p.flags.Lease, Logger: p.Log, Registerer: p.Metrics, Tracer: tracer})
	leases, err := coordination.NewForConfigAndClient(p.local.Config, p.local.HTTP)
	if err != nil {
		return err
	}
	p.Metrics.MustRegister(report.StaleCollector{Leases: leases.Leases(namespace), Queue: p.Queue})
	p.followLine()
	p.Live.Add("settings", p.Settings.Alive)
	p.Metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "oars_settings_fallback", Help: "1 while argocd-cm is missing or invalid, and its last good copy is in force.",
	}, func() float64 {
		if p.Settings.Current().Fallback != nil {
			return 1
		}
		return 0
	}))
	return nil
}

// Serve runs the process's main loop, which must return soon after ctx ends.
func (p *Process) Serve(ctx context.Context, run func(context.Context) error) error {
	p.services.Go(func() { p.Queue.Maintain(p.lifetime) })
	p.services.Go(func() { p.RedisMemory.Run(p.lifetime) })
	p.services.Go(func() { p.Events.Run(p.lifetime) })
	p.services.Go(p.watchProbes)
	p.logTuning()
	p.serving.Store(true)
	p.Log.Info("started", "name", p.Name, "version", version.String(), "namespace", p.flags.Namespace, "redis", p.RedisConfig.String(), "listen", p.flags.Listen)
	defer context.AfterFunc(ctx, func() {
		p.serving.Store(false)
		p.Log.Info("stopping")
	})()
	return run(ctx)
}

// Close stops the services, Redis last.
func (p *Process) Close() {
	p.end()
	p.services.Wait()
	p.stopTracing()
	p.Clusters.Close()
	p.Queue.Close()
	if p.ArgoCD != nil {
		p.ArgoCD.Close()
	}
	_ = p.Redis.Close() // Nothing is left to write.
}

func uniqueName() string {
	suffix := strings.ToLower(rand.Text()[:5])
	host, _ := os.Hostname() // Without it the suffix serves alone.
	host, _, _ = strings.Cut(strings.ToLower(host), ".")
	if len(validation.IsDNS1123Label(host)) > 0 {
		return suffix
	}
	return host + "-" + suffix
}
