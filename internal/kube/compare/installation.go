package compare

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/oars-cd/oars/internal/api"
)

// inventory tells an Application's objects from those of a namesake in another installation of Oars
// or Argo CD. With no installationID their marks are the same, and a new mark would rewrite every
// object and hide it from Argo CD. But a status lists each object from the time that it is first wanted.
type inventory struct {
	// listed is nil if the marks are enough.
	listed sets.Set[api.Key]
	// namespaces are the destination and those of the listed objects.
	namespaces sets.Set[string]
	deletedAt  *metav1.Time
}

func (r *Rules) inventoryOf(app *api.Application) inventory {
	status := &app.Status
	if r.Tracker.InstallationID != "" || lacksList(status) {
		return inventory{}
	}
	listed := sets.New[api.Key]()
	for _, resource := range status.Resources {
		listed.Insert(resource.Key())
	}
	// A sync can apply another revision than the one that was compared.
	if state := status.OperationState; state != nil && state.SyncResult != nil {
		for _, result := range state.SyncResult.Resources {
			key := result.Key()
			// A result gives the destination's namespace to an object that has none.
			listed.Insert(key, api.Key{Group: key.Group, Kind: key.Kind, Name: key.Name})
		}
	}
	namespaces := sets.New("", app.Spec.Destination.Namespace)
	for key := range listed {
		namespaces.Insert(key.Namespace)
	}
	return inventory{listed: listed, namespaces: namespaces, deletedAt: app.DeletionTimestamp}
}

// foreign reports whether a marked object was written by a sync, but by none of this Application's.
// A hook is created before any status lists it, so it counts as foreign only in a namespace where the
// Application has nothing, and only if it is older than the Application's deletion.
func (i inventory) foreign(key api.Key, obj *unstructured.Unstructured) bool {
	if i.listed == nil || i.listed.Has(key) {
		return false
	}
	ownHook := roleOf(obj).hook && (i.namespaces.Has(key.Namespace) || i.deletedAt != nil && !obj.GetCreationTimestamp().Time.Before(i.deletedAt.Time))
	return !ownHook &&
		(ownFields(obj.Object, operationApply) != nil || replacedFields(obj.Object) != nil)
}

// Foreign returns a test for marked objects that belong to a namesake in another installation.
func (r *Rules) Foreign(app *api.Application) func(*unstructured.Unstructured) bool {
	own := sync.OnceValue(func() inventory { return r.inventoryOf(app) })
	return func(obj *unstructured.Unstructured) bool {
		return r.Tracker.Owns(app.InstanceName(r.namespace), obj) && own().foreign(api.KeyOf(obj), obj)
	}
}

func foreignWarning(first api.Key) *api.Condition {
	return conditionf(api.ExcludedResourceWarning, "Objects such as %s are marked for an Application of this name, but were never this one's, "+
		"so they are left alone. If another installation of Oars or Argo CD has them, set installationID in argocd-cm. "+
		"If an earlier Application left them, delete them by hand.", first.Describe())
}
