package apply

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/reconcile/plan"
)

// delegate tells the Applications that go with an object how that came about, and returns the object as that
// leaves it.
func (g *gate) delegate(ctx context.Context, live *unstructured.Unstructured, cause plan.Cause) (*unstructured.Unstructured, error) {
	delegations, err := g.guard.Delegations(ctx, live, g.rules.confirmed(cause, live), g.session.applier.clock.Now())
	if err != nil {
		g.session.classify(err)
		return nil, err
	}
	return g.session.annotateChildren(ctx, live, delegations)
}

// withdraw undoes delegate after a delete that has failed. What it cannot undo is removed by the child, or lapses.
func (g *gate) withdraw(ctx context.Context, ref objectRef) {
	s := g.session
	if ref.key.Group != api.Group || s.voided(ctx) != nil {
		return
	}
	var withdrawals []guard.Delegation
	live, err := s.read(ctx, ref)
	if live != nil {
		withdrawals, err = g.guard.Withdrawals(ctx, live)
	}
	if err == nil {
		_, err = s.annotateChildren(ctx, live, withdrawals)
	}
	if err != nil {
		s.applier.log.Warn("The annotations for a delete that failed could not be removed", "app", s.App.ID(), "object", ref.key.Describe(), "error", err)
	}
}

// annotateChildren writes delegations, and returns the object that they are for as that leaves it.
func (s *session) annotateChildren(ctx context.Context, live *unstructured.Unstructured, delegations []guard.Delegation) (*unstructured.Unstructured, error) {
	for _, d := range delegations {
		if sameObject(d.Child, live) {
			d.Child = live // An earlier patch may have changed its version.
		}
		if annotation(d.Child, d.Annotation) == d.Value {
			continue
		}
		var value any
		if d.Value != "" {
			value = d.Value
		}
		child, err := s.patchMetadata(ctx, d.Child, map[string]any{"annotations": map[string]any{d.Annotation: value}})
		if err != nil {
			return nil, err
		}
		if sameObject(child, live) {
			live = child
		}
	}
	return live, nil
}
