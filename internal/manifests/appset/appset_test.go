package appset

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/oars-cd/oars/internal/manifests/render/job"
	"github.com/oars-cd/oars/internal/manifests/render/sandbox"
)

func TestMain(m *testing.M) {
	if sandbox.IsChild() {
		sandbox.Serve(func(_ job.Job, ask job.Ask) job.Outcome { return Run(ask) })
	}
	os.Exit(m.Run())
}

func start(t *testing.T, timeout time.Duration, memory int64) *Expander {
	x, err := newExpander(timeout, memory)
	require.NoError(t, err)
	t.Cleanup(x.Close)
	return x
}

// setOf is an ApplicationSet with Go templates, whose Applications have the name.
func setOf(t *testing.T, generator, name, options string) (manifest Object) {
	require.NoError(t, yaml.Unmarshal([]byte(`spec: {goTemplate: true, goTemplateOptions: [`+options+`], template: {metadata: {name: '`+name+`'}},
  generators: [`+cmp.Or(generator, "{list: {elements: [{password: hunter2hunter2}]}}")+`]}`), &manifest))
	return manifest
}

type files map[string]string

func (f files) ReadFile(name string) ([]byte, error) { return []byte(f[name]), nil }

func (f files) Paths() (folders, names []string, _ error) {
	for name := range f {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			folders = append(folders, dir)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders), slices.Sorted(maps.Keys(f)), nil
}

func read[T any](t *testing.T, file string) (value T) {
	text, err := os.ReadFile("testdata/" + file)
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &value))
	return value
}

// want.yaml holds what the ApplicationSet controller of Argo CD 3.5.1 made of each case: the Applications by
// name, or null where it reported an error.
func TestExpandsAsArgoCDDoes(t *testing.T) {
	given := read[struct {
		Files    files
		Clusters []struct {
			Metadata metav1.ObjectMeta
			Data     map[string]string
		}
		Template Object
		Cases    map[string]Object
	}](t, "cases.yaml")
	want := read[map[string]map[string]Object](t, "want.yaml")
	require.Len(t, want, len(given.Cases))
	in := Inputs{
		Repository: func(string, string) (Repository, error) { return given.Files, nil },
		Clusters: func() (secrets []*corev1.Secret) {
			for _, c := range given.Clusters {
				data := map[string][]byte{"name": []byte(c.Data["name"]), "server": []byte(c.Data["server"]), "project": []byte(c.Data["project"])}
				secrets = append(secrets, &corev1.Secret{ObjectMeta: c.Metadata, Data: data})
			}
			return secrets
		},
	}
	x := start(t, time.Minute, memoryLimit)
	for name, spec := range given.Cases {
		t.Run(name, func(t *testing.T) {
			spec["template"] = withDefaults(spec["template"].(Object), given.Template)
			apps, err := x.Expand(t.Context(), Object{"spec": spec}, in)
			if want[name] == nil {
				require.Error(t, err)
				return
			}
			require.NoError(t, err)
			got := map[string]Object{}
			for _, app := range apps {
				metadata := app["metadata"].(Object)
				name := metadata["name"].(string)
				delete(metadata, "name")
				got[name] = Object{"metadata": metadata, "spec": app["spec"]}
			}
			assert.Equal(t, want[name], got)
		})
	}
}

func TestRandomValuesAreConstants(t *testing.T) {
	filler, err := newTemplates(true, nil)
	require.NoError(t, err)
	text, err := filler.fill(`{{ randAlphaNum 3 }} {{ now.Year }} {{ printf "%s-%v" (default "a" .missing) .missing }}`, params{})
	require.NoError(t, err)
	assert.Equal(t, "xxx 1970 a-<nil>", text)
}

func TestRefusesByName(t *testing.T) {
	x := start(t, time.Minute, memoryLimit)
	for _, c := range []struct{ generator, name, options, want string }{
		{generator: "{pullRequest: {}}", want: "the pullRequest generator cannot be expanded"},
		{generator: "{matrix: {generators: [{list: {elements: [{a: b}]}}, {plugin: {}}]}}", want: "the plugin generator cannot be expanded"},
		{generator: "{lsit: {}}", want: "no generator lsit"},
		{name: `{{ env "HOME" }}`, want: "not defined"},
		{name: `{{ getHostByName "localhost" }}`, want: "not defined"},
		{name: `{{ range 9000000 }}xxxxxxxxxxxxxxxx{{ end }}`, want: "more than 1 MiB"},
		{name: `{{ repeat 9000 (repeat 9000 "x") | len }}`, want: "more than a million times"},
		{name: `{{ len (untilStep 0 2000000 1) }}`, want: "more than a million times"},
		{name: `{{ range until 90000 }}{{ range until 90000 }}{{ end }}{{ end }}`, want: "more than a million times"},
		{name: `{{ $l := list }}{{ range 9000 }}{{ $l = append $l (repeat 500000 "x") }}{{ end }}`, want: "more than a million times"},
		{name: `{{ fail .password }}`, want: "error calling fail"},
		{name: "a", options: "missingkey=ignore", want: "unknown option"},
	} {
		_, err := x.Expand(t.Context(), setOf(t, c.generator, c.name, c.options), Inputs{})
		require.ErrorContains(t, err, c.want)
		assert.Equal(t, strings.Contains(c.want, "cannot be expanded"), errors.Is(err, ErrUnsupported))
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestEachTemplateHasItsOwnCount(t *testing.T) {
	filler, err := newTemplates(true, nil)
	require.NoError(t, err)
	for range 3 {
		text, err := filler.fill(`{{ len (repeat 600000 "x") }} {{ until 2 }} {{ untilStep 9 0 -4 }}`, params{})
		require.NoError(t, err)
		assert.Equal(t, "600000 [0 1] [9 5 1]", text)
	}
}

func TestStopsATemplateAtTheLimitsOfItsProcess(t *testing.T) {
	_, err := start(t, 100*time.Millisecond, memoryLimit).Expand(t.Context(), setOf(t, "", `{{ range 900000000000 }}{{ end }}`, ""), Inputs{})
	require.ErrorContains(t, err, "time limit")

	x := start(t, time.Minute, 160<<20)
	_, err = x.Expand(t.Context(), setOf(t, "", `{{ $s := "x" }}{{ range 28 }}{{ $s = print $s $s }}{{ end }}{{ range 900000000000 }}{{ end }}{{ $s }}`, ""), Inputs{})
	require.ErrorContains(t, err, "memory limit")
	apps, err := x.Expand(t.Context(), setOf(t, "", "next", ""), Inputs{})
	require.NoError(t, err)
	assert.Len(t, apps, 1)
}
