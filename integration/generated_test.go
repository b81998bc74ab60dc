package integration

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/testbed/stack"
)

// generating draws one value for a hook and two waves, and counts the ConfigMaps that lookup sees.
const generating = `{{ $p := randAlphaNum 24 }}
apiVersion: v1
kind: ConfigMap
metadata: {name: hook, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: before-hook-creation}}
data: {value: {{ quote $p }}, own: {{ randAlpha 24 }} }
---
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data: {value: {{ quote $p }}, note: {{ quote .Values.note }}, stranger: {{ lookup "v1" "ConfigMap" .Release.Namespace "stranger" | len | quote }} }
---
apiVersion: v1
kind: ConfigMap
metadata: {name: b, annotations: {argocd.argoproj.io/sync-wave: "1"}}
data: {value: "pg://u:{{ $p }}@db"}
`

func TestGeneratedValuesStayUntilRegenerated(t *testing.T) {
	s := setup(t)
	other := s.sibling("other")
	other.app.Spec.Destination = s.app.Spec.Destination
	other.deploy(files{"a.yaml": configMap("stranger", "1")})
	s.deploy(files{"Chart.yaml": "{apiVersion: v2, name: sample, version: 0.1.0}", "values.yaml": "note: 1", "templates/all.yaml": generating})
	shared := func() string {
		value := s.value("a")
		require.Equal(t, []string{value, "pg://u:" + value + "@db"}, []string{s.value("hook"), s.value("b")})
		return value
	}
	password, own := shared(), s.data("hook")["own"]

	s.settled(s.push(files{"values.yaml": "note: 2"}))
	s.oars(0, "diff APP")
	s.oars(0, "sync APP --wait")
	assert.Equal(t, []string{password, own}, []string{shared(), s.data("hook")["own"]})
	assert.Equal(t, "0", s.data("a")["stranger"], "lookup sees no object of another Application")

	s.oars(1, "diff APP --regenerate=all", password)
	s.oars(1, "sync APP --wait --regenerate=Secret/none", "no such object")
	s.oars(0, "sync APP --wait --regenerate=ConfigMap/a")
	assert.NotEqual(t, password, shared())
	assert.Equal(t, own, s.data("hook")["own"])
	s.oars(0, "sync APP --wait --regenerate all")
	password = shared()
	assert.NotEqual(t, own, s.data("hook")["own"])

	s.patchConfigMap("a", `{"data": {"value": "edited"}}`)
	assert.Contains(t, s.condition(api.VolatileFieldsWarning), "generated value")
	assert.Equal(t, api.OutOfSync, s.refresh().Status.Sync.Status)
	s.patchConfigMap("a", `{"data": {"value": null}}`)
	waitObject(s, configMaps, "a", "get its value back", func(m *corev1.ConfigMap) bool { return m.Data["value"] == password })
}

// withSecrets has a Secret that is generated and one that is not, which a misspelt value drops together.
const withSecrets = `{{ if .Values.database }}
apiVersion: v1
kind: Secret
metadata: {name: drawn, labels: {a: b}, annotations: {argocd.argoproj.io/sync-options: Force=true}}
type: {{ .Values.type | default "Opaque" }}
stringData: {password: {{ randAlphaNum 24 | quote }} }
---
apiVersion: v1
kind: Secret
metadata: {name: chosen}
stringData: {password: from-git}
{{ end }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
`

