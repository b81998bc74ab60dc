package hydrate

import (
	"context"
	"fmt"
	"slices"

	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/manifests/hydrated"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
)

// place returns the group's branch, and the credentials that may write to it.
func (g *group) place() (p hydrated.Place, access settings.Repository, err error) {
	target := g.members[0].app.Spec.SourceHydrator.Target()
	p.URL, p.Target = target.RepoURL, target.FollowedRef()
	for _, m := range g.members {
		if synced := m.app.Spec.SourceHydrator.Synced().FollowedRef(); !slices.Contains(p.Synced, synced) {
			p.Synced = append(p.Synced, synced)
		}
	}
	if p.Reader, err = g.opts.Sources.Git(g.refOf(target).Repository); err != nil {
		return p, access, err
	}
	access = g.settings.WriteRepository(p.URL, hydration.WriteProject(applicationsOf(g.members)))
	p.Writer, err = g.opts.Sources.Git(access)
	return p, access, err
}

// push makes the branch hold a change, and returns its tip.
func (g *group) push(ctx context.Context, branch *hydrated.Branch, access settings.Repository, change hydrated.Change) (string, error) {
	byServer, err := g.serverMayCommit(branch, change)
	if err != nil {
		return "", err
	}
	if byServer {
		needed, err := branch.NeedsCommit(change)
		if err != nil {
			return "", err
		}
		switch noted, err := branch.Noted(ctx, change.Dry.SHA); {
		case err != nil:
			return "", err
		case !noted:
			return g.opts.CommitServer.Commit(ctx, access, branch.Place, change)
		case !needed:
			return branch.Base(), nil
		}
		// The server writes nothing for a dry commit that it has seen, even for a new member or a changed spec.
	}
	tip, err := branch.Commit(ctx, change)
	if err == nil {
		err = g.note(ctx, branch.Place, tip, change)
	}
	if err != nil && !access.HasCredentials() {
		err = fmt.Errorf("%w (no repository-write or repo-write-creds Secret applies)", err)
	}
	return tip, err
}

// serverMayCommit reports whether to use the commit-server, which cannot record a depth, and would erase the
// branch's own Git attributes.
func (g *group) serverMayCommit(branch *hydrated.Branch, change hydrated.Change) (bool, error) {
	if g.opts.CommitServer == nil || change.Depth != 0 {
		return false, nil
	}
	attributes, err := branch.HasOwnAttributes()
	return !attributes, err
}

// note takes turns with the repository's other branches, since all their notes are in one ref.
func (g *group) note(ctx context.Context, place hydrated.Place, commit string, change hydrated.Change) error {
	repository := hydration.RepositoryOf(g.members[0].app.Spec.SourceHydrator.Target())
	return withLock(ctx, g.opts.Redis, "notes:"+repository, func(ctx context.Context) error {
		_, err := untilSettled(func() (string, error) { return "", place.Note(ctx, commit, change.Dry.SHA, change.Texts) })
		return err
	})
}
