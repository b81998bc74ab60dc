package plan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
)

// doubtSources names an Application that is not rendered although the change edits files at its paths.
func (p *planner) doubtSources(r *report, m *member) {
	var revisions []string
	isPinned := func(s api.Source) bool { return s.Chart == "" && p.isOwn(s.RepoURL) && !p.follows(s) }
	for _, s := range m.app.Spec.AllSources() {
		if isPinned(s) {
			revisions = append(revisions, s.FollowedRef())
		} else if s.Chart == "" && !p.isOwn(s.RepoURL) && p.edits(s.Path) {
			r.note(m.label, fmt.Sprintf("its path changes here, but %s is not a remote of the checkout (see --repo-url)", redact.URL(s.RepoURL)))
		}
	}
	if len(revisions) == 0 || p.base.reach(m.app, isPinned).digest == p.head.reach(m.app, isPinned).digest {
		return
	}
	follows := "its files change, but it follows " + strings.Join(slices.Compact(revisions), " and ")
	if p.detached && slices.ContainsFunc(revisions, p.mayBeBranch) {
		r.fail(&r.plan.NotPlanned, m.label, follows+", and a detached HEAD does not say which branch the change is for: give --branch")
	} else {
		r.note(m.label, fmt.Sprintf("%s and the change is for %s (see --branch)", follows, strings.Join(p.branches, " or ")))
	}
}

// edits reports whether the change edits a folder other than the root, which every repository has.
func (p *planner) edits(dir string) bool {
	_, before := p.base.resolve(dir)
	_, after := p.head.resolve(dir)
	return strings.Trim(dir, "./") != "" && before.Digest != after.Digest
}

func (p *planner) mayBeBranch(target string) bool {
	revision, err := p.Checkout.Published(target)
	return err != nil || revision.Branch != ""
}

// doubtLooseFiles names the definitions that are new in a file which no Application renders, in a fleet where others are rendered.
func doubtLooseFiles(r *report, before, after *fleet) {
	if !slices.ContainsFunc(slices.Collect(maps.Values(before.definitions)), (*definition).isRendered) {
		return
	}
	for _, label := range union(before.definitions, after.definitions) {
		switch old, next := before.definitions[label], after.definitions[label]; {
		case old == nil && next.isLoose():
			r.note(label, "no Application renders it, so it counts only once it is applied in another way")
		case next == nil && after.strays[label] && !after.hides(label, old):
			r.note(label, "it has moved to a file that no Application renders, which is the same as removing it")
		}
	}
}

// doubtClusters names the sets that are expanded for in-cluster alone. A plan that has found no change fails if
// the change may be to the files of another cluster.
func doubtClusters(r *report, before, after *fleet) {
	const guess = "it is expanded for in-cluster alone, since the checkout has no cluster Secret"
	for _, label := range after.guessed {
		app, err := templateOf(after.definitions[label])
		if !r.plan.HasChanges() && err == nil && hasPathsByCluster(app) && before.reachOfOpen(app) != after.reachOfOpen(app) {
			r.fail(&r.plan.NotPlanned, label, guess+", and the change may be to the files of another cluster")
		} else {
			r.note(label, guess)
		}
	}
}

var clusterParameter = regexp.MustCompile(`\{\{[^}]*\b(name|nameNormalized|server|project|metadata|values)\b`)

func hasPathsByCluster(template *api.Application) bool {
	return slices.ContainsFunc(template.Spec.AllSources(), func(s api.Source) bool {
		return slices.ContainsFunc(append(namedFiles(s), s.Path), clusterParameter.MatchString)
	})
}
