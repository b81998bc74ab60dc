package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/oars-cd/oars/internal/config/policy"
)

// pair is one Application on both sides.
type pair struct {
	before, after version
	// redefined says that the Application itself differs, and renders that its objects may.
	redefined, renders bool
	// remade says that it is removed, and that another pair adds it again.
	remade bool
}

// version is an Application on one side. Its member is nil if that side has none.
type version struct {
	*member
	scope policy.Scope
	// cluster is its server, or its name where only that is known.
	cluster string
	invalid error
	rendering
	placed objects
}

func (p *pair) either() *member { return cmp.Or(p.after.member, p.before.member) }

// compare renders what the change can affect, and sums it up.
func (p *planner) compare(ctx context.Context, before, after *fleet) *Plan {
	r := newReport(p.Options, before, after)
	pairs := pairUp(before, after)
	rendered := slices.DeleteFunc(slices.Clone(pairs), func(p *pair) bool { return !p.renders })
	// The base comes first, to show which servers it uses.
	inParallel(rendered, func(p *pair) bool { return p.before.fill(ctx, before) })
	inParallel(rendered, func(p *pair) bool { return p.after.fill(ctx, after) })
	r.plan.Rendered = len(rendered)

	r.addFailures(before, after)
	fleetWide := survey(rendered, after)
	for i, o := range inParallel(pairs, fleetWide.judge) {
		r.addApplication(pairs[i], o)
		if m := pairs[i].after.member; m != nil && !pairs[i].renders {
			p.doubtSources(r, m)
		}
	}
	for _, label := range union(before.definitions, after.definitions) {
		old, next := before.definitions[label], after.definitions[label]
		if next == nil && after.hides(label, old) || cmp.Or(next, old).isRendered() {
			continue // What an Application renders is among its changes.
		}
		r.addDefinition(label, old, next, fleetWide.secrets)
	}
	doubtLooseFiles(r, before, after)
	doubtClusters(r, before, after)
	return r.finish()
}

func union[T any](a, b map[string]T) []string {
	all := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(all)
	return slices.Compact(all)
}

// pairUp decides, with no render, what the change can affect.
func pairUp(before, after *fleet) (pairs []*pair) {
	oldRules, newRules := newValidator(before, after), newValidator(after, before)
	for _, label := range union(before.apps, after.apps) {
		p := &pair{before: versionOf(before.apps[label], oldRules), after: versionOf(after.apps[label], newRules), redefined: true, renders: true}
		old, next := &p.before, &p.after
		if next.member == nil && after.hides(label, old.definition) {
			continue
		}
		if old.member != nil && next.member != nil && isRemade(old.member, next.member) && !after.hides(label, old.definition) {
			pairs = append(pairs, &pair{before: *old, redefined: true, renders: true, remade: true})
			*old = version{}
		}
		if old.member != nil && next.member != nil {
			p.redefined = !reflect.DeepEqual(old.Object, next.Object)
			p.renders = old.inputs != next.inputs || old.cluster != next.cluster || fmt.Sprint(old.invalid) != fmt.Sprint(next.invalid) ||
				next.invalid == nil && !reflect.DeepEqual(old.scope.Project.Spec, next.scope.Project.Spec)
		}
		pairs = append(pairs, p)
	}
	return pairs
}

// isRemade reports whether an Application's objects are deleted although its name stays. An ApplicationSet that is
// renamed, or that gives up an Application, deletes it, whoever else defines it.
func isRemade(old, next *member) bool {
	return old.set() != "" && old.set() != next.set() && old.app.Cascades()
}

func versionOf(m *member, rules validator) (v version) {
	if v.member = m; m == nil {
		return v
	}
	v.scope, v.invalid = rules.validate(m)
	destination := m.app.Spec.Destination
	known, _ := rules.exact.Cluster(destination) // validate has reported an error that matters.
	v.cluster = cmp.Or(known.Server, destination.Server, destination.Name)
	return v
}

// fill renders a version, and reports whether it has objects.
func (v *version) fill(ctx context.Context, f *fleet) bool {
	if v.member == nil {
		return false
	}
	if v.err = v.invalid; v.err == nil {
		v.rendering = f.render(ctx, v.member)
	}
	if v.err == nil && !f.trusted && f.fetchesOwn(v.reach) {
		v.err = notFetched{errors.New("a kustomization names this repository by URL, and so would be rendered without the change")}
	}
	v.placed = place(v.objects, v.app.Spec.Destination.Namespace)
	for _, key := range v.placed.keys() {
		if v.err == nil && !f.trusted && isBuiltIn(key) {
			v.err = v.scope.Permits(key)
		}
	}
	return v.err == nil
}
