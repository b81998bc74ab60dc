package manifest

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

const (
	a     = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
	aJSON = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`
)

// sameAsA holds spellings of the one object a.
var sameAsA = map[string]string{
	"JSON with tabs":      strings.ReplaceAll(aJSON, " ", "\t"),
	"flow style":          "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
	"on the marker":       "--- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
	"empty documents":     "---\n---\n# x\n--- # y\n" + a + "---#z\nnull\n---\n...\n",
	"directive":           "%YAML 1.1\n---\n" + a + "...\n",
	"joined with cat":     "# x\n---\n\uFEFF" + a,
	"null maps":           a + "  labels:\n  annotations: null\n  namespace:\n",
	"indented":            "  " + strings.ReplaceAll(a, "\n", "\n  "),
	"a list":              "kind: List\nitems: [" + aJSON + "]",
	"lists in a list":     "kind: List\nitems: [{kind: ConfigMapList, items: [" + aJSON + "]}, {kind: RoleList, items: null}]",
	"anchors":             "kind: List\nx: &m {name: a}\nitems: [{apiVersion: v1, kind: ConfigMap, metadata: {<<: *m}}]",
	"the last key counts": "apiVersion: v2\n" + a,
}

func TestSpellings(t *testing.T) {
	want := []Object{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": Object{"name": "a"}}}
	for name, text := range sameAsA {
		got, err := Parse("f", []byte(text))
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func TestScalars(t *testing.T) {
	got, err := Parse("f", []byte(a+"  labels: {empty: }\nitems: [1]\nspec: {80: 0644, t: yes, d: 2024-01-02, f: 1.0, s: \"---\"}"))
	require.NoError(t, err)
	require.Equal(t, []Object{{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": Object{"name": "a", "labels": Object{"empty": ""}},
		"items": []any{int64(1)},
		"spec":  Object{"80": int64(420), "t": true, "d": "2024-01-02", "f": int64(1), "s": "---"},
	}}, got)
}

// faults gives the start of each file's error.
var faults = map[string]string{
	a + "---\n" + a + "data:\n\tp: hunter2":                         "line 11: invalid YAML: found character that cannot start",
	a + "data:\n  p: hunter2\n q: 1":                                "line 7: invalid YAML: did not find expected key",
	a + "data:\n  p: *hunter2":                                      "line 6: invalid YAML: an alias has no anchor",
	a + "data:\n  p: {{ hunter2 }}":                                 "line 6: invalid YAML: a map or a list is used as a key",
	a + "data:\n  p: !!int hunter2":                                 "line 1: invalid YAML: a value does not fit its tag",
	a + "data:\n  p: hunter2\xe9":                                   "line 1: invalid YAML: incomplete UTF-8",
	a + "data:\n  p: .inf":                                          "line 6: a number is infinite",
	a + "data:\n  null: hunter2":                                    "line 5: a key is null",
	a + "  labels:\n    a: b\n    v: 1.0":                           `line 7: ConfigMap: metadata.labels["v"] must be a string, not a number`,
	a + "  annotations: {v: true}":                                  `line 5: ConfigMap: metadata.annotations["v"] must be a string, not a boolean`,
	a + "  labels: [hunter2]":                                       "line 5: ConfigMap: metadata.labels must be a map",
	a + "  namespace: 1":                                            "line 5: ConfigMap: metadata.namespace must be a string",
	a + "---\n# x\nhunter2":                                         "line 7: expected a Kubernetes object, and found text",
	"  a: 1\n" + a:                                                  "line 2: invalid YAML",
	"kind: A\nmetadata: {name: a}":                                  "line 1: apiVersion is missing",
	"apiVersion: a/b/c\nkind: A":                                    "line 1: apiVersion must be",
	"apiVersion: v1\nkind: A\nmetadata: {}":                         "line 3: A: metadata.name is missing",
	"kind: List\nitems:\n- " + aJSON + "\n- {}":                     "line 4: apiVersion is missing",
	a + "x: " + strings.Repeat("[", 300) + strings.Repeat("]", 300): "line 5: it is nested more than 200",
	a + "x: &x " + strings.Repeat("x", 1<<20) + "\nz: [" + strings.Repeat("*x, ", 40) + "]": "line 6: its aliases expand too far",
}

func TestFaults(t *testing.T) {
	for text, want := range faults {
		got, err := Parse("f", []byte(text))
		require.ErrorContains(t, err, "f, "+want)
		require.NotContains(t, err.Error(), "hunter2")
		require.Nil(t, got)
	}
}

func TestFoundFiles(t *testing.T) {
	for _, c := range []struct {
		file, text string
		broken     bool
	}{
		{"Chart.yaml", "apiVersion: v2\nname: c\nversion: 1.0.0", false},
		{"values.yaml", "replicas: 1\nworkload:\n  kind: Deployment", false},
		{"playbook.yml", "- hosts: all", false},
		{"datasource.yaml", "apiVersion: 1\ndatasources: []", false},
		{"stack.yaml", "a: !Ref b", false},
		{"template.yaml", "{{ if .x }}\na: b: {{ .y }}\n{{ end }}", false},
		{"empty.yaml", "", false},
		{"package.json", `{"name": "x"}`, false},
		{"settings.yaml", "apiVersion: apps/v1\nimage: {tag: stable}", false},
		{"settings.yaml", "kind: DaemonSet\nreplicas: 1", false},
		{"prod-values.yaml", "extraObjects:\n- apiVersion: v1\n  kind: Secret\n  metadata: {name: a}", false},
		{"patch.json", `[{"op": "add", "path": "/a", "value": 1}]`, false},
		{"tsconfig.json", "{\n  // strict\n}", false},
		{"commented.json", "// a\n" + aJSON, true},
		{"values.yaml", "kind: Secret\nmetdata: {name: a}\ndata: {}", true},
		{"nested.yaml", "x:\n  apiVersion: v1\n  kind: Secret\n  metadata: {name: a}", true},
		{"garbage.yaml", "a: b: c", true},
		{"cut.yaml", "apiVersion: apps/v1\n", true},
		{"cut.yaml", "apiVersion: v1\nkind: Sec", true},
		{"typo.yaml", "apiVersion: v1\nKind: Secret\nmetadata: {name: a}", true},
		{"headless.yaml", "metadata: {name: a}\nspec: {}", true},
		{"mixed.yaml", "a: b\n---\n" + a, true},
		{"array.yaml", "- " + aJSON, true},
		{"template.yaml", "kind: {{ .kind }}\n{{ end }}", true},
		{"cut.json", aJSON[:30], true},
		{"two.json", aJSON + aJSON, true},
		{"array.json", "[" + aJSON + "]", true},
		{"typo.json", strings.Replace(aJSON, "kind", "knd", 1), true},
	} {
		objects, err := ParseFound(c.file, []byte(c.text))
		require.Equal(t, c.broken, err != nil, "%s: %s: %v", c.file, c.text, err)
		require.Empty(t, objects)
	}
	_, err := ParseFound("f.json", []byte("{\n\"a\": 1,\n}"))
	require.ErrorContains(t, err, "f.json, line 3: invalid JSON")
}

func TestValuesPastTheLimitAreRefusedUnread(t *testing.T) {
	data := []byte("[" + strings.Repeat(" ", maxValuesSize))
	_, err := Values("big.yaml", data)
	require.EqualError(t, err, "big.yaml, line 1: it is larger than 8 MiB, the limit for a file of values with its aliases expanded")
	require.True(t, IsTooLarge(err), "or the file is parsed after all, for values to hide in the message")
	_, err = PublishedValues("big.yaml", data)
	require.ErrorContains(t, err, "larger than 8 MiB")
	_, err = Values("big.yaml", []byte("a: &a "+strings.Repeat("x", maxValuesSize/8)+"\nb: ["+strings.Repeat("*a, ", 8)+"]"))
	require.ErrorContains(t, err, "larger than 8 MiB")
}

func TestValues(t *testing.T) {
	got, err := Values("f", []byte("---\n---\na: {b: 1, c: 2}\n---\na: {c: null}"))
	require.NoError(t, err)
	require.Equal(t, map[string]any{"a": map[string]any{"b": 1.0, "c": nil}}, got)

	_, err = Values("f", []byte("\n- a"))
	require.EqualError(t, err, "f, line 2: expected a map, and found a list")
}

// FuzzParse requires an error with a place, or else objects that survive being written and read again.
func FuzzParse(f *testing.F) {
	for _, text := range sameAsA {
		f.Add([]byte(text))
	}
	for text := range faults {
		f.Add([]byte(text[:min(len(text), 1000)]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, foundErr := ParseFound("f.yaml", data)
		_, jsonErr := ParseFound("f.json", data)
		_, valuesErr := Values("f", data)
		objects, err := Parse("f", data)
		for _, err := range []error{foundErr, jsonErr, valuesErr, err} {
			if placed, ok := errors.AsType[*Error](err); err != nil && !strings.HasPrefix(err.Error(), "decoding f") {
				require.True(t, ok, "%v", err)
				require.Positive(t, placed.Line)
			}
		}
		require.True(t, err == nil || objects == nil)
		for _, object := range objects {
			text, err := json.Marshal(object)
			require.NoError(t, err)
			var want Object
			require.NoError(t, utiljson.Unmarshal(text, &want))
			again, err := Parse("f", text)
			require.NoError(t, err)
			require.Equal(t, []Object{want}, again)
		}
	})
}

func TestSlipsAreErrors(t *testing.T) {
	for text, want := range map[string]string{
		a + "data:\n\u00a0\u00a0k: v\n":           "no-break space",
		a + "data:\u00a0\n  k: v\n":               "invalid YAML",
		a + "<<<<<<< HEAD\nx: 1\n=======\nx: 2\n": "invalid YAML",
		"```yaml\n" + a + "```\n":                 "line 1: invalid YAML",
		a + "data:\n\tk: v\n":                     "not tabs",
	} {
		_, err := Parse("f", []byte(text))
		require.ErrorContains(t, err, want, text)
	}
	_, err := Values("f", []byte("image:\n\u00a0\u00a0tag: v2\n"))
	require.ErrorContains(t, err, "f, line 2: a key starts with a no-break space")
	_, err = JSON("f", []byte(`{"a": 1,}`))
	require.ErrorContains(t, err, "no comma after the last item")
	_, err = JSON("f", []byte("{\"a\": \"\xe9\"}"))
	require.ErrorContains(t, err, "not UTF-8")
	_, err = Parse("f", []byte(a+"data:\n  text: |\n    \u00a0kept\n"))
	require.NoError(t, err)
}
