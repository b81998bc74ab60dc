package hydrate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/manifests/hydrated"
	"github.com/oars-cd/oars/internal/manifests/render"
	"github.com/oars-cd/oars/internal/manifests/render/generated"
	"github.com/oars-cd/oars/internal/manifests/render/manifest"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
)

// rendersAtOnce lets a group's slow renders overlap, and leaves the renderer to other tasks in between.
const rendersAtOnce = 4

// renderAll gives the path of every member or, if one fails, none. Those that fail get their problem.
func (g *group) renderAll(ctx context.Context, drySHA string, branch *hydrated.Branch) ([]hydrated.Path, error) {
	paths := make([]hydrated.Path, len(g.members))
	var renders errgroup.Group
	renders.SetLimit(rendersAtOnce)
	for i, m := range g.members {
		renders.Go(func() error {
			defer func() {
				if cause := recover(); cause != nil {
					m.problem = fmt.Errorf("the render failed with an internal error: %v", cause)
				}
			}()
			paths[i], m.problem = g.render(ctx, m, drySHA, branch)
			return nil
		})
	}
	_ = renders.Wait() // The errors are in the members.
	for _, m := range g.members {
		if m.problem != nil {
			return nil, m.blame()
		}
	}
	return paths, nil
}

// render asks no cluster, so that what is pushed follows from Git and the spec alone.
func (g *group) render(ctx context.Context, m *member, drySHA string, branch *hydrated.Branch) (hydrated.Path, error) {
	dry := hydration.AsDry(m.app)
	evaluator := &evaluate.Evaluator{Sources: g.opts.Sources, Renderer: g.opts.Renderer}
	subject := &evaluate.Subject{App: dry, Settings: g.settings, Scope: m.scope, Rerender: evaluate.Rerender{Hard: m.hard, Asked: g.began}}
	version := evaluate.FromSpec(dry)
	version.Revisions = []string{drySHA}
	first, err := await(ctx, func() (*render.Result, error) { return evaluator.Manifests(ctx, subject, version) })
	m.hard = m.hard && errors.As(err, new(*source.Unavailable))
	if err != nil {
		return hydrated.Path{}, err
	}
	m.kind = first.Types[0]
	objects := first.Objects
	if len(first.GeneratedFields()) > 0 {
		if objects, err = g.keepGenerated(ctx, m, first, branch); err != nil {
			return hydrated.Path{}, err
		}
	}
	for _, object := range objects {
		hydration.Unmark(object, g.settings.Tracking)
	}
	return hydrated.Path{Name: hydration.FolderOf(m.app), Objects: objects, Commands: hydrated.Commands(dry, m.kind, g.settings.Tools)}, nil
}

// keepGenerated renders again with the values that the branch has, as a sync does with those in the cluster.
func (g *group) keepGenerated(ctx context.Context, m *member, first *render.Result, branch *hydrated.Branch) ([]*unstructured.Unstructured, error) {
	folder := hydration.FolderOf(m.app)
	text, exists, err := branch.Manifest(folder)
	if err != nil {
		return nil, err
	}
	if err := hydration.CheckGenerated(m.app, first.Objects, first.GeneratedFields(), exists); err != nil {
		return nil, err
	}
	previous, err := manifest.Parse(path.Join(folder, api.HydratedFile), text)
	if err != nil {
		return nil, fmt.Errorf("reading the generated values on the branch: %w", err)
	}
	live := &generated.Live{Objects: map[api.Key]*unstructured.Unstructured{}, Namespace: m.app.Spec.Destination.Namespace}
	for _, content := range previous {
		object := &unstructured.Unstructured{Object: content}
		live.Objects[api.KeyOf(object)] = object
	}
	kept, err := await(ctx, func() (*render.Result, error) {
		kept, err := g.opts.Renderer.WithLive(ctx, first, live)
		return kept, failure.FromSource(ctx, err)
	})
	if err != nil {
		return nil, err
	}
	for i, object := range kept.Objects {
		if err := stamp(object, kept.Generated[i]); err != nil {
			return nil, err
		}
	}
	for _, field := range first.GeneratedFields() {
		if hydration.MayBePassword(field) {
			markDrawn(kept.Objects, api.KeyOf(first.Objects[field.Object]), live.Objects)
		}
	}
	return kept.Objects, nil
}

// markDrawn gives an object the mark that it has on the branch, or a new one if it is not there. The cluster may
// still have it, and a sync goes by the mark to leave its values alone.
func markDrawn(objects []*unstructured.Unstructured, key api.Key, previous map[api.Key]*unstructured.Unstructured) {
	mark := rand.Text()[:10]
	if earlier := previous[key]; earlier != nil {
		mark = earlier.GetAnnotations()[api.AnnotationDrawn]
	}
	for _, object := range objects {
		if api.KeyOf(object) == key {
			annotate(object, api.AnnotationDrawn, mark)
		}
	}
}

// stamp notes what an object's values were made from, for the next hydration. It refuses a value that could not be kept.
func stamp(object *unstructured.Unstructured, described generated.Object) error {
	for _, field := range described.Fields {
		if field.Problem != "" {
			return fmt.Errorf("%s of %s on the branch: %s", field.Pointer, api.KeyOf(object).Describe(), field.Problem)
		}
	}
	annotate(object, api.AnnotationInputs, described.Stamp)
	return nil
}

// annotate passes over an empty value.
func annotate(object *unstructured.Unstructured, key, value string) {
	if value != "" {
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{key: value}))
	}
}
