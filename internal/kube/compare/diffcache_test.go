package compare

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
)

// compareCached compares with a cache, and checks that the cache changes no verdict.
func compareCached(t *testing.T, s *scene, rules *Rules, cache *DiffCache, manifests []string, objects []*unstructured.Unstructured) *Result {
	t.Helper()
	desired, err := rules.Prepare(s.subject, parseAll(t, manifests...), nil)
	require.NoError(t, err)
	live := liveOf(objects...)
	whole := rules.Compare(t.Context(), desired, live, s.dryRun)
	live.Diffs = cache
	result := rules.Compare(t.Context(), desired, live, s.dryRun)
	require.Equal(t, whole.Items, result.Items)
	require.Equal(t, whole.Resources, result.Resources)
	require.Equal(t, whole.Conditions, result.Conditions)
	require.Equal(t, whole.Health, result.Health)
	return result
}

func TestOnlyObjectsWithoutATargetAreExaminedForPruning(t *testing.T) {
	s := newScene(t)
	live := []*unstructured.Unstructured{s.synced(configMap("a")), s.synced(configMap("b")), s.synced(configMap("old"))}
	var asked []string
	s.subject.Permits = func(key api.Key) error {
		asked = append(asked, key.Name)
		return nil
	}
	desired := s.prepare(configMap("a"), configMap("b"))
	asked = nil
	require.Equal(t, []string{"old"}, prunable(s.compare(desired, live...)))
	require.Equal(t, []string{"old"}, asked)
}

func TestOnlyWhatChangedIsDiffedAgain(t *testing.T) {
	s, cache := newScene(t), new(DiffCache)
	rules := NewRules(s.settings)
	manifests := []string{configMap("a"), configMap("b"), configMap("c")}
	objects := []*unstructured.Unstructured{s.synced(manifests[0]), s.synced(manifests[1]), s.synced(manifests[2])}
	expect := func(after string, diffed int, sync api.SyncCode) {
		t.Helper()
		result := compareCached(t, s, rules, cache, manifests, objects)
		require.Equal(t, sync, result.Sync, after)
		require.Equal(t, diffed, result.Diffed, after)
	}
	expect("the start", 3, api.Synced)
	expect("no change", 0, api.Synced)
	objects[1] = objects[1].DeepCopy()
	expect("reading an object again", 0, api.Synced)

	objects[0] = edited(t, objects[0], "/data/a", "edited")
	expect("an edit that keeps the resourceVersion", 1, api.OutOfSync)
	expect("no change", 0, api.OutOfSync)
	s.subject.App.Spec.IgnoreDifferences = []api.IgnoreDifference{{Kind: "ConfigMap", Name: "a", JSONPointers: []string{"/data/a"}}}
	expect("a change to the spec", 3, api.Synced)
	ignore := &s.subject.App.Spec.IgnoreDifferences[0]
	ignore.JQPathExpressions = []string{"select(now < 0) | .data"}
	expect("another change to the spec", 3, api.Synced)
	expect("the time has moved on", 1, api.Synced)
	ignore.JQPathExpressions = nil
	expect("another change to the spec", 3, api.Synced)
	rules = NewRules(s.settings)
	expect("a change to the settings", 3, api.Synced)
	manifests[1] = manifest("v1", "ConfigMap", "b", "data: {a: next}")
	expect("a commit", 1, api.OutOfSync)

	s.subject.App.Annotations = map[string]string{api.AnnotationCompareOptions: "ServerSideDiff=true,IncludeMutationWebhook=true"}
	expect("a new option", 3, api.SyncUnknown)
	expect("a failure", 3, api.SyncUnknown)
	manifests, objects = manifests[2:], objects[2:]
	s.dryRun = runner(func(*unstructured.Unstructured) (string, error) {
		reply, err := json.Marshal(objects[0].Object)
		return string(reply), err
	})
	expect("a dry run", 1, api.Synced)
	expect("the server's verdict, which has a life of its own", 1, api.Synced)
}

func TestOnlyWhatChangedHasItsHealthCheckedAgain(t *testing.T) {
	s, cache := newScene(t), new(DiffCache)
	var rules *Rules
	check := func(script string) {
		s.settings.Resources.Overrides = map[string]settings.Override{"ConfigMap": {HealthLua: script}}
		rules = NewRules(s.settings)
	}
	manifests := []string{configMap("a"), configMap("b"), manifest("v1", "Secret", "db", "stringData: {password: first-password}")}
	objects := []*unstructured.Unstructured{s.synced(manifests[0]), s.synced(manifests[1]), s.synced(manifests[2])}
	expect := func(after string, checked int) {
		t.Helper()
		result := compareCached(t, s, rules, cache, manifests, objects)
		require.Equal(t, checked, result.Checked, after)
	}
	check(`return {status = obj.data.a == "second-password" and "Degraded" or "Healthy", message = "got second-password"}`)
	expect("the start", 3)
	expect("no change", 0)
	objects[1] = objects[1].DeepCopy()
	expect("reading an object again", 0)
	objects[0] = edited(t, objects[0], "/data/a", "second-password")
	expect("an edit", 1)
	manifests[2] = manifest("v1", "Secret", "db", "stringData: {password: second-password}")
	expect("a new password in Git, which messages must hide", 2)
	objects[2] = s.synced(manifests[2])
	expect("a new password in the cluster", 3)

	check(`return {status = os.time() > 0 and "Healthy" or "Degraded"}`)
	expect("a new script", 3)
	expect("the time has moved on", 2)
	check(`error("broken")`)
	expect("a new script", 3)
	expect("a failure", 2)
}

func TestADiffThatRestsOnTheStatusIsNotKept(t *testing.T) {
	s := newScene(t)
	rules, deployed := NewRules(s.settings), parseAll(t, configMap("a"))[0]
	deployed.SetNamespace(s.subject.App.Spec.Destination.Namespace)
	deployed.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "helm", Operation: metav1.ManagedFieldsOperationUpdate}})
	desired, err := rules.Prepare(s.subject, parseAll(t, configMap("a")), nil)
	require.NoError(t, err)
	deployed.SetAnnotations(desired.targets[0].object.GetAnnotations())
	live := liveOf(deployed)
	live.Diffs = new(DiffCache)

	status := &s.subject.App.Status
	status.History, status.Resources, status.Sync.Status = nil, []api.ResourceStatus{{}}, api.SyncUnknown
	require.Equal(t, api.Synced, rules.Compare(t.Context(), desired, live, s.dryRun).Sync)
	status.Sync.Status = api.OutOfSync
	require.Equal(t, api.OutOfSync, rules.Compare(t.Context(), desired, live, s.dryRun).Sync, "the first sync is to record the manifest")
}
