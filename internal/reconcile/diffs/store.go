package diffs

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/store/cache"
)

// maxObjects and maxBytes bound a Diff.
const maxObjects, maxBytes = 200, 512 << 10

// Diff is how an Application's cluster differs from its source.
type Diff struct {
	At        time.Time `json:"at"`
	Revisions []string  `json:"revisions"`
	Objects   []Object  `json:"objects"`
	// Omitted counts the objects that did not fit.
	Omitted int `json:"omitted,omitempty"`
}

// Object is one object that differs.
type Object struct {
	Key api.Key `json:"key"`
	// Action is create, update or prune.
	Action string `json:"action"`
	// Field is the first that differs, in an update.
	Field string `json:"field,omitempty"`
	// Hunks is empty if they cannot be worked out, or do not fit.
	Hunks string `json:"hunks,omitempty"`
}

// Of describes a comparison. The caller fills in its time and revisions.
func Of(ctx context.Context, result *compare.Result, dryRun compare.ServerSideDryRunner) (d Diff) {
	var items []compare.Item
	for _, item := range result.Items {
		if !item.Hook && (item.Modified || item.Prunable) {
			items = append(items, item)
		}
	}
	if len(items) > maxObjects {
		items, d.Omitted = items[:maxObjects], len(items)-maxObjects
	}
	room, secrets := maxBytes, secretValues(result.Items)
	for i, sides := range result.Desired.AllSides(ctx, items, dryRun) {
		item := items[i]
		o := Object{Key: item.Key, Action: "update", Field: item.Field}
		if item.Live == nil {
			o.Action = "create"
		} else if item.Target == nil {
			o.Action = "prune"
		}
		if hunks, err := ofSides(item.Key, sides, secrets); err == nil && len(hunks) <= room { // An error could quote a Secret.
			o.Hunks, room = hunks, room-len(hunks)
		}
		d.Objects = append(d.Objects, o)
	}
	return d
}

// secretValues returns the values of the Secrets among the items, the longest first, since one may hold another.
func secretValues(items []compare.Item) (values []string) {
	for _, item := range items {
		for _, obj := range []*unstructured.Unstructured{item.Live, item.Target} {
			if obj != nil && item.Key.IsSecret() {
				values = append(values, redact.SecretValues(obj.Object)...)
			}
		}
	}
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	return values
}

// ofSides masks more than Unified does, since whoever sees the dashboard may have no right to read the object.
func ofSides(key api.Key, sides compare.Sides, secrets []string) (string, error) {
	var objects [2]*unstructured.Unstructured
	for i, side := range []map[string]any{sides.Live, sides.Predicted} {
		if side == nil {
			continue
		}
		text, err := json.Marshal(side)
		if err != nil {
			return "", err
		}
		objects[i] = new(unstructured.Unstructured)
		if err := api.Decode(text, &objects[i].Object); err != nil {
			return "", err
		}
	}
	if key.IsSecret() {
		return Unified(key, objects[0], objects[1])
	}
	from, to := shown(objects[0]), shown(objects[1])
	redact.Manifest(from, to, secrets)
	return hunksOf(from, to)
}

func keyOf(app *api.Application) string { return "diff:1:" + string(app.UID) }

// Save leaves an Application's diff for Load.
func Save(ctx context.Context, c *cache.Cache, app *api.Application, d Diff) error {
	text, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return c.Put(ctx, keyOf(app), text)
}

// Load returns the diff that was last saved, or nil.
func Load(ctx context.Context, c *cache.Cache, app *api.Application) (d *Diff, _ error) {
	text, err := c.Get(ctx, keyOf(app))
	if err == nil && text != nil {
		err = json.Unmarshal(text, &d)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the diff of %s: %w", app.ID(), err)
	}
	return d, nil
}
