package compare

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	engine "github.com/argoproj/gitops-engine/pkg/diff"
	defaults "github.com/argoproj/gitops-engine/pkg/utils/kube/scheme"
	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// corpus has no empty values, on which Oars differs from the engine on purpose.
func corpus(t *testing.T) []string {
	return []string{
		file(t, "shop.yaml"),
		deployment("replicas: 1, revisionHistoryLimit: 3, strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2}}",
			"nodeSelector: {a: b, c: d}, tolerations: [{key: a, value: b}, {key: c, effect: NoSchedule}], volumes: [{name: v, secret: {secretName: s}}]",
			"args: [a, b], env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}], resources: {limits: {cpu: 1000m, memory: 1Gi}}"),
		manifest("networking.k8s.io/v1", "NetworkPolicy", "p", "spec: {podSelector: {matchLabels: {a: b}}, ingress: [{ports: [{port: 80}, {port: 53, protocol: UDP}]}]}"),
		manifest("rbac.authorization.k8s.io/v1", "RoleBinding", "r, labels: {a: b, c: d}", "roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: a}, {kind: Group, name: b}]"),
		widget("{size: 2, deep: {a: {b: c, d: e}}, tags: [a, b], routes: [{host: a, path: b}, {host: c, weight: 2}]}"),
	}
}

func engineSaysModified(t testing.TB, target, live *unstructured.Unstructured) bool {
	result, err := engine.Diff(target, live, engine.WithLogr(logr.Discard()))
	require.NoError(t, err)
	return result.Modified
}

// stored gives an object the defaults and spellings that the API server would.
func stored(t *testing.T, obj tree) *unstructured.Unstructured {
	out := &unstructured.Unstructured{Object: obj}
	typed, err := scheme.Scheme.New(out.GroupVersionKind())
	if err != nil {
		return out
	}
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(obj, typed))
	defaults.Scheme.Default(typed)
	out.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	require.NoError(t, err)
	return out
}

// changeable lists the paths that can change without making the object invalid or another.
func changeable(value any, here path) (paths []path) {
	for _, name := range slices.Sorted(maps.Keys(object(value))) {
		if slices.Contains([]string{"apiVersion", "kind", "name", "namespace", "annotations", "status", "port", "containerPort", "token"}, name) {
			continue
		}
		if name != "metadata" && at(value, name) != nil {
			paths = append(paths, here.child(name))
		}
		paths = append(paths, changeable(at(value, name), here.child(name))...)
	}
	for i, item := range list(value) {
		paths = append(append(paths, here.child(strconv.Itoa(i))), changeable(item, here.child(strconv.Itoa(i)))...)
	}
	return paths
}

// mutate changes, removes, adds or reorders up to two things. It leaves no empty map or list.
func mutate(random *rand.Rand, obj tree) tree {
	for range random.IntN(3) {
		paths := changeable(obj, nil)
		if len(paths) == 0 {
			break
		}
		p := paths[random.IntN(len(paths))]
		parent := at(obj, p[:len(p)-1]...)
		if random.IntN(2) == 0 && len(object(parent))+len(list(parent)) > 1 {
			obj = without(obj, p)
			continue
		}
		switch value := at(obj, p...).(type) {
		case string:
			obj = with(obj, p, "7")
		case int64:
			obj = with(obj, p, value+1)
		case []any:
			items := slices.Clone(value)
			if name := text(items, "0", "name"); name != "" && random.IntN(2) == 0 {
				items = append(items, with(object(items[0]), path{"name"}, name+strconv.Itoa(random.Int())))
			}
			random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
			if !slices.Contains(p, "ports") {
				obj = with(obj, p, items)
			}
		}
	}
	return obj
}

// TestAgreesWithTheEngine changes Git and the cluster at random. Whenever a change to the cluster
// alters the verdict, Watched must notice it too, unless the result said that it would not.
func TestAgreesWithTheEngine(t *testing.T) {
	s := newScene(t)
	base, verdicts := s.prepare(corpus(t)...), map[bool]int{}
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		original := base.targets[random.IntN(len(base.targets))]
		applied := mutate(random, original.object.Object)
		wanted := applied
		switch random.IntN(4) {
		case 0:
			wanted = mutate(random, applied)
		case 1:
			wanted = original.object.Object
		}
		target := &target{key: original.key, object: &unstructured.Unstructured{Object: wanted}}
		before := stored(t, withLastApplied(t, &unstructured.Unstructured{Object: applied}).Object)
		after := stored(t, mutate(random, before.Object))

		was, err := (&comparison{Desired: base}).diff(t.Context(), target, before)
		require.NoError(t, err)
		found, err := (&comparison{Desired: base}).diff(t.Context(), target, after)
		require.NoError(t, err)
		modified := found.field != "" && (!found.latent || !strings.HasSuffix(found.field, "/protocol"))
		verdicts[modified]++
		require.Equal(t, engineSaysModified(t, target.object, after), modified,
			"seed %d, field %q\napplied %v\ntarget %v\nlive %v", seed, found.field, applied, wanted, after.Object)
		if was.field == "" && modified && !was.unwatched {
			require.NotEqual(t, base.rules.Watched(before).Digest(), base.rules.Watched(after).Digest(), "seed %d, field %s", seed, found.field)
		}
	}
	require.Greater(t, min(verdicts[true], verdicts[false]), 500)
}

// TestEmptyFieldsOfAChildNeverDrift spells out a random part of a spec's empty fields in each of the
// last apply, Git and the cluster.
func TestEmptyFieldsOfAChildNeverDrift(t *testing.T) {
	empties := [][2]string{
		{"/spec/source/helm", "{}"}, {"/spec/source/helm/parameters", "[]"}, {"/spec/source/helm/values", "''"},
		{"/spec/source/helm/valuesObject", "{}"}, {"/spec/source/helm/skipCrds", "false"}, {"/spec/source/kustomize", "null"},
		{"/spec/source/kustomize/images", "[]"}, {"/spec/source/directory/jsonnet", "{}"}, {"/spec/source/path", "''"},
		{"/spec/syncPolicy/automated/prune", "false"}, {"/spec/syncPolicy/syncOptions", "[]"}, {"/spec/info", "null"},
		{"/spec/sources", "[]"}, {"/spec/destination/name", "''"}, {"/metadata/finalizers", "[]"}, {"/metadata/labels", "{}"},
	}
	s := newScene(t)
	d := s.prepare(application("{source: {repoURL: r}, destination: {server: s}, syncPolicy: {automated: {}}}"))
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		spelled := func() *unstructured.Unstructured {
			obj := d.targets[0].object
			for _, empty := range empties {
				if random.IntN(3) == 0 {
					obj = edited(t, obj, empty[0], empty[1])
				}
			}
			return obj.DeepCopy()
		}
		live := spelled()
		live.SetAnnotations(withLastApplied(t, spelled()).GetAnnotations())
		found, err := (&comparison{Desired: d}).diff(t.Context(), &target{key: d.targets[0].key, object: spelled()}, live)
		require.NoError(t, err)
		require.Empty(t, found.field, "seed %d", seed)
	}
}
