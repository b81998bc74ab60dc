package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/server/view"
)

func (p *program) historyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "history APP", Short: "List the syncs that an Application can be rolled back to", Args: one("Application"), ValidArgsFunction: p.completeApps,
		RunE: p.connected(func(ctx context.Context, s *session, args []string) error {
			app, err := s.get(ctx, args[0])
			if err != nil {
				return err
			}
			return s.show(withoutLogins(app), func(g *page) { g.history(app, time.Now()) }, exitOK)
		}),
	}
}

// withoutLogins returns a copy of the history whose URLs hold no credentials.
func withoutLogins(app *api.Application) []api.HistoryEntry {
	history := append([]api.HistoryEntry{}, app.DeepCopy().Status.History...)
	hide := func(source *api.Source) {
		if source.RepoURL = redact.URL(source.RepoURL); source.Helm != nil {
			for i, file := range source.Helm.ValueFiles {
				source.Helm.ValueFiles[i] = redact.URLs(file)
			}
		}
	}
	for _, entry := range history {
		if entry.Source != nil {
			hide(entry.Source)
		}
		for i := range entry.Sources {
			hide(&entry.Sources[i])
		}
	}
	return history
}

func (g *page) history(app *api.Application, now time.Time) {
	if len(app.Status.History) == 0 {
		g.line(plain, "No sync is recorded.")
	}
	var rows [][]string
	for _, entry := range app.Status.History {
		deployed := evaluate.Deployed(entry)
		var sources []string
		for _, source := range deployed.Sources {
			sources = append(sources, cmp.Or(source.Chart, source.Path, source.Ref, "."))
		}
		by := view.Initiator(entry.InitiatedBy)
		rows = append(rows, []string{
			strconv.FormatInt(entry.ID, 10), shortRevisions(deployed.Revisions), strings.Join(sources, ", "), ago(entry.DeployedAt.Time, now), by,
		})
	}
	g.table([]string{"ID", "REVISION", "SOURCE", "DEPLOYED", "BY"}, rows)
	for _, c := range app.Status.Conditions {
		if c.Type == api.RollbackWarning {
			g.gap()
			g.line(yellow, "%s", guard.Prose(c))
		}
	}
}