func TestGeneratedSecretOutlastsASlip(t *testing.T) {
	s := setup(t)
	s.deploy(files{"Chart.yaml": "{apiVersion: v2, name: sample, version: 0.1.0}", "values.yaml": "database: true", "templates/all.yaml": withSecrets})
	passwords := func() map[string]string {
		list, err := s.Kube.Client.CoreV1().Secrets(s.name).List(s.ctx(), metav1.ListOptions{})
		s.must(err)
		byName := map[string]string{}
		for _, secret := range list.Items {
			// A pruned object stays for a moment after the sync, until the garbage collector has seen it.
			if secret.DeletionTimestamp == nil {
				byName[secret.Name] = string(secret.Data["password"])
			}
		}
		return byName
	}
	before := passwords()
	require.Len(t, before["drawn"], 24)

	s.push(files{"values.yaml": "databse: true"})
	assert.Contains(t, s.waitHolds(1).Status.Condition(api.DeletionHeldWarning), "/drawn is held: it has generated values")
	assert.Equal(t, map[string]string{"drawn": before["drawn"]}, passwords())

	s.settled(s.push(files{"values.yaml": "database: true"}))
	s.waitHolds(0)
	assert.Equal(t, before, passwords())

	s.settled(s.push(files{"values.yaml": "{database: true, type: example.com/password}"}))
	assert.Equal(t, before, passwords(), "a change of type recreates it with the same value")

	s.push(files{"values.yaml": "database: false"})
	s.waitHolds(1)
	s.oars(0, "approve APP --wait")
	assert.Empty(t, passwords())
}

