package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/events"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/testbed/stack"
)

var claims = corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")

func claim(name, mode, annotations string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s, annotations: {%s}},
  spec: {accessModes: [%s], resources: {requests: {storage: 1Gi}}}}`, name, annotations, mode)
}

// bind waits for a claim, and stands in for the controllers that would bind it and let it be deleted.
func (s *scenario) bind(name string) types.UID {
	s.t.Helper()
	uid := waitObject[corev1.PersistentVolumeClaim](s, claims, name, "exist", nil).UID
	client := s.Kube.Dynamic.Resource(claims).Namespace(s.name)
	_, err := client.Patch(s.ctx(), name, types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
	s.must(err)
	_, err = client.Patch(s.ctx(), name, types.MergePatchType, []byte(`{"status": {"phase": "Bound"}}`), metav1.PatchOptions{}, "status")
	s.must(err)
	return uid
}

// claimUID returns "" for a claim that is gone or going.
func (s *scenario) claimUID(name string) types.UID {
	s.t.Helper()
	live, err := s.Kube.Client.CoreV1().PersistentVolumeClaims(s.name).Get(s.ctx(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && live.DeletionTimestamp != nil {
		return ""
	}
	s.must(err)
	return live.UID
}

func (s *scenario) annotateApproval(at time.Time) {
	s.t.Helper()
	s.patchApp(fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, api.AnnotationDeletionApproved, at.UTC().Format(time.RFC3339Nano)))
}

func (s *scenario) waitHolds(count int) *api.Application {
	s.t.Helper()
	return s.wait(fmt.Sprint(count, " holds"), func(app *api.Application) bool {
		holds := guard.Holds(app)
		return app.Operation == nil && len(holds) == count && len(guard.WithAnswer(holds, "")) == count
	})
}

// child is the manifest of an Application with a cascade, which deploys the folder of its name.
func (s *scenario) child(folder string) string {
	return fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: %s-%s, namespace: %s, finalizers: [%s]},
  spec: {project: default, source: {repoURL: %q, path: %[2]s}, destination: {name: in-cluster, namespace: %[1]s}, syncPolicy: {automated: {prune: true}}}}`,
		s.name, folder, s.Namespace, api.FinalizerBackground, s.repo.URL)
}

func TestHeldClaimRestsUntilItIsKept(t *testing.T) {
	s := setup(t)
	s.deploy(files{"a.yaml": configMap("a", "1"), "ledger.yaml": claim("ledger", "ReadWriteOnce", "")})
	uid := s.bind("ledger")
	s.push(files{"a.yaml": configMap("a", "2")}, "ledger.yaml")
	held := s.waitHolds(1)
	assert.Equal(t, "2", s.value("a"))
	assert.Contains(t, held.Status.Condition(api.DeletionHeldWarning), "`oars approve "+s.name+"`")
	s.waitWarningEvent(events.DeletionHeld, "/ledger is held")
	assert.Equal(t, held.Status.OperationState, s.refresh().Status.OperationState, "a hold starts no self-heal")

	s.patchConfigMap("a", `{"data": {"value": "by hand"}}`)
	s.waitValue("a", "2")
	assert.Equal(t, []api.SyncResource{{Kind: "ConfigMap", Name: "a"}}, s.waitHolds(1).Status.OperationState.Operation.Sync.Resources)

	s.oars(0, "held", s.name+"/ledger", "it stores data")
	assert.NotContains(t, s.oars(0, "why APP"+s.serverFlag(), "/ledger is held: it stores data", "OutOfSync (held)"), "has yet to mend")
	s.oars(1, "diff APP", "/ledger (held in an automated sync)")
	s.oars(0, "keep APP --wait", "/ledger")
	s.wait("Synced", func(app *api.Application) bool {
		return app.Status.Sync.Status == api.Synced && len(app.Status.Resources) == 1
	})
	assert.Equal(t, uid, s.claimUID("ledger"))
	s.oars(2, "approve APP", "nothing of it is held")
}

func TestApprovalOnAParentNeedsNoCommit(t *testing.T) {
	s := setup(t)
	s.app.Spec.Source.Path, s.app.Spec.SyncPolicy.Automated.SelfHeal = "apps", false
	s.deploy(files{"apps/a.yaml": configMap("a", "1"), "apps/db.yaml": s.child("db"), "db/ledger.yaml": claim("ledger", "ReadWriteOnce", "")})
	s.bind("ledger")
	s.annotateApproval(time.Now().Add(time.Hour))
	s.push(nil, "apps/db.yaml")
	assert.Contains(t, s.waitHolds(1).Status.Condition(api.DeletionHeldWarning), "its cascade would delete PersistentVolumeClaim")
	s.refresh()
	require.NotEmpty(t, s.claimUID("ledger"))

	s.annotateApproval(time.Now())
	s.must(s.WaitAppGone(s.ctx(), s.name+"-db"))
	assert.Empty(t, s.claimUID("ledger"))
	s.waitHolds(0)
}

