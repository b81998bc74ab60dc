package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/server/view"
)

// shortestCommit is the fewest digits that stand for a commit.
const shortestCommit = 7

// goal is the state that `oars wait` waits for.
type goal struct {
	synced, healthy bool
	revision        string
}

func (p *program) waitCommand() *cobra.Command {
	var g goal
	f := selection{wait: true}
	c := &cobra.Command{
		Use: "wait (APP... | -l SELECTOR)", Short: "Wait until Applications are Synced and Healthy, or at a revision", ValidArgsFunction: p.completeApps,
		Args: func(c *cobra.Command, args []string) error {
			if c.Flags().Changed("revision") && g.revision == "" { // as from a variable that is not set
				return errors.New("--revision is empty")
			}
			return f.check(args, false)
		},
		RunE: p.connected(func(ctx context.Context, s *session, args []string) error {
			apps, err := s.selected(ctx, f, args)
			if err != nil {
				return err
			}
			if g == (goal{}) {
				g.synced, g.healthy = true, true
			}
			var outcomes []*outcome
			for _, app := range apps {
				outcomes = append(outcomes, &outcome{App: app.ID(), Result: resultRequested, asked: app})
			}
			if err := s.await(ctx, g, outcomes, f.timeout); err != nil {
				return err
			}
			return s.show(outcomes, func(*page) {}, codeOf(outcomes))
		}),
	}
	f.add(c)
	c.Flags().BoolVar(&g.synced, "synced", false, "wait until it is Synced")
	c.Flags().BoolVar(&g.healthy, "healthy", false, "wait until it is Healthy")
	c.Flags().StringVar(&g.revision, "revision", "", "wait until it is Synced at this `commit` or chart version, and fail if the sync of that does")
	c.Flags().DurationVar(&f.timeout, "timeout", 5*time.Minute, "how long to wait; 0 has no limit")
	return c
}

// judge trusts no status that is outdated or from a comparison that failed, or that a sync is about to replace.
func (g goal) judge(_, app *api.Application) (result, string) {
	state, row := app.Status.OperationState, view.RowOf(app, nil, time.Now())
	text := view.Standing(row.Sync, row.Revisions, row.Health)
	if row.Problem != nil {
		text += ": " + row.Problem.String()
	}
	if h := app.Status.SourceHydrator.Current(); h != nil && h.HydratedSHA != "" && app.Spec.SourceHydrator != nil && g.among([]string{h.DrySHA}) {
		g.revision = h.HydratedSHA // A pipeline knows only the commit that it has pushed.
	}
	switch outdated := view.Outdated(app); {
	case app.Operation != nil || state.Active():
		return resultRequested, "syncing"
	case outdated != "":
		return resultRequested, text + "; " + outdated
	case g.revision != "" && view.SyncFailed(state) && state.SyncResult != nil && g.among(state.SyncResult.AllRevisions()):
		return resultFailed, "sync " + string(state.Phase) + ": " + state.Message
	case app.Status.ComparisonFailed(), row.Sync == api.SyncUnknown, app.Status.Condition(api.WaitingWarning) != "":
		return resultRequested, text // Its health is then that of what was deployed before.
	case g.revision != "" && !g.among(row.Revisions), (g.synced || g.revision != "") && row.Sync != api.Synced, g.healthy && row.Health != api.Healthy:
		return resultRequested, text
	}
	return resultSucceeded, text
}

// among reports whether one of the revisions is the goal's, which may be the start of a commit.
func (g goal) among(revisions []string) bool {
	abbreviated := len(g.revision) >= shortestCommit && strings.Trim(g.revision, "0123456789abcdef") == ""
	return slices.ContainsFunc(revisions, func(r string) bool { return r == g.revision || abbreviated && strings.HasPrefix(r, g.revision) })
}
