package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kuberuntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/argocd/params"
	"github.com/oars-cd/oars/internal/cli/verify"
	"github.com/oars-cd/oars/internal/config/fleet"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/manifests/reposerver"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
)

const progressEvery = 5 * time.Second

var errReadOnly = errors.New("oars verify writes nothing")

type verifyFlags struct {
	set            *pflag.FlagSet
	selector       string
	parallel       int
	contexts       map[string]string
	namespaces     []string
	serverSideDiff bool
	repoServer     reposerver.Options
}

// verifier is one run of `oars verify`. All Applications share its clones, renderer and clusters.
type verifier struct {
	*session
	flags     *verifyFlags
	current   *settings.Settings
	rules     *compare.Rules
	evaluator *evaluate.Evaluator
	// sidecars names the plugin sidecars of the installed workers.
	sidecars []string
	// branches holds the Applications that are checked, by hydration.BranchOf.
	branches map[string][]*api.Application

	mu           sync.Mutex
	report       *verify.Report
	destinations map[string]func() (*surveyed, error)
}

func (p *program) verifyCommand() *cobra.Command {
	var f verifyFlags
	c := &cobra.Command{
		Use: "verify [APP...]", Short: "Check, beside a running Argo CD, what would change if Oars took over",
		Long: "Render and compare every Application as Oars would, and set the result beside Argo CD's. Nothing is written.\n" +
			"Give it the flags that Oars is going to have. The exit code is 1 if there is any finding.",
		ValidArgsFunction: p.completeApps,
		RunE: p.connected(func(ctx context.Context, s *session, args []string) error {
			report, err := s.verify(cluster.WithFence(ctx, func() error { return errReadOnly }), &f, args)
			if err != nil {
				return err
			}
			code := exitOK
			if len(report.Findings) > 0 {
				code = exitNegative
			}
			return s.show(report, func(g *page) { g.verification(report, s.home) }, code)
		}),
	}
	f.set = c.Flags()
	f.set.StringVarP(&f.selector, "selector", "l", "", "check only the Applications that match this label `selector`")
	f.set.IntVar(&f.parallel, "parallel", 8, "Applications that are checked at once")
	f.set.StringToStringVar(&f.contexts, "destination-context", nil, "`CLUSTER=CONTEXT`: reach a cluster, by name or URL, through a kubeconfig context in place of its Secret")
	f.set.StringSliceVar(&f.namespaces, "application-namespaces", nil, "further `namespaces` with Applications, as globs or /regular expressions/")
	f.set.BoolVar(&f.serverSideDiff, "server-side-diff", false, "compare by a dry run on the server, unless an Application says otherwise")
	f.repoServer.Add(f.set)
	p.plugins.Add(f.set)
	return c
}

func (s *session) verify(ctx context.Context, f *verifyFlags, args []string) (_ *verify.Report, err error) {
	switch {
	case f.parallel < 1:
		return nil, errors.New("--parallel must be at least 1")
	case len(args) > 0 && f.selector != "":
		return nil, errors.New("give either the names of Applications or --selector")
	}
	v := &verifier{session: s, flags: f, report: verify.NewReport(), destinations: map[string]func() (*surveyed, error){}}
	if v.current, err = s.workerSettings(ctx); err != nil {
		return nil, err
	}
	if err := v.checkContexts(); err != nil {
		return nil, err
	}
	if err := v.installation(ctx); err != nil {
		return nil, err
	}
	evaluator, stop, err := s.newEvaluator(s.inspecting(ctx, f.repoServer), s.sourcePolicy(ctx), min(f.parallel, runtime.GOMAXPROCS(0)))
	if err != nil {
		return nil, err
	}
	defer stop()
	apps, err := v.choose(ctx, args)
	if err != nil {
		return nil, err
	}
	v.evaluator, v.rules, v.branches = evaluator, compare.NewRules(v.current), byBranch(apps)
	v.rules.ServerSideDiff = f.serverSideDiff
	v.checkAll(ctx, apps)
	v.report.Sort()
	return v.report, ctx.Err()
}

