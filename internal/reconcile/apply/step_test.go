package apply

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
)

func TestWavesWaitForHealth(t *testing.T) {
	f := setup(t)
	f.start(options(), deployment("web", "web", "image: web"), configMap("late", "k: v", "sync-wave=1"))
	require.True(t, f.step().WaveEnded)
	outcome := f.step()
	require.Equal(t, "waiting for healthy state of apps/Deployment/web", outcome.Message)
	require.False(t, outcome.WaveEnded || outcome.Again)
	require.Empty(t, f.requests())
	f.rollOut("web")
	outcome = f.step()
	require.Equal(t, api.PhaseSucceeded, outcome.Phase)
	require.Equal(t, []string{"POST configmaps"}, f.requests())
	require.Equal(t, api.PhaseSucceeded, resultOf(t, outcome, "web").HookPhase)
}

func TestRunningResourceThatVanishesFailsTheSync(t *testing.T) {
	f := setup(t)
	f.start(options(), deployment("web", "web", "image: web"), configMap("late", "k: v", "sync-wave=1"))
	lagging := f.compare()
	f.step()
	require.Equal(t, api.PhaseRunning, f.stepWith(lagging).Phase, "absence from a snapshot proves nothing")
	f.delete("Deployment.apps", "web")
	require.Contains(t, f.finish(api.PhaseFailed).Message, "Deployment/web: deleted before it became healthy")
	require.Nil(t, f.get("ConfigMap", "late"))
}

func TestApplyOutOfSyncOnlyWaitsForWhatAnUnsavedStepApplied(t *testing.T) {
	f := setup(t)
	f.start(options("ApplyOutOfSyncOnly=true"), deployment("web", "web", "image: web"), configMap("late", "k: v", "sync-wave=1"))
	f.unsaved()
	f.step()
	require.Equal(t, "waiting for healthy state of apps/Deployment/web", f.step().Message)
}

func TestStepIsVoidWhenTheClusterCannotBeAsked(t *testing.T) {
	for name, sabotage := range map[string]func(*fixture){
		"network": func(f *fixture) {
			f.intercept(func(r *http.Request) error {
				if strings.HasSuffix(r.URL.Path, "deployments") {
					return errors.New("connection reset")
				}
				return nil
			})
		},
		"fence": func(f *fixture) {
			f.ctx = cluster.WithFence(f.ctx, func() error {
				if f.get("ConfigMap", "a") != nil {
					return errors.New("lease lost")
				}
				return nil
			})
		},
		"cancelled": func(f *fixture) {
			ctx, cancel := context.WithCancel(f.ctx)
			f.ctx = ctx
			f.intercept(func(r *http.Request) error {
				if strings.HasSuffix(r.URL.Path, "deployments") {
					cancel()
				}
				return nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t)
			f.start(options(), configMap("a", "k: v"), deployment("web", "web", "image: web"), job("undo", "hook=SyncFail"))
			comparison := f.compare()
			sabotage(f)
			outcome, err := f.try(comparison)
			require.True(t, cluster.Transient(err), "%v", err)
			require.Len(t, outcome.Written, 1)
			require.Empty(t, outcome.Phase)

			f.ctx = t.Context()
			f.intercept(nil)
			f.finish(api.PhaseSucceeded)
			require.Nil(t, f.get("Job.batch", "undo"))
		})
	}
}

func TestForbiddenFailsTheSync(t *testing.T) {
	f := setup(t)
	f.ctx = cluster.WithImpersonation(f.ctx, "system:serviceaccount:default:nobody")
	f.start(options(), binding("view"))
	message := f.finish(api.PhaseFailed).Message
	require.Contains(t, message, "one or more objects failed to apply, reason: ")
	require.Contains(t, message, `"system:serviceaccount:default:nobody" cannot create`)
}

