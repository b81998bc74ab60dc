package rollouts

import (
	"context"
	"time"

	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/rollout"
)

// lacksDryCommit reports whether a member's dry source may have a commit of which its status says nothing yet.
func (c *Controller) lacksDryCommit(ctx context.Context, m *rollout.Member, current *settings.Settings, notBefore time.Time) (bool, error) {
	dry := m.Spec.SourceHydrator.Dry()
	if evaluate.Abbreviates(dry.TargetRevision, m.Hydration.Dry) {
		return false, nil
	}
	resolved, err := c.Sources.Resolve(ctx, source.RefOf(dry, current, m.Spec.ProjectName()), notBefore)
	return resolved.Revision != m.Hydration.Dry, err
}
