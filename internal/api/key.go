package api

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Key identifies an object in a cluster, whatever its API version. It converts directly to
// gitops-engine's kube.ResourceKey.
type Key struct {
	Group     string
	Kind      string
	Namespace string
	Name      string
}

// KeyOf returns the key of an object.
func KeyOf(obj *unstructured.Unstructured) Key {
	gvk := obj.GroupVersionKind()
	return Key{Group: gvk.Group, Kind: gvk.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// GroupKind returns the key's kind.
func (k Key) GroupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }

// IsSecret reports whether the key is a Secret's.
func (k Key) IsSecret() bool { return k.Group == "" && k.Kind == "Secret" }

// String gives group/kind/namespace/name.
func (k Key) String() string { return k.Group + "/" + k.Kind + "/" + k.Namespace + "/" + k.Name }

// Describe names the object for a person: "Deployment.apps shop/web".
func (k Key) Describe() string {
	if k.Namespace == "" {
		return k.GroupKind().String() + " " + k.Name
	}
	return k.GroupKind().String() + " " + k.Namespace + "/" + k.Name
}

// Compare orders keys by group, kind, namespace and name.
func (k Key) Compare(other Key) int {
	switch {
	case k.Group != other.Group:
		return strings.Compare(k.Group, other.Group)
	case k.Kind != other.Kind:
		return strings.Compare(k.Kind, other.Kind)
	case k.Namespace != other.Namespace:
		return strings.Compare(k.Namespace, other.Namespace)
	}
	return strings.Compare(k.Name, other.Name)
}

// MarshalText lets a Key be the key of a JSON object.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads what String gives.
func (k *Key) UnmarshalText(text []byte) error {
	parts := strings.SplitN(string(text), "/", 4)
	if len(parts) != 4 {
		return fmt.Errorf("object key %q is not group/kind/namespace/name", text)
	}
	*k = Key{Group: parts[0], Kind: parts[1], Namespace: parts[2], Name: parts[3]}
	return nil
}