func TestAnObjectThatIsTooLargeToSendIsNamed(t *testing.T) {
	f := setup(t)
	// The record of the apply doubles its size.
	f.start(options(), `{apiVersion: v1, kind: Pod, metadata: {name: big}, spec: {containers: [{name: a, image: a, args: [`+strings.Repeat("x", 1600<<10)+`]}]}}`)
	require.Contains(t, f.finish(api.PhaseFailed).Message, "/big is too large for Kubernetes")
}

func TestPanicFailsOneTask(t *testing.T) {
	f := setup(t)
	f.start(options(), configMap("a", "k: v"))
	comparison := f.compare()
	f.intercept(func(*http.Request) error { panic("hunter2") })
	outcome := f.stepWith(comparison)
	require.Equal(t, api.PhaseFailed, outcome.Phase)
	require.Contains(t, outcome.Message, "internal error")
	require.NotContains(t, outcome.Message, "hunter2")
}

func TestParallelismIsBounded(t *testing.T) {
	f := setup(t)
	var manifests []string
	for i := range 5 * parallelism {
		manifests = append(manifests, configMap(fmt.Sprint("c", i), "k: v"))
	}
	f.start(options(), manifests...)
	comparison := f.compare()
	var arrived atomic.Int64
	var exceeded atomic.Bool
	full := make(chan struct{})
	f.intercept(func(*http.Request) error {
		if arrived.Add(1) == parallelism {
			exceeded.Store(len(f.requests()) > parallelism)
			close(full)
		}
		<-full
		return nil
	})
	require.Equal(t, api.PhaseSucceeded, f.stepWith(comparison).Phase)
	require.False(t, exceeded.Load())
	require.Len(t, f.requests(), len(manifests))
}

func TestUnknownComparisonIsRefused(t *testing.T) {
	f := setup(t)
	f.sync(options(), configMap("a", "k: v"), configMap("b", "k: v"))
	f.start(pruning(), configMap("a", "k: changed"))
	live := f.live()
	live.Unknown = map[api.Key]error{{Kind: "Secret", Namespace: f.name, Name: "s"}: errors.New("cannot be listed")}
	outcome := f.stepWith(f.target.Rules.Compare(f.ctx, f.desired(), live, nil))
	require.Equal(t, api.PhaseError, outcome.Phase)
	require.Contains(t, outcome.Message, "cannot be listed")
	require.Empty(t, f.requests())
}

func TestCreateNamespace(t *testing.T) {
	f := setupWithoutNamespace(t)
	create := options("CreateNamespace=true")
	f.target.Permits = forbid("Namespace")
	f.start(create, configMap("a", "k: v"))
	require.Equal(t, "the namespace failed to apply, reason: Namespace is not permitted", f.finish(api.PhaseFailed).Message)

	f.target.Permits = forbid("none")
	f.start(create, configMap("a", "k: v"))
	outcome := f.step()
	require.Equal(t, api.PhaseSucceeded, outcome.Phase)
	require.Equal(t, []string{"POST namespaces", "POST configmaps"}, f.requests())
	require.Equal(t, "namespace/"+f.name+" created", outcome.Resources[0].Message)
	require.Empty(t, f.target.Rules.Tracker.Owner(f.get("Namespace", f.name)))
	require.Len(t, outcome.Written, 1)

	for _, forbidden := range []string{"none", "Namespace"} {
		f.delete("ConfigMap", "a")
		f.target.Permits = forbid(forbidden)
		require.Len(t, f.sync(create, configMap("a", "k: v")).Resources, 1)
	}
}

func TestManagedNamespaceMetadata(t *testing.T) {
	f := setupWithoutNamespace(t)
	manage := func(labels map[string]string) {
		f.target.App.Spec.SyncPolicy = &api.SyncPolicy{ManagedNamespaceMetadata: &api.NamespaceMetadata{Labels: labels}}
		f.sync(options("CreateNamespace=true"), configMap("a", "k: v"))
	}
	manage(map[string]string{"team": "a", "old": "x"})
	f.patch("Namespace", f.name, "metadata: {labels: {other: x}}")
	manage(map[string]string{"team": "b"})
	require.Equal(t, []string{"PATCH " + f.name}, f.requests())
	require.Equal(t, map[string]string{"team": "b", "other": "x", "kubernetes.io/metadata.name": f.name}, f.get("Namespace", f.name).GetLabels())
}

