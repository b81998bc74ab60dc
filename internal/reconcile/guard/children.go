package guard

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/syncopts"
)

// children returns the Applications that deleting an object deletes: itself, or an ApplicationSet's.
func (i Inspector) children(ctx context.Context, obj *unstructured.Unstructured) (children []*unstructured.Unstructured, _ error) {
	switch obj.GroupVersionKind().GroupKind() {
	case kindApplication:
		return append(children, obj), nil
	case kindApplicationSet:
		kind, served := i.Discovery.Preferred(kindApplication)
		if !served {
			return nil, i.Discovery.GroupError(api.Group)
		}
		err := i.each(ctx, kind, obj.GetNamespace(), func(app *unstructured.Unstructured) {
			if slices.ContainsFunc(app.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == obj.GetUID() }) {
				children = append(children, app)
			}
		})
		return children, err
	}
	return nil, nil
}

// cascading returns the children that take their objects with them, and are not disposable.
func (i Inspector) cascading(ctx context.Context, obj *unstructured.Unstructured) (apps []*api.Application, _ error) {
	children, err := i.children(ctx, obj)
	if err != nil {
		return nil, err
	}
	for _, child := range children {
		app := new(api.Application)
		text, err := child.MarshalJSON()
		if err == nil {
			err = app.UnmarshalJSON(text)
		}
		if err != nil {
			return nil, err
		}
		// The projects are those of the control plane's cluster.
		project, known := i.Settings.Project(app.Spec.ProjectName())
		if app.Cascades() && !api.Disposable(app) && !(known && i.Cluster.InCluster() && api.Disposable(project)) {
			apps = append(apps, app)
		}
	}
	return apps, nil
}

// cascadeData goes by what each child lists, whoever has marked it: a child takes back what the other gives up.
func (i Inspector) cascadeData(ctx context.Context, obj *unstructured.Unstructured) (string, error) {
	apps, err := i.cascading(ctx, obj)
	if err != nil {
		return "", err
	}
	for _, app := range apps {
		status := &app.Status
		if status.Sync.Status == "" || status.Condition(api.StatusTrimmedWarning) != "" || status.Sync.Status == api.SyncUnknown && !i.sameCluster(app) {
			return "", fmt.Errorf("the status of Application %s may not list all of its objects", app.ID())
		}
		child := i
		child.App, child.Spare = app, nil
		options := syncopts.Parse(app.Spec.Policy().SyncOptions)
		for _, listed := range status.Resources {
			key := listed.Key()
			if !i.mayLoseData(app, key.GroupKind()) {
				continue
			}
			live, err := i.readListed(ctx, app, key)
			if err != nil {
				return "", err
			}
			if live == nil || options.For(nil, live).Delete == syncopts.Keep {
				continue
			}
			if why := child.Data(ctx, live); why != "" {
				return fmt.Sprintf("its cascade would delete %s (%s)", key.Describe(), why), nil
			}
		}
	}
	return "", nil
}

// mayLoseData reports whether a child's objects of a kind must be read. No cascade deletes a CRD. Secrets that
// cannot be read are passed over, since nearly every child has one and few of them are generated.
func (i Inspector) mayLoseData(child *api.Application, kind schema.GroupKind) bool {
	switch kind {
	case kindStatefulSet, kindNamespace, kindApplication, kindApplicationSet:
		return true
	case kindSecret:
		return i.sameCluster(child) || i.storesData(kind)
	}
	return kind != kindCRD && i.storesData(kind)
}

// sameCluster reports whether a child deploys to the cluster that it is stored in.
func (i Inspector) sameCluster(child *api.Application) bool {
	destination, err := i.Settings.Cluster(child.Spec.Destination)
	return err == nil && destination.InCluster()
}

func (i Inspector) readListed(ctx context.Context, child *api.Application, key api.Key) (*unstructured.Unstructured, error) {
	if !i.sameCluster(child) {
		return nil, fmt.Errorf("Application %s has %s on another cluster", child.ID(), key.Describe())
	}
	return i.read(ctx, key)
}

// read returns nil for an object that does not exist.
func (i Inspector) read(ctx context.Context, key api.Key) (*unstructured.Unstructured, error) {
	kind, served := i.Discovery.Preferred(key.GroupKind())
	if !served {
		return nil, fmt.Errorf("kind %s is not served", key.GroupKind())
	}
	return i.Cluster.Get(ctx, kind, key.Namespace, key.Name)
}

// losingChildren returns the descendants that would lose their workloads with the doomed objects, and
// stops once it has enough. One that cannot be read is left out: its own cascade counts it.
func (i Inspector) losingChildren(ctx context.Context, doomed []*unstructured.Unstructured, enough int) (losers []types.UID) {
	var next []api.Key
	for _, obj := range doomed {
		next = append(next, api.KeyOf(obj))
	}
	seen := map[api.Key]bool{}
	for ; len(next) > 0 && len(losers) < enough; next = next[1:] {
		key := next[0]
		if kind := key.GroupKind(); kind != kindApplication && kind != kindApplicationSet || seen[key] {
			continue
		}
		seen[key] = true
		live, err := i.read(ctx, key)
		if err != nil || live == nil || api.Disposable(live) {
			continue
		}
		apps, _ := i.cascading(ctx, live)
		for _, app := range apps {
			if slices.ContainsFunc(app.Status.Resources, func(r api.ResourceStatus) bool { return !r.Hook && isWorkload(r.Key()) }) {
				losers = append(losers, app.UID)
			}
			for _, listed := range app.Status.Resources {
				if i.sameCluster(app) {
					next = append(next, listed.Key())
				}
			}
		}
	}
	return losers
}
