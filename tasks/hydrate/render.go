package hydrate

import (
	"context"
	"errors"
	"fmt"
	"path"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	return kept.Objects, nil
}

// stamp notes what an object's values were made from, for the next hydration. It refuses a value that could not be kept.
func stamp(object *unstructured.Unstructured, described generated.Object) error {
	for _, field := range described.Fields {
		if field.Problem != "" {
			return fmt.Errorf("%s of %s on the branch: %s", field.Pointer, api.KeyOf(object).Describe(), field.Problem)
		}
	}
	if described.Stamp != "" {
		annotations := object.GetAnnotations()
		if annotations == nil {
			annotations = map[string]string{}
		}
		annotations[api.AnnotationInputs] = described.Stamp
		object.SetAnnotations(annotations)
	}
	return nil
}
