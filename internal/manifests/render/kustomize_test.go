package render

import (
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: a, image: "a:1"}, {name: b, image: "host:5000/b:1"}, {name: c, image: c}]
`

var overlay = files{
	"base/web.yaml": deployment, "base/kustomization.yaml": "resources: [web.yaml]",
	"extra/e.yaml": configMap("extra"), "extra/kustomization.yaml": "kind: Component\nresources: [e.yaml]",
	"app/kustomization.yaml": `resources: [../base]
namePrefix: old-
commonLabels: {team: a}
commonAnnotations: {note: a}
images: [{name: a, newName: mirror/a, newTag: "2"}]
replicas: [{name: web, count: 2}]
`,
}

func TestKustomize(t *testing.T) {
	only := func(kustomization string) files {
		return files{"app/kustomization.yaml": kustomization, "app/a.yaml": configMap("a"), "up.yaml": configMap("up")}
	}
	aSecret := "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {p: " + secret + "}\n"
	runExamples(t, []example{
		{name: "overlay", files: overlay, names: []string{"old-web"}},
		{name: "edits", files: overlay, source: "kustomize: {namePrefix: p-, nameSuffix: -s, components: [../extra]}", names: []string{"p-extra-s", "p-web-s"}},
		{name: "no resources", files: only("resources: []")},
		{name: "empty file", files: only("# nothing"), err: "app/kustomization.yaml is empty"},
		{name: "missing component", files: overlay, source: "kustomize: {components: [../gone]}", err: "gone"},
		{name: "missing component ignored", files: overlay, source: "kustomize: {components: [../gone], ignoreMissingComponents: true}", names: []string{"old-web"}},
		{name: "label taken", files: overlay, source: "kustomize: {commonLabels: {team: b}}", err: "forceCommonLabels"},
		{name: "annotation taken", files: overlay, source: "kustomize: {commonAnnotations: {note: b}}", err: "forceCommonAnnotations"},
		{name: "bad image", files: overlay, source: "kustomize: {images: [a]}", err: "kustomize.images"},
		{name: "bad count", files: overlay, source: "kustomize: {replicas: [{name: web, count: x}]}", err: "whole number"},
		{
			name: "patches", files: only("resources: [a.yaml]"), data: map[string]string{"p": "$ARGOCD_APP_NAME"},
			source: `kustomize: {patches: [{target: {kind: ConfigMap}, patch: '- {op: add, path: /data, value: {p: $ARGOCD_APP_NAME}}'}]}`,
		},
		{
			name: "a generator's files keep their bytes", data: map[string]string{"f": "\uFEFFa\r\n", "K": "v", "HOME": ""},
			files: only("configMapGenerator: [{name: g, files: [f], envs: [e]}]").with(files{"app/f": "\uFEFFa\r\n", "app/e": "\uFEFFK=v\r\nHOME\r\n"}),
		},
		{
			name: "even a kustomization", data: map[string]string{"kustomization.yaml": "# kept"},
			files: only("configMapGenerator: [{name: g, files: [t/kustomization.yaml]}]").with(files{"app/t/kustomization.yaml": "# kept"}),
		},
		{
			name: "lists, anchors and null maps", names: []string{"a"},
			files: only("resources: [a.yaml]\nimages:\ncommonLabels: null").with(files{
				"app/a.yaml": "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, data: {k: &n a}, metadata: {name: *n, labels: null}}]}\n---\n{apiVersion: v1, kind: RoleList, items: null}",
			}),
		},
		{name: "file above the folder", files: only("resources: [../up.yaml]"), err: "is not in or below"},
		{name: "with no restrictor", files: only("resources: [../up.yaml]"), tools: buildOptions("--load-restrictor LoadRestrictionsNone"), names: []string{"up"}},
		{name: "above the root", files: only("resources: [../../up.yaml]"), tools: buildOptions("--load-restrictor=LoadRestrictionsNone"), err: "outside the repository"},
		{name: "absolute", files: only("configMapGenerator: [{name: g, files: [/up.yaml]}]"), tools: buildOptions("--load-restrictor=LoadRestrictionsNone"), err: "outside the repository"},
		{name: "file URL", files: only("resources: ['file:///repository']"), err: "outside the repository"},
		{name: "unknown option", files: overlay, tools: buildOptions("--enable-helm --enable-hlem"), err: "unknown flag: --enable-hlem"},
		{name: "options that nothing uses", files: overlay, tools: buildOptions("--enable-alpha-plugins --enable-exec -e A=b --helm-command wrapper"), names: []string{"old-web"}},
		{name: "other version", files: overlay, source: "kustomize: {version: v4.5.7}", err: `kustomize.version "v4.5.7"`},
		{name: "plugin", files: only("generators: [g.yaml]").with(files{"app/g.yaml": "apiVersion: example.com/v1\nkind: G\nmetadata: {name: g}"}), tools: buildOptions("--enable-alpha-plugins --enable-exec"), err: "Kustomize plugin"},
		{name: "unknown field", files: only("resources: [a.yaml]\nprefix: x"), err: `app/kustomization.yaml, line 2: unknown field "prefix"`},
		{name: "wrong type", files: only("resources: [a.yaml]\nnamePrefix: [x]"), err: "app/kustomization.yaml, line 2: namePrefix"},
		{name: "missing resource", files: only("resources: [gone.yaml]"), err: "app/gone.yaml"},
		{name: "broken resource", files: only("resources: [a.yaml]").with(files{"app/a.yaml": configMap("a") + "---\n" + configMap("b") + "data: a: b"}), err: "app/a.yaml, line 10"},
		{name: "broken literal", files: only("secretGenerator: [{name: s, literals: [p=" + secret + ", nothing]}]"), err: "literal"},
		{name: "broken patch", files: only("resources: [a.yaml]\npatches: [{patch: '[{value: " + secret + "}]'}]"), err: `[patch: "***"]`},
		{name: "patch with no target", files: only("resources: [a.yaml]\npatches: [{path: p.yaml}]").with(files{"app/p.yaml": aSecret}), err: "Secret"},
	})
}

func TestKustomizeFields(t *testing.T) {
	result := mustRender(t, local, localRequest(t, overlay, `kustomize:
  namespace: ns
  images: ["a=*:$ARGOCD_APP_REVISION_SHORT_8", "host:5000/b=x@sha256:12"]
  replicas: [{name: web, count: "4"}]
  commonLabels: {team: $ARGOCD_APP_PROJECT_NAME}
  forceCommonLabels: true
  commonAnnotations: {note: $ARGOCD_APP_SOURCE_PATH}
  forceCommonAnnotations: true
  commonAnnotationsEnvsubst: true`))
	got, err := yaml.Marshal(result.Objects[0].Object)
	require.NoError(t, err)
	require.YAMLEq(t, `apiVersion: apps/v1
