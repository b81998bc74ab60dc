package hydrate

import (
	"context"
	"fmt"
	"slices"

	"github.com/oars-cd/oars/internal/manifests/hydrated"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
)

// depthLimit is how many commits in a row may each be hydrated from the last.
const depthLimit = 3

// refuseOwnSources gives a problem to each member that would write into its own dry source.
func (g *group) refuseOwnSources(ctx context.Context) error {
	head, err := await(ctx, func() (string, error) {
		head, err := g.opts.Sources.DefaultBranch(ctx, g.refOf(g.members[0].app.Spec.SourceHydrator.Dry()))
		return head, failure.FromSource(ctx, err)
	})
	for _, m := range g.members {
		if m.problem == nil {
			m.problem = hydration.IntoOwnSource(m.app, head)
		}
	}
	return err
}

// depthOf refuses a change that would only keep a loop going. Those that refuseOwnSources cannot see end here.
func (g *group) depthOf(ctx context.Context, change hydrated.Change, branch *hydrated.Branch, dryRepo *source.Git) (int, error) {
	if slices.ContainsFunc(g.members, func(m *member) bool { return !hydration.OnlyMoved(m.app, change.Dry.SHA) }) {
		return 0, nil
	}
	depth, err := branch.Depth(ctx, dryRepo, change.Dry.SHA)
	if err != nil || depth < depthLimit {
		return depth, err
	}
	if needed, err := branch.NeedsCommit(change); !needed {
		return depth, err
	}
	return 0, fmt.Errorf("branch %s is hydrated from its own output: %d commits in a row were each rendered from the last, and the render changes again. "+
		"Keep hydrated commits off the branch of the dry source", branch.Target, depth)
}