// installation judges the namespace, and takes the defaults of flags from it as a worker does.
func (v *verifier) installation(ctx context.Context) error {
	var configMaps corev1.ConfigMapList
	if err := v.core.Get().Namespace(v.home).Resource("configmaps").Do(ctx).Into(&configMaps); err != nil {
		return fmt.Errorf("listing the ConfigMaps of namespace %s: %w", v.home, err)
	}
	in := verify.Installation{Settings: v.current, ConfigMaps: map[string]map[string]string{}}
	for _, configMap := range configMaps.Items {
		in.ConfigMaps[configMap.Name] = configMap.Data
	}
	v.flags.set.Visit(func(flag *pflag.Flag) { in.Given = append(in.Given, flag.Name) })
	// The ConfigMap's addresses and files are those of a pod, and mean something else on this machine.
	portable := []string{"application-namespaces", "server-side-diff", "repo-server-plaintext", "repo-server-timeout",
		"plugin-timeout", "plugin-tar-exclude", "plugin-use-manifest-generate-paths"}
	for _, setting := range params.Review(in.ConfigMaps[params.ConfigMap]) {
		// A bad value becomes a finding.
		_, _ = setting.Apply(v.flags.set, func(flag *pflag.Flag) bool { return !flag.Changed && slices.Contains(portable, flag.Name) })
	}
	in.RepoServer, in.PluginSockets = v.flags.repoServer, v.plugins.Sockets != ""
	in.Workloads, in.Unlisted = v.workloads(ctx)
	v.report.Installation(in)
	v.sidecars = verify.WorkerSidecars(in.Workloads)
	return nil
}

func (s *session) workloads(ctx context.Context) (all []verify.Workload, _ error) {
	for _, plural := range []string{"deployments", "statefulsets"} {
		list, err := s.local.Dynamic.Resource(appsv1.SchemeGroupVersion.WithResource(plural)).Namespace(s.home).List(ctx, metav1.ListOptions{})
		if err != nil {
			return all, err
		}
		for _, item := range list.Items {
			// A StatefulSet has its pod in the same place.
			var typed appsv1.Deployment
			if err := kuberuntime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &typed); err != nil {
				return all, err
			}
			all = append(all, verify.Workload{Kind: item.GetKind(), Name: item.GetName(), Labels: item.GetLabels(), Pod: typed.Spec.Template.Spec})
		}
	}
	return all, nil
}

// choose returns the Applications to check. It looks in every namespace, for those that Argo CD runs
// and Oars would not.
func (v *verifier) choose(ctx context.Context, args []string) (chosen []*api.Application, _ error) {
	covered, err := fleet.New(v.home, v.flags.namespaces)
	if err != nil {
		return nil, fmt.Errorf("--application-namespaces: %w", err)
	}
	apps, err := v.selected(ctx, selection{}, args)
	if len(args) == 0 {
		options := metav1.ListOptions{LabelSelector: v.flags.selector}
		if apps, _, err = v.list(ctx, metav1.NamespaceAll, options); apierrors.IsForbidden(err) && covered.Watched() != metav1.NamespaceAll {
			apps, _, err = v.list(ctx, v.home, options)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, app := range apps {
		asked := len(args) > 0 || v.flags.selector != ""
		destination, _ := v.current.Cluster(app.Spec.Destination) // The check reports one that is unknown.
		switch {
		case !covered.Covers(app.Namespace) && (len(args) > 0 || app.Status.ControllerNamespace == v.home):
			v.add(app, verify.Finding{Kind: verify.Refused, Detail: "Oars would not run it: --application-namespaces does not cover its namespace"})
		case !covered.Covers(app.Namespace):
		case !asked && (!covered.Takes(app) || destination.Skipped):
			v.report.Skipped++
		default:
			chosen = append(chosen, app)
		}
	}
	if len(chosen) == 0 {
		v.add(nil, verify.Finding{Kind: verify.Unchecked, Detail: "there is no Application to check for namespace " + v.home + " (see --namespace and --selector)"})
	}
	if slices.ContainsFunc(chosen, func(app *api.Application) bool { return !verify.HealthInStatus(app) }) {
		v.report.Warnings = append(v.report.Warnings, "Argo CD keeps the health of single objects in its Redis, so health is compared for whole Applications.")
	}
	return chosen, nil
}

func (v *verifier) checkAll(ctx context.Context, apps []*api.Application) {
	var checks errgroup.Group
	checks.SetLimit(v.flags.parallel)
	said := time.Now()
	v.sayProgress(len(apps))
	for _, app := range apps {
		if ctx.Err() != nil {
			break
		}
		checks.Go(func() error {
			v.add(app, v.check(ctx, app)...)
			v.mu.Lock()
			defer v.mu.Unlock()
			if v.report.Applications++; v.report.Applications == len(apps) || time.Since(said) > progressEvery {
				said = time.Now()
				v.sayProgress(len(apps))
			}
			return nil
		})
	}
	_ = checks.Wait() // A check's failure is a finding.
}

func (v *verifier) sayProgress(total int) {
	line := fmt.Sprintf("checked %d of %s\n", v.report.Applications, count(total, "Application"))
	_, _ = io.WriteString(v.err, line) // The report tells the same.
}

// add records findings about an Application, or with nil about the installation.
func (v *verifier) add(app *api.Application, findings ...verify.Finding) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, finding := range findings {
		if app != nil {
			finding.App = app.ID()
		}
		v.report.Findings = append(v.report.Findings, finding)
	}
}