func crd(scope string, annotations ...string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, ` + metadata("widgets.$APP.example.com", annotations...) + `,
  spec: {group: $APP.example.com, scope: ` + scope + `, names: {kind: Widget, plural: widgets},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
}

func widget(spec string, annotations ...string) string {
	return `{apiVersion: $APP.example.com/v1, kind: Widget, ` + metadata("w", annotations...) + `, spec: {` + spec + `}}`
}

func TestCRDAndItsResourceInOneSync(t *testing.T) {
	for _, scope := range []string{"Namespaced", "Cluster"} {
		t.Run(scope, func(t *testing.T) {
			f := setup(t)
			f.sync(options(), widget("a: 1, b: 2"), crd(scope))
			kind := "Widget." + f.name + ".example.com"
			f.patch(kind, "w", "spec: {c: 3}")
			f.sync(options(), widget("a: 4"), crd(scope))
			require.Equal(t, []string{"PATCH w"}, f.requests())
			require.Equal(t, map[string]any{"a": int64(4), "c": int64(3)}, f.field(kind, "w", "spec"))
		})
	}
}

func TestKindThatIsSlowToBeServedIsLeftToALaterStep(t *testing.T) {
	f := setup(t)
	discover, old := f.target.Rediscover, f.target.Discovery
	f.target.Rediscover = func(context.Context) (*cluster.Discovery, error) { return old, nil }
	f.start(options(), widget("a: 1"), crd("Namespaced"), deployment("web", "web", "image: web"), configMap("late", "k: v", "sync-wave=1"))
	outcome := f.step()
	require.True(t, outcome.Again)
	require.Contains(t, outcome.Message, "waiting for the API of")
	f.target.Rediscover = discover
	outcome = f.settle()
	require.Contains(t, resultOf(t, outcome, "w").Message, "created", "the rest of a wave must not wait for the health of its start")
	require.Equal(t, "deployment.apps/web created", resultOf(t, outcome, "web").Message)
	require.Nil(t, f.get("ConfigMap", "late"))
	f.rollOut("web")
	f.finish(api.PhaseSucceeded)
}

func TestManyObjectsOfAMissingKindCostOneDiscovery(t *testing.T) {
	for name, sync := range map[string][]string{"checked": nil, "unchecked": {"SkipDryRunOnMissingResource=true"}} {
		t.Run(name, func(t *testing.T) {
			f := setup(t)
			var widgets []string
			for i := range 20 {
				widgets = append(widgets, `{apiVersion: $APP.example.com/v1, kind: Widget, `+metadata(fmt.Sprint("w", i))+`}`)
			}
			f.start(options(sync...), widgets...)
			var discoveries atomic.Int64
			discover := f.target.Rediscover
			// A worker's Rediscover returns the same pointer while nothing changes.
			f.target.Rediscover = func(ctx context.Context) (*cluster.Discovery, error) {
				discoveries.Add(1)
				_, err := discover(ctx)
				return f.target.Discovery, err
			}
			f.step()
			require.EqualValues(t, 1, discoveries.Load())
		})
	}
}

func TestMissingKind(t *testing.T) {
	f := setup(t)
	f.start(options(), configMap("a", "k: v"), widget("a: 1", "sync-wave=1"))
	require.Contains(t, f.finish(api.PhaseFailed).Message, "not valid, reason: the cluster does not serve kind Widget")
	require.Nil(t, f.get("ConfigMap", "a"))

	f.start(options("SkipDryRunOnMissingResource=true"), configMap("a", "k: v"), widget("a: 1", "sync-wave=1"))
	require.True(t, f.step().WaveEnded)
	require.NoError(t, plane.Apply(f.ctx, strings.ReplaceAll(crd("Namespaced"), "$APP", f.name)))
	f.target.Permits = forbid("Widget")
	require.Contains(t, f.unsaved().Message, "Widget is not permitted")
	f.target.Permits = forbid("none")
	f.finish(api.PhaseSucceeded)
}

func TestProjectAppliesToTheKindOfANewCRD(t *testing.T) {
	f := setup(t)
	f.target.Permits = forbid("Widget")
	f.start(options(), widget("a: 1"), crd("Cluster"))
	require.Contains(t, f.finish(api.PhaseFailed).Message, "Widget is not permitted")
	require.Empty(t, f.requests())
}

func TestDryRunAsksTheServerAndChangesNothing(t *testing.T) {
	f := setup(t)
	f.sync(options(), configMap("a", "k: one"), configMap("old", "k: v"))
	dry := pruning()
	dry.DryRun = true
	f.start(dry, configMap("a", "k: two"), configMap("late", "k: v", "sync-wave=3"), job("hook", "hook=PreSync"), crd("Namespaced"), widget("a: 1"))
	outcome := f.step()
	require.Equal(t, api.PhaseSucceeded, outcome.Phase, outcome.Message)
	require.Equal(t, "configmap/a configured (server dry run)", resultOf(t, outcome, "a").Message)
	require.Equal(t, "pruned (dry run)", resultOf(t, outcome, "old").Message)
	require.Contains(t, resultOf(t, outcome, "w").Message, "created (dry run)")
	require.Len(t, f.sent, 4)
	for _, request := range f.sent {
		require.Contains(t, request.query, "dryRun=All")
	}
	require.Empty(t, outcome.Written)

	f.start(dry, deployment("web", "web", `image: ""`))
	require.Contains(t, f.finish(api.PhaseFailed).Message, "image: Required value")
}

func TestDryRunBeforeTheNamespaceExists(t *testing.T) {
	f := setupWithoutNamespace(t)
	f.start(api.SyncOperation{DryRun: true}, configMap("a", "k: v"))
	require.Contains(t, f.finish(api.PhaseFailed).Message, "not found")
	outcome := f.sync(api.SyncOperation{DryRun: true, SyncOptions: []string{"CreateNamespace=true"}}, configMap("a", "k: v"))
	require.Equal(t, "configmap/a created (dry run)", resultOf(t, outcome, "a").Message)
	require.Nil(t, f.get("Namespace", f.name))
}

func TestDryRunnerReturnsThePredictedObject(t *testing.T) {
	f := setup(t)
	f.create(configMap("a", "k: one, other: x"))
	runner := DryRunner(f.ctx, f.target)
	predicted, err := runner.Run(context.Background(), f.parse(configMap("a", "k: two")), api.FieldManager)
	require.NoError(t, err)
	require.Contains(t, predicted, `"data":{"k":"two","other":"x"}`)
	require.Equal(t, "one", f.field("ConfigMap", "a", "data", "k"))
}

func TestWaveThatWritesNothingEndsNoStep(t *testing.T) {
	f := setup(t)
	first, web := configMap("first", "k: v", "sync-wave=-1"), deployment("web", "web", "image: web")
	f.sync(options(), first, web)
	f.start(options(), first, web, configMap("late", "k: v", "sync-wave=1"), configMap("last", "k: v", "sync-wave=2"))
	require.Equal(t, "waiting for healthy state of apps/Deployment/web", f.unsaved().Message)
	f.rollOut("web")

	retried, err := f.applier.Step(f.ctx, Sync{Target: f.target, State: f.state, Comparison: f.compare(), Retried: true})
	require.NoError(t, err)
	require.True(t, retried.WaveEnded, "an earlier try may have written the first wave")
	require.Len(t, retried.Resources, 1)

	require.True(t, f.step().WaveEnded)
	require.Equal(t, []string{"POST configmaps"}, f.requests())
	require.Nil(t, f.get("ConfigMap", "last"))
}
