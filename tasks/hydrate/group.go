package hydrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/manifests/hydrated"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
)

// raceLimit is how often in a row a push may lose to somebody else's.
const raceLimit = 5

// group is the Applications of a branch that follow one dry revision. They are pushed in one commit, or not at all.
type group struct {
	*Hydrator
	settings *settings.Settings
	members  []*member
	// began is on the clock of the listings.
	began time.Time
	log   *slog.Logger
}

// hydrate renders and pushes the group, if any member is due. An error asks for another try soon.
func (g *group) hydrate(ctx context.Context) error {
	drySHA, err := g.resolve(ctx)
	if err != nil {
		return g.fail(ctx, "", err)
	}
	var why string
	for _, m := range g.members {
		why = cmp.Or(why, hydration.Due(m.app, drySHA))
	}
	if why == "" {
		return nil
	}
	if err := g.refuseOwnSources(ctx); err != nil {
		return g.fail(ctx, drySHA, err)
	}
	if i := slices.IndexFunc(g.members, func(m *member) bool { return m.problem != nil }); i >= 0 {
		return g.fail(ctx, drySHA, g.members[i].blame())
	}
	if err := g.updateAll(ctx, func(_ *member, app *api.Application, now time.Time) { hydration.Begin(app, drySHA, now) }); err != nil {
		return err
	}
	hydratedSHA, err := untilSettled(func() (string, error) { return g.renderAndPush(ctx, drySHA) })
	if err != nil {
		return g.fail(ctx, drySHA, err)
	}
	g.results.WithLabelValues("hydrated").Inc()
	g.log.Info("hydrated", "dry", drySHA, "hydrated", hydratedSHA, "applications", len(g.members), "reason", why)
	return g.updateAll(ctx, func(m *member, app *api.Application, now time.Time) {
		hydration.Succeed(app, drySHA, hydratedSHA, now)
		hydration.NoteType(app, m.kind)
	})
}

// refOf gives a source the credentials with which the group reads.
func (g *group) refOf(s api.Source) source.Ref {
	return source.RefOf(s, g.settings, g.members[0].app.Spec.ProjectName())
}

func (g *group) resolve(ctx context.Context) (string, error) {
	first := g.members[0]
	found, err := await(ctx, func() (source.Resolved, error) {
		found, err := g.opts.Sources.Resolve(ctx, g.refOf(first.app.Spec.SourceHydrator.Dry()), g.began)
		return found, failure.FromSource(ctx, err)
	})
	if err != nil && first.problem != nil {
		err = first.blame()
	}
	return found.Revision, err
}

// renderAndPush returns the commit that holds the group's objects.
func (g *group) renderAndPush(ctx context.Context, drySHA string) (string, error) {
	dry := g.members[0].app.Spec.SourceHydrator.Dry()
	place, access, err := g.place()
	if err != nil {
		return "", err
	}
	branch, err := hydrated.Open(ctx, place)
	if err != nil {
		return "", err
	}
	change := hydrated.Change{Texts: g.settings.Hydrator}
	if change.Paths, err = g.renderAll(ctx, drySHA, branch); err != nil {
		return "", err
	}
	dryRepo, err := g.opts.Sources.Git(g.refOf(dry).Repository)
	if err != nil {
		return "", err
	}
	if change.Dry, err = hydrated.ReadDryCommit(ctx, dryRepo, dry.RepoURL, drySHA); err != nil {
		return "", err
	}
	if change.Depth, err = g.depthOf(ctx, change, branch, dryRepo); err != nil {
		return "", err
	}
	if slices.ContainsFunc(applicationsOf(g.members), g.yields) {
		return "", g.opts.ArgoCDController.Running()
	}
	return g.push(ctx, branch, access, change)
}

// fail gives each member its own problem, or else the group's.
func (g *group) fail(ctx context.Context, drySHA string, cause error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	g.results.WithLabelValues("failed").Inc()
	err := g.updateAll(ctx, func(m *member, app *api.Application, now time.Time) {
		if !m.hard {
			hydration.Rendered(app)
		}
		hydration.Fail(app, drySHA, cmp.Or(m.problem, cause), now)
	})
	if errors.As(cause, new(*source.Unavailable)) || errors.Is(cause, hydrated.ErrMoved) {
		return errors.Join(cmp.Or(blamedFor(cause), cause), err)
	}
	return err
}

func (g *group) updateAll(ctx context.Context, change func(*member, *api.Application, time.Time)) (err error) {
	for _, m := range g.members {
		if !g.yields(m.app) {
			err = errors.Join(err, g.update(ctx, m, func(app *api.Application, now time.Time) { change(m, app, now) }))
		}
	}
	return err
}

// blamed is a member's problem as the others are told of it. They may be other tenants', so it names no more than the member.
type blamed struct {
	id    string
	cause error
}

func (m *member) blame() error { return blamed{m.app.ID(), m.problem} }

func (b blamed) Error() string {
	return fmt.Sprintf("Application %s, which goes into the same commit, cannot be hydrated", b.id)
}

func (b blamed) Unwrap() error { return b.cause }

// blamedFor returns the member's own problem, for the log, or nil if the error is not a member's.
func blamedFor(err error) error {
	if b, ok := errors.AsType[blamed](err); ok {
		return fmt.Errorf("%s: %w", b.id, b.cause)
	}
	return nil
}

// untilSettled repeats work whose push has lost a race.
func untilSettled(work func() (string, error)) (result string, err error) {
	for range raceLimit {
		if result, err = work(); !errors.Is(err, hydrated.ErrMoved) {
			break
		}
	}
	return result, err
}

// await repeats work that would have a task give up its slot. A hydration holds none, and can wait.
func await[T any](ctx context.Context, work func() (T, error)) (T, error) {
	for {
		result, err := work()
		wait, ok := errors.AsType[*failure.Wait](err)
		if !ok {
			return result, err
		}
		if err := sleep(ctx, 5*time.Second, wait.Done); err != nil {
			return result, err
		}
	}
}
