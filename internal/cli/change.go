package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/argoproj/gitops-engine/pkg/diff"
	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/syncopts"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/apply"
	"github.com/oars-cd/oars/internal/reconcile/diffs"
)

type action string

const (
	actionCreate action = "create"
	actionUpdate action = "update"
	actionPrune  action = "prune"
)

// change is what a sync would do to one object.
type change struct {
	Object api.Key `json:"object"`
	Action action  `json:"action"`
	// Field is the first that differs, in an update.
	Field string `json:"field,omitempty"`
	// Held says why an automated sync would not make the change.
	Held string `json:"held,omitempty"`
	// Diff holds the hunks of a unified diff of the object as YAML.
	Diff string `json:"diff"`
}

// predict returns the object as a sync would leave it, which for a prune is nil.
func predict(ctx context.Context, target apply.Target, desired *compare.Desired, item compare.Item, options syncopts.Object) (*unstructured.Unstructured, error) {
	if item.Live == nil || item.Target == nil {
		return item.Target, nil
	}
	item.Target = compare.WithGatheredRules(item.Target, item.Live)
	predicted, err := applied(ctx, target, item, options)
	if err != nil && desired.DefinesKindOf(item.Key) && !cluster.Transient(err) {
		// The server judged by the CRD that the sync would change first.
		predicted, err = applied(ctx, target, item, syncopts.Object{Method: syncopts.ClientSide})
	}
	after := new(unstructured.Unstructured)
	if err == nil {
		err = after.UnmarshalJSON(predicted)
	}
	if err != nil && item.Key.IsSecret() {
		return nil, fmt.Errorf("the change to %s cannot be worked out, and the cause may show its values", item.Key.Describe())
	} else if err != nil {
		return nil, fmt.Errorf("working out the change to %s: %w", item.Key.Describe(), err)
	}
	for _, key := range item.StaleKeys {
		unstructured.RemoveNestedField(after.Object, "data", key)
	}
	return after, nil
}

// applied merges as kubectl apply does. Only the server knows what the other methods would remove.
func applied(ctx context.Context, target apply.Target, item compare.Item, options syncopts.Object) ([]byte, error) {
	if mended, err := apply.Mended(target.Rules, options, item.Target, item.Live); err != nil {
		return nil, err
	} else if mended != nil {
		return json.Marshal(mended)
	}
	switch options.Method {
	case syncopts.ServerSide:
		text, err := apply.DryRunner(ctx, target).Run(ctx, item.Target, api.FieldManager)
		return []byte(text), err
	case syncopts.Replace:
		return replaced(ctx, target, item, options.Force)
	}
	result, err := diff.Diff(item.Target, item.Live, diff.WithLogr(logr.Discard()))
	if err != nil {
		return nil, err
	}
	return result.PredictedLive, nil
}

// replaced makes a dry run of the replacement. With force, an object that cannot be changed in place is made anew.
func replaced(ctx context.Context, target apply.Target, item compare.Item, force bool) ([]byte, error) {
	resource, served := target.Discovery.Exact(item.Target.GroupVersionKind())
	if !served {
		return item.Target.MarshalJSON()
	}
	whole := item.Target.DeepCopy()
	whole.SetResourceVersion(item.Live.GetResourceVersion())
	client := target.Cluster.Dynamic.Resource(resource.GroupVersionResource()).Namespace(item.Key.Namespace)
	after, err := client.Update(ctx, whole, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}, FieldManager: api.FieldManager})
	if force && apierrors.IsInvalid(err) {
		return item.Target.MarshalJSON()
	} else if err != nil {
		return nil, err
	}
	return after.MarshalJSON()
}

func changeOf(item compare.Item, after *unstructured.Unstructured) (change, error) {
	c := change{Object: item.Key, Action: actionUpdate, Field: item.Field}
	switch {
	case item.Live == nil:
		c.Action = actionCreate
	case after == nil:
		c.Action = actionPrune
	}
	var err error
	c.Diff, err = diffs.Unified(item.Key, item.Live, after)
	return c, err
}

func (g *page) changes(changes []change) {
	for _, c := range changes {
		g.gap()
		if c.Held != "" {
			g.line(bold, "%s %s (held in an automated sync)", c.Action, c.Object.Describe())
		} else {
			g.line(bold, "%s %s", c.Action, c.Object.Describe())
		}
		if c.Diff == "" {
			g.line(plain, " differs at %s", c.Field)
		}
		g.diff(c.Diff)
	}
}

func (g *page) diff(hunks string) {
	for line := range strings.Lines(hunks) {
		g.line(map[byte]tone{'+': green, '-': red, '@': cyan}[line[0]], "%s", strings.TrimSuffix(line, "\n"))
	}
}
