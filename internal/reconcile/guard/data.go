package guard

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
)

var (
	kindNamespace      = schema.GroupKind{Kind: "Namespace"}
	kindSecret         = schema.GroupKind{Kind: "Secret"}
	kindStatefulSet    = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	kindCRD            = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	kindApplication    = schema.GroupKind{Group: api.Group, Kind: "Application"}
	kindApplicationSet = schema.GroupKind{Group: api.Group, Kind: "ApplicationSet"}
)

const hasGeneratedValues = "it has generated values, or others that Git may not bring back"

// Inspector finds out what deleting an object of one Application would destroy. It only reads, and
// makes no request for a kind that cannot hold other objects.
type Inspector struct {
	App *api.Application
	// Project may be nil.
	Project   *api.AppProject
	Settings  *settings.Settings
	Cluster   *cluster.Cluster
	Discovery *cluster.Discovery
	// Rediscover asks the API server for a new Discovery.
	Rediscover func(context.Context) (*cluster.Discovery, error)
	// Spare holds the Application's objects that another is about to take.
	Spare map[api.Key]string
	// Generated holds Secrets that may have generated values, though they are not marked so.
	Generated map[api.Key]bool

	// path holds the objects that are being looked into, since an Application can be its own descendant.
	path []types.UID
}

// Disposable reports whether the guard is off for an object.
func (i Inspector) Disposable(obj metav1.Object) bool { return disposable(i.App, i.Project, obj) }

func disposable(app *api.Application, project *api.AppProject, obj metav1.Object) bool {
	return api.Disposable(obj) || api.Disposable(app) || project != nil && api.Disposable(project)
}

// Data says why a live object counts as data, or returns "". One that cannot be looked into counts.
func (i Inspector) Data(ctx context.Context, obj *unstructured.Unstructured) (why string) {
	if i.Disposable(obj) || obj.GetDeletionTimestamp() != nil || slices.Contains(i.path, obj.GetUID()) {
		return ""
	}
	i.path = append(slices.Clip(i.path), obj.GetUID())
	if why := ownData(obj, i.Settings.Guard, i.Cluster.Server); why != "" {
		return why
	}
	if i.Generated[api.KeyOf(obj)] {
		return "it may have generated values"
	}
	var err error
	switch obj.GroupVersionKind().GroupKind() {
	case kindNamespace:
		why, err = i.namespaceData(ctx, obj.GetName())
	case kindCRD:
		why, err = i.instances(ctx, obj)
	case kindApplication, kindApplicationSet:
		why, err = i.cascadeData(ctx, obj)
	}
	if why == "" && err != nil {
		return fmt.Sprintf("what would be deleted with it is not known (%v)", err)
	}
	return why
}

// ownData says why an object counts as data whatever else is in its cluster, or returns "".
func ownData(obj *unstructured.Unstructured, rules settings.Guard, server string) string {
	switch kind := obj.GroupVersionKind().GroupKind(); {
	case rules.StoresData(kind.Group, kind.Kind, server):
		return "it stores data"
	case IsGenerated(obj):
		return hasGeneratedValues
	case kind == kindStatefulSet && deletesClaims(obj, whenDeleted):
		return "its claims would be deleted with it"
	}
	return ""
}

// IsGenerated reports whether an object is a Secret that is marked as having generated values.
func IsGenerated(obj *unstructured.Unstructured) bool {
	return api.KeyOf(obj).IsSecret() && slices.Contains(strings.Fields(obj.GetAnnotations()[api.AnnotationInputs]), api.InputGenerated)
}

func (i Inspector) storesData(kind schema.GroupKind) bool {
	return i.Settings.Guard.StoresData(kind.Group, kind.Kind, i.Cluster.Server)
}

// The fields of a StatefulSet's persistentVolumeClaimRetentionPolicy.
const whenDeleted, whenScaled = "whenDeleted", "whenScaled"

func deletesClaims(statefulSet *unstructured.Unstructured, when string) bool {
	policy, _, _ := unstructured.NestedString(statefulSet.Object, "spec", "persistentVolumeClaimRetentionPolicy", when)
	templates, _, _ := unstructured.NestedSlice(statefulSet.Object, "spec", "volumeClaimTemplates")
	return policy == "Delete" && len(templates) > 0
}

func (i Inspector) instances(ctx context.Context, crd *unstructured.Unstructured) (string, error) {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	discovery, err := i.Rediscover(ctx)
	if err != nil {
		return "", err
	}
	resource, served := discovery.Preferred(schema.GroupKind{Group: group, Kind: kind})
	if !served {
		return "", fmt.Errorf("no version of %s is served", kind)
	}
	list, err := i.Cluster.Dynamic.Resource(resource.GroupVersionResource()).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil || len(list.Items) == 0 {
		return "", err
	}
	return "it has instances, such as " + api.KeyOf(&list.Items[0]).Describe(), nil
}