// unmark leaves a Secret as Argo CD would have, with no mark of its generated value. It also takes the labels away:
// if the manifest has one, OutOfSync then shows that Oars has seen the change.
func (s *scenario) unmark(name string) *corev1.Secret {
	patch := []byte(`{"metadata": {"annotations": {"oars/inputs": null}, "labels": null}}`)
	secret, err := s.Kube.Client.CoreV1().Secrets(s.name).Patch(s.ctx(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	s.must(err)
	return secret
}

func TestRenamingLosesNoGeneratedPassword(t *testing.T) {
	s := setup(t)
	s.app.Spec.SyncPolicy.Automated.SelfHeal = false
	s.deploy(files{
		"Chart.yaml": "{apiVersion: v2, name: sample, version: 0.1.0}", "values.yaml": "{name: old, key: old}",
		"templates/db.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: {{ .Values.name }}, labels: {a: b}}\nstringData: { {{ .Values.key }}: {{ randAlphaNum 24 | quote }} }\n",
	})
	secrets := s.Kube.Client.CoreV1().Secrets(s.name)
	read := func(name string) map[string][]byte {
		secret, err := secrets.Get(s.ctx(), name, metav1.GetOptions{})
		s.must(err)
		require.Nil(t, secret.DeletionTimestamp)
		return secret.Data
	}
	before := read("old")

	s.unmark("old")
	s.wait("the missing mark", func(app *api.Application) bool { return app.Status.Sync.Status == api.OutOfSync })
	s.push(files{"values.yaml": "{name: new, key: old}"})
	assert.Contains(t, s.waitHolds(1).Status.Condition(api.DeletionHeldWarning), "/old is held: it has generated values")
	assert.Equal(t, before, read("old"))

	before = read("new")
	revision := s.push(files{"values.yaml": "{name: new, key: new}"})
	s.operation("the sync", func(state *api.OperationState) bool { return !state.Active() && state.SyncResult.Revision == revision })
	assert.Contains(t, s.condition(api.VolatileFieldsWarning), "the key old is removed")
	assert.Equal(t, before, read("new"))
	s.sync(api.SyncOperation{})
	assert.Equal(t, []string{"new"}, slices.Collect(maps.Keys(read("new"))))
}

func TestASecretOfARevisionThatNoLongerRendersIsHeld(t *testing.T) {
	s := setup(t)
	s.app.Spec.Source.Path = "old"
	app := s.deploy(files{"old/a.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {a: b}}", "new/a.yaml": configMap("a", "1")})

	// With the new spec in the same patch, no task that is under way can write the history back.
	s.must(s.PatchApp(s.ctx(), s.name, fmt.Sprintf(`{"spec": {"source": {"path": "new"}}, "status": {"operationState": null, "sync": {"status": "Unknown"}, "history": [
		{"id": 0, "deployedAt": "2026-01-01T00:00:00Z", "revision": %q, "source": {"repoURL": %q, "path": "gone"}}]}}`, app.Status.Sync.Revision, s.repo.URL)))
	assert.Contains(t, s.waitHolds(1).Status.Condition(api.DeletionHeldWarning), "/db is held")
	assert.Equal(t, "1", s.value("a"))
}

func TestAPlainSecretIsFoundBehindARevisionThatNoLongerRenders(t *testing.T) {
	s := setup(t)
	s.app.Spec.Source.Path = "old"
	app := s.deploy(files{"old/a.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {a: b}}", "new/a.yaml": configMap("a", "1")})

	s.must(s.PatchApp(s.ctx(), s.name, fmt.Sprintf(`{"spec": {"source": {"path": "new"}}, "status": {"operationState": null, "sync": {"status": "Unknown"}, "history": [
		{"id": 0, "deployedAt": "2026-01-01T00:00:00Z", "revision": %[1]q, "source": {"repoURL": %[2]q, "path": "old"}},
		{"id": 1, "deployedAt": "2026-01-02T00:00:00Z", "revision": %[1]q, "source": {"repoURL": %[2]q, "path": "gone"}}]}}`, app.Status.Sync.Revision, s.repo.URL)))
	app = s.wait("the prune", func(app *api.Application) bool {
		return len(app.Status.History) == 3 && app.Status.Sync.Status == api.Synced
	})
	require.Len(t, app.Status.Resources, 1)
	assert.Equal(t, "a", app.Status.Resources[0].Name)
}

func TestAnUnmarkedPasswordOutlastsAPruneWithNoHistory(t *testing.T) {
	for name, tc := range map[string]struct {
		// forget is a patch of the status.
		forget string
		held   []string
	}{
		"the last operation tells": {`{}`, []string{"drawn"}},
		"nothing tells":            {`{"operationState": null}`, []string{"chosen", "drawn"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := setup(t)
			s.app.Spec.RevisionHistoryLimit, s.app.Spec.SyncPolicy.Automated.SelfHeal = new(int64), false
			s.deploy(files{
				"Chart.yaml": "{apiVersion: v2, name: sample, version: 0.1.0}", "values.yaml": "database: true", "templates/all.yaml": withSecrets,
				// The prune then comes in a later task than the one that began the sync.
				"templates/early.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: early, annotations: {argocd.argoproj.io/sync-wave: "-1"}}, data: {a: "{{ .Values.database }}"}}`,
			})
			secrets := s.Kube.Client.CoreV1().Secrets(s.name)
			before := s.unmark("drawn")
			s.wait("the missing mark", func(app *api.Application) bool { return app.Status.Sync.Status == api.OutOfSync })

			s.must(s.PatchApp(s.ctx(), s.name, `{"spec": {"source": {"helm": {"values": "database: false"}}}, "status": `+tc.forget+`}`))
			for i, hold := range guard.Holds(s.waitHolds(len(tc.held))) {
				assert.Equal(t, "Secret "+s.name+"/"+tc.held[i], hold.Object)
			}
			left, err := secrets.List(s.ctx(), metav1.ListOptions{})
			s.must(err)
			left.Items = slices.DeleteFunc(left.Items, func(secret corev1.Secret) bool { return secret.DeletionTimestamp != nil })
			require.Len(t, left.Items, len(tc.held))
			assert.Equal(t, before.Data, left.Items[len(tc.held)-1].Data)
		})
	}
}

func TestAPasswordThatIsSetWhileThePruneWaitsIsHeld(t *testing.T) {
	s := setup(t)
	s.app.Spec.RevisionHistoryLimit = new(int64)
	secret := func(name string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: " + name + "}, stringData: {password: from-git}}"
	}
	s.deploy(files{
		"Chart.yaml": "{apiVersion: v2, name: sample, version: 0.1.0}", "templates/a.yaml": configMap("a", "1"),
		"templates/edited.yaml": secret("edited"), "templates/plain.yaml": secret("plain"),
	})
	s.push(files{"templates/edited.yaml": "# gone", "templates/plain.yaml": "# gone", "templates/job.yaml": hook("PreSync", "migrate")})
	s.waitJob("migrate")

	secrets := s.Kube.Client.CoreV1().Secrets(s.name)
	for _, write := range [][2]string{{"plain", `{"metadata": {"labels": {"a": "b"}}}`}, {"edited", `{"stringData": {"password": "found nowhere else"}}`}} {
		_, err := secrets.Patch(s.ctx(), write[0], types.MergePatchType, []byte(write[1]), metav1.PatchOptions{})
		s.must(err)
	}
	s.markReady(stack.Jobs, "migrate")
	s.operation("the sync", func(state *api.OperationState) bool { return !state.Active() })

	left, err := secrets.List(s.ctx(), metav1.ListOptions{})
	s.must(err)
	left.Items = slices.DeleteFunc(left.Items, func(secret corev1.Secret) bool { return secret.DeletionTimestamp != nil })
	require.Len(t, left.Items, 1)
	assert.Equal(t, "found nowhere else", string(left.Items[0].Data["password"]))
	assert.Contains(t, s.waitHolds(1).Status.Condition(api.DeletionHeldWarning), "/edited is held")
}

