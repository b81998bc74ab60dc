package uicache

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/kube/compare"
)

// Resource is Argo CD's ResourceDiff. The four states are JSON, with null for a side that is absent.
// The UI's diff is between the last two.
type Resource struct {
	Ref
	Hook            bool   `json:"hook,omitempty"`
	Modified        bool   `json:"modified,omitempty"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
	Target          string `json:"targetState"`
	Live            string `json:"liveState"`
	NormalizedLive  string `json:"normalizedLiveState"`
	PredictedLive   string `json:"predictedLiveState"`
}

// Comparison is what managed resources are made from.
type Comparison struct {
	*compare.Result
	DryRun compare.ServerSideDryRunner
	// MaskedAnnotations are hidden in Secrets.
	MaskedAnnotations []string
	// Unrendered says that the targets are not known, so no object is shown as one to prune.
	Unrendered bool
}

// Managed lists the objects of a comparison, with Secrets masked.
func (c Comparison) Managed(ctx context.Context) []Resource {
	resources := make([]Resource, len(c.Items))
	all := c.Desired.AllSides(ctx, c.Items, c.DryRun)
	for i, item := range c.Items {
		sides := all[i]
		switch {
		case c.Unrendered:
			sides.Predicted, sides.Same = sides.Live, true
		case item.Live == nil && !item.Modified && c.Resources[i].Status == api.SyncUnknown:
			// The object could not be read, which is not to say that a sync would create it.
			sides.Predicted = nil
		}
		item.Target = c.Desired.Shown(item)
		resources[i] = resourceOf(item, sides, c.MaskedAnnotations)
	}
	slices.SortFunc(resources, func(a, b Resource) int { return inOrder(a.Key(), b.Key()) })
	return resources
}

func resourceOf(item compare.Item, sides compare.Sides, maskedAnnotations []string) Resource {
	target, live := contentOf(item.Target), contentOf(item.Live)
	if item.Key.IsSecret() {
		masked := maskSecrets(maskedAnnotations, target, live, sides.Live, sides.Predicted)
		target, live, sides.Live, sides.Predicted = masked[0], masked[1], masked[2], masked[3]
	}
	r := Resource{
		Ref: refOf(item.Key, "", ""), Hook: item.Hook, Modified: item.Modified,
		Target: string(encode(target)), Live: string(encode(live)), NormalizedLive: string(encode(sides.Live)),
	}
	if r.PredictedLive = r.NormalizedLive; !sides.Same {
		r.PredictedLive = string(encode(sides.Predicted))
	}
	if item.Key.Group == api.Group {
		// A child Application repeats its repoURL, which those who see only its parent may have no right to read.
		for _, state := range []*string{&r.Target, &r.Live, &r.NormalizedLive, &r.PredictedLive} {
			*state = redact.Logins(*state)
		}
	}
	if item.Live != nil {
		r.ResourceVersion = item.Live.GetResourceVersion()
	}
	return r
}

func contentOf(obj *unstructured.Unstructured) fields {
	if obj == nil {
		return nil
	}
	return obj.Object
}
