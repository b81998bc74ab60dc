package api

import (
	"bytes"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Same reports whether two values of this package mean the same. A list, map or string that is
// empty, null or absent is one thing; a block such as syncPolicy.automated counts by being there.
func Same[T any](a, b T) bool { return bytes.Equal(encode(a), encode(b)) }

// SameStatus is Same for statuses. It does not encode their two lists of objects, which can be megabytes.
func SameStatus(a, b Status) bool {
	if !slices.EqualFunc(a.Resources, b.Resources, sameResource) || !slices.EqualFunc(a.results(), b.results(), sameResult) {
		return false
	}
	return Same(a.withoutObjects(), b.withoutObjects())
}

func sameResource(a, b ResourceStatus) bool {
	if a.Health != nil && b.Health != nil && *a.Health == *b.Health {
		a.Health = b.Health
	}
	return a == b
}

func sameResult(a, b ResourceResult) bool {
	return a.Key() == b.Key() && a.Version == b.Version && a.Status == b.Status && a.Message == b.Message &&
		a.HookType == b.HookType && a.HookPhase == b.HookPhase && a.SyncPhase == b.SyncPhase && slices.Equal(a.Images, b.Images)
}

func (s *Status) results() []ResourceResult {
	if s.OperationState == nil || s.OperationState.SyncResult == nil {
		return nil
	}
	return s.OperationState.SyncResult.Resources
}

func (s *Status) withoutObjects() Status {
	rest := *s
	rest.Resources = nil
	if s.results() != nil {
		state, result := *s.OperationState, *s.OperationState.SyncResult
		rest.OperationState, state.SyncResult, result.Resources = &state, &result, nil
	}
	return rest
}

// SameSources is Same for sources, in which an empty tool block also equals none.
func SameSources(a, b []Source) bool {
	return slices.EqualFunc(a, b, func(x, y Source) bool { return Same(x.Normalized(), y.Normalized()) })
}

// Normalized returns the source without Helm, Kustomize and directory blocks that say nothing, and
// with the keys of valuesObject in order. An empty plugin block stays: it asks for a plugin.
func (s Source) Normalized() Source {
	if s.Helm != nil && s.Helm.ValuesObject != nil {
		helm := *s.Helm
		helm.ValuesObject = normalizedValues(helm.ValuesObject, helm.Values != "")
		s.Helm = &helm
	}
	s.Helm, s.Kustomize, s.Directory = unlessEmpty(s.Helm), unlessEmpty(s.Kustomize), unlessEmpty(s.Directory)
	return s
}

// normalizedValues drops an empty valuesObject, unless it has the effect of hiding helm.values.
func normalizedValues(object *runtime.RawExtension, hidesValues bool) *runtime.RawExtension {
	var values map[string]any
	if err := utiljson.Unmarshal(object.Raw, &values); err != nil {
		return object
	}
	if values == nil || len(values) == 0 && !hidesValues {
		return nil
	}
	return &runtime.RawExtension{Raw: encode(values)}
}

func unlessEmpty[T any](block *T) *T {
	if block == nil || string(encode(block)) == "{}" {
		return nil
	}
	return block
}

// encode marshals values that were decoded from JSON or are built from this package's types, for
// which marshalling cannot fail.
func encode[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