func TestAPasswordFromASyncThatTheStatusForgotIsHeld(t *testing.T) {
	s := setup(t)
	s.app.Spec.SyncPolicy.Automated.SelfHeal = false
	s.deploy(files{
		"Chart.yaml": "{apiVersion: v2, name: sample, version: 0.1.0}", "values.yaml": "names: [drawn, filled]", "templates/a.yaml": configMap("a", "1"),
		"templates/db.yaml": "{{ range .Values.names }}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: {{ . }} }, stringData: {user: shop}}\n{{ end }}",
	})
	secrets := s.Kube.Client.CoreV1().Secrets(s.name)
	for _, write := range [][2]string{{"filled", "kube-controller-manager"}, {"drawn", api.FieldManager}} {
		_, err := secrets.Patch(s.ctx(), write[0], types.MergePatchType, []byte(`{"stringData": {"password": "found nowhere else"}}`), metav1.PatchOptions{FieldManager: write[1]})
		s.must(err)
	}
	// The mirror has the Secrets in the order of their writes.
	s.wait("the new key", func(app *api.Application) bool { return app.Status.Sync.Status == api.OutOfSync })

	s.push(files{"values.yaml": "names: []"})
	assert.Equal(t, "Secret "+s.name+"/drawn", guard.Holds(s.waitHolds(1))[0].Object)
	kept, err := secrets.Get(s.ctx(), "drawn", metav1.GetOptions{})
	s.must(err)
	assert.Nil(t, kept.DeletionTimestamp)
}

func TestDiffForeseesWhichUnmarkedSecretsAreHeld(t *testing.T) {
	s := setup(t)
	s.app.Spec.SyncPolicy.Automated.Prune, s.app.Spec.SyncPolicy.Automated.SelfHeal = false, false
	s.deploy(files{
		"Chart.yaml": "{apiVersion: v2, name: sample, version: 0.1.0}", "values.yaml": "names: [edited, plain]", "templates/a.yaml": configMap("a", "1"),
		"templates/db.yaml": "{{ range .Values.names }}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: {{ . }} }, stringData: {password: from-git}}\n{{ end }}",
	})
	_, err := s.Kube.Client.CoreV1().Secrets(s.name).Patch(s.ctx(), "edited", types.MergePatchType, []byte(`{"stringData": {"password": "found nowhere else"}}`), metav1.PatchOptions{})
	s.must(err)
	s.wait("the edit", func(app *api.Application) bool { return app.Status.Sync.Status == api.OutOfSync })

	s.commit(files{"values.yaml": "names: []"})
	assert.NotContains(t, s.oars(1, "diff APP", "/edited (held in an automated sync)", "/plain"), "/plain (held")

	s.patchApp(`{"spec": {"syncPolicy": {"automated": {"prune": true}}}}`)
	s.push(files{"templates/a.yaml": configMap("a", "2")})
	assert.Equal(t, "Secret "+s.name+"/edited", guard.Holds(s.waitHolds(1))[0].Object)
}

