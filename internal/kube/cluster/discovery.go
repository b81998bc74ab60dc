package cluster

import (
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Discovery is a cluster's discovery: its version and the kinds that it serves. It is not changed
// once built, and passes through JSON whole.
type Discovery struct {
	// Version is the server's, such as v1.34.3-eks-1.
	Version string `json:"version"`
	// Resources holds each served version of each kind, in order of group and kind, the preferred
	// version first. Subresources are left out.
	Resources []Resource `json:"resources"`
	// Failed gives, by API group, why its discovery failed. Kinds of such a group may be missing.
	Failed map[string]string `json:"failed,omitempty"`

	// etags is nil unless the server is known to have given these resources under them.
	etags atomic.Pointer[etags]

	once   sync.Once
	byKind map[schema.GroupKind][]Resource

	apiVersionsOnce sync.Once
	apiVersions     []string
}

// Resource is one version of one kind.
type Resource struct {
	Group      string   `json:"group,omitempty"`
	Version    string   `json:"version"`
	Kind       string   `json:"kind"`
	Plural     string   `json:"plural"`
	Namespaced bool     `json:"namespaced,omitempty"`
	Verbs      []string `json:"verbs"`
}

// GroupKind returns the resource's kind.
func (r Resource) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// GroupVersionResource returns what a dynamic client takes.
func (r Resource) GroupVersionResource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: r.Group, Version: r.Version, Resource: r.Plural}
}

// Watchable reports whether the kind can be listed and watched.
func (r Resource) Watchable() bool {
	return slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "watch")
}

// GroupError returns why the discovery of an API group failed, as a transient error, or nil.
func (c *Discovery) GroupError(group string) error {
	if reason, failed := c.Failed[group]; failed {
		return apierrors.NewServiceUnavailable(reason)
	}
	return nil
}

// Preferred returns the preferred version of a kind.
func (c *Discovery) Preferred(kind schema.GroupKind) (Resource, bool) {
	if versions := c.versions(kind); len(versions) > 0 {
		return versions[0], true
	}
	return Resource{}, false
}

// Exact returns one version of a kind.
func (c *Discovery) Exact(gvk schema.GroupVersionKind) (Resource, bool) {
	for _, r := range c.versions(gvk.GroupKind()) {
		if r.Version == gvk.Version {
			return r, true
		}
	}
	return Resource{}, false
}

// APIVersions lists each group/version and group/version/Kind, sorted, as Helm's capabilities do. All callers share the list.
func (c *Discovery) APIVersions() []string {
	c.apiVersionsOnce.Do(func() {
		var all []string
		for _, r := range c.Resources {
			gv := schema.GroupVersion{Group: r.Group, Version: r.Version}.String()
			if all = append(all, gv); r.Kind != "" {
				all = append(all, gv+"/"+r.Kind)
			}
		}
		slices.Sort(all)
		c.apiVersions = slices.Clip(slices.Compact(all))
	})
	return c.apiVersions
}

func (c *Discovery) versions(kind schema.GroupKind) []Resource {
	c.once.Do(func() {
		c.byKind = map[schema.GroupKind][]Resource{}
		for i, r := range c.Resources {
			if earlier := c.byKind[r.GroupKind()]; earlier != nil {
				c.byKind[r.GroupKind()] = append(earlier, r)
			} else {
				c.byKind[r.GroupKind()] = c.Resources[i : i+1 : i+1] // Most kinds have one version, and need no copy.
			}
		}
	})
	return c.byKind[kind]
}
