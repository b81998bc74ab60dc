package apply

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
)

// checkSpelling refuses a write in which a field that the API server does not know takes the place of one
// that the live object has: the server would drop the one and remove the other. Only the server knows its
// fields, so it is asked, in a dry run, when a write looks like that. A server-side apply refuses by itself.
func (s *session) checkSpelling(ctx context.Context, w write, live *unstructured.Unstructured) error {
	if live == nil || w.serverSide || w.same != nil && w.same() {
		return nil
	}
	target, err := w.target(live)
	if err != nil {
		return err
	}
	suspects := replacements(target, live, w.replace)
	if len(suspects) == 0 {
		return nil
	}
	r := w.request(http.MethodPatch, target.Object, target, live)
	r.contentType, r.validation, r.dryRun = string(types.MergePatchType), metav1.FieldValidationWarn, true
	answer, err := s.send(ctx, r)
	for _, suspect := range suspects {
		if slices.Contains(answer.warnings, "unknown field "+strconv.Quote(suspect.added.path)) {
			return fmt.Errorf("%s: unknown field %q would take the place of %s, which the live object would lose; correct its spelling or its indentation",
				w.key.Describe(), suspect.added.path, suspect.removed.path)
		}
	}
	if cluster.Transient(err) {
		return err
	}
	return nil
}

// changedField is a field that a write adds or removes. Its path is spelled as in the API server's warnings.
type changedField struct {
	parent, key, path string
	value             any
}

type replacement struct{ added, removed changedField }

// replacements pairs the fields that a write would add with those that it would remove, where one could be
// a slip for the other.
func replacements(target, live *unstructured.Unstructured, replace bool) (found []replacement) {
	var applied map[string]any
	_ = api.DecodeObjects([]byte(annotation(live, corev1.LastAppliedConfigAnnotation)), &applied) // There may be none.
	var c fieldChanges
	if applied != nil {
		c.walk("", target.Object, foldStringData(&unstructured.Unstructured{Object: applied}).Object, live.Object)
	} else if replace {
		// With no record, a field further down could be one of the server's defaults.
		c.walk("", target.Object, nil, live.Object)
		for _, key := range slices.Sorted(maps.Keys(live.Object)) {
			if target.Object[key] == nil && key != "status" {
				c.removed = append(c.removed, changedField{key: key, path: key, value: live.Object[key]})
			}
		}
	}
	for _, added := range c.added {
		for _, removed := range c.removed {
			inner, _ := added.value.(map[string]any)
			lost, _ := removed.value.(map[string]any)
			moved := added.key == removed.key || inner[removed.key] != nil || lost[added.key] != nil
			if moved || added.parent == removed.parent && (api.IsFilled(removed.value) || strings.EqualFold(added.key, removed.key)) {
				found = append(found, replacement{added, removed})
			}
		}
	}
	return found
}

type fieldChanges struct{ added, removed []changedField }

func (c *fieldChanges) walk(path string, target, applied, live any) {
	if items, ok := target.([]any); ok {
		for i, item := range items {
			c.walk(fmt.Sprintf("%s[%d]", path, i), item, counterpart(applied, item, i), counterpart(live, item, i))
		}
		return
	}
	wanted, isMap := target.(map[string]any)
	has, exists := live.(map[string]any)
	if !isMap || !exists {
		return
	}
	before, _ := applied.(map[string]any)
	at := func(key string, value any) changedField {
		return changedField{path, key, strings.TrimPrefix(path+"."+key, "."), value}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if field := at(key, wanted[key]); has[key] != nil {
			c.walk(field.path, wanted[key], before[key], has[key])
		} else if wanted[key] != nil && before[key] == nil {
			c.added = append(c.added, field)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if before[key] != nil && has[key] != nil && wanted[key] == nil {
			c.removed = append(c.removed, at(key, has[key]))
		}
	}
}

// counterpart finds an item in another version of its list, by its name or else by its position.
func counterpart(list, item any, position int) any {
	nameOf := func(item any) string {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		return name
	}
	items, _ := list.([]any)
	if name := nameOf(item); name != "" {
		position = slices.IndexFunc(items, func(other any) bool { return nameOf(other) == name })
	}
	if position < 0 || position >= len(items) {
		return nil
	}
	return items[position]
}

// withMistypedField adds the object and the field to the refusal of a patch for a value of the wrong type.
// The API server names neither.
func withMistypedField(refusal error, target *unstructured.Unstructured) error {
	typed, unknown := scheme.Scheme.New(target.GroupVersionKind())
	text, err := json.Marshal(target.Object)
	if unknown != nil || err != nil {
		return refusal
	}
	if wrong, ok := errors.AsType[*stdjson.UnmarshalTypeError](stdjson.Unmarshal(text, typed)); ok {
		return fmt.Errorf("%s: %s must be of type %s: %w", api.KeyOf(target).Describe(), wrong.Field, wrong.Type, refusal)
	}
	return refusal
}
