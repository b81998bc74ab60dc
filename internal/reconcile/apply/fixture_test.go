package apply

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/testbed"
	"github.com/oars-cd/oars/internal/testbed/kubebed"
)

const waitLimit = 2 * time.Minute

var (
	plane    *kubebed.ControlPlane
	fixtures atomic.Int64
)

func TestMain(m *testing.M) {
	var err error
	if plane, err = kubebed.Start(context.Background(), kubebed.Options{GarbageCollector: true}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	plane.Stop()
	os.Exit(code)
}

// fixture plays the worker for one Application with a namespace of its own.
type fixture struct {
	t       *testing.T
	ctx     context.Context
	applier *Applier
	target  Target
	// name is the Application's and the namespace's.
	name      string
	manifests []string
	volatile  map[int]compare.Volatile
	state     *api.OperationState
	selfHeal  bool
	spare     map[api.Key]string
	// watched holds every kind that was ever rendered, in which to look for live objects.
	watched map[schema.GroupVersionKind]bool
	// listed holds every object that was ever rendered, as a status would.
	listed []api.ResourceStatus

	mu   sync.Mutex
	sent []sent
	// before, if set, sees each request of a step and may fail it.
	before func(*http.Request) error
}

type sent struct{ method, path, query, body string }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func setup(t *testing.T) *fixture {
	f := setupWithoutNamespace(t)
	require.NoError(t, plane.CreateNamespace(t.Context(), f.name))
	return f
}

func setupWithoutNamespace(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{
		t: t, ctx: t.Context(), name: fmt.Sprintf("app%d", fixtures.Add(1)), watched: map[schema.GroupVersionKind]bool{},
		applier: New(Options{Logger: slog.New(slog.DiscardHandler)}),
	}
	config := rest.CopyConfig(plane.Config)
	config.Wrap(f.spy)
	pool := cluster.NewPool(config, cluster.Options{Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(pool.Close)
	local, err := pool.Local()
	require.NoError(t, err)
	discover := func(ctx context.Context) (*cluster.Discovery, error) { return local.Discover(ctx, nil) }
	discovery, err := discover(f.ctx)
	require.NoError(t, err)
	app := &api.Application{
		ObjectMeta: metav1.ObjectMeta{Name: f.name, Namespace: "argocd", UID: types.UID("uid-" + f.name), Annotations: map[string]string{}},
		Spec:       api.Spec{Destination: api.Destination{Server: api.InClusterServer, Namespace: f.name}},
	}
	f.target = Target{
		App: app, Settings: settings.Default("argocd"), Instance: f.name, Cluster: local, Discovery: discovery, Rules: compare.NewRules(settings.Default("argocd")),
		Permits: func(api.Key) error { return nil }, Rediscover: discover,
	}
	return f
}

func (f *fixture) spy(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if !strings.HasPrefix(r.URL.Path, "/api") {
			return next.RoundTrip(r) // the cluster's own probe
		}
		var body []byte
		if r.Body != nil {
			body, _ = io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
		f.mu.Lock()
		f.sent = append(f.sent, sent{r.Method, r.URL.Path, r.URL.RawQuery, string(body)})
		before := f.before
		f.mu.Unlock()
		if before != nil {
			if err := before(r); err != nil {
				return nil, err
			}
		}
		return next.RoundTrip(r)
	})
}

// requests lists those of the last step, as the method and the end of the path.
func (f *fixture) requests() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var all []string
	for _, s := range f.sent {
		all = append(all, s.method+" "+path.Base(s.path))
	}
	return all
}

func (f *fixture) forgetRequests() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sent = nil
}

func (f *fixture) intercept(before func(*http.Request) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.before = before
}

func (f *fixture) parse(manifest string) *unstructured.Unstructured {
	text, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(manifest, "$APP", f.name)))
	require.NoError(f.t, err)
	obj := &unstructured.Unstructured{}
	require.NoError(f.t, obj.UnmarshalJSON(text))
	return obj
}

func (f *fixture) subject() compare.Subject {
	app := *f.target.App
	app.Status.Resources = f.listed
	return compare.Subject{App: &app, Cluster: f.target.Cluster.Cluster, Discovery: f.target.Discovery, Permits: f.target.Permits}
}

