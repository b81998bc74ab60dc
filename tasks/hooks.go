package tasks

import (
	"context"
	"errors"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/reconcile/hold"
)

// compareHooks makes an evaluation OutOfSync if only its hooks have changed. It renders the versions whose
// hooks have run, so it does nothing at rest, and passes over one that no longer renders.
func (t *task) compareHooks(ctx context.Context, e *evaluate.Evaluation) error {
	if len(e.Result.Hooks) == 0 || e.Version.Manifests != nil || e.Result.Sync != api.Synced {
		return nil
	}
	for _, earlier := range hookBaselines(t.app, t.writer.Stored, e.Version) {
		rendered, err := t.renderBaseline(ctx, earlier)
		if failed, ok := errors.AsType[*failure.Error](err); ok && failed.Class == failure.Permanent {
			t.log.Debug("the hooks cannot be compared with those that last ran", "error", err)
		} else if err != nil {
			return err
		} else if e.Result.NoteChangedHooks(rendered); e.Result.Sync != api.Synced {
			break
		}
	}
	return nil
}

// hookBaselines returns the versions that must each have a hook of the change for that to need no sync.
// The zero version, which has no hook, stands for a success that there has not been.
func hookBaselines(app, stored *api.Application, change evaluate.Version) []evaluate.Version {
	tried, synced := hold.LastSynced(app)
	compared, passed := evaluate.Compared(stored), stored.Status.Sync.Status == api.Synced
	switch state := app.Status.OperationState; {
	case !synced, tried.Equal(change), passed && compared.Equal(change):
		return nil
	case passed && !compared.Equal(tried):
		// This one had the same hooks, and is more likely to be in the render cache.
		return []evaluate.Version{compared}
	case state == nil || state.Active() || state.Phase == api.PhaseSucceeded:
		return []evaluate.Version{tried}
	}
	// A hook that has only ever failed is still new, or any other commit would clear the failure.
	var deployed evaluate.Version
	if history := app.Status.History; len(history) > 0 {
		deployed = evaluate.Deployed(history[len(history)-1])
	}
	return []evaluate.Version{tried, deployed}
}

func (t *task) renderBaseline(ctx context.Context, version evaluate.Version) (*compare.Desired, error) {
	if len(version.Revisions) == 0 {
		return new(compare.Desired), nil
	}
	rendered, err := t.evaluator.RenderEarlier(ctx, t.subject, version)
	return rendered.Desired, err
}
