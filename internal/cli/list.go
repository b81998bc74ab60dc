package cli

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/server/report"
	"github.com/oars-cd/oars/internal/server/view"
)

// quarantinesLimit is how long a list waits for a scheduler.
const quarantinesLimit = 2 * time.Second

func (p *program) listCommand() *cobra.Command {
	var filter view.Filter
	var watching, everywhere bool
	c := &cobra.Command{
		Use: "list [TEXT]", Short: "List Applications with their status and problem, or those that mention a text",
		Args: cobra.MatchAll(cobra.MaximumNArgs(1), func(*cobra.Command, []string) error {
			_, err := filter.Apply(nil)
			return err
		}),
		RunE: p.connected(func(ctx context.Context, s *session, args []string) error {
			filter.Search = strings.Join(args, "")
			namespace, reader := s.searched(everywhere), s.newReader(ctx)
			var list appLister = func(ctx context.Context) ([]*api.Application, error) {
				apps, _, err := s.list(ctx, namespace, metav1.ListOptions{LabelSelector: filter.Selector})
				return apps, err
			}
			frame := func() (string, error) {
				apps, err := list(ctx)
				if err != nil {
					return "", err
				}
				status, stale := s.glance(ctx)
				if stale != "" && !watching {
					s.tell("warning", "these statuses may be out of date, since "+stale+": see `oars status`")
				}
				rows, unread := rowsOf(ctx, reader, apps, status)
				if rows, err = filter.Apply(rows); err != nil {
					return "", err
				}
				if unread != "" {
					s.tell("warning", unread)
				}
				return s.layout(rows, func(g *page) {
					if watching { // Each frame clears the screen of warnings.
						g.stale(stale)
					}
					g.rows(rows, s.home)
				})
			}
			first, err := frame()
			if err != nil {
				return err
			}
			if !watching {
				return s.print(first)
			}
			list = s.cached(ctx, namespace, list)
			return s.redraw(ctx, first, func() (string, error) {
				next, err := frame()
				if err != nil && ctx.Err() == nil {
					s.tell("warning", err.Error()) // The watch outlasts an outage.
				}
				return next, nil
			})
		}),
	}
	flags := c.Flags()
	flags.StringVarP(&filter.Selector, "selector", "l", "", "label `selector` of the Applications, such as team=shop")
	flags.StringVar(&filter.Project, "project", "", "only the Applications of this `project`")
	flags.StringVar(&filter.Cluster, "cluster", "", "only the Applications whose destination names this `cluster`")
	flags.StringVar(&filter.Status, "status", "", "only those that have one of these `statuses`: "+strings.Join(view.Statuses(), ", "))
	flags.BoolVarP(&watching, "watch", "w", false, "show it again every two seconds, until interrupted")
	flags.BoolVarP(&everywhere, "all-namespaces", "A", false, "list the Applications of every namespace")
	complete(c, "status", cobra.FixedCompletions(view.Statuses(), cobra.ShellCompDirectiveNoFileComp))
	return c
}

func (g *page) rows(rows []view.Row, home string) {
	if len(rows) == 0 {
		g.line(plain, "No Application matches.")
	}
	var cells [][]string
	for _, r := range rows {
		sync, problem := string(r.Sync), ""
		if r.Syncing {
			sync += " (syncing)"
		}
		if r.Problem != nil {
			problem = brief(r.Problem.String())
		}
		cells = append(cells, []string{strings.TrimPrefix(r.App, home+"/"), r.Project, r.Cluster, sync, string(r.Health), shortRevisions(r.Revisions), problem})
	}
	g.table([]string{"NAME", "PROJECT", "CLUSTER", "SYNC", "HEALTH", "REVISION", "PROBLEM"}, cells)
}

// glance returns the schedulers' status, and why the Applications' may be out of date. A list needs neither, so
// what cannot be had soon is left out.
func (s *session) glance(ctx context.Context) (status *report.Status, stale string) {
	ctx, cancel := context.WithTimeout(ctx, quarantinesLimit)
	defer cancel()
	var asking sync.WaitGroup
	asking.Go(func() { status, _ = s.scheduler.Status(ctx) })
	leader, err := s.leader(ctx)
	if asking.Wait(); errors.Is(err, errNoLease) {
		return status, errNoLease.Error()
	}
	return status, whyStale(leader, status)
}