kind: Deployment
metadata: {name: old-web, namespace: ns, labels: {team: default}, annotations: {note: app}}
spec:
  replicas: 4
  selector: {matchLabels: {app: web, team: default}}
  template:
    metadata: {labels: {app: web, team: default}, annotations: {note: app}}
    spec:
      containers: [{name: a, image: "mirror/a:01234567"}, {name: b, image: "x@sha256:12"}, {name: c, image: c}]`, string(got))
}

var chartInKustomization = files{
	"app/kustomization.yaml": "resources: [../base]\nnamespace: outer\nnameSuffix: -k",
	"base/kustomization.yaml": `helmCharts:
- {name: c, releaseName: r, valuesFile: v.yaml, valuesInline: {b: inline, c: inline}, additionalValuesFiles: [w.yaml]}`,
	"base/v.yaml": "{a: file, b: file}", "base/w.yaml": "{c: additional}",
	"base/charts/c/Chart.yaml":       chartFile("c", "1.0.0"),
	"base/charts/c/templates/a.yaml": configMap("{{ .Release.Name }}-{{ .Release.Namespace }}") + "data: {{ toJson .Values }}",
}

func TestKustomizeWithHelm(t *testing.T) {
	runExamples(t, []example{
		{name: "off", files: chartInKustomization, err: "--enable-helm"},
		{
			name: "on", files: chartInKustomization, tools: buildOptions("--enable-helm"),
			names: []string{"r-outer-k"}, data: map[string]string{"a": "file", "b": "inline", "c": "additional"},
		},
		{name: "no chart", files: files{"app/kustomization.yaml": "helmCharts: [{name: c}]"}, tools: buildOptions("--enable-helm"), err: "no chart in app/charts/c"},
	})
}

// inflating returns a kustomization beside the chart c, whose ConfigMap has the given text after its name.
func inflating(kustomization, values, rest string) files {
	return files{
		"app/kustomization.yaml": kustomization, "app/charts/c/Chart.yaml": chartFile("c", "1.0.0"),
		"app/charts/c/values.yaml": values, "app/charts/c/templates/a.yaml": configMap("{{ .Release.Name }}") + rest,
	}
}

// The results are those of Kustomize 5.8.1 with Helm 4.2, but where a name says that it fails.
func TestInflatedCharts(t *testing.T) {
	const (
		plain     = "helmCharts: [{name: c, releaseName: r}]"
		showing   = "data: {v: {{ toJson .Values | quote }}}"
		generator = "{apiVersion: builtin, kind: HelmChartInflationGenerator, metadata: {name: g}, name: c, releaseName: r}"
	)
	inline := func(values string) string {
		return "helmCharts: [{name: c, releaseName: r, valuesInline: " + values + "}]"
	}
	v := func(text string) map[string]string { return map[string]string{"v": text} }
	examples := []example{
		{name: "yes is text", files: inflating(plain, "", "data: {v: yes}"), data: v("yes")},
		{name: "no value in braces is empty text", files: inflating(plain, "", "data: {v: }"), data: v("")},
		{name: "a block of text", files: inflating(plain, "", "data:\n  v: >\n    a\n\n      b\n    c # d\n"), data: v("a\n\n  b\nc # d\n")},
		{name: "a repeated key, on which it fails", files: inflating(plain, "", "data: {v: a, v: b}"), data: v("b")},
		{name: "a repeated key that loses content", files: inflating(plain, "", "data: {a: b}\ndata: {c: d}"), err: "templates/a.yaml, line"},
		{name: "yes in merged values is text", files: inflating(inline("{b: 1000000}"), "a: yes", showing), data: v(`{"a":"yes","b":1000000}`)},
		{name: "an inline null brings the default back", files: inflating(inline("{a: null}"), "a: 1", showing), data: v(`{"a":1}`)},
		{name: "a list over a map, on which it fails", files: inflating(inline("{a: [1]}"), "a: {b: c}", showing), data: v(`{"a":[1]}`)},
		{name: "empty defaults, on which it fails", files: inflating(inline("{a: 1}"), "", showing), data: v(`{"a":1}`)},
		{name: "merge lets the defaults win", files: inflating(inline("{a: 1, b: 1}, valuesMerge: merge"), "a: 2", showing), data: v(`{"a":2,"b":1}`)},
		{
			name: "its own version keeps a suffix", data: v("v1.29.1-gke.1"),
			files: inflating("helmCharts: [{name: c, kubeVersion: v1.29.1-gke.1}]", "", "data: {v: {{ .Capabilities.KubeVersion.Version }} }"),
		},
		{name: "a generator in a file", files: inflating("generators: [g.yaml]", "", "").with(files{"app/g.yaml": generator}), names: []string{"r"}},
		{
			name: "inline generators of two kinds", names: []string{"other", "r"},
			files: inflating("generators: [\""+generator+`\n---\n{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: other}, options: {disableNameSuffixHash: true}}"]`, "", ""),
		},
		{
			name: "a generator that an overlay patches", names: []string{"patched"},
			files: inflating("generators: [g]", "", "").with(files{
				"app/g/g.yaml":             generator,
				"app/g/kustomization.yaml": "resources: [g.yaml]\npatches: [{target: {name: g}, patch: '- {op: add, path: /releaseName, value: patched}'}]",
			}),
		},
		{name: "generators in a loop", files: inflating("generators: [.]", "", ""), err: "cycle"},
		{name: "a wrapper for Helm", files: inflating(plain, "", ""), tools: buildOptions("--enable-helm --helm-command helm-secrets"), err: "--helm-command"},
		{
			name: "APIs in the build options", files: inflating(plain, "", `data: {v: "{{ .Capabilities.APIVersions.Has "a.io/v1" }}"}`),
			tools: buildOptions("--enable-helm --helm-command /bin/helm3 --helm-api-versions a.io/v1"), data: v("true"),
		},
	}
	for i := range examples {
		if examples[i].tools == nil {
			examples[i].tools = buildOptions("--enable-helm")
		}
	}
	runExamples(t, examples)

	request := localRequest(t, inflating(plain+"\nbuildMetadata: [managedByLabel]", "", "  annotations: {a: 7, b: 1.10, c: true}"), "")
	buildOptions("--enable-helm")(&request.Settings.Tools)
	object := mustRender(t, local, request).Objects[0]
	require.Equal(t, map[string]string{"a": "7", "b": "1.10", "c": "true"}, object.GetAnnotations())
	require.Equal(t, map[string]string{"app.kubernetes.io/managed-by": "kustomize-v5.8.1"}, object.GetLabels())
}
