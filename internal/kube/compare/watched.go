package compare

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
)

// partDepth is how many levels Watched.Parts tells apart: enough to name one annotation.
const partDepth = 3

// Watched is all in a live object that can bear on its sync status. It does not cover health.
//
// It covers the object's identity, marks, owners, deletion and option annotations, and less of the
// rest the more is known of what a sync wrote: the fields in the last-applied annotation; or, after
// a server-side apply, all but other managers' labels and annotations; or else everything. It leaves
// out the ignoreResourceUpdates fields, and the status unless that is compared.
type Watched struct{ body tree }

// Digest is the same in every process.
func (w Watched) Digest() uint64 { return digest(w.body) }

// Parts splits Digest by field, so that two versions of an object tell what changed between
// them. The keys are JSON pointers of up to three steps.
func (w Watched) Parts() map[string]uint64 {
	parts := map[string]uint64{}
	var split func(value any, here path)
	split = func(value any, here path) {
		fields := object(value)
		if len(fields) == 0 || len(here) == partDepth {
			parts[here.String()] = digest(value)
			return
		}
		for name, inner := range fields {
			split(inner, here.child(name))
		}
	}
	split(w.body, nil)
	return parts
}

// ChangedField names a field in which two results of Watched.Parts differ, or returns "".
func ChangedField(before, after map[string]uint64) string {
	var changed []string
	for _, parts := range []map[string]uint64{before, after} {
		for field := range parts {
			if before[field] != after[field] {
				changed = append(changed, field)
			}
		}
	}
	if len(changed) == 0 {
		return ""
	}
	return slices.Min(changed)
}

// Watched picks those fields from a live object.
func (r *Rules) Watched(obj *unstructured.Unstructured) Watched {
	gvk := obj.GroupVersionKind()
	rule := r.kinds.of(gvk)
	// A rule that fails ignores nothing, which costs at most a needless comparison.
	noise, _ := rule.noise.paths(obj.Object, nil)
	body := without(obj.Object, append(noise, rule.uncompared...)...)

	applied, owned := lastApplied(obj), ownFields(obj.Object, operationApply)
	switch {
	case owned == nil && applied != nil && applied["apiVersion"] == obj.Object["apiVersion"]:
		whole := body
		body = object(recorded(applied, body, rule.shape))
		if gvk.GroupKind() == kindSecret {
			body["data"] = whole["data"]
		} else if pod := podSpecOf(gvk.GroupKind()); pod != nil {
			body = with(body, pod, at(whole, pod...))
		}
	case owned != nil || applied != nil:
		// A manifest in another API version has other paths, except in its metadata.
		for _, name := range []string{"labels", "annotations"} {
			entries := copyOf(object(body, "metadata", name))
			maps.DeleteFunc(entries, func(key string, _ any) bool {
				return owned.field("metadata").field(name).field(key) == nil && at(applied, "metadata", name, key) == nil
			})
			body = with(body, path{"metadata", name}, entries)
		}
	}
	return Watched{r.withControls(body, obj)}
}

// recorded returns the part of a live value that the last apply set. Lists count whole, as do the
// maps in which an added field is drift.
func recorded(applied, live any, s *shape) any {
	wanted, isMap := applied.(tree)
	fields, ok := live.(tree)
	if !isMap || !ok || s.is(exclusive) {
		return live
	}
	part := make(tree, len(wanted))
	for name, value := range wanted {
		if current, ok := fields[name]; ok && (value != nil || s.is(verbatim)) {
			part[name] = recorded(value, current, s.field(name))
		}
	}
	return part
}

// withControls puts back what decides ownership, pruning and deletion. No setting can hide these.
func (r *Rules) withControls(body tree, obj *unstructured.Unstructured) tree {
	metadata := copyOf(object(body, "metadata"))
	for _, name := range []string{"uid", "deletionTimestamp", "ownerReferences"} {
		metadata[name] = at(obj.Object, "metadata", name)
	}
	labels, annotations := copyOf(object(metadata, "labels")), copyOf(object(metadata, "annotations"))
	if len(r.resources.Selectors) > 0 {
		labels = copyOf(object(obj.Object, "metadata", "labels"))
	}
	if value := label(obj, r.Tracker.LabelKey); value != "" {
		labels[r.Tracker.LabelKey] = value
	}
	for key, value := range object(obj.Object, "metadata", "annotations") {
		if isControl(key) {
			annotations[key] = value
		}
	}
	for name, entries := range map[string]tree{"labels": labels, "annotations": annotations} {
		if metadata[name] = entries; len(entries) == 0 {
			delete(metadata, name)
		}
	}
	return with(body, path{"metadata"}, metadata)
}

func isControl(key string) bool {
	switch key {
	case annotationLastApplied, annotationFields, api.AnnotationInputs, annotationWave, annotationIgnoreHealth, annotationHelmPolicy,
		api.AnnotationTrackingID, api.AnnotationInstallationID, api.AnnotationSyncOptions, api.AnnotationCompareOptions,
		"olm.operatorGroup", "kubernetes.io/service-account.uid":
		return true
	}
	return strings.HasPrefix(key, annotationHook) || strings.HasPrefix(key, annotationHelmHook)
}
