package apply

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/guard"
)

func TestEachObjectCostsAtMostOneRequest(t *testing.T) {
	f := setup(t)
	web := deployment("web", "web", `image: "web:1", resources: {limits: {cpu: 1000m}}`)
	f.start(options(), web, configMap("a", "k: one"))
	outcome := f.step()
	require.Equal(t, api.PhaseSucceeded, outcome.Phase)
	require.Equal(t, "successfully synced (all tasks run)", outcome.Message)
	require.Equal(t, []string{"POST configmaps", "POST deployments"}, f.requests())
	require.Equal(t, api.ResourceResult{
		Group: "apps", Version: "v1", Kind: "Deployment", Namespace: f.name, Name: "web", Status: "Synced",
		Message: "deployment.apps/web created", HookPhase: api.PhaseRunning, SyncPhase: "Sync", Images: []string{"web:1"},
	}, outcome.Resources[1])
	require.Equal(t, f.get("ConfigMap", "a"), outcome.Written[outcome.Resources[0].Key()])
	require.Equal(t, api.FieldManager, f.get("ConfigMap", "a").GetManagedFields()[0].Manager)

	outcome = f.sync(options("CreateNamespace=true"), web, configMap("a", "k: two"))
	require.Equal(t, []string{"PATCH a"}, f.requests())
	require.Contains(t, f.sent[0].body, `"resourceVersion"`)
	require.Equal(t, "configmap/a configured", resultOf(t, outcome, "a").Message)
	require.Equal(t, "deployment.apps/web unchanged", resultOf(t, outcome, "web").Message)
	require.Equal(t, api.Synced, f.compare().Sync)
}

func TestThreeWayMergeKeepsWhatOthersAdded(t *testing.T) {
	f := setup(t)
	f.sync(options(), deployment("web", "web", `image: "web:1", workingDir: /old`))
	f.patch("Deployment.apps", "web", `spec: {template: {spec: {containers: [{name: main, image: "web:1", workingDir: /old}, {name: sidecar, image: proxy}]}}}`)
	f.sync(options(), deployment("web", "web", `image: "web:2"`))
	containers := objectsAt(f.get("Deployment.apps", "web"), "spec", "template", "spec", "containers")
	require.Len(t, containers, 2)
	require.Equal(t, "web:2", containers[0]["image"])
	require.NotContains(t, containers[0], "workingDir")
}

func TestStaleComparisonIsMendedByARead(t *testing.T) {
	f := setup(t)
	f.sync(options(), configMap("changed", "k: one"), configMap("deleted", "k: one"))
	f.start(options(), configMap("changed", "k: two"), configMap("deleted", "k: two"), configMap("appeared", "k: two"))
	stale := f.compare()
	f.patch("ConfigMap", "changed", "data: {other: x}")
	f.delete("ConfigMap", "deleted")
	f.create(configMap("appeared", "k: one"))
	require.Equal(t, api.PhaseSucceeded, f.stepWith(stale).Phase)
	require.ElementsMatch(t, []string{
		"PATCH changed", "GET changed", "PATCH changed", "PATCH deleted", "GET deleted", "POST configmaps", "POST configmaps", "GET appeared", "PATCH appeared",
	}, f.requests())
	require.Equal(t, map[string]any{"k": "two", "other": "x"}, f.field("ConfigMap", "changed", "data"))
	require.Equal(t, api.Synced, f.compare().Sync)
}

func TestObjectThatNeverRestsIsStillPatched(t *testing.T) {
	f := setup(t)
	f.sync(options(), configMap("a", "k: one"))
	var ticks atomic.Int64
	f.start(options(), configMap("a", "k: two"))
	comparison := f.compare()
	f.intercept(func(*http.Request) error {
		f.patch("ConfigMap", "a", fmt.Sprintf("data: {tick: t%d}", ticks.Add(1)))
		return nil
	})
	require.Equal(t, api.PhaseSucceeded, f.stepWith(comparison).Phase)
	require.Equal(t, "two", f.field("ConfigMap", "a", "data", "k"))
}

func TestServerSideApplyTakesOverFields(t *testing.T) {
	for _, c := range []struct {
		name    string
		options []string
		want    map[string]any
	}{
		{"migrating", nil, map[string]any{"k": "two", "other": "x"}},
		{"not migrating", []string{"ClientSideApplyMigration=false"}, map[string]any{"k": "two", "old": "one", "other": "x"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := setup(t)
			f.create(configMap("a", "k: one, old: one"))
			f.patch("ConfigMap", "a", "data: {k: edited, other: x}")
			op := options(append(c.options, "ServerSideApply=true")...)
			outcome := f.sync(op, configMap("a", "k: two"), configMap("b", "k: v", "sync-options=ServerSideApply=false"))
			require.Equal(t, "configmap/a serverside-applied", resultOf(t, outcome, "a").Message)
			require.Equal(t, "configmap/b created", resultOf(t, outcome, "b").Message)
			require.Equal(t, c.want, f.field("ConfigMap", "a", "data"))
			f.sync(op, configMap("a", "k: three"))
			require.Equal(t, []string{"PATCH a"}, f.requests())
		})
	}
}

