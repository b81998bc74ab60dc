// Command scheduler watches Applications, clusters and repositories, and queues the work that they
// call for.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	_ "github.com/oars-cd/oars/cmd/internal/slack"        // for fewer wake-ups
	_ "github.com/oars-cd/oars/cmd/internal/untranslated" // for a faster start
	"github.com/oars-cd/oars/internal/api"
	argometrics "github.com/oars-cd/oars/internal/argocd/metrics"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
	"github.com/oars-cd/oars/internal/server/boot"
	"github.com/oars-cd/oars/internal/server/dashboard"
	"github.com/oars-cd/oars/internal/server/hydrations"
	"github.com/oars-cd/oars/internal/server/pages"
	"github.com/oars-cd/oars/internal/server/report"
	"github.com/oars-cd/oars/internal/server/rollouts"
	"github.com/oars-cd/oars/internal/server/scheduler"
	"github.com/oars-cd/oars/internal/server/webhook"
	"github.com/oars-cd/oars/internal/store/reason"
)

type flags struct {
	boot.Flags
	install                      installFlags
	pollInterval, resyncInterval time.Duration
	webhookListen                string
	dashboardListen              string
	dashboard                    dashboard.Options
	argoMetrics                  argometrics.Options
}

func main() {
	var f flags
	command := &cobra.Command{
		Use:   "scheduler",
		Short: "Queue work for Oars' workers, and mirror live state for them",
		Long:  "A scheduler of Oars. Run two: one leads, and the other takes over if it stops.",
		RunE:  func(command *cobra.Command, _ []string) error { return run(command.Context(), &f) },
	}
	set := command.Flags()
	f.Add(set)
	set.DurationVar(&f.pollInterval, "poll-interval", 0, "how often each repository is listed; 0 takes timeout.reconciliation from argocd-cm, or 2m")
	set.DurationVar(&f.resyncInterval, "resync-interval", 30*time.Minute, "how often an Application is checked though nothing has changed")
	set.StringVar(&f.dashboardListen, "dashboard-listen", "", "`HOST:PORT` for the dashboard; off if empty")
	set.StringVar(&f.dashboard.Password, "dashboard-password", "", "`password` of the dashboard, which without one answers only on localhost; prefer the variable")
	set.BoolVar(&f.dashboard.Writable, "dashboard-writable", false, "let the dashboard sync, approve, roll back and pause; needs a password")
	set.StringVar(&f.webhookListen, "webhook-listen", "", "`HOST:PORT` for Git providers' webhooks, at /api/webhook; off if empty")
	f.argoMetrics.Add(set)
	f.install.add(set)
	boot.Main(command)
}

func run(ctx context.Context, f *flags) error {
	err := errors.Join(f.install.check(), f.argoMetrics.Check(),
		boot.AtLeast("poll-interval", f.pollInterval, 0), boot.AtLeast("resync-interval", f.resyncInterval, time.Second))
	if err != nil {
		return err
	}
	p, err := boot.Start(ctx, &f.Flags)
	if err != nil {
		return err
	}
	defer p.Close()

	sources, err := source.New(source.Options{Redis: p.Redis, Sealer: p.Sealer, MaxWait: -1, HostRequests: f.HostRequests, Logger: p.Log, Registerer: p.Metrics})
	if err != nil {
		return err
	}
	defer sources.Close()
	staged := &rollouts.Controller{Policies: p.Rollouts, Settings: p.Settings, Sources: sources, Events: p.Events, Logger: p.Log}
	branches := hydrations.New(hydration.Members{Redis: p.Redis, Sealer: p.Sealer}, func(to api.Destination) bool {
		cluster, _ := p.Settings.Current().Cluster(to) // A worker reports one that is unknown.
		return cluster.Skipped
	}, p.Log)
	p.Settings.OnChange(func(_, _ *settings.Settings) { branches.Retry(reason.Settings) })
	p.Queue.OnGeneration(func(string) { branches.Retry(reason.Resync) })
	s, err := scheduler.New(scheduler.Options{
		Name: p.Name, Fleet: p.Fleet, Applications: p.Applications, Settings: p.Settings, Clusters: p.Clusters,
		Pauses: p.Pauses, Sources: sources, Queue: p.Queue, Redis: p.Redis, RedisMemory: p.RedisMemory, Sealer: p.Sealer, Events: p.Events,
		ArgoCD: p.ArgoCD, Stock: p.ArgoCDController, ArgoMetrics: f.argoMetrics, Loops: []scheduler.Loop{staged.Lead, branches.Lead}, Follower: branches,
		PollInterval: f.pollInterval, ResyncInterval: f.resyncInterval, Logger: p.Log, Registerer: p.Metrics,
	})
	if err != nil {
		return err
	}
	staged.Fleet = s
	if err := f.install.start(ctx, p); err != nil {
		return err
	}
	if err := p.Await(s.Join); err != nil {
		return err
	}
	if err := serveOptional(ctx, p, s, f); err != nil {
		return err
	}
	p.Mux.Handle(report.Prefix, report.NewHandler(s.Report()))
	p.Metrics.MustRegister(p.Queue.DepthCollector(), staged)
	p.Ready.Add("queue", p.Queue.Ready)
	p.Ready.Add("scheduler", s.Ready)
	p.Live.Add("scheduler", s.Alive)
	go p.Settings.SaveLastGood(ctx)
	return p.Serve(ctx, s.Run)
}

// serveOptional opens the ports that were asked for.
func serveOptional(ctx context.Context, p *boot.Process, s *scheduler.Scheduler, f *flags) error {
	if f.dashboardListen != "" {
		site, err := pages.New(pages.Options{
			Namespace: f.Namespace, Scheduler: s, Settings: p.Settings.Current, Pauses: p.Pauses.Current, Policies: p.Rollouts.Current,
			Clusters: p.Clusters, Client: p.Applications, Cache: p.Cache, Events: p.Events, Writable: f.dashboard.Writable, Logger: p.Log,
		})
		if err != nil {
			return err
		}
		go site.Run(ctx)
		f.dashboard.Connect, f.dashboard.Queue, f.dashboard.Pages = p.RedisConfig.Open, p.Queue, site
		handler, err := dashboard.New(f.dashboard)
		if err != nil {
			return fmt.Errorf("--dashboard-writable: %w", err)
		}
		if err := p.Listen("dashboard-listen", f.dashboardListen, handler); err != nil {
			return err
		}
	}
	if f.webhookListen == "" {
		return nil
	}
	mux := http.NewServeMux()
	mux.Handle("/api/webhook", webhook.New(func() settings.WebhookSecrets { return p.Settings.Current().WebhookSecrets() }, s.Pushed))
	return p.Listen("webhook-listen", f.webhookListen, mux)
}
