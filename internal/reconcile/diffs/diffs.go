// Package diffs shows people how objects differ, with the values of Secrets and the logins in URLs masked.
// `oars diff` works a diff out for itself. For the dashboard, a worker leaves in Redis the diff of the comparison that the status is about.
package diffs

import (
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
)

// Unified returns the hunks of a unified diff between two versions of an object as YAML. Either may be nil.
func Unified(key api.Key, before, after *unstructured.Unstructured) (string, error) {
	from, to := shown(before), shown(after)
	if key.IsSecret() {
		redact.Secret(from, to)
	}
	hunks, err := hunksOf(from, to)
	return redact.Logins(hunks), err
}

func hunksOf(from, to map[string]any) (_ string, err error) {
	hunks := difflib.UnifiedDiff{Context: 3}
	if hunks.A, err = linesOf(from); err != nil {
		return "", err
	}
	if hunks.B, err = linesOf(to); err != nil {
		return "", err
	}
	return difflib.GetUnifiedDiffString(hunks)
}

// shown copies an object without what the server keeps, and without the last applied manifest.
func shown(obj *unstructured.Unstructured) map[string]any {
	if obj == nil {
		return nil
	}
	obj = obj.DeepCopy()
	delete(obj.Object, "status")
	for _, field := range []string{"managedFields", "resourceVersion", "uid", "generation", "creationTimestamp"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	// The Deployment controller puts this back as soon as a replacement removes it.
	unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", "deployment.kubernetes.io/revision")
	if len(obj.GetAnnotations()) == 0 {
		obj.SetAnnotations(nil)
	}
	return obj.Object
}

func linesOf(obj map[string]any) ([]string, error) {
	if obj == nil {
		return nil, nil
	}
	text, err := yaml.Marshal(obj)
	return slices.Collect(strings.Lines(string(text))), err
}
