package uicache

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/compare"
)

func discovery() *cluster.Discovery {
	return &cluster.Discovery{Version: "v1.34.3-eks-1", Resources: []cluster.Resource{
		{Version: "v1", Kind: "Binding"}, {Version: "v1", Kind: "Secret", Namespaced: true, Verbs: []string{"list", "watch"}}}}
}

// parse reads YAML in which RECORD stands for the name of the last-applied annotation.
func parse(t *testing.T, text string) (obj fields) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(strings.ReplaceAll(text, "RECORD", corev1.LastAppliedConfigAnnotation)), &obj), text)
	return obj
}

func TestMasks(t *testing.T) {
	const one, two, three = mask, mask + "++++", mask + "++++++++"
	for name, c := range map[string]struct{ versions, want []string }{
		"equality shows, by key": {
			[]string{`{data: {a: eA==, b: eA==}}`, `null`, `{data: {a: eA==, b: eQ==, c: eg==}}`},
			[]string{`{data: {a: ` + one + `, b: ` + one + `}}`, `null`, `{data: {a: ` + one + `, b: ` + two + `, c: ` + one + `}}`}},
		"stringData wins over data": {
			[]string{`{data: {a: eQ==}, stringData: {a: x, pin: 1234}}`, `{data: {a: "eA\n=="}}`},
			[]string{`{data: {a: ` + one + `, pin: ` + one + `}}`, `{data: {a: ` + one + `}}`}},
		"the last applied manifest": {
			[]string{`{data: {a: eA==}}`, `{data: {a: eQ==}, metadata: {annotations: {RECORD: '{"stringData": {"a": "z"}}'}}}`},
			[]string{`{data: {a: ` + one + `}}`, `{data: {a: ` + two + `}, metadata: {annotations: {RECORD: '{"data":{"a":"` + three + `"}}'}}}`}},
		"a record that cannot be read": {
			[]string{`{metadata: {annotations: {RECORD: '{"data": {"a": "eA'}}}`},
			[]string{`{metadata: {annotations: {RECORD: ` + one + `}}}`}},
		"a record in a record": {
			[]string{`{metadata: {annotations: {RECORD: '{"metadata": {"annotations": {"RECORD": "{}", "token": "x"}}}'}}}`},
			[]string{`{metadata: {annotations: {RECORD: '{"metadata":{"annotations":{"RECORD":"` + one + `","token":"` + one + `"}}}'}}}`}},
		"configured annotations": {
			[]string{`{metadata: {annotations: {token: x, note: x}}}`, `{metadata: {annotations: {token: z, oars/inputs: "1"}}}`},
			[]string{`{metadata: {annotations: {token: ` + one + `, note: x}}}`, `{metadata: {annotations: {token: ` + two + `, oars/inputs: ` + one + `}}}`}},
		"what the server would refuse": {
			[]string{`{kind: Secret, type: Opaque, data: [x], stringData: {a: {b: x}}, stringdata: x}`},
			[]string{`{kind: Secret, type: Opaque, data: ` + one + `, stringData: {a: ` + one + `}, stringdata: ` + one + `}`}},
	} {
		t.Run(name, func(t *testing.T) {
			var versions, want []fields
			for i := range c.versions {
				versions, want = append(versions, parse(t, c.versions[i])), append(want, parse(t, c.want[i]))
			}
			before := encode(versions)
			assert.Equal(t, want, maskSecrets([]string{"token"}, versions...))
			assert.Equal(t, string(before), string(encode(versions)), "the originals may still be applied")
		})
	}
}

func TestManagedSecretShowsItsChangeAndNoValue(t *testing.T) {
	app := new(api.Application)
	app.Namespace, app.Name, app.Spec.Destination.Namespace = "argocd", "shop", "web"
	rules := compare.NewRules(settings.Default("argocd"))
	prepare := func(data string) *compare.Desired {
		secret := &unstructured.Unstructured{Object: parse(t, `{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: `+data+`}`)}
		desired, err := rules.Prepare(compare.Subject{App: app, Discovery: discovery()}, []*unstructured.Unstructured{secret}, nil)
		require.NoError(t, err)
		return desired
	}
	live := rules.Compare(t.Context(), prepare(`{same: hunter1, changed: hunter2, dropped: hunter3}`), compare.Live{}, nil).Items[0].Target
	annotations := live.GetAnnotations()
	annotations[corev1.LastAppliedConfigAnnotation] = string(encode(live.Object))
	live.SetAnnotations(annotations)
	result := rules.Compare(t.Context(), prepare(`{same: hunter1, changed: hunter4}`),
		compare.Live{Objects: map[api.Key]*unstructured.Unstructured{api.KeyOf(live): live}}, nil)

	resources := Comparison{Result: result}.Managed(t.Context())
	require.Len(t, resources, 1)
	assert.True(t, resources[0].Modified)
	assert.NotRegexp(t, "hunter|aHVudGVy", string(encode(resources)))
	data := func(state string) map[string]string {
		var secret struct{ Data map[string]string }
		require.NoError(t, json.Unmarshal([]byte(state), &secret))
		return secret.Data
	}
	before, after := map[string]string{"same": mask, "changed": mask + "++++", "dropped": mask}, map[string]string{"same": mask, "changed": mask}
	assert.Equal(t, []map[string]string{after, before, before, after},
		[]map[string]string{data(resources[0].Target), data(resources[0].Live), data(resources[0].NormalizedLive), data(resources[0].PredictedLive)})
}

func TestAChildShowsNoPasswordOfItsRepository(t *testing.T) {
	child := parse(t, `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}, spec: {source: {repoURL: "https://ci:hunter1@git.test/a"}}}`)
	obj := &unstructured.Unstructured{Object: child}
	shown := resourceOf(compare.Item{Key: api.KeyOf(obj), Target: obj, Live: obj}, compare.Sides{Live: child, Predicted: child}, nil)
	for _, state := range []string{shown.Target, shown.Live, shown.NormalizedLive, shown.PredictedLive} {
		assert.Equal(t, fields{"source": fields{"repoURL": "https://***@git.test/a"}}, parse(t, state)["spec"])
	}
}
