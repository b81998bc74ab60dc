package apply

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/guard"
)

const (
	childApp = "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: db, finalizers: [example.com/hold]}}"
	childSet = "{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: set}}"
)

// setupParent deploys an Application or an ApplicationSet. Either way there is then a child named db.
func setupParent(t *testing.T, manifest string) (*fixture, *unstructured.Unstructured) {
	f := setup(t)
	f.sync(options(), manifest)
	if manifest == childApp {
		return f, f.child()
	}
	set := f.get("ApplicationSet.argoproj.io", "set")
	f.create(strings.Replace(childApp, "name: db", fmt.Sprintf(
		"name: db, ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: set, uid: %s}]", set.GetUID()), 1))
	return f, set
}

func (f *fixture) child() *unstructured.Unstructured { return f.get("Application.argoproj.io", "db") }

// childLeavesData says how the child would judge its own deletion, if that began now.
func (f *fixture) childLeavesData() bool {
	child := f.child()
	return guard.DeletedUnattended(&api.Application{ObjectMeta: metav1.ObjectMeta{
		UID: child.GetUID(), Annotations: child.GetAnnotations(), OwnerReferences: child.GetOwnerReferences(), DeletionTimestamp: api.Stamp(time.Now()),
	}})
}

func (f *fixture) approve(obj *unstructured.Unstructured) {
	guard.SetHolds(f.target.App, []guard.Hold{{Object: obj.GetName(), UID: obj.GetUID(), Reason: guard.Data, Answer: guard.Approved}}, time.Now())
}

// pruneUnattended takes the step of an automated sync that prunes all. onDelete, if set, sees the DELETE first.
func (f *fixture) pruneUnattended(onDelete func(*http.Request) error) {
	f.intercept(func(r *http.Request) error {
		if r.Method != http.MethodDelete || onDelete == nil {
			return nil
		}
		return onDelete(r)
	})
	f.start(pruning())
	f.state.Operation.InitiatedBy.Automated = true
	_, _ = f.try(f.compare()) // The child shows what came of it.
}

func TestChildIsToldOnlyOfTheDeletionThatLands(t *testing.T) {
	for _, kind := range []string{"Application", "ApplicationSet"} {
		require.NoError(t, plane.Apply(t.Context(), fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %ss.argoproj.io}, spec: {group: argoproj.io, scope: Namespaced, names: {kind: %s, plural: %[1]ss},
    versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, strings.ToLower(kind), kind)))
	}
	refused := func(r *http.Request) error { r.Header.Set("Impersonate-User", "nobody"); return nil }
	unanswered := func(*http.Request) error { return http.ErrHandlerTimeout }

	t.Run("a refused prune leaves the deletion to a person", func(t *testing.T) {
		f, _ := setupParent(t, childApp)
		f.pruneUnattended(refused)
		require.Contains(t, f.requests(), "DELETE db")
		assert.False(t, f.childLeavesData())
	})
	t.Run("a withdrawal just before the delete is written over", func(t *testing.T) {
		f, _ := setupParent(t, childApp)
		f.pruneUnattended(func(*http.Request) error {
			f.intercept(nil)
			f.patch("Application.argoproj.io", "db", "metadata: {annotations: {"+api.AnnotationCascadeUnattended+": null}}")
			return nil
		})
		require.True(t, terminating(f.child()))
		assert.True(t, f.childLeavesData())
	})
	t.Run("a refused prune of a set leaves no approval", func(t *testing.T) {
		f, set := setupParent(t, childSet)
		f.approve(set)
		f.pruneUnattended(refused)
		require.Contains(t, f.requests(), "DELETE set")
		assert.True(t, f.childLeavesData())
	})
	for name, manifest := range map[string]string{"child": childApp, "set": childSet} {
		t.Run("an earlier approval does not cover the prune of a "+name, func(t *testing.T) {
			f, pruned := setupParent(t, manifest)
			f.approve(pruned)
			f.pruneUnattended(unanswered)
			require.False(t, f.childLeavesData())

			f.target.App.Status.Conditions = nil
			f.pruneUnattended(nil)
			require.False(t, f.intact(pruned.GetKind()+".argoproj.io", pruned.GetName()))
			assert.True(t, f.childLeavesData())
		})
	}
}
