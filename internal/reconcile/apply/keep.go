package apply

import (
	"context"
	"fmt"
	"maps"
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/compare"
)

// Keep takes the Application's tracking mark off objects, so that no prune or cascade concerns them
// again. written is as in Outcome, also with an error.
func (a *Applier) Keep(ctx context.Context, target Target, items []compare.Item) (written map[api.Key]*unstructured.Unstructured, err error) {
	marks := map[string]any{"annotations": map[string]any{api.AnnotationTrackingID: nil, api.AnnotationInstallationID: nil}}
	if tracker := target.Rules.Tracker; tracker.Method != settings.TrackByAnnotation {
		marks["labels"] = map[string]any{tracker.LabelKey: nil}
	}
	return a.newSession(target).patchOwned(ctx, items, "removing the tracking mark of", marks)
}

// MarkGenerated tells the guard that Secrets have generated values, as a sync of them would have.
func (a *Applier) MarkGenerated(ctx context.Context, target Target, secrets []compare.Item) (written map[api.Key]*unstructured.Unstructured, err error) {
	mark := map[string]any{"annotations": map[string]any{api.AnnotationInputs: api.InputGenerated}}
	return a.newSession(target).patchOwned(ctx, secrets, "marking the generated values of", mark)
}

// patchOwned merges fields into the metadata of the objects that are still the Application's.
func (s *session) patchOwned(ctx context.Context, items []compare.Item, doing string, fields map[string]any) (map[api.Key]*unstructured.Unstructured, error) {
	err := each(s, items, func(_ int, item compare.Item) error {
		ref, err := s.locateAnyVersion(ctx, item.Key, item.Live.GroupVersionKind().Version)
		if err != nil {
			return err
		}
		live, err := s.refresh(ctx, ref)
		if err != nil || !sameObject(live, item.Live) || !s.owns(live) {
			return err
		}
		if live, err = s.patchMetadata(ctx, live, fields); err != nil {
			return fmt.Errorf("%s %s: %w", doing, item.Key.Describe(), err)
		}
		s.record(ref.key, live)
		return nil
	})
	return s.writtenObjects(), err
}

// patchMetadata merges fields into the metadata of one version of an object.
func (s *session) patchMetadata(ctx context.Context, live *unstructured.Unstructured, fields map[string]any) (*unstructured.Unstructured, error) {
	ref, err := s.locateAnyVersion(ctx, api.KeyOf(live), live.GroupVersionKind().Version)
	if err != nil {
		return nil, err
	}
	metadata := map[string]any{"resourceVersion": live.GetResourceVersion()}
	maps.Copy(metadata, fields)
	answer, err := s.send(ctx, request{
		method: http.MethodPatch, objectRef: ref, contentType: string(types.MergePatchType),
		body: map[string]any{"metadata": metadata}, about: []*unstructured.Unstructured{live},
	})
	return answer.object, err
}
