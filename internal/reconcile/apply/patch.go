package apply

import (
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/syncopts"
	"github.com/oars-cd/oars/internal/kube/compare"
)

// withMetadata returns a copy whose top level and metadata can be changed. The rest is shared.
func withMetadata(obj *unstructured.Unstructured) (copied *unstructured.Unstructured, metadata map[string]any) {
	metadata = map[string]any{}
	if old, ok := obj.Object["metadata"].(map[string]any); ok {
		maps.Copy(metadata, old)
	}
	copied = &unstructured.Unstructured{Object: maps.Clone(obj.Object)}
	copied.Object["metadata"] = metadata
	return copied, metadata
}

func annotation(obj *unstructured.Unstructured, name string) string {
	value, _, _ := unstructured.NestedString(obj.Object, "metadata", "annotations", name)
	return value
}

// withLastApplied returns the target with its own text in the annotation, byte for byte as kubectl
// writes it, so that a change of controller changes no object.
func withLastApplied(target *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	annotated, metadata := withMetadata(target)
	old, ok := metadata["annotations"].(map[string]any)
	if !ok && metadata["annotations"] != nil {
		return nil, fmt.Errorf("metadata.annotations of %s %s is not a map", target.GetKind(), target.GetName())
	}
	annotations := make(map[string]any, len(old)+1)
	maps.Copy(annotations, old)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	// If the stamp were in the record, an Argo CD that took the object back would sync to remove it, and so
	// replace the random values that it vouches for.
	delete(annotations, api.AnnotationInputs)
	metadata["annotations"] = annotations
	text, err := json.Marshal(annotated.Object)
	if err != nil {
		return nil, err
	}
	maps.Copy(annotations, old)
	annotations[corev1.LastAppliedConfigAnnotation] = string(text) + "\n"
	return annotated, nil
}

// threeWayPatch returns the patch that sets what the annotated target has and removes what only the
// last applied one had. It is empty if nothing would change. exact says that it is right for this
// version of the live object alone.
func threeWayPatch(rules *compare.Rules, annotated, live *unstructured.Unstructured, shared bool) (patch map[string]any, _ types.PatchType, exact bool, err error) {
	m, leftovers := newMerge(annotated, live), rules.Leftovers(annotated, live, syncopts.ClientSide, shared)
	var text []byte
	patchType := types.MergePatchType
	if exact = len(leftovers) > 0 || rules.RepeatsMergeKey(annotated, m.original, m.modified, m.current); exact {
		text, err = m.exactPatch(rules, annotated, leftovers)
	} else if text, err = m.patch(); m.meta != nil {
		patchType = types.StrategicMergePatchType
	}
	if err != nil {
		return nil, "", false, fmt.Errorf("computing the patch: %w", err)
	}
	err = json.Unmarshal(text, &patch)
	return patch, patchType, exact, err
}

// merge holds the last applied, the wanted and the live object.
type merge struct {
	original, modified, current map[string]any
	// meta is nil for a kind that takes no strategic merge patch.
	meta strategicpatch.LookupPatchMeta
}

func newMerge(annotated, live *unstructured.Unstructured) merge {
	// An annotation that cannot be read says nothing about what to remove, and is overwritten.
	original := &unstructured.Unstructured{}
	if api.DecodeObjects([]byte(annotation(live, corev1.LastAppliedConfigAnnotation)), &original.Object) != nil || original.Object == nil {
		original.Object = map[string]any{}
	}
	current, metadata := withMetadata(live)
	delete(metadata, "managedFields")
	m := merge{original: foldStringData(original).Object, modified: foldStringData(annotated).Object, current: current.Object}
	if typed, unknown := scheme.Scheme.New(annotated.GroupVersionKind()); unknown == nil {
		m.meta = lenientMeta{strategicpatch.PatchMetaFromStruct{T: reflect.TypeOf(typed).Elem()}}
	}
	return m
}

func (m merge) patch() ([]byte, error) {
	var documents [3][]byte
	for i, obj := range []map[string]any{m.original, m.modified, m.current} {
		var err error
		if documents[i], err = json.Marshal(obj); err != nil {
			return nil, err
		}
	}
	if m.meta == nil {
		return jsonmergepatch.CreateThreeWayJSONMergePatch(documents[0], documents[1], documents[2])
	}
	return strategicpatch.CreateThreeWayMergePatch(documents[0], documents[1], documents[2], m.meta, true)
}

