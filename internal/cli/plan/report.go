package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
)

// report gathers a Plan.
type report struct {
	plan        *Plan
	base, fleet *fleet
	skip        []string
	// groups gives positions in the plan's changes, and failed holds the labels that have a problem.
	groups  map[string]int
	failed  map[string]bool
	members map[string]*member
	// staged holds names by policy and stage.
	staged  map[[2]string][]string
	emptied []string
}

func newReport(o Options, before, after *fleet) *report {
	return &report{
		plan: &Plan{
			Base: o.Base.Commit, Applications: len(after.apps), Added: []string{}, Changed: []string{}, Removed: []string{},
			Broken: []Problem{}, NotPlanned: []Problem{}, Unaffected: []Problem{}, Notes: append([]Problem{}, o.Unread...),
			Data: []Data{}, Stages: []Stage{}, Changes: []Change{},
		},
		base: before, fleet: after, skip: o.Skip,
		groups: map[string]int{}, failed: map[string]bool{}, members: map[string]*member{}, staged: map[[2]string][]string{},
	}
}

// withProblem joins subjects that have the same message.
func withProblem(problems []Problem, label, message string) []Problem {
	if at := slices.IndexFunc(problems, func(p Problem) bool { return p.Message == message }); at >= 0 {
		problems[at].Subjects = append(problems[at].Subjects, label)
		return problems
	}
	return append(problems, Problem{[]string{label}, message})
}

func (r *report) note(label, text string) {
	if text != "" {
		r.plan.Notes = withProblem(r.plan.Notes, label, text)
	}
}

// fail adds the first problem of a thing to one of the plan's lists.
func (r *report) fail(list *[]Problem, label, message string) {
	if r.failed[label] {
		return
	}
	r.failed[label] = true
	_, name, _ := strings.Cut(label, " ")
	if slices.ContainsFunc(r.skip, func(pattern string) bool {
		return doublestar.MatchUnvalidated(pattern, label) || name != "" && doublestar.MatchUnvalidated(pattern, name)
	}) {
		list, message = &r.plan.Unaffected, "skipped: "+message
	}
	*list = withProblem(*list, label, message)
}

// addError adds an error that the change may have to do with. earlier is the same thing's at the base, or nil.
func (r *report) addError(label string, err, earlier error) {
	switch {
	case isUnknown(err):
		r.fail(&r.plan.NotPlanned, label, err.Error())
	case earlier != nil && earlier.Error() == err.Error():
		r.fail(&r.plan.NotPlanned, label, "it fails at the base too: "+err.Error())
	default:
		r.fail(&r.plan.Broken, label, err.Error())
	}
}

// addFailures adds what went wrong in the search for the fleet.
func (r *report) addFailures(before, after *fleet) {
	for _, label := range slices.Sorted(maps.Keys(after.failures)) {
		if old, next := before.failures[label], after.failures[label]; old.err != nil && old.inputs == next.inputs {
			r.fail(&r.plan.Unaffected, label, next.err.Error())
		} else {
			r.addError(label, next.err, old.err)
		}
	}
	for _, label := range slices.Sorted(maps.Keys(before.failures)) {
		if err := before.failures[label].err; isUnknown(err) {
			r.fail(&r.plan.NotPlanned, label, "at the base: "+err.Error())
		} else if !r.failed[label] && before.apps[label] == nil {
			r.note(label, "it fails at the base, so what it defines now is shown as added")
		}
	}
}