func (f *fixture) desired() *compare.Desired {
	var objects []*unstructured.Unstructured
	for _, manifest := range f.manifests {
		obj := f.parse(manifest)
		f.watched[obj.GroupVersionKind()] = true
		objects = append(objects, obj)
	}
	desired, err := f.target.Rules.Prepare(f.subject(), objects, f.volatile)
	require.NoError(f.t, err)
	for _, key := range desired.Keys() {
		f.listed = append(f.listed, api.ResourceStatus{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name})
	}
	return desired
}

// live is what a fresh snapshot would hold.
func (f *fixture) live() compare.Live {
	desired := f.desired()
	keys := desired.Keys()
	live := compare.Live{Objects: map[api.Key]*unstructured.Unstructured{}}
	for gvk := range f.watched {
		resource, ok := f.target.Discovery.Exact(gvk)
		if !ok {
			continue
		}
		list, err := f.client(resource).List(f.t.Context(), metav1.ListOptions{})
		require.NoError(f.t, err)
		for _, obj := range list.Items {
			key := api.KeyOf(&obj)
			if live.Objects[key] != nil && desired.Version(key) != gvk.Version {
				continue // As in the state cache, the target's version wins.
			}
			if f.target.Rules.Tracker.Owner(&obj) == f.name || slices.Contains(keys, key) {
				live.Objects[key] = &obj
			}
		}
	}
	return live
}

func (f *fixture) compare() *compare.Result {
	return f.target.Rules.Compare(f.t.Context(), f.desired(), f.live(), DryRunner(f.t.Context(), f.target))
}

// start begins an operation, each at another time in the past.
func (f *fixture) start(op api.SyncOperation, manifests ...string) {
	startedAt := time.Now().Add(-time.Hour).Truncate(time.Second)
	if f.state != nil {
		startedAt = f.state.StartedAt.Add(time.Second)
	}
	f.manifests = manifests
	f.state = &api.OperationState{
		Operation: api.Operation{Sync: &op}, Phase: api.PhaseRunning, StartedAt: metav1.NewTime(startedAt),
		SyncResult: &api.SyncResult{Revision: "0123456789abcdef"},
	}
}

// try takes a step and saves nothing, like a worker that dies just then.
func (f *fixture) try(comparison *compare.Result) (Outcome, error) {
	f.forgetRequests()
	return f.applier.Step(f.ctx, Sync{Target: f.target, State: f.state, Comparison: comparison, SelfHeal: f.selfHeal, Spare: f.spare})
}

func (f *fixture) unsaved() Outcome {
	f.t.Helper()
	outcome, err := f.try(f.compare())
	require.NoError(f.t, err)
	return outcome
}

func (f *fixture) stepWith(comparison *compare.Result) Outcome {
	f.t.Helper()
	outcome, err := f.try(comparison)
	require.NoError(f.t, err)
	f.state.Phase, f.state.Message, f.state.SyncResult.Resources = outcome.Phase, outcome.Message, outcome.Resources
	f.target.Discovery = outcome.Discovery
	return outcome
}

func (f *fixture) step() Outcome {
	f.t.Helper()
	return f.stepWith(f.compare())
}

func (f *fixture) eventually(what string, done func() bool) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), waitLimit)
	defer cancel()
	require.NoError(f.t, testbed.Poll(ctx, func(context.Context) error {
		if !done() {
			return errors.New("waiting until " + what)
		}
		return nil
	}), "%+v", f.state)
}

// settle steps for as long as a step asks for another.
func (f *fixture) settle() (outcome Outcome) {
	f.t.Helper()
	f.eventually("the sync rests", func() bool {
		outcome = f.step()
		return !outcome.Again
	})
	return outcome
}

func (f *fixture) finish(want api.Phase) (outcome Outcome) {
	f.t.Helper()
	f.eventually("the sync ends", func() bool {
		outcome = f.step()
		return outcome.Phase.Finished()
	})
	require.Equal(f.t, want, outcome.Phase, outcome.Message)
	return outcome
}

// sync runs a whole operation that must succeed.
func (f *fixture) sync(op api.SyncOperation, manifests ...string) Outcome {
	f.t.Helper()
	f.start(op, manifests...)
	return f.finish(api.PhaseSucceeded)
}

func (f *fixture) client(resource cluster.Resource) dynamic.ResourceInterface {
	if resource.Namespaced {
		return plane.Dynamic.Resource(resource.GroupVersionResource()).Namespace(f.name)
	}
	return plane.Dynamic.Resource(resource.GroupVersionResource())
}

