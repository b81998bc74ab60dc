package hydrate

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/argocd/controller"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/kube/events"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
)

// conflictLimit bounds the tries of one write.
const conflictLimit = 30

// member is one Application of the branch.
type member struct {
	// app has the spec that is hydrated, and the status as it was last read or written.
	app   *api.Application
	scope policy.Scope
	// hard bypasses the caches of renders, until a render has put something new in them.
	hard bool
	// kind is the type of the dry source, once that is rendered.
	kind api.SourceType
	// problem says why it cannot be hydrated.
	problem error
}

func applicationsOf(members []*member) []*api.Application {
	apps := make([]*api.Application, len(members))
	for i, m := range members {
		apps[i] = m.app
	}
	return apps
}

// read returns an Application, or nil unless it is Oars' to hydrate to the branch.
func (h *Hydrator) read(ctx context.Context, branch, id string) (*api.Application, error) {
	namespace, name, _ := strings.Cut(id, "/")
	app, err := h.opts.Applications.Get(ctx, namespace, name)
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading Application %s: %w", id, err)
	case hydration.BranchOf(app) != branch || !h.opts.Fleet.Takes(app) || h.yields(app):
		return nil, nil
	}
	return app, nil
}

// yields reports whether Argo CD's own controller is running, and takes the Application.
func (h *Hydrator) yields(app *api.Application) bool {
	return controller.Shares(app) && h.opts.ArgoCDController.Running() != ""
}

// update stores a change to a member, unless that has come to ask for something else. Another hydration then follows.
func (h *Hydrator) update(ctx context.Context, m *member, change func(*api.Application, time.Time)) error {
	stored := m.app
	for range conflictLimit {
		next := stored.DeepCopy()
		change(next, time.Now())
		wrote, err := h.opts.Applications.Write(ctx, stored, next)
		if err == nil {
			if wrote && hydration.Failed(next) && !api.Same(stored.Status.SourceHydrator, next.Status.SourceHydrator) {
				h.opts.Events.Warning(next, events.HydrationFailed, next.Status.SourceHydrator.CurrentOperation.Message)
			}
			m.app = next
			return nil
		}
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return fmt.Errorf("writing the status of %s: %w", m.app.ID(), err)
		}
		stored, err = h.read(ctx, hydration.BranchOf(m.app), m.app.ID())
		if stored == nil || stored.UID != m.app.UID || !sameWish(stored, m.app) {
			return err
		}
	}
	return fmt.Errorf("writing the status of %s: something else changed it %d times in a row", m.app.ID(), conflictLimit)
}

// sameWish covers all that a member's scope and render follow from.
func sameWish(a, b *api.Application) bool {
	return a.Spec.SourceHydrator.Equal(b.Spec.SourceHydrator) && a.Spec.Project == b.Spec.Project && a.Spec.Destination == b.Spec.Destination
}
