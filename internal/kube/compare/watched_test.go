package compare

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
)

func TestWatched(t *testing.T) {
	s := newScene(t)
	s.settings.Resources.Overrides["ConfigMap"] = settings.Override{IgnoreResourceUpdates: settings.IgnoredFields{
		JQPathExpressions: []string{`.data | .[keys[] | select(startswith("tick"))]`, `.metadata.annotations["argocd.argoproj.io/tracking-id"]`},
	}}
	rules := NewRules(s.settings)
	client := s.synced(annotated("a", "ours: x"))
	unknown := edited(t, client, "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration", "")
	server := edited(t, unknown, "/metadata/managedFields",
		`[{manager: argocd-controller, operation: Apply, fieldsV1: {"f:metadata": {"f:annotations": {"f:ours": {}}}}}]`)

	for pointer, matters := range map[string][3]bool{
		"/metadata/resourceVersion":    {false, false, false},
		"/status":                      {false, false, false},
		"/data/tick":                   {false, false, false},
		"/metadata/annotations/theirs": {false, false, true},
		"/metadata/labels/theirs":      {false, false, true},
		"/data/theirs":                 {false, true, true},
		"/data/a":                      {true, true, true},
		"/metadata/annotations/ours":   {true, true, true},
		"/metadata/deletionTimestamp":  {true, true, true},
		"/metadata/ownerReferences":    {true, true, true},
		"/metadata/uid":                {true, true, true},
		trackingPointer:                {true, true, true},
		"/metadata/annotations/argocd.argoproj.io~1sync-options": {true, true, true},
	} {
		for i, before := range []*unstructured.Unstructured{client, server, unknown} {
			after := edited(t, before, pointer, "changed")
			assert.Equal(t, matters[i], rules.Watched(before).Digest() != rules.Watched(after).Digest(), "%s of object %d", pointer, i)
			if field := ChangedField(rules.Watched(before).Parts(), rules.Watched(after).Parts()); matters[i] {
				assert.Equal(t, pointer, field)
			} else {
				assert.Empty(t, field)
			}
		}
	}
}

func TestFieldThatNoSyncWroteIsUnwatched(t *testing.T) {
	s := newScene(t)
	live := edited(t, s.synced(configMap("a")), "/data/c", "d")
	assert.False(t, s.compare(s.prepare(configMap("a")), live).Unwatched)
	r := s.compare(s.prepare(manifest("v1", "ConfigMap", "a", "data: {a: b, c: d}")), live)
	assert.Equal(t, api.Synced, r.Sync)
	assert.True(t, r.Unwatched)
}

func TestWatchedInAnotherVersionThanWasApplied(t *testing.T) {
	s := newScene(t)
	rules := NewRules(s.settings)
	converted := edited(t, s.synced(widget("{size: 1}")), "/apiVersion", "example.com/v2", "/spec", "{count: 1}")
	assert.NotEqual(t, rules.Watched(converted).Digest(), rules.Watched(edited(t, converted, "/spec/count", "2")).Digest())
	assert.Equal(t, rules.Watched(converted).Digest(), rules.Watched(edited(t, converted, "/metadata/annotations/theirs", "x")).Digest())
}