func TestSwitchToServerSideApplyRemovesOwnOldFields(t *testing.T) {
	f := setup(t)
	f.sync(options(), configMap("a", "k: v, old: v"))
	f.sync(options("ServerSideApply=true"), configMap("a", "k: v"))
	require.Equal(t, map[string]any{"k": "v"}, f.field("ConfigMap", "a", "data"))
}

func TestReplace(t *testing.T) {
	f := setup(t)
	f.sync(options("Replace=true"), configMap("a", "k: one"))
	uid := f.get("ConfigMap", "a").GetUID()
	f.patch("ConfigMap", "a", "data: {other: x}")
	outcome := f.sync(options("Replace=true", "ServerSideApply=true"), configMap("a", "k: two"))
	require.Equal(t, []string{"PUT a"}, f.requests())
	require.Equal(t, "configmap/a replaced", outcome.Resources[0].Message)
	require.Equal(t, map[string]any{"k": "two"}, f.field("ConfigMap", "a", "data"))
	require.Equal(t, uid, f.get("ConfigMap", "a").GetUID())

	f.sync(options(), configMap("a", "k: two", "sync-options=Replace=true,Force=true"))
	require.NotEqual(t, uid, f.get("ConfigMap", "a").GetUID())
}

func TestForce(t *testing.T) {
	force := api.SyncOperation{SyncStrategy: &api.SyncStrategy{Hook: &api.StrategyOptions{Force: true}}}
	deployed := func(t *testing.T) (*fixture, any) {
		f := setup(t)
		f.sync(options(), deployment("web", "one", "image: web"))
		return f, f.field("Deployment.apps", "web", "metadata", "uid")
	}
	t.Run("is needed for an immutable field", func(t *testing.T) {
		f, uid := deployed(t)
		f.start(options(), deployment("web", "two", "image: web"))
		require.Contains(t, f.finish(api.PhaseFailed).Message, "field is immutable")
		f.sync(force, deployment("web", "two", "image: web"))
		require.NotEqual(t, uid, f.field("Deployment.apps", "web", "metadata", "uid"))
	})
	t.Run("deletes nothing for an invalid manifest", func(t *testing.T) {
		f, uid := deployed(t)
		f.start(force, deployment("web", "two", `image: ""`))
		require.Contains(t, f.finish(api.PhaseFailed).Message, "image: Required value")
		require.Equal(t, uid, f.field("Deployment.apps", "web", "metadata", "uid"))
	})
	t.Run("spares another Application's object", func(t *testing.T) {
		f, uid := deployed(t)
		f.start(force, deployment("web", "two", "image: web"))
		f.patch("Deployment.apps", "web", metadata("web", "tracking-id=other:apps/Deployment:$APP/web"))
		require.Contains(t, f.step().Message, "belongs to Application other")
		require.Equal(t, uid, f.field("Deployment.apps", "web", "metadata", "uid"))
	})
	t.Run("spares an object that was not compared", func(t *testing.T) {
		f, _ := deployed(t)
		f.start(force, deployment("web", "two", "image: web"))
		comparison := f.compare()
		f.delete("Deployment.apps", "web")
		successor := f.create(deployment("web", "three", "image: web"))
		require.True(t, f.stepWith(comparison).Again)
		require.Equal(t, successor.GetUID(), f.get("Deployment.apps", "web").GetUID())
	})
	t.Run("leaves the slot while a finalizer holds the object", func(t *testing.T) {
		f, _ := deployed(t)
		f.patch("Deployment.apps", "web", "metadata: {finalizers: [example.com/hold]}")
		f.start(force, configMap("a", "k: v"), deployment("web", "two", "image: web"))
		outcome := f.step()
		require.Equal(t, "waiting for deletion of apps/Deployment/web", outcome.Message)
		require.True(t, outcome.Again)
		f.patch("Deployment.apps", "web", "metadata: {finalizers: null}")
		require.Equal(t, "configmap/a created", resultOf(t, f.finish(api.PhaseSucceeded), "a").Message)
		require.Equal(t, "two", f.field("Deployment.apps", "web", "spec", "selector", "matchLabels", "app"))
	})
}

func binding(role string) string {
	return `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ` + role + `}}`
}

func TestChangedRoleRefRecreatesTheBinding(t *testing.T) {
	f := setup(t)
	f.sync(options(), binding("view"))
	f.sync(options(), binding("edit"))
	require.Equal(t, "edit", f.field("RoleBinding.rbac.authorization.k8s.io", "b", "roleRef", "name"))
}

func TestUnknownFieldIsReportedUnlessValidationIsOff(t *testing.T) {
	f := setup(t)
	f.sync(options(), deployment("web", "web", `image: web, later: {list: [a]}`))
	outcome := f.sync(options(), deployment("web", "web", `image: web, later: {list: [b]}`))
	require.Contains(t, outcome.Resources[0].Message, "Warning: unknown field")
	outcome = f.sync(options("Validate=false"), deployment("web", "web", `image: web, later: {list: [c]}`))
	require.Equal(t, "deployment.apps/web configured", outcome.Resources[0].Message)
}

