package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/pause"
	"github.com/oars-cd/oars/internal/server/report"
	"github.com/oars-cd/oars/internal/server/view"
	"github.com/oars-cd/oars/internal/watch"
)

const (
	watchEvery  = 2 * time.Second
	clearScreen = "\x1b[H\x1b[2J"
)

// overview is the answer of `oars status`.
type overview struct {
	Namespace    string         `json:"namespace"`
	Leader       *report.Leader `json:"leader"`
	Pauses       pause.Set      `json:"pauses"`
	Applications *tally         `json:"applications"`
	Report       *report.Status `json:"report"`
	// Rollouts are the policies that are not at rest.
	Rollouts []rolloutNote `json:"rollouts,omitempty"`
	// Stale says why nobody keeps the Applications' statuses current, if so.
	Stale string `json:"stale,omitempty"`
	// Warning says why the cause of a problem may be left out.
	Warning string   `json:"warning,omitempty"`
	Missing []string `json:"missing,omitempty"`
}

type tally struct {
	view.Tally
	Held    []heldDeletion `json:"held"`
	Failing []failingApp   `json:"failing"`
}

type failingApp struct {
	App     string `json:"app"`
	Problem string `json:"problem"`
}

type appLister func(context.Context) ([]*api.Application, error)

func (p *program) statusCommand() *cobra.Command {
	var watching, everywhere bool
	c := &cobra.Command{
		Use: "status", Short: "Show the leader, pauses, queue, workers, mirrors and failing Applications", Args: cobra.NoArgs,
		RunE: p.connected(func(ctx context.Context, s *session, _ []string) error {
			namespace := s.searched(everywhere)
			list := func(ctx context.Context) ([]*api.Application, error) {
				apps, _, err := s.list(ctx, namespace, metav1.ListOptions{})
				return apps, err
			}
			reader := s.newReader(ctx)
			o, err := s.overview(ctx, list, reader)
			if err != nil {
				return err
			}
			text := func(g *page) { g.overview(o, time.Now()) }
			if !watching {
				return s.show(o, text, partialIf(o.Missing))
			}
			first, err := s.layout(o, text)
			if err != nil {
				return err
			}
			cached := s.cached(ctx, namespace, list)
			return s.redraw(ctx, first, func() (string, error) {
				o, _ = s.overview(ctx, cached, reader) // An outage shows as missing parts, and the watch goes on.
				return s.layout(o, text)
			})
		}),
	}
	c.Flags().BoolVarP(&watching, "watch", "w", false, "show it again every two seconds, until interrupted")
	c.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "count the Applications of every namespace")
	return c
}

// overview reads all that it can, and names the rest. The error is for when nothing could be read.
func (s *session) overview(ctx context.Context, list appLister, reader *view.Reader) (o overview, err error) {
	o.Namespace = s.home
	var reportErr error
	o.Report, reportErr = s.scheduler.Status(ctx)
	apps, listErr := list(ctx)
	if listErr != nil {
		o.Missing = append(o.Missing, "the Applications: "+listErr.Error())
	} else {
		rows, unread := rowsOf(ctx, reader, apps, o.Report)
		o.Applications, o.Warning = tallyOf(apps, rows), unread
		if o.Rollouts, err = s.rollouts(ctx); err != nil {
			o.Missing = append(o.Missing, "the rollouts: "+err.Error())
		}
	}
	if o.Leader, err = s.leader(ctx); err != nil {
		o.Missing = append(o.Missing, "the leader: "+err.Error())
	}
	if o.Pauses, err = s.pauses.List(ctx); err != nil {
		o.Missing = append(o.Missing, "the pauses: "+err.Error())
	} else if o.Pauses == nil {
		o.Pauses = pause.Set{}
	}
	if reportErr != nil {
		o.Missing = append(o.Missing, s.unheard("the queue, workers and mirrors", reportErr))
	} else {
		o.Missing, o.Report.Missing = append(o.Missing, o.Report.Missing...), nil
	}
	o.Stale = whyStale(o.Leader, o.Report)
	if o.Leader == nil && o.Pauses == nil && o.Report == nil {
		return o, listErr
	}
	return o, nil
}

// whyStale says why nobody keeps the Applications' statuses current, or returns "". Either may be nil if not known.
func whyStale(leader *report.Leader, status *report.Status) string {
	switch {
	case leader != nil && leader.Vacant():
		return "no scheduler leads"
	case status != nil && status.Halted != "":
		return "no task can start"
	case status != nil && status.Workers != nil && report.ReadyWorkers(status.Workers) == 0:
		return "no worker is ready"
	}
	return ""
}

var errNoLease = errors.New("no scheduler has run")

func (s *session) leader(ctx context.Context) (*report.Leader, error) {
	client, err := coordination.NewForConfigAndClient(s.local.Config, s.local.HTTP)
	if err != nil {
		return nil, err
	}
	l, err := report.ReadLeader(ctx, client.Leases(s.home))
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%w in namespace %s, which has no Lease %s (see --namespace)", errNoLease, s.home, report.LeaderLease)
	}
	return l, err
}

func tallyOf(apps []*api.Application, rows []view.Row) *tally {
	t := &tally{Tally: view.TallyOf(rows), Failing: []failingApp{}, Held: heldIn(apps)}
	for _, row := range rows {
		if row.Failing() {
			t.Failing = append(t.Failing, failingApp{row.App, row.Problem.String()})
		}
	}
	return t
}

// cached follows the Applications by a watch, since a large fleet is too dear to list for each frame.
func (s *session) cached(ctx context.Context, namespace string, direct appLister) appLister {
	store, guard := cache.NewStore(cache.MetaNamespaceKeyFunc), watch.Guard(s.apps.Applications(namespace), 0)
	reflector := cache.NewReflector(guard, new(api.Application), store, 0)
	go reflector.RunWithContext(ctx)
	return func(ctx context.Context) (apps []*api.Application, _ error) {
		if guard.Fresh() != nil || reflector.LastSyncResourceVersion() == "" {
			return direct(ctx)
		}
		for _, obj := range store.List() {
			apps = append(apps, obj.(*api.Application))
		}
		return apps, nil
	}
}

// redraw shows one frame after another: on a terminal in place of the last.
func (s *session) redraw(ctx context.Context, frame string, next func() (string, error)) (err error) {
	var before, after string
	switch {
	case s.format == formatYAML:
		before = "---\n"
	case s.format == formatText && isTerminal(s.out):
		before = clearScreen
	case s.format == formatText:
		after = "\n"
	}
	for ctx.Err() == nil && err == nil {
		if frame != "" {
			if err := s.print(before + frame + after); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(watchEvery):
			frame, err = next()
		}
	}
	return err
}
