package api

import (
	"maps"
	"slices"
)

// change is one operation of a JSON patch. A merge patch will not do: it drops the nulls of a
// valuesObject, and keeps the fields of an earlier operation that a later one omits.
//
// Every change is an "add" of a whole value to a parent that always exists, with null to clear it
// (the API server drops null fields). So a patch applies to any version of the object, and a stale
// one fails on its resourceVersion with a plain conflict.
type change struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

func set(path string, value any) change { return change{Op: "add", Path: path, Value: value} }

func setFinalizers(finalizers []string) change { return set("/metadata/finalizers", finalizers) }

func diff(stored, next *Application) (changes []change) {
	if !maps.Equal(stored.Annotations, next.Annotations) {
		changes = append(changes, set("/metadata/annotations", next.Annotations))
	}
	if !slices.Equal(stored.Finalizers, next.Finalizers) {
		changes = append(changes, setFinalizers(next.Finalizers))
	}
	if !Same(stored.Operation, next.Operation) {
		changes = append(changes, set("/operation", next.Operation))
	}
	if !SameStatus(stored.Status, next.Status) {
		changes = append(changes, set("/status", next.Status))
	}
	return changes
}
