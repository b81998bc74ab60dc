package guard

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/compare"
)

func TestOrigin(t *testing.T) {
	rules := compare.NewRules(settings.Default("argocd"))
	subject := compare.Subject{App: new(api.Application), Discovery: &cluster.Discovery{Resources: []cluster.Resource{{Version: "v1", Kind: "Secret", Namespaced: true}}}}
	secret := func(name, inputs, password string) *unstructured.Unstructured {
		secret := &unstructured.Unstructured{Object: map[string]any{"data": map[string]any{"password": password}}}
		secret.SetAPIVersion("v1")
		secret.SetKind("Secret")
		secret.SetNamespace("shop")
		secret.SetName(name)
		secret.SetAnnotations(map[string]string{api.AnnotationInputs: inputs})
		return secret
	}
	render := func(name, inputs, password string) *compare.Desired {
		desired, err := rules.Prepare(subject, []*unstructured.Unstructured{secret(name, inputs, password)}, nil)
		require.NoError(t, err)
		return desired
	}
	plain, outdated := render("db", "", "bGl2ZQ=="), render("db", "", "b2xk")
	generated, other := render("db", api.InputGenerated, "bmV3"), render("other", api.InputGenerated, "bmV3")
	for name, tc := range map[string]struct {
		past Past
		want Origin
	}{
		"no version":                  {Past{}, Unaccounted},
		"none that has it":            {Past{Renders: []*compare.Desired{other}}, Unaccounted},
		"added by a sync that failed": {Past{Renders: []*compare.Desired{other, plain}}, Plain},
		"set by a sync that failed":   {Past{Renders: []*compare.Desired{generated, plain}}, Generated},
		"drawn by a sync that failed": {Past{Renders: []*compare.Desired{plain, generated}}, Generated},
		"changed by an unknown sync":  {Past{Renders: []*compare.Desired{outdated}}, Unaccounted},
		"no longer renders":           {Past{Lost: true}, Generated},
		"only an older one renders":   {Past{Lost: true, Renders: []*compare.Desired{outdated}}, Generated},
		"one that has it renders":     {Past{Lost: true, Renders: []*compare.Desired{plain}}, Plain},
	} {
		assert.Equal(t, tc.want, tc.past.Origin(secret("db", "", "bGl2ZQ==")), name)
	}
}

func TestMayGenerate(t *testing.T) {
	s := settings.Default("argocd")
	assert.False(t, MayGenerate(s, []api.SourceType{"", api.SourceDirectory, api.SourceKustomize}))
	assert.True(t, MayGenerate(s, []api.SourceType{api.SourceDirectory, api.SourceHelm}))
	assert.True(t, MayGenerate(s, []api.SourceType{api.SourcePlugin}))
	s.Tools.KustomizeBuildOptions["v5"] = "--load-restrictor LoadRestrictionsNone --enable-helm"
	assert.True(t, MayGenerate(s, []api.SourceType{api.SourceKustomize}))
	assert.False(t, MayGenerate(s, []api.SourceType{api.SourceDirectory}))
}
