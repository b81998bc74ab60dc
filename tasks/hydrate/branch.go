package hydrate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/queue"
)

// staleSettings is how old the settings may be while their watches are down.
const staleSettings = 30 * time.Second

var errDisabled = errors.New("hydration is turned off by --hydrator=false, or by key hydrator.enabled of argocd-cmd-params-cm")

// hydrateBranch hydrates each group of a branch that is due. An error asks for another try soon.
func (h *Hydrator) hydrateBranch(ctx context.Context, claim *queue.Task) error {
	current, err := h.settingsFor(ctx, claim)
	if err != nil {
		return err
	}
	members, err := h.admit(ctx, claim.App, current)
	if err != nil {
		return err
	}
	// The requests have been taken off, so a listing from now on serves them all.
	began := h.opts.Sources.Now()
	groups, all := map[string][]*member{}, applicationsOf(members)
	for _, m := range members {
		if m.problem == nil {
			m.problem = hydration.Clash(m.app, all)
		}
		groups[hydration.GroupOf(m.app)] = append(groups[hydration.GroupOf(m.app)], m)
	}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		g := &group{Hydrator: h, settings: current, members: groups[key], began: began, log: h.opts.Logger.With("branch", claim.App)}
		err = errors.Join(err, g.hydrate(ctx))
	}
	return err
}

// settingsFor lists the settings anew where a project or a Secret may have been created a moment ago.
func (h *Hydrator) settingsFor(ctx context.Context, claim *queue.Task) (*settings.Settings, error) {
	var since time.Time
	if h.opts.Settings.Fresh() != nil {
		since = time.Now().Add(-staleSettings)
	}
	for _, cause := range claim.Causes {
		if (cause.Reason == reason.Spec || cause.Reason == reason.Settings) && cause.At.After(since) {
			since = cause.At
		}
	}
	if since.IsZero() {
		return h.opts.Settings.Current(), nil
	}
	return h.opts.Settings.Since(ctx, since)
}

// admit reads the Applications of a branch, and answers their requests. One that has no right to the
// repositories fails by itself and is left out, or any tenant could stop another's hydration.
func (h *Hydrator) admit(ctx context.Context, branch string, current *settings.Settings) (members []*member, _ error) {
	ids, err := h.opts.Members.Get(ctx, branch)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		app, err := h.read(ctx, branch, id)
		if err != nil {
			return nil, err
		}
		if app == nil {
			continue
		}
		scope, invalid := policy.Validate(app, current)
		if scope.Cluster.Skipped {
			continue
		}
		request := hydration.RequestOf(app)
		m := &member{app: app, scope: scope, hard: request.Hard || hydration.OwesHard(app)}
		if h.opts.Disabled {
			m.problem = errDisabled
		} else if invalid != nil {
			m.problem = errors.New(invalid.Message)
		}
		admitted := !h.opts.Disabled && scope.Project != nil && scope.PermitsSpec(&app.Spec) == nil
		err = h.update(ctx, m, func(app *api.Application, now time.Time) {
			if hydration.Answer(app, request, now); !admitted {
				hydration.Fail(app, "", m.problem, now)
			}
		})
		if err != nil {
			return nil, err
		}
		if admitted {
			members = append(members, m)
		}
	}
	return members, nil
}
