package compare

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
)

func TestWhatASelectorLeavesOutIsNeitherAppliedNorDeleted(t *testing.T) {
	const label = ", labels: {tier: web}"
	s := newScene(t)
	live := liveOf(s.synced(configMap("gains")), s.synced(configMap("loses"+label)), s.synced(configMap("left")), s.synced(configMap("old"+label)))
	s.settings = settings.Build("argocd", settings.Inputs{ConfigMaps: []*corev1.ConfigMap{{
		ObjectMeta: metav1.ObjectMeta{Name: "argocd-cm"}, Data: map[string]string{"resource.selectors": "- {kinds: [ConfigMap], selector: tier=web}"},
	}}})
	d := s.prepare(configMap("gains"+label), configMap("loses"), configMap("new"))
	r := d.rules.Compare(t.Context(), d, live, nil)

	require.Len(t, r.Items, 2)
	gains, old := r.Items[0], r.Items[1]
	assert.True(t, gains.Key.Name == "gains" && gains.Modified && gains.Live != nil, "it is not taken to be absent")
	assert.True(t, old.Key.Name == "old" && old.Prunable)
	assert.Len(t, messages(r, api.ExcludedResourceWarning), 2)
	assert.Len(t, d.Own(live), 4, "a render still finds its generated values")
	left := live.Objects[api.Key{Kind: "ConfigMap", Namespace: "web", Name: "left"}]
	assert.NotEqual(t, d.rules.Watched(left).Digest(), d.rules.Watched(edited(t, left, "/metadata/labels", "{tier: web}")).Digest(), "a label that is set by hand counts")
	var deleted []string
	for _, item := range d.rules.Managed(s.subject, live) {
		deleted = append(deleted, item.Key.Name)
	}
	assert.Equal(t, []string{"loses", "old"}, deleted)
}