// result returns the live object as the patch would leave it.
func (m merge) result() (merged map[string]any, _ error) {
	patch, err := m.patch()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(m.current)
	if err != nil {
		return nil, err
	}
	if m.meta == nil {
		text, err = jsonpatch.MergePatch(text, patch)
	} else {
		text, err = strategicpatch.StrategicMergePatchUsingLookupPatchMeta(text, patch, m.meta)
	}
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &merged)
	return merged, err
}

// exactResult merges here what the API server would merge wrongly.
func (m merge) exactResult(rules *compare.Rules, target *unstructured.Unstructured, leftovers compare.Leftovers) (map[string]any, error) {
	copies, restoreKeys := rules.WithDistinctKeys(target, m.original, m.modified, leftovers.RemovedFrom(m.current))
	merged, err := merge{copies[0], copies[1], copies[2], m.meta}.result()
	restoreKeys(merged)
	return merged, err
}

// exactPatch returns a merge patch, which has each changed list whole.
func (m merge) exactPatch(rules *compare.Rules, target *unstructured.Unstructured, leftovers compare.Leftovers) ([]byte, error) {
	merged, err := m.exactResult(rules, target, leftovers)
	if err != nil {
		return nil, err
	}
	return merge{original: m.current, modified: merged, current: m.current}.patch()
}

// Mended returns an object as a sync would leave it, but for defaults, if that takes more than a plain
// apply. Otherwise it returns nil.
func Mended(rules *compare.Rules, options syncopts.Object, target, live *unstructured.Unstructured) (map[string]any, error) {
	m, by, shared := newMerge(target, live), rules.Method(options, target), options.SkipValidation
	repeats := by == syncopts.ClientSide && rules.RepeatsMergeKey(target, m.original, m.modified, m.current)
	if by == syncopts.Replace || !repeats && len(rules.Leftovers(target, live, by, shared)) == 0 {
		return nil, nil
	}
	if by == syncopts.ServerSide && shared {
		m.original = map[string]any{} // The record is another tool's.
	}
	return m.exactResult(rules, target, rules.Leftovers(target, live, syncopts.ClientSide, shared))
}

// foldStringData moves a Secret's stringData into data, as the API server does. A key that is taken
// out of stringData then leaves the live object too.
func foldStringData(obj *unstructured.Unstructured) *unstructured.Unstructured {
	plain, ok := obj.Object["stringData"].(map[string]any)
	old, wellFormed := obj.Object["data"].(map[string]any)
	if !ok || !api.KeyOf(obj).IsSecret() || !wellFormed && obj.Object["data"] != nil {
		return obj
	}
	data := map[string]any{}
	maps.Copy(data, old)
	for key, value := range plain {
		text, ok := value.(string)
		if !ok {
			return obj // for the API server to judge
		}
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	folded := &unstructured.Unstructured{Object: maps.Clone(obj.Object)}
	delete(folded.Object, "stringData")
	if len(data) > 0 {
		folded.Object["data"] = data
	}
	return folded
}

// lenientMeta gives no merge strategy for a field that the compiled-in types lack, such as one from
// a later Kubernetes, where the library would give up on the whole object.
type lenientMeta struct {
	known strategicpatch.LookupPatchMeta
}

func (m lenientMeta) LookupPatchMetadataForStruct(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	if m.known != nil {
		if child, meta, err := m.known.LookupPatchMetadataForStruct(key); err == nil {
			return lenientMeta{child}, meta, nil
		}
	}
	return lenientMeta{}, strategicpatch.PatchMeta{}, nil
}

func (m lenientMeta) LookupPatchMetadataForSlice(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	if m.known != nil {
		if child, meta, err := m.known.LookupPatchMetadataForSlice(key); err == nil {
			return lenientMeta{child}, meta, nil
		}
	}
	return lenientMeta{}, strategicpatch.PatchMeta{}, nil
}

func (m lenientMeta) Name() string {
	if m.known == nil {
		return "unknown"
	}
	return m.known.Name()
}
