package compare

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
)

func TestHealthMessageShowsNoSecret(t *testing.T) {
	secret := manifest("v1", "Secret", "s", "stringData: {password: hunter2}")
	pod := manifest("v1", "Pod", "task", "spec: {restartPolicy: Never}")
	s := newScene(t)
	failed := s.synced(pod)
	failed.Object["status"] = map[string]any{"phase": "Failed", "message": "cannot log in with hunter2"}
	r := s.compare(s.prepare(secret, pod), s.synced(secret), failed)
	require.Equal(t, "cannot log in with ***", r.Resources[0].Health.Message)
}

func TestRestores(t *testing.T) {
	secret := func(body string) *unstructured.Unstructured {
		return parseAll(t, manifest("v1", "Secret", "s", body))[0]
	}
	for name, tc := range map[string]struct {
		manifest, writer string
		want             bool
	}{
		"the same value":              {"data: {password: bGl2ZQ==}", api.FieldManager, true},
		"as text":                     {"stringData: {password: live, user: shop}", api.FieldManager, true},
		"in wrapped base64":           {`data: {password: "bGl2\r\nZQ==\n"}`, api.FieldManager, true},
		"another value":               {"stringData: {password: changeme}", "some-operator", false},
		"a key that a sync added":     {"stringData: {user: shop}", api.FieldManager, false},
		"a key that a person added":   {"stringData: {user: shop}", "kubectl-edit", false},
		"a key of no known writer":    {"stringData: {user: shop}", "", false},
		"a key added through a UI":    {"type: Opaque", "argocd-server", false},
		"a key that an operator drew": {"type: Opaque", "some-operator", false},
		"a key that Kubernetes adds":  {"type: Opaque", "kube-controller-manager", true},
	} {
		live := secret("data: {password: bGl2ZQ==}")
		if tc.writer != "" {
			live.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: tc.writer, FieldsV1: metav1.NewFieldsV1(`{"f:data": {"f:password": {}}}`)}})
		}
		assert.Equal(t, tc.want, Restores(secret(tc.manifest), live), name)
	}
}