func TestLocalDiffOfASecretsPruneNeedsNoRepository(t *testing.T) {
	s := setupAlone(t, stack.Options{Kube: shared.Kube})
	s.addPair()
	s.deploy(files{"a.yaml": configMap("a", "1"), "db.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: from-git}}"})
	s.Git.Stop()
	folder := t.TempDir()
	s.must(os.WriteFile(filepath.Join(folder, "a.yaml"), []byte(configMap("a", "1")), 0o600))
	s.oars(1, "diff APP --local "+folder, "/db", "may be held instead")
}

func TestAPlainSecretThatOutlivedASyncIsPruned(t *testing.T) {
	s := setup(t)
	s.app.Spec.SyncPolicy.Automated.Prune = false
	s.deploy(files{
		"Chart.yaml": "{apiVersion: v2, name: sample, version: 0.1.0}", "values.yaml": "name: old",
		"templates/db.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: {{ .Values.name }} }\nstringData: {password: from-git}\n",
	})
	s.push(files{"values.yaml": "name: new"})
	s.wait("the second sync", func(app *api.Application) bool { return len(app.Status.History) == 2 && app.Operation == nil })

	s.must(s.PatchApp(s.ctx(), s.name, `{"spec": {"syncPolicy": {"automated": {"prune": true}}}}`))
	app := s.settled(s.push(files{"values.yaml": "name: newer"}))
	assert.Empty(t, guard.Holds(app))
	assert.Len(t, app.Status.Resources, 1)
}

func TestACascadeThatNobodyAskedForLeavesUnmarkedPasswords(t *testing.T) {
	s := setup(t)
	s.app.Spec.Source.Path = "apps"
	s.deploy(files{
		"apps/a.yaml": configMap("a", "1"), "apps/db.yaml": s.child("db"), "rest/a.yaml": configMap("a", "1"),
		"db/Chart.yaml":           "{apiVersion: v2, name: sample, version: 0.1.0}",
		"db/templates/drawn.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: drawn, labels: {a: b}}\nstringData: {password: {{ randAlphaNum 24 | quote }} }\n",
		"db/templates/hook.yaml":  "apiVersion: v1\nkind: Secret\nmetadata: {name: hook, annotations: {helm.sh/hook: pre-install}}\nstringData: {password: {{ randAlphaNum 24 | quote }} }\n",
		"db/templates/plain.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: plain}, stringData: {a: b}}",
	})
	child := s.name + "-db"
	waitChild := func(status api.SyncCode) {
		_, err := s.WaitApp(s.ctx(), child, func(app *api.Application) bool {
			return len(app.Status.History) > 0 && app.Operation == nil && app.Status.Sync.Status == status
		})
		s.must(err)
	}
	waitChild(api.Synced)

	secrets, before := s.Kube.Client.CoreV1().Secrets(s.name), map[string]string{}
	for _, name := range []string{"hook", "drawn"} {
		before[name] = string(s.unmark(name).Data["password"])
	}
	waitChild(api.OutOfSync)

	// A commit would sync the child, and so mark the Secrets again.
	s.must(s.PatchApp(s.ctx(), s.name, `{"spec": {"source": {"path": "rest"}}}`))
	s.must(s.WaitAppGone(s.ctx(), child))
	left, err := secrets.List(s.ctx(), metav1.ListOptions{})
	s.must(err)
	after := map[string]string{}
	for _, secret := range left.Items {
		after[secret.Name] = string(secret.Data["password"])
	}
	assert.Equal(t, before, after)
}

func TestASyncMarksAGeneratedSecretThatIsOtherwiseInSync(t *testing.T) {
	s := setup(t)
	s.deploy(files{
		"Chart.yaml":        "{apiVersion: v2, name: sample, version: 0.1.0}",
		"templates/db.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: {{ randAlphaNum 24 | quote }} }\n",
	})
	secrets := s.Kube.Client.CoreV1().Secrets(s.name)
	before := s.unmark("db")
	s.refresh()
	s.sync(api.SyncOperation{})
	after, err := secrets.Get(s.ctx(), "db", metav1.GetOptions{})
	s.must(err)
	assert.Contains(t, after.Annotations[api.AnnotationInputs], api.InputGenerated)
	assert.Equal(t, before.Data, after.Data)
}
