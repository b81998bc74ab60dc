package compare

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/oars-cd/oars/internal/api"
)

// The operations of a managedFields entry.
const (
	operationApply  = "Apply"
	operationUpdate = "Update"
)

// fieldSet is part of a managedFields entry. Its keys are "f:<name>" for a field, "k:<JSON>" and
// "v:<JSON>" for an item of a list, and "." for the value itself. An empty set owns its value whole,
// and a nil one owns nothing.
type fieldSet tree

// ownFields returns what the syncs of Oars or Argo CD own through one operation.
func ownFields(obj tree, operation string) fieldSet {
	return managedFields(obj, func(entry any) bool { return isOwn(entry, operation) })
}

func isOwn(entry any, operation string) bool {
	return text(entry, "manager") == api.FieldManager && text(entry, "operation") == operation && text(entry, "subresource") == ""
}

// syncManagers are those that syncs write as. Argo CD creates and replaces under the name of its program,
// and not under its field manager.
var syncManagers = []string{api.FieldManager, "argocd-application-controller", "argocd"}

// replacedFields is ownFields for an object that is replaced.
func replacedFields(obj tree) fieldSet {
	return managedFields(obj, func(entry any) bool {
		return slices.Contains(syncManagers, text(entry, "manager")) &&
			text(entry, "operation") == operationUpdate && text(entry, "subresource") == ""
	})
}

// managedFields returns the union of the chosen entries.
func managedFields(obj tree, chosen func(entry any) bool) fieldSet {
	var all fieldSet
	for _, entry := range list(obj, "metadata", "managedFields") {
		if chosen(entry) {
			all = all.union(object(entry, "fieldsV1"))
		}
	}
	return all
}

func (s fieldSet) union(other fieldSet) fieldSet {
	if s == nil {
		return other
	}
	if other == nil {
		return s
	}
	both := fieldSet{}
	for _, set := range []fieldSet{s, other} {
		for key, inner := range set {
			both[key] = tree(fieldSet(object(both[key])).union(object(inner)))
		}
	}
	return both
}

func (s fieldSet) field(name string) fieldSet {
	if len(s) == 0 {
		return nil
	}
	return object(s["f:"+name])
}

// within returns what the set owns of one field or item of a value.
func (s fieldSet) within(value any, step string) fieldSet {
	items, isList := value.([]any)
	if !isList {
		return s.field(step)
	}
	owned, _, _ := s.items(items)
	if i, ok := index(step, items); ok && owned != nil {
		return owned[i]
	}
	return nil
}

// names reports whether the set has an entry for this very path, not just for a value that holds it.
func (s fieldSet) names(value any, p path) bool {
	for _, step := range p {
		s, value = s.within(value, step), at(value, step)
	}
	return s != nil
}

// items returns what the set owns of each item, and the fields that identify an item. It reports
// false if the set does not tell items apart.
func (s fieldSet) items(items []any) (owned []fieldSet, keys []string, ok bool) {
	for name, inner := range s {
		identity, ok := itemOf(name)
		if !ok {
			continue
		}
		if owned == nil {
			owned = make([]fieldSet, len(items))
		}
		for key := range object(identity) {
			if !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
		for i, item := range items {
			if sameItem(item, identity, keys) {
				owned[i] = object(inner)
			}
		}
	}
	return owned, keys, owned != nil
}

// itemOf reads the keys or the value of an item from its name in a set.
func itemOf(name string) (identity any, ok bool) {
	if !strings.HasPrefix(name, "k:") && !strings.HasPrefix(name, "v:") {
		return nil, false
	}
	err := utiljson.Unmarshal([]byte(name[2:]), &identity)
	return identity, err == nil
}

// sameItem compares list items by their keys, or by value if there are none. A key that the first
// leaves out matches anything, since the server would fill in its default.
func sameItem(item, other any, keys []string) bool {
	if len(keys) == 0 {
		return sameScalar(item, other)
	}
	for _, key := range keys {
		if value := at(item, key); value != nil && !sameScalar(value, at(other, key)) {
			return false
		}
	}
	return true
}

// leaves returns the paths of the values that the set owns whole. An item that the set made counts
// whole if the other tree lacks it; otherwise the fields that identify it are left out.
func (s fieldSet) leaves(value, other any, here path, identifying []string) []path {
	if s == nil {
		return nil
	}
	if len(s) == 0 {
		return []path{here}
	}
	var paths []path
	for name, inner := range object(value) {
		if !slices.Contains(identifying, name) {
			paths = append(paths, s.field(name).leaves(inner, at(other, name), here.child(name), nil)...)
		}
	}
	items := list(value)
	owned, keys, _ := s.items(items)
	for i, inner := range owned {
		j := slices.IndexFunc(list(other), func(o any) bool { return sameItem(o, items[i], keys) || sameItem(items[i], o, keys) })
		switch item := here.child(strconv.Itoa(i)); {
		case j >= 0:
			paths = append(paths, inner.leaves(items[i], list(other)[j], item, keys)...)
		case inner["."] != nil || inner != nil && len(inner) == 0:
			paths = append(paths, item)
		}
	}
	return paths
}

// project returns the part of a value that the set owns.
func (s fieldSet) project(value any) any {
	if len(s) == 0 {
		return value
	}
	switch v := value.(type) {
	case tree:
		part := tree{}
		for name, inner := range v {
			if owned := s.field(name); owned != nil {
				part[name] = owned.project(inner)
			}
		}
		return part
	case []any:
		part := []any{}
		owned, _, _ := s.items(v)
		for i, inner := range owned {
			if inner != nil {
				part = append(part, inner.project(v[i]))
			}
		}
		return part
	}
	return value
}

// SyncDigest changes when a sync writes a live object, and all but never when anything else does. It can miss
// a server-side apply within a second of the last.
func SyncDigest(obj *unstructured.Unstructured) uint64 {
	var marks []any
	for _, entry := range list(obj.Object, "metadata", "managedFields") {
		if !isOwn(entry, operationUpdate) && !isOwn(entry, operationApply) {
			continue
		}
		marks = append(marks, text(entry, "time"))
		if fieldSet(object(entry, "fieldsV1")).field("metadata").field("annotations").field(annotationLastApplied) != nil {
			marks = append(marks, annotation(obj, annotationLastApplied))
		}
	}
	return digest(marks)
}