// kind takes a name such as "Job.batch".
func (f *fixture) kind(kind string) dynamic.ResourceInterface {
	resource, ok := f.target.Discovery.Preferred(schema.ParseGroupKind(kind))
	require.True(f.t, ok, kind)
	return f.client(resource)
}

// get returns nil for an object that does not exist.
func (f *fixture) get(kind, name string) *unstructured.Unstructured {
	obj, err := f.kind(kind).Get(f.t.Context(), name, metav1.GetOptions{})
	if cluster.Absent(err, name) {
		return nil
	}
	require.NoError(f.t, err)
	return obj
}

func (f *fixture) field(kind, name string, path ...string) any {
	f.t.Helper()
	obj := f.get(kind, name)
	require.NotNil(f.t, obj, "%s %s", kind, name)
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
	return value
}

func (f *fixture) create(manifest string) *unstructured.Unstructured {
	obj := f.parse(manifest)
	created, err := f.kind(obj.GroupVersionKind().GroupKind().String()).Create(f.t.Context(), obj, metav1.CreateOptions{FieldManager: "kubectl-client-side-apply"})
	require.NoError(f.t, err)
	return created
}

func (f *fixture) patch(kind, name, patch string, subresource ...string) {
	f.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(patch, "$APP", f.name)))
	require.NoError(f.t, err)
	_, err = f.kind(kind).Patch(f.t.Context(), name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: "person"}, subresource...)
	require.NoError(f.t, err)
}

func (f *fixture) delete(kind, name string) {
	background := metav1.DeletePropagationBackground
	require.NoError(f.t, f.kind(kind).Delete(f.t.Context(), name, metav1.DeleteOptions{PropagationPolicy: &background}))
}

func (f *fixture) gone(kind, name string) {
	f.t.Helper()
	f.eventually(name+" is gone", func() bool { return f.get(kind, name) == nil })
}

func (f *fixture) endJob(name string, succeeded bool) {
	f.t.Helper()
	const at = `"2020-01-01T00:00:00Z"`
	status := `failed: 1, conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True", message: it broke}]`
	if succeeded {
		status = `succeeded: 1, completionTime: ` + at + `, conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]`
	}
	f.patch("Job.batch", name, `status: {startTime: `+at+`, `+status+`}`, "status")
}

func (f *fixture) rollOut(name string) {
	generation := f.get("Deployment.apps", name).GetGeneration()
	f.patch("Deployment.apps", name, fmt.Sprintf(`status: {observedGeneration: %d, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}`, generation), "status")
}

func options(list ...string) api.SyncOperation { return api.SyncOperation{SyncOptions: list} }

func pruning(list ...string) api.SyncOperation {
	return api.SyncOperation{Prune: true, SyncOptions: append(list, "PrunePropagationPolicy=background")}
}

// metadata takes annotations as "name=value", with Argo CD's prefix understood. A name that ends in a
// dash is a generateName.
func metadata(name string, annotations ...string) string {
	var pairs []string
	for _, a := range annotations {
		key, value, _ := strings.Cut(a, "=")
		if !strings.Contains(key, "/") {
			key = "argocd.argoproj.io/" + key
		}
		pairs = append(pairs, fmt.Sprintf("%q: %q", key, value))
	}
	field := "name"
	if strings.HasSuffix(name, "-") {
		field = "generateName"
	}
	return fmt.Sprintf("metadata: {%s: %s, annotations: {%s}}", field, name, strings.Join(pairs, ", "))
}

func configMap(name, data string, annotations ...string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, %s, data: {%s}}", metadata(name, annotations...), data)
}

func job(name string, annotations ...string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, %s, spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "job:1"}]}}}}`,
		metadata(name, annotations...))
}

func deployment(name, label, container string, annotations ...string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, %s, spec: {replicas: 1, selector: {matchLabels: {app: %s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: main, %s}]}}}}`, metadata(name, annotations...), label, container)
}

func resultOf(t *testing.T, outcome Outcome, name string) api.ResourceResult {
	t.Helper()
	i := slices.IndexFunc(outcome.Resources, func(r api.ResourceResult) bool { return r.Name == name })
	require.NotEqual(t, -1, i, "no result for %s in %+v", name, outcome.Resources)
	return outcome.Resources[i]
}
