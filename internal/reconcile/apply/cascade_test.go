package apply

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/compare"
)

func (f *fixture) deleteApp(finalizer string) {
	now := metav1.NewTime(time.Now().Truncate(time.Second))
	f.target.App.DeletionTimestamp, f.target.App.Finalizers = &now, []string{finalizer}
}

func (f *fixture) cascadeWith(live compare.Live) Progress {
	f.t.Helper()
	f.forgetRequests()
	progress, err := f.applier.Cascade(f.ctx, f.target, f.target.Rules.Managed(f.subject(), live))
	require.NoError(f.t, err)
	return progress
}

func (f *fixture) cascade() Progress { return f.cascadeWith(f.live()) }

func TestCascadeGoesFromTheHighestWave(t *testing.T) {
	f := setup(t)
	f.sync(options(), configMap("low", "", "sync-wave=-1"), configMap("middle", ""), configMap("high", "", "sync-wave=1"))
	f.patch("ConfigMap", "middle", "metadata: {finalizers: [example.com/hold]}")
	f.deleteApp(api.FinalizerBackground)
	require.Equal(t, "waiting for deletion of /ConfigMap/middle", f.cascade().Waiting)
	require.Equal(t, []string{"GET high", "DELETE high", "GET middle", "DELETE middle"}, f.requests())
	require.False(t, f.cascade().Done)
	require.Equal(t, []string{"GET middle"}, f.requests())

	stale := f.live()
	f.patch("ConfigMap", "middle", "metadata: {finalizers: null}")
	require.True(t, f.cascadeWith(stale).Done)
	require.Empty(t, f.live().Objects)
}

func TestCascadeInTheForegroundRemovesRunningHooks(t *testing.T) {
	f := setup(t)
	f.start(options(), configMap("a", ""), job("during-", "hook=Sync"))
	f.settle()
	f.deleteApp(api.FinalizerResources)
	require.False(t, f.cascade().Done)
	f.eventually("the cascade ends", func() bool { return f.cascade().Done })
	require.Empty(t, f.live().Objects)
}

func TestWhatCascadeSpares(t *testing.T) {
	f := setup(t)
	f.sync(options(), crd("Namespaced", "tracking-id=$APP:apiextensions.k8s.io/CustomResourceDefinition:$APP/widgets.$APP.example.com"),
		configMap("undeletable", "", "sync-options=Delete=false"), configMap("helm", "", "helm.sh/resource-policy=keep"),
		configMap("unprunable", "", "sync-options=Prune=false"), configMap("protected", ""), configMap("moved", ""))
	stale := f.live()
	f.patch("ConfigMap", "protected", metadata("protected", "sync-options=Delete=false"))
	f.patch("ConfigMap", "moved", metadata("moved", "tracking-id=other:/ConfigMap:$APP/moved"))
	f.deleteApp(api.FinalizerBackground)
	require.True(t, f.cascadeWith(stale).Done)
	require.ElementsMatch(t, []string{"GET protected", "GET moved", "GET unprunable", "DELETE unprunable"}, f.requests())
}

func TestCascadeDeletesASecretOnlyWithTheValuesThatWereCompared(t *testing.T) {
	f := setup(t)
	f.sync(options(), "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: from-git}}")
	stale := f.live()
	f.patch("Secret", "db", "stringData: {password: by-hand}")
	f.deleteApp(api.FinalizerBackground)
	require.Equal(t, "waiting for a new comparison of /Secret/db", f.cascadeWith(stale).Waiting)
	require.True(t, f.intact("Secret", "db"))
	require.True(t, f.cascade().Done)
}

func TestCascadeWaitsForAFreshApproval(t *testing.T) {
	f := setup(t)
	f.sync(options(), configMap("plain", "", "sync-wave=1"), configMap("precious", "", "sync-options=Delete=confirm"))
	f.deleteApp(api.FinalizerBackground)
	deletedAt := f.target.App.DeletionTimestamp
	f.target.App.Annotations[api.AnnotationDeletionApproved] = deletedAt.Add(-time.Second).Format(time.RFC3339)
	require.Equal(t, "waiting for approval to delete /ConfigMap/precious", f.cascade().Waiting)
	require.Empty(t, f.requests())
	f.target.App.Annotations[api.AnnotationDeletionApproved] = deletedAt.Format(time.RFC3339)
	require.True(t, f.cascade().Done)
}

func TestCascadeDoesNotTrustAnEmptySnapshot(t *testing.T) {
	f := setup(t)
	f.sync(options(), configMap("a", ""))
	f.patch("ConfigMap", "a", "metadata: {finalizers: [example.com/hold]}")
	f.target.App.Status.Resources = append(f.compare().Resources, api.ResourceStatus{Group: "gone.example.com", Version: "v1", Kind: "Gone", Name: "g"})
	f.deleteApp(api.FinalizerBackground)
	require.False(t, f.cascadeWith(compare.Live{}).Done)
	f.patch("ConfigMap", "a", "metadata: {finalizers: null}")
	require.True(t, f.cascadeWith(compare.Live{}).Done)
}

func TestCascadeRefusesALiveApplication(t *testing.T) {
	f := setup(t)
	_, err := f.applier.Cascade(f.ctx, f.target, nil)
	require.ErrorContains(t, err, "is not being deleted")
}

