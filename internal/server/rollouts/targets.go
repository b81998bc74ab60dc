package rollouts

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/hold"
	"github.com/oars-cd/oars/internal/reconcile/rollout"
)

const (
	resolveLimit  = 30 * time.Second
	resolveAtOnce = 8
	// resolveEvery is how often the sources are asked again while a member disagrees with them.
	resolveEvery = 10 * time.Second
)

// targets remembers what the specs of a policy's members resolve to.
//
// Whenever one member shows a version that is new, all sources are listed anew. A member that has not heard
// of the change is thus never taken for one that the change does not touch.
type targets struct {
	versions map[string]string
	// seen holds the members as they were before the listings, which began at listedAt or later.
	seen     map[string]*rollout.Member
	listedAt time.Time
	expires  time.Time
	// shown holds the revisions that members had shown by listedAt.
	shown sets.Set[string]
}

// update returns rollout.Observation.Targets.
func (t *targets) update(ctx context.Context, c *Controller, rules *rollout.Rules, members []*rollout.Member) map[string]string {
	joined, moved := false, t.seen == nil || !t.expires.IsZero() && !time.Now().Before(t.expires)
	for _, m := range members {
		name := rules.NameOf(m)
		joined, moved = joined || t.seen[name] == nil, moved || t.hasMoved(name, m)
	}
	if moved {
		t.listedAt, t.expires, t.shown = c.Sources.Now(), time.Time{}, sets.New[string]()
		for _, m := range members {
			t.shown.Insert(m.Revisions...)
		}
	}
	if moved || joined {
		t.versions, t.seen = map[string]string{}, map[string]*rollout.Member{}
		for i, version := range c.resolve(ctx, members, t.listedAt) {
			name := rules.NameOf(members[i])
			t.versions[name], t.seen[name] = version, members[i]
		}
	}
	return t.versions
}

// hasMoved reports whether a member shows a version that some of the listings may be too old for. That one
// of them found it proves nothing of the others, which may have ended before it was pushed.
func (t *targets) hasMoved(name string, m *rollout.Member) bool {
	if m.Lacks && !t.shown.HasAll(m.Revisions...) {
		return true
	}
	was := t.seen[name]
	if was != nil && m.Hydration.Dry != "" && m.Hydration != was.Hydration {
		return true
	}
	return was != nil && (m.Sources != was.Sources || m.Compared != was.Compared && m.Compared != t.versions[name])
}

// expireIf returns when the sources are to be asked again, which is never unless some member disagrees.
func (t *targets) expireIf(disagrees bool) time.Time {
	if !disagrees {
		t.expires = time.Time{}
	} else if t.expires.IsZero() {
		t.expires = time.Now().Add(resolveEvery)
	}
	return t.expires
}

// resolve returns the version of each member, or "" where that cannot be found. The member's own status says why.
func (c *Controller) resolve(ctx context.Context, members []*rollout.Member, notBefore time.Time) []string {
	ctx, cancel := context.WithTimeout(ctx, resolveLimit)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(resolveAtOnce)

	type question struct{ listing, chart, revision, tagPrefix string }
	current, asked, answers := c.Settings.Current(), map[question]*string{}, make([][]*string, len(members))
	unhydrated := make([]bool, len(members))
	for i, m := range members {
		// A repository that the project forbids is never contacted.
		if _, problem := policy.Validate(&api.Application{ObjectMeta: m.ObjectMeta, Spec: m.Spec}, current); problem != nil {
			continue
		}
		if m.Hydration.Dry != "" {
			group.Go(func() (err error) {
				unhydrated[i], err = c.lacksDryCommit(ctx, m, current, notBefore)
				return err
			})
		}
		for position, s := range m.Spec.AllSources() {
			ref := source.RefOf(s, current, m.Spec.ProjectName())
			q := question{ref.Listing(), ref.Chart, ref.Revision, ref.TagPrefix}
			if asked[q] == nil {
				answer := new(string)
				if asked[q] = answer; position < len(m.Revisions) && evaluate.Abbreviates(s.TargetRevision, m.Revisions[position]) {
					*answer = m.Revisions[position]
				} else {
					group.Go(func() error {
						resolved, err := c.Sources.Resolve(ctx, ref, notBefore)
						*answer = resolved.Revision
						return err
					})
				}
			}
			answers[i] = append(answers[i], asked[q])
		}
	}
	if err := group.Wait(); err != nil {
		c.Logger.Warn("a rollout cannot resolve the source of an Application", "error", err)
	}

	versions := make([]string, len(members))
	for i, m := range members {
		version := evaluate.Version{Sources: m.Spec.AllSources()}
		for _, answer := range answers[i] {
			version.Revisions = append(version.Revisions, *answer)
		}
		if len(version.Revisions) > 0 && !slices.Contains(version.Revisions, "") && !unhydrated[i] {
			versions[i] = hold.Digest(version)
		}
	}
	return versions
}