func (r *report) addApplication(p *pair, o outcome) {
	m, before, after := p.either(), &p.before, &p.after
	r.members[m.label] = m
	switch {
	case after.err != nil:
		r.addError(m.label, after.err, before.err)
		if !isUnknown(after.err) || !p.redefined {
			return
		}
	case after.invalid != nil:
		r.fail(&r.plan.Unaffected, m.label, after.invalid.Error())
	case before.err != nil && (isUnknown(before.err) || after.member == nil && before.app.Cascades()):
		r.fail(&r.plan.NotPlanned, m.label, "what it has at the base is not known: "+before.err.Error())
	case before.err != nil && after.member != nil:
		r.note(m.label, "it fails at the base, so its objects are shown as new, and none as deleted")
	}
	for _, text := range o.notes {
		r.note(m.label, text)
	}
	for _, c := range o.changes {
		r.addChange(c, m)
	}
	if r.plan.Data = append(r.plan.Data, o.data...); o.emptied {
		r.emptied = append(r.emptied, m.label)
	}
	switch {
	case before.member == nil:
		r.plan.Added = append(r.plan.Added, m.name())
		r.addStage(m)
	case after.member == nil:
		r.plan.Removed = append(r.plan.Removed, m.name())
	case p.redefined || len(o.changes) > 0:
		r.plan.Changed = append(r.plan.Changed, m.name())
		r.addStage(m)
	default:
		if refusal := r.fleet.policies.Refusal(m.app); refusal != "" && refusal != r.base.policies.Refusal(m.app) {
			r.note(m.label, "it would take no later change: "+refusal)
		}
	}
}

func (r *report) addStage(m *member) {
	policies := r.fleet.policies.Selecting(m.app)
	if len(policies) == 0 {
		return
	}
	if refusal := r.fleet.policies.Refusal(m.app); refusal != "" {
		r.note(m.label, "it would not take the change: "+refusal)
	} else if at := policies[0].StageOf(m.app); at >= 0 {
		key := [2]string{policies[0].Name, policies[0].Policy.Spec.Stages[at].Name}
		r.staged[key] = append(r.staged[key], m.name())
	}
}

func (r *report) addDefinition(label string, before, after *definition, secrets []string) {
	var old, next *unstructured.Unstructured
	if before != nil {
		old = before.Unstructured
	}
	if after != nil {
		next = after.Unstructured
	}
	if c, changed := changeOf(api.KeyOf(cmp.Or(next, old)), old, next, r.members[label], secrets); changed {
		r.addChange(c, r.members[label])
	}
}

// addChange joins a change to an identical one. Its Application may be nil.
func (r *report) addChange(c change, of *member) {
	key := fmt.Sprint(c.Action, c.Note, of == nil, c.essence)
	at, found := r.groups[key]
	if found && of != nil && slices.Contains(r.plan.Changes[at].Applications, of.name()) {
		found = false // Another object of the same Application is never left unnamed.
	}
	if !found {
		at, c.Applications = len(r.plan.Changes), []string{}
		r.groups[key], r.plan.Changes = at, append(r.plan.Changes, c.Change)
	}
	if of != nil {
		r.plan.Changes[at].Applications = append(r.plan.Changes[at].Applications, of.name())
	}
}

func (r *report) finish() *Plan {
	for _, policy := range r.fleet.policies {
		for _, stage := range policy.Policy.Spec.Stages {
			s := Stage{Policy: policy.Name, Name: stage.Name, Soak: stage.Soak, Approval: stage.Approval}
			if stage.MaxInFlight != nil {
				s.MaxInFlight = stage.MaxInFlight.String()
			}
			if s.Applications = r.staged[[2]string{s.Policy, s.Name}]; len(s.Applications) > 0 {
				r.plan.Stages = append(r.plan.Stages, s)
			}
		}
	}
	if budget := r.fleet.settings.Guard.Budget; budget != nil && len(r.emptied) > *budget {
		message := fmt.Sprintf("they would lose all their workloads, which is held for more than %d Applications at once", *budget)
		r.plan.Notes = slices.Insert(r.plan.Notes, 0, Problem{r.emptied, message})
	}
	order := []Action{Delete, Leave, Update, Create}
	slices.SortStableFunc(r.plan.Changes, func(a, b Change) int {
		return cmp.Or(slices.Index(order, a.Action)-slices.Index(order, b.Action), len(b.Applications)-len(a.Applications))
	})
	return r.plan
}