func TestIgnoredFieldsAreResetUnlessRespected(t *testing.T) {
	for _, mode := range []string{"ServerSideApply=true", "Replace=true", "Validate=true"} {
		t.Run(mode, func(t *testing.T) {
			f := setup(t)
			f.target.App.Spec.IgnoreDifferences = []api.IgnoreDifference{{Kind: "ConfigMap", JSONPointers: []string{"/data/free"}}}
			f.sync(options(mode), configMap("a", "k: one, free: git"))
			f.patch("ConfigMap", "a", "data: {free: edited}")
			f.sync(options(mode), configMap("a", "k: one, free: git"))
			require.Equal(t, "git", f.field("ConfigMap", "a", "data", "free"))

			f.start(options(mode, "RespectIgnoreDifferences=true"), configMap("a", "k: two, free: git"))
			stale := f.compare()
			f.patch("ConfigMap", "a", "data: {free: latest}")
			require.Equal(t, api.PhaseSucceeded, f.stepWith(stale).Phase)
			require.Equal(t, map[string]any{"k": "two", "free": "latest"}, f.field("ConfigMap", "a", "data"))
		})
	}
}

func TestKeyThatLeftStringDataLeavesTheSecret(t *testing.T) {
	f := setup(t)
	s := f.applier.newSession(f.target)
	s.gate = &gate{session: s, guard: guard.ForSync(f.target.Inspector(), nil, api.Initiator{})}
	old := f.parse(`{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {kept: one, old: two}}`)
	at, err := s.locate(f.ctx, api.KeyOf(old), "v1")
	require.NoError(t, err)
	_, err = s.apply(f.ctx, write{objectRef: at, method: method{serverSide: true}, want: fixed(old)})
	require.NoError(t, err)
	f.sync(options("ServerSideApply=true"), `{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {kept: one}}`)
	require.Equal(t, map[string]any{"kept": "b25l"}, f.field("Secret", "s", "data"))
}

func TestSelectiveSyncAndApplyOutOfSyncOnly(t *testing.T) {
	f := setup(t)
	manifests := []string{configMap("a", "k: v"), configMap("b", "k: v"), job("hook", "hook=PreSync")}
	f.sync(api.SyncOperation{Resources: []api.SyncResource{{Kind: "ConfigMap", Name: "a"}}}, manifests...)
	require.Equal(t, []string{"POST configmaps"}, f.requests())
	require.Nil(t, f.get("ConfigMap", "b"))

	op := options("ApplyOutOfSyncOnly=true")
	op.SyncStrategy = &api.SyncStrategy{Apply: &api.StrategyOptions{}}
	f.state.StartedAt.Time = time.Now().Add(time.Hour)
	outcome := f.sync(op, manifests...)
	require.Len(t, outcome.Resources, 1)
	require.Equal(t, "configmap/b created", outcome.Resources[0].Message)
	require.Nil(t, f.get("Job.batch", "hook"))
}

func TestSharedResource(t *testing.T) {
	f := setup(t)
	f.start(options("FailOnSharedResource=true"), configMap("a", "k: mine"))
	stale := f.compare()
	f.create(configMap("a", "k: theirs", "tracking-id=other:/ConfigMap:$APP/a"))
	require.Contains(t, f.stepWith(stale).Message, "Shared resource found")
	f.start(options("FailOnSharedResource=true"), configMap("a", "k: mine"))
	require.Contains(t, f.finish(api.PhaseFailed).Message, "Shared resource found")
	require.Empty(t, f.requests())
	f.sync(options(), configMap("a", "k: mine"))
	require.Equal(t, "mine", f.field("ConfigMap", "a", "data", "k"))
}

func TestAnObjectThatIsTakenOverInMidSyncIsLeft(t *testing.T) {
	f := setup(t)
	f.sync(options(), configMap("a", "k: old"))
	f.start(options(), configMap("a", "k: new"))
	f.state.Operation.InitiatedBy.Automated = true
	stale := f.compare()
	f.patch("ConfigMap", "a", metadata("a", "tracking-id=other:/ConfigMap:$APP/a"))
	require.Contains(t, f.stepWith(stale).Message, "a new comparison")
	fresh := f.compare()
	fresh.Items[0].ManualOnly = true // as when the other Application wants it
	require.Equal(t, api.PhaseSucceeded, f.stepWith(fresh).Phase)
	require.Equal(t, "old", f.field("ConfigMap", "a", "data", "k"))
}

func forbid(kind string) func(api.Key) error {
	return func(key api.Key) error {
		if key.Kind == kind {
			return errors.New(kind + " is not permitted")
		}
		return nil
	}
}

func TestInvalidTaskStopsTheSyncBeforeAnyWrite(t *testing.T) {
	f := setup(t)
	f.target.Permits = forbid("Deployment")
	f.start(options("CreateNamespace=true"), configMap("a", "k: v"), deployment("web", "web", "image: web", "sync-wave=1"), job("undo", "hook=SyncFail"))
	require.Equal(t, "one or more synchronization tasks are not valid, reason: Deployment is not permitted", f.finish(api.PhaseFailed).Message)
	require.Empty(t, f.requests())
}
