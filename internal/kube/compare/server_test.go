package compare

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/testbed/kubebed"
)

const (
	clientApply = "ServerSideApply=false"
	serverApply = "ServerSideApply=true"
	replace     = "Replace=true"
)

var (
	running    *kubebed.ControlPlane
	namespaces atomic.Int32
	plane      = sync.OnceValues(func() (_ *kubebed.ControlPlane, err error) {
		running, err = kubebed.Start(context.Background(), kubebed.Options{CRDs: []string{"testdata/widgets.yaml"}})
		return running, err
	})
)

func TestMain(m *testing.M) {
	code := m.Run()
	if running != nil {
		running.Stop()
	}
	os.Exit(code)
}

// realScene deploys to a new namespace on a real API server.
type realScene struct {
	*scene
	client  dynamic.Interface
	dryRuns atomic.Int32
}

func newRealScene(t testing.TB, option string) *realScene {
	server, err := plane()
	require.NoError(t, err)
	s := &realScene{scene: newScene(t).options(option), client: server.Dynamic}
	s.dryRun = s
	pool := cluster.NewPool(server.Config, cluster.Options{Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(pool.Close)
	local, err := pool.Local()
	require.NoError(t, err)
	s.subject.Discovery, err = local.Discover(t.Context(), nil)
	require.NoError(t, err)
	s.subject.App.Spec.Destination.Namespace = fmt.Sprint("test-", namespaces.Add(1))
	require.NoError(t, server.CreateNamespace(t.Context(), s.subject.App.Spec.Destination.Namespace))
	return s
}

func (s *realScene) resource(obj *unstructured.Unstructured) dynamic.ResourceInterface {
	resource, ok := s.subject.Discovery.Exact(obj.GroupVersionKind())
	require.True(s.t, ok, obj.GroupVersionKind())
	return s.client.Resource(resource.GroupVersionResource()).Namespace(obj.GetNamespace())
}

func (s *realScene) Run(ctx context.Context, obj *unstructured.Unstructured, manager string) (string, error) {
	s.dryRuns.Add(1)
	reply, err := s.resource(obj).Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: manager, Force: true, DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal(reply.Object)
	return string(encoded), err
}

// create writes an object as its first sync would.
func (s *realScene) create(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	switch optionsFor(s.subject.App, obj, nil).Method {
	case serverSide:
		return s.resource(obj).Apply(s.t.Context(), obj.GetName(), obj, metav1.ApplyOptions{FieldManager: api.FieldManager, Force: true})
	case clientSide:
		obj = withLastApplied(s.t, obj)
	case replaced:
	}
	return s.resource(obj).Create(s.t.Context(), obj, metav1.CreateOptions{FieldManager: api.FieldManager})
}

func (s *realScene) deploy(manifests ...string) (live []*unstructured.Unstructured) {
	for _, t := range s.prepare(manifests...).targets {
		obj, err := s.create(t.object)
		require.NoError(s.t, err, t.key)
		live = append(live, obj)
	}
	return live
}

func (s *realScene) patch(obj *unstructured.Unstructured, manager string, kind types.PatchType, patch any) *unstructured.Unstructured {
	encoded, err := json.Marshal(patch)
	require.NoError(s.t, err)
	obj, err = s.resource(obj).Patch(s.t.Context(), obj.GetName(), kind, encoded, metav1.PatchOptions{FieldManager: manager})
	require.NoError(s.t, err)
	return obj
}

func (s *realScene) editByHand(obj *unstructured.Unstructured, pointer, value string) *unstructured.Unstructured {
	change := tree{"op": "remove", "path": pointer}
	if value != "" {
		change = tree{"op": "add", "path": pointer, "value": decode(s.t, value)}
	}
	return s.patch(obj, "person", types.JSONPatchType, []tree{change})
}

func file(t testing.TB, name string) string {
	content, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(content)
}

func TestNoDriftAfterASync(t *testing.T) {
	for i, option := range []string{clientApply, serverApply, replace} {
		t.Run(option, func(t *testing.T) {
			s := newRealScene(t, option)
			manifests := strings.NewReplacer("gadgets", fmt.Sprint("gadgets", i), "Gadget", fmt.Sprint("Gadget", i)).
				Replace(file(t, "shop.yaml") + "---\n" + file(t, "awkward.yaml"))
			live, d := s.deploy(manifests), s.prepare(manifests)
			r := s.compare(d, live...)
			for _, item := range r.Items {
				assert.Empty(t, item.Field, item.Key)
			}
			assert.Empty(t, r.Conditions)
			assert.Equal(t, api.Synced, r.Sync)
			assert.False(t, r.Unwatched)
			assert.Equal(t, option == serverApply, s.dryRuns.Load() > 0)
		})
	}
}

func TestDriftOnARealServer(t *testing.T) {
	const env = "env: [{name: A, value: a}, {name: B, value: b}]"
	plain := deployment("", "", "")
	cases := map[string]struct {
		synced, target string
		// pointer and value make an edit by hand.
		pointer, value string
		drift          bool
		// unrecorded drift is latent after a server-side apply, which keeps no record of a lost field.
		unrecorded bool
	}{
		"a key leaves Git":              {synced: manifest("v1", "ConfigMap", "a", "data: {a: b, c: d}"), target: configMap("a"), drift: true},
		"all keys leave Git":            {synced: configMap("a"), target: manifest("v1", "ConfigMap", "a", ""), drift: true},
		"a Secret's key leaves Git":     {synced: manifest("v1", "Secret", "a", "stringData: {a: b, c: d}"), target: manifest("v1", "Secret", "a", "stringData: {a: b}"), drift: true},
		"a label leaves Git":            {synced: configMap("a, labels: {a: b}"), target: configMap("a"), drift: true},
		"a variable leaves Git":         {synced: deployment("", "", env), target: deployment("", "", "env: [{name: A, value: a}]"), drift: true},
		"all variables leave Git":       {synced: deployment("", "", env), target: plain, drift: true},
		"a value is emptied":            {synced: deployment("", "", env), target: deployment("", "", "env: [{name: A, value: ''}, {name: B, value: b}]"), drift: true},
		"variables change places":       {synced: deployment("", "", env), target: deployment("", "", "env: [{name: B, value: b}, {name: A, value: a}]"), drift: true},
		"arguments are emptied":         {synced: deployment("", "", "args: [a]"), target: deployment("", "", "args: []"), drift: true},
		"a field leaves Git":            {synced: deployment("replicas: 3", "", ""), target: plain, drift: true},
		"a selector's key leaves Git":   {synced: deployment("", "nodeSelector: {a: b, c: d}", ""), target: deployment("", "nodeSelector: {a: b}", ""), drift: true},
		"an item's field leaves Git":    {synced: deployment("", "tolerations: [{key: a, value: b}]", ""), target: deployment("", "tolerations: [{key: a}]", ""), drift: true},
		"a custom field leaves Git":     {synced: widget("{note: a}"), target: widget("{}"), drift: true},
		"a route's field leaves Git":    {synced: widget("{routes: [{host: a, path: b}]}"), target: widget("{routes: [{host: a}]}"), drift: true},
		"a custom item leaves Git":      {synced: widget("{ports: [{port: 1}, {port: 2}]}"), target: widget("{ports: [{port: 1}]}"), drift: true},
		"a default leaves Git":          {synced: deployment("replicas: 1", "", ""), target: plain},
		"a default enters Git":          {synced: plain, target: deployment("replicas: 1", "", "")},
		"a key is removed by hand":      {synced: configMap("a"), pointer: "/data/a", drift: true},
		"false is made true by hand":    {synced: deployment("", "hostPID: false", ""), pointer: "/spec/template/spec/hostPID", value: "true", drift: true, unrecorded: true},
		"an empty value is set":         {synced: deployment("", "", "workingDir: ''"), pointer: container + "/workingDir", value: "/x", drift: true, unrecorded: true},
		"an argument is added by hand":  {synced: deployment("", "", "args: [a]"), pointer: container + "/args/-", value: "b", drift: true},
		"an item gains a field by hand": {synced: deployment("", "tolerations: [{key: a}]", ""), pointer: "/spec/template/spec/tolerations/0/value", value: "b", drift: true},
		"an autoscaler sets replicas":   {synced: plain, pointer: "/spec/replicas", value: "7"},
		"another adds an annotation":    {synced: plain, pointer: "/metadata/annotations/x", value: "z"},
		"another adds a variable":       {synced: deployment("", "", env), pointer: container + "/env/-", value: "{name: C}"},
	}
	for _, option := range []string{clientApply, serverApply, replace, "ServerSideDiff=true"} {
		s := newRealScene(t, option)
		switch option {
		case serverApply:
			s.subject.App.Annotations = map[string]string{api.AnnotationCompareOptions: "ServerSideDiff=false"}
		case "ServerSideDiff=true":
			s.options(serverApply) // which implies it
		}
		for name, c := range cases {
			live := s.deploy(c.synced)[0]
			if c.pointer != "" {
				live = s.editByHand(live, c.pointer, c.value)
			}
			r := s.compare(s.prepare(cmp.Or(c.target, c.synced)), live)
			assert.Len(t, messages(r, api.AddedFieldsWarning), len(r.Conditions), name)
			assert.Equal(t, name == "another adds a variable", len(r.Conditions) > 0, "%s with %s", name, option)
			assert.Equal(t, c.drift, r.Items[0].Modified, "%s with %s: %s", name, option, r.Items[0].Field)
			assert.Equal(t, c.unrecorded && option == serverApply, r.OnlyLatent, "%s with %s", name, option)
			require.NoError(t, s.resource(live).Delete(t.Context(), live.GetName(), metav1.DeleteOptions{}))
		}
	}
}

func TestDefaultThatAnEarlierToolOwnsIsNoDrift(t *testing.T) {
	s := newRealScene(t, clientApply)
	d := s.prepare(deployment("", "", "imagePullPolicy: ''"))
	obj := withLastApplied(t, d.targets[0].object)
	live, err := s.resource(obj).Create(t.Context(), obj, metav1.CreateOptions{FieldManager: "kubectl"})
	require.NoError(t, err)
	assert.Equal(t, api.Synced, s.compare(d, live).Sync)
}

func TestDryRunIsRemembered(t *testing.T) {
	s, m := newRealScene(t, serverApply), widget("{routes: [{host: a}], ports: [{port: 1}]}")
	verdicts := new(verdictsInMemory)
	s.verdicts = verdicts
	live, d := s.editByHand(s.deploy(m)[0], "/spec/ports/-", "{port: 2}"), s.prepare(m)
	for range 3 {
		assert.Equal(t, api.Synced, s.compare(d, live).Sync)
	}
	assert.EqualValues(t, 1, s.dryRuns.Load())
	assert.Equal(t, "/spec/routes/0/path", s.compare(d, s.editByHand(live, "/spec/routes/0/path", "b")).Items[0].Field)

	for key := range verdicts.Verdicts {
		verdicts.Verdicts[key] = Verdict{Expires: 1}
	}
	s.compare(d, live)
	assert.EqualValues(t, 3, s.dryRuns.Load(), "a verdict that has expired is not used")
}

type verdictsInMemory struct{ Verdicts }

func (m *verdictsInMemory) Load(context.Context) Verdicts      { return m.Verdicts }
func (m *verdictsInMemory) Save(_ context.Context, v Verdicts) { m.Verdicts = v }

func TestDryRunsAreMadeSideBySide(t *testing.T) {
	s := newScene(t).options(serverApply)
	var manifests []string
	var live []*unstructured.Unstructured
	for i := range parallelDryRuns {
		manifests = append(manifests, configMap(fmt.Sprint("a", i)))
		live = append(live, s.synced(manifests[i]))
	}
	var all sync.WaitGroup
	all.Add(len(live))
	s.dryRun = runner(func(obj *unstructured.Unstructured) (string, error) {
		all.Done()
		all.Wait()
		encoded, err := obj.MarshalJSON()
		return string(encoded), err
	})
	assert.NoError(t, s.compare(s.prepare(manifests...), live...).Err)
}

func TestServerSideDiffAndMutation(t *testing.T) {
	s, m := newRealScene(t, clientApply), configMap("a")
	live := s.deploy(m)[0]
	s.scene.dryRun = runner(func(obj *unstructured.Unstructured) (string, error) {
		reply, err := s.Run(t.Context(), obj, api.FieldManager)
		require.NoError(t, err)
		mutated, err := json.Marshal(edited(t, parse(t, reply), "/data/injected", "x").Object)
		return string(mutated), err
	})
	for options, field := range map[string]string{
		"ServerSideDiff=true":                              "",
		"ServerSideDiff=true,IncludeMutationWebhook=true":  "/data/injected",
		"ServerSideDiff=false,IncludeMutationWebhook=true": "",
	} {
		s.subject.App.Annotations = map[string]string{api.AnnotationCompareOptions: options}
		r := s.compare(s.prepare(m), live)
		assert.Empty(t, r.Conditions, options)
		assert.Equal(t, field, r.Items[0].Field, options)
	}
}

func TestKeyLeftInASecretByAnApplyOfStringDataIsLatent(t *testing.T) {
	s, m := newRealScene(t, clientApply), manifest("v1", "Secret", "s", "stringData: {a: b}")
	d := s.prepare(m)
	asStringData := edited(t, d.targets[0].object, "/data", "", "/stringData", "{a: b}")
	live, err := s.create(edited(t, asStringData, "/stringData/old", "c"))
	require.NoError(t, err)
	live = s.patch(live, api.FieldManager, types.MergePatchType, withLastApplied(t, asStringData).Object)
	live = s.editByHand(live, "/data/theirs", "YQ==")

	r := s.compare(d, live)
	assert.Equal(t, api.OutOfSync, r.Sync)
	assert.True(t, r.OnlyLatent)
	assert.Equal(t, "/data/old", r.Items[0].Field)
	assert.False(t, s.compare(s.prepare(m, configMap("new")), live).OnlyLatent)

	assert.Equal(t, []string{"old"}, r.Items[0].StaleKeys)
	assert.Equal(t, api.Synced, s.compare(d, s.editByHand(live, "/data/old", "")).Sync)
}

func TestKeyLeftByAServerSideApplyOfStringDataIsLatent(t *testing.T) {
	s := newRealScene(t, serverApply)
	d := s.prepare(manifest("v1", "Secret", "s", "stringData: {a: b}"))
	live, err := s.create(edited(t, d.targets[0].object, "/data", "", "/stringData", "{a: b, old: c}"))
	require.NoError(t, err)
	r := s.compare(d, live)
	assert.Equal(t, []string{"old"}, r.Items[0].StaleKeys)
	assert.True(t, r.OnlyLatent)
}

func TestUnrecordedFieldLeftInAReplacedObjectIsLatent(t *testing.T) {
	s, m := newRealScene(t, replace), deployment("", "", "workingDir: /a")
	live, err := s.create(edited(t, s.prepare(m).targets[0].object, "/metadata/annotations/oars~1fields", ""))
	require.NoError(t, err)
	managers := live.GetManagedFields()
	managers[0].Manager = "argocd-application-controller"
	live.SetManagedFields(managers)
	assert.Equal(t, api.Synced, s.compare(s.prepare(m), live).Sync)
	r := s.compare(s.prepare(deployment("", "", "")), live)
	assert.Equal(t, container+"/workingDir", r.Items[0].Field)
	assert.True(t, r.OnlyLatent)
}

// BenchmarkCompare measures five ordinary objects, as a real API server stores them.
func BenchmarkCompare(b *testing.B) {
	s, manifests := newRealScene(b, clientApply), file(b, "shop.yaml")
	live := s.deploy(manifests)
	same, changed := s.prepare(manifests), s.prepare(strings.NewReplacer(`"1"`, `"2"`, "web:1", "web:2").Replace(manifests))
	for name, run := range map[string]func(){
		"synced":  func() { s.compare(same, live...) },
		"changed": func() { s.compare(changed, live...) },
		"absent":  func() { s.compare(same) },
		"watched": func() {
			for _, obj := range live {
				same.rules.Watched(obj).Digest()
			}
		},
		"engine": func() {
			for i, obj := range live {
				engineSaysModified(b, same.targets[i].object, obj)
			}
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}

func TestFieldAddedToAnItemOfACustomResource(t *testing.T) {
	s, m := newRealScene(t, clientApply), widget("{routes: [{host: a}], ports: [{port: 1}]}")
	live, d := s.deploy(m)[0], s.prepare(m)
	field := func() string {
		r := s.compare(d, live)
		assert.Empty(t, r.Conditions)
		assert.False(t, r.OnlyLatent)
		return r.Items[0].Field
	}
	assert.Empty(t, field())
	assert.Zero(t, s.dryRuns.Load())

	live = s.editByHand(live, "/spec/routes/0/path", "b")
	assert.Equal(t, "/spec/routes/0/path", field())
	live = s.editByHand(live, "/spec/routes/0/path", "")
	assert.Empty(t, field(), "the list is now another's, but only defaults are added")

	live = s.editByHand(live, "/spec/ports/0/name", "web")
	assert.Equal(t, "/spec/ports/0/name", field())
	live = s.patch(live, api.FieldManager, types.MergePatchType, tree{"spec": d.targets[0].object.Object["spec"]})
	assert.Empty(t, field())
}
