package generated

import (
	"encoding/base64"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/manifests/render/job"
	"github.com/oars-cd/oars/internal/manifests/render/manifest"
)

// field is a place in a render.
type field job.Field

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func (f field) pointer() string {
	var b strings.Builder
	for _, step := range f.Path {
		b.WriteString("/" + pointerEscaper.Replace(step))
	}
	return b.String()
}

func (f field) equal(other field) bool {
	return f.Object == other.Object && slices.Equal(f.Path, other.Path)
}

func (f field) inMetadata() bool { return slices.Contains(f.Path[:len(f.Path)-1], "metadata") }

func (f field) isName() bool {
	return len(f.Path) == 2 && f.Path[0] == "metadata" && (f.Path[1] == "name" || f.Path[1] == "namespace")
}

func (f field) inSecretData(objects []manifest.Object) bool {
	return keyOf(objects[f.Object]).IsSecret() && (f.Path[0] == "data" || f.Path[0] == "stringData")
}

func (f field) value(objects []manifest.Object) any {
	var value any = objects[f.Object]
	for _, step := range f.Path {
		value = child(value, step)
	}
	return value
}

// movedTo finds a field of a first render, whose objects have the keys, in the second.
func (f field) movedTo(objects []manifest.Object, keys []api.Key) (field, bool) {
	key := keys[f.Object]
	if f.Object >= len(objects) || keyOf(objects[f.Object]) != key {
		f.Object = slices.IndexFunc(objects, func(o manifest.Object) bool { return keyOf(o) == key })
	}
	return f, f.Object >= 0 && f.value(objects) != nil
}

// set changes a field that exists.
func (f field) set(objects []manifest.Object, value any) {
	last := f.Path[len(f.Path)-1]
	switch parent := (field{f.Object, f.Path[:len(f.Path)-1]}).value(objects).(type) {
	case map[string]any:
		parent[last] = value
	case []any:
		i, _ := strconv.Atoi(last)
		parent[i] = value
	}
}

// in returns what another version of the object has in the field, or nil.
func (f field) in(objects []manifest.Object, other manifest.Object) any {
	if f.inSecretData(objects) && len(f.Path) == 2 {
		return secretValue(other, f.Path[1], f.Path[0] == "data")
	}
	var ours, theirs any = objects[f.Object], other
	for _, step := range f.Path {
		ours = child(ours, step)
		items, isList := theirs.([]any)
		name, named := child(ours, "name").(string)
		if !isList || !named || child(child(theirs, step), "name") == name {
			theirs = child(theirs, step)
		} else if i := slices.IndexFunc(items, func(item any) bool { return child(item, "name") == name }); i >= 0 {
			theirs = items[i]
		} else if theirs = child(theirs, step); f.Path[len(f.Path)-1] != "name" {
			return nil
		}
	}
	return theirs
}

// live returns the field's value in a live object, or nil. One that was removed or emptied by hand is
// still in the record of the last apply.
func (f field) live(objects []manifest.Object, live manifest.Object) any {
	if value := f.in(objects, live); value != nil && value != "" {
		return value
	}
	var applied manifest.Object
	if utiljson.Unmarshal([]byte(annotation(live, corev1.LastAppliedConfigAnnotation)), &applied) != nil {
		return nil
	}
	if value := f.in(objects, applied); value != "" {
		return value
	}
	return nil
}

// secretValue reads a key of a Secret, whether that has it in data or in stringData.
func secretValue(secret manifest.Object, key string, encoded bool) any {
	text, ok := child(secret["stringData"], key).(string)
	if !ok {
		if text, ok = textOf(child(secret["data"], key), true); !ok {
			return nil
		}
	}
	return spell(text, encoded)
}

func child(value any, step string) any {
	switch v := value.(type) {
	case map[string]any:
		return v[step]
	case []any:
		if i, err := strconv.Atoi(step); err == nil && i < len(v) {
			return v[i]
		}
	}
	return nil
}

// textOf returns the text in a value, which is base64 if it is encoded.
func textOf(value any, encoded bool) (string, bool) {
	text, ok := value.(string)
	if !ok || !encoded {
		return text, ok
	}
	data, err := base64.StdEncoding.DecodeString(text)
	return string(data), err == nil
}

func spell(text string, encoded bool) string {
	if encoded {
		return base64.StdEncoding.EncodeToString([]byte(text))
	}
	return text
}

func keyOf(object manifest.Object) api.Key {
	return api.KeyOf(&unstructured.Unstructured{Object: object})
}

func keysOf(objects []manifest.Object) (keys []api.Key) {
	for _, object := range objects {
		keys = append(keys, keyOf(object))
	}
	return keys
}

func annotation(object manifest.Object, name string) string {
	value, _ := child(child(object["metadata"], "annotations"), name).(string)
	return value
}

// eachText visits the strings of a render, in order.
func eachText(objects []manifest.Object, visit func(field, string)) {
	var walk func(f field, value any)
	walk = func(f field, value any) {
		switch v := value.(type) {
		case string:
			visit(f, v)
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(v)) {
				walk(f.child(key), v[key])
			}
		case []any:
			for i, item := range v {
				walk(f.child(strconv.Itoa(i)), item)
			}
		}
	}
	for i, object := range objects {
		walk(field{Object: i}, object)
	}
}

func (f field) child(step string) field { return field{f.Object, append(slices.Clip(f.Path), step)} }

// difference is a field of one render, and what another has in its place.
type difference struct {
	field
	other any
}

func has(differences []difference, f field) bool {
	return slices.ContainsFunc(differences, func(d difference) bool { return d.equal(f) })
}

// Differ reports whether two renders have different values in a field.
func Differ(first, second []manifest.Object) bool { return len(differences(first, second)) > 0 }

// differences pairs objects by position, or by key if the two renders differ in number.
func differences(first, second []manifest.Object) (found []difference) {
	byKey := map[api.Key]manifest.Object{}
	for _, object := range second {
		byKey[keyOf(object)] = object
	}
	for i, object := range first {
		other := byKey[keyOf(object)]
		if len(first) == len(second) && object["kind"] == second[i]["kind"] && (other == nil || keyOf(object) == keyOf(second[i])) {
			other = second[i]
		}
		if other != nil {
			found = appendDifferences(found, field{Object: i}, object, other)
		}
	}
	return found
}

func appendDifferences(found []difference, f field, a, b any) []difference {
	mapA, isMap := a.(map[string]any)
	if mapB, ok := b.(map[string]any); ok && isMap {
		for _, key := range slices.Sorted(maps.Keys(mapA)) {
			found = appendDifferences(found, f.child(key), mapA[key], mapB[key])
		}
		return found
	}
	listA, isList := a.([]any)
	if listB, ok := b.([]any); ok && isList && len(listA) == len(listB) {
		for i := range listA {
			found = appendDifferences(found, f.child(strconv.Itoa(i)), listA[i], listB[i])
		}
		return found
	}
	if reflect.DeepEqual(a, b) {
		return found
	}
	return append(found, difference{f, b})
}