// deploySet deploys an ApplicationSet, and returns the Application that it owns, which has the claim "ledger".
func (s *scenario) deploySet() *api.Application {
	s.app.Spec.Source.Path = "apps"
	s.must(s.Kube.Apply(s.ctx(), `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: applicationsets.argoproj.io}, spec: {group: argoproj.io, scope: Namespaced, names: {kind: ApplicationSet, plural: applicationsets},
    versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`))
	set := fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: %s, namespace: %s}}`, s.name, s.Namespace)
	s.deploy(files{"apps/a.yaml": configMap("a", "1"), "apps/set.yaml": set, "db/ledger.yaml": claim("ledger", "ReadWriteOnce", "")})
	owner, err := s.Kube.Dynamic.Resource(api.GroupVersion.WithResource("applicationsets")).Namespace(s.Namespace).Get(s.ctx(), s.name, metav1.GetOptions{})
	s.must(err)
	generated := stack.NewApp(s.name+"-db", s.repo.URL)
	generated.Spec.Source.Path, generated.Spec.Destination.Namespace, generated.Finalizers = "db", s.name, []string{api.FinalizerBackground}
	generated.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
	s.must(s.CreateApp(s.ctx(), generated))
	s.bind("ledger")
	return generated
}

func TestApprovalOfAnApplicationSetReachesItsApplications(t *testing.T) {
	s := setup(t)
	generated := s.deploySet()
	s.push(nil, "apps/set.yaml")
	assert.Contains(t, s.waitHolds(1).Status.Condition(api.DeletionHeldWarning), "its cascade would delete PersistentVolumeClaim")
	s.oars(0, "approve APP --wait")
	// The garbage collector would do this, but takes half a minute to learn of a new kind.
	_ = s.Apps().Delete(s.ctx(), generated.Name, metav1.DeleteOptions{})
	s.must(s.WaitAppGone(s.ctx(), generated.Name))
	assert.Empty(t, s.claimUID("ledger"))
}

func TestApprovalOfAnApplicationSetThatStandsTakesNoData(t *testing.T) {
	s := setup(t)
	name := s.deploySet().Name
	generated, err := s.Apps().Get(s.ctx(), name, metav1.GetOptions{})
	s.must(err)

	// This is what a parent leaves if its delete of the set never lands. Then the set drops the Application.
	approval := fmt.Sprintf("%s/%s/%s", generated.GetUID(), guard.Data, time.Now().UTC().Format(time.RFC3339))
	_, err = s.Apps().Patch(s.ctx(), name, types.MergePatchType,
		fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, api.AnnotationCascadeApproved, approval), metav1.PatchOptions{})
	s.must(err)
	s.must(s.Apps().Delete(s.ctx(), name, metav1.DeleteOptions{}))
	s.must(s.WaitAppGone(s.ctx(), name))
	assert.NotEmpty(t, s.claimUID("ledger"))
}

func TestAPersonDeletesDataAfterAParentsDeleteThatNeverLanded(t *testing.T) {
	s := setup(t)
	s.app.Finalizers = []string{api.FinalizerBackground}
	app := s.deploy(files{"a.yaml": configMap("a", "1"), "ledger.yaml": claim("ledger", "ReadWriteOnce", "")})
	s.bind("ledger")

	// This is what a parent's worker leaves if it dies just before the delete.
	s.patchApp(fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, api.AnnotationCascadeUnattended, app.UID))
	s.refresh()
	s.delete()
	s.must(s.WaitAppGone(s.ctx(), s.name))
	assert.Empty(t, s.claimUID("ledger"))
}

func TestBudgetHoldsUntilAPersonAnswers(t *testing.T) {
	s := setupAlone(t, stack.Options{Kube: shared.Kube})
	s.configure("argocd-cm", map[string]string{"oars.guard.budget": "0"})
	s.addPair()
	pruned, deleted, kept, preview := s.sibling("pruned"), s.sibling("deleted"), s.sibling("kept"), s.sibling("preview")
	preview.app.Annotations = map[string]string{api.AnnotationDisposable: "true"}
	for _, app := range []*scenario{pruned, deleted, kept, preview} {
		app.app.Finalizers = []string{api.FinalizerBackground}
		app.deploy(files{"a.yaml": configMap("a", "1"), "b.yaml": configMap("b", "1"), "web.yaml": deployment("web")})
	}
	s.app.Spec.Source.Path = "apps"
	s.deploy(files{"apps/a.yaml": configMap("a", "1"), "apps/web.yaml": s.child("web"), "web/web.yaml": deployment("web")})
	s.waitDeployment("web")

	s.push(nil, "apps/web.yaml")
	pruned.push(nil, "web.yaml", "b.yaml")
	for _, app := range []*scenario{deleted, kept, preview} {
		app.delete()
	}
	s.must(s.WaitAppGone(s.ctx(), preview.name))
	pruned.waitHolds(2)
	for _, app := range []*scenario{s, deleted, kept} {
		app.waitHolds(1)
	}
	s.waitGauge(4, "oars_applications_with_held_deletions", "reason=budget")

	// The parent's approval is enough, although the child would be over the budget by itself.
	s.oars(0, "approve APP")
	s.must(s.WaitAppGone(s.ctx(), s.name+"-web"))

	s.configure("argocd-cm", map[string]string{"oars.guard.budget": "100"})
	s.must(s.Redis.Client().FlushAll(s.ctx()).Err())
	pruned.push(files{"a.yaml": configMap("a", "2")})
	pruned.waitValue("a", "2")
	pruned.waitHolds(2)
	deleted.refresh()
	for _, app := range []*scenario{pruned, deleted, kept} {
		require.NotNil(t, app.configMap("b"), app.name)
	}

	pruned.oars(0, "approve APP --wait")
	deleted.oars(0, "approve APP --wait")
	kept.oars(0, "keep APP")
	s.must(s.WaitAppGone(s.ctx(), kept.name))
	s.must(s.WaitAppGone(s.ctx(), deleted.name))
	pruned.settled("")
	assert.Nil(t, pruned.configMap("b"))
	assert.Nil(t, deleted.configMap("b"))
	assert.NotNil(t, kept.configMap("b"))
}