func TestDeleteHooks(t *testing.T) {
	f := setup(t)
	f.sync(options(), job("drain", "helm.sh/hook=pre-delete", "helm.sh/hook-delete-policy=hook-succeeded"),
		configMap("note-", "", "hook=PreDelete"), configMap("both", "", "hook=PreSync,PreDelete"), job("after", "hook=PostDelete"))
	require.Len(t, f.live().Objects, 1, "a sync runs no delete hook")
	fromSync := f.get("ConfigMap", "both").GetUID()
	f.deleteApp(api.FinalizerPreDelete)
	run := func(live compare.Live) (Progress, error) {
		return f.applier.DeleteHooks(f.ctx, f.target, compare.PreDelete, f.desired().DeleteHooks(compare.PreDelete), live)
	}
	for range 2 {
		progress, err := run(compare.Live{})
		require.NoError(t, err)
		require.Equal(t, "waiting for completion of hook batch/Job/drain", progress.Waiting)
		require.Len(t, f.live().Objects, 3)
	}
	require.NotEqual(t, fromSync, f.get("ConfigMap", "both").GetUID())

	f.endJob("drain", false)
	_, err := run(f.live())
	require.ErrorContains(t, err, "it broke")
	require.Nil(t, f.get(jobKind, "drain"))
	_, err = run(f.live())
	require.NoError(t, err)
	stale := f.live()
	f.endJob("drain", true)
	progress, err := run(stale)
	require.NoError(t, err)
	require.True(t, progress.Done)

	progress, err = f.applier.CleanUpHooks(f.ctx, f.target, compare.PreDelete, stale)
	require.NoError(t, err)
	require.True(t, progress.Done)
	require.Nil(t, f.get(jobKind, "drain"))
	require.Len(t, f.live().Objects, 2)
}

func TestDeleteHooksObeyTheProject(t *testing.T) {
	f := setup(t)
	f.manifests, f.target.Permits = []string{job("after", "hook=PostDelete")}, forbid("Job")
	f.deleteApp(api.FinalizerPostDelete)
	_, err := f.applier.DeleteHooks(f.ctx, f.target, compare.PostDelete, f.desired().DeleteHooks(compare.PostDelete), f.live())
	require.ErrorContains(t, err, "Job is not permitted")
	require.Nil(t, f.get(jobKind, "after"))
}

func TestDeleteHookThatDeletesItselfRunsOnce(t *testing.T) {
	f := setup(t)
	f.manifests = []string{job("brief", "hook=PostDelete"), configMap("stays", "", "hook=PostDelete")}
	f.deleteApp(api.FinalizerPostDelete)
	f.target.App.Finalizers = append(f.target.App.Finalizers, api.FinalizerPostDelete+api.CleanupSuffix)
	run := func() (Progress, error) {
		return f.applier.DeleteHooks(f.ctx, f.target, compare.PostDelete, f.desired().DeleteHooks(compare.PostDelete), f.live())
	}
	collect := func() {
		background := metav1.DeletePropagationBackground
		require.NoError(t, f.kind(jobKind).Delete(f.ctx, "brief", metav1.DeleteOptions{PropagationPolicy: &background}))
	}
	_, err := run()
	require.NoError(t, err)
	collect()
	_, err = run()
	require.ErrorContains(t, err, "deleted before it finished")
	require.Nil(t, f.get(jobKind, "brief"))

	_, err = run()
	require.NoError(t, err)
	f.endJob("brief", true)
	collect()
	progress, err := run()
	require.NoError(t, err)
	require.True(t, progress.Done, progress.Waiting)

	progress, err = f.applier.CleanUpHooks(f.ctx, f.target, compare.PostDelete, f.live())
	require.NoError(t, err)
	require.True(t, progress.Done)
	require.Nil(t, f.get(jobKind, "brief"))
	require.Empty(t, f.get("ConfigMap", "stays").GetFinalizers())
}

func TestCascadeAfterAChangeOfTrackingMethod(t *testing.T) {
	for _, methods := range [][2]settings.TrackingMethod{{settings.TrackByLabel, settings.TrackByAnnotation}, {settings.TrackByAnnotation, settings.TrackByLabel}} {
		t.Run(string(methods[0]), func(t *testing.T) {
			f := setup(t)
			rules := compare.NewRules(f.target.Settings)
			f.target.Rules, rules.Tracker.Method = rules, methods[0]
			f.sync(options(), configMap("a", ""), configMap("moved", ""))
			f.patch("ConfigMap", "moved", metadata("moved", "tracking-id=other:/ConfigMap:$APP/moved"))
			f.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: by-helm, labels: {app.kubernetes.io/instance: $APP}}}")
			f.manifests = append(f.manifests, configMap("by-helm", ""))
			f.target.App.Status.Resources = f.compare().Resources
			if rules.Tracker.Method = methods[1]; methods[1] == settings.TrackByLabel {
				f.delete("ConfigMap", "by-helm") // Its label is now a mark.
			}
			f.deleteApp(api.FinalizerBackground)
			require.True(t, f.cascade().Done)
			require.Nil(t, f.get("ConfigMap", "a"))
			require.NotNil(t, f.get("ConfigMap", "moved"))
			require.Equal(t, methods[1] == settings.TrackByAnnotation, f.get("ConfigMap", "by-helm") != nil)
		})
	}
}

func TestDeleteHookWithNoNamespaceIsSkipped(t *testing.T) {
	f := setupWithoutNamespace(t)
	f.manifests = []string{job("drain", "hook=PreDelete")}
	f.deleteApp(api.FinalizerPreDelete)
	progress, err := f.applier.DeleteHooks(f.ctx, f.target, compare.PreDelete, f.desired().DeleteHooks(compare.PreDelete), compare.Live{})
	require.NoError(t, err)
	require.True(t, progress.Done)
	require.Len(t, progress.Skipped, 1)
}
