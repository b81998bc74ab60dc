package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	defaultDeadline = 10 * time.Minute
	// maxApplications keeps a status, which lists them all, within what etcd stores.
	maxApplications = 5000
)

// Rules is a policy that has been parsed. Nothing changes it, or its Policy.
type Rules struct {
	Policy *Policy
	// Name is as the oars command takes it.
	Name string
	// Invalid says what is wrong with the spec. No Application of such a policy takes a change.
	Invalid error

	home      string
	selector  labels.Selector
	stages    []stage
	deadline  time.Duration
	haltAfter int64
	entries   map[string]Entry
}

type stage struct {
	Stage
	selector labels.Selector
	soak     time.Duration
	// turn is why a member of the stage waits.
	turn string
}

// Parse reads a policy. home is Oars' own namespace.
func Parse(p *Policy, home string) *Rules {
	// If the selector cannot be read, any Application may be meant.
	r := &Rules{Policy: p, home: home, selector: labels.Everything(), entries: make(map[string]Entry, len(p.Status.Applications))}
	r.Name = r.NameOf(p)
	r.Invalid = r.parse(p.Spec)
	for _, e := range p.Status.Applications {
		r.entries[e.Name] = e
	}
	return r
}

func (r *Rules) parse(spec Spec) (err error) {
	selector, err := parseSelector(spec.Selector)
	if err != nil {
		return err
	}
	r.selector, r.haltAfter = selector, *cmp.Or(spec.HaltAfter, new(int64(1)))
	if r.Policy.Unknown != "" {
		return errors.New(r.Policy.Unknown)
	}
	if r.deadline, err = time.ParseDuration(cmp.Or(spec.Deadline, defaultDeadline.String())); err != nil || r.deadline <= 0 {
		return fmt.Errorf("deadline %q is not a duration above zero, such as 10m", spec.Deadline)
	}
	switch {
	case r.haltAfter < 1:
		return errors.New("haltAfter must be at least 1")
	case !slices.Contains([]OnHalt{"", Hold, RollBack}, spec.OnHalt):
		return fmt.Errorf("onHalt %q is neither %s nor %s", spec.OnHalt, Hold, RollBack)
	case len(spec.Stages) == 0:
		return errors.New("it has no stages")
	}
	for i, written := range spec.Stages {
		parsed, err := parseStage(written)
		switch {
		case written.Name == "":
			return fmt.Errorf("stage %d has no name", i+1)
		case err != nil:
			return fmt.Errorf("stage %s: %w", written.Name, err)
		case r.indexOf(written.Name) >= 0:
			return fmt.Errorf("two stages are named %s", written.Name)
		case i > 0 && r.stages[i-1].selector.Empty():
			return fmt.Errorf("no Application can be in stage %s, since stage %s has no selector", written.Name, r.stages[i-1].Name)
		}
		r.stages = append(r.stages, parsed)
		r.stages[i].turn = r.describeTurn(i)
	}
	return nil
}

func parseStage(written Stage) (s stage, err error) {
	s.Stage = written
	if s.soak, err = time.ParseDuration(cmp.Or(s.Soak, "0")); err != nil || s.soak < 0 {
		return s, fmt.Errorf("soak %q is not a duration, such as 10m", s.Soak)
	}
	if limit := s.MaxInFlight; limit != nil {
		if n, err := intstr.GetScaledValueFromIntOrPercent(limit, 100, false); err != nil || n < 1 || limit.Type == intstr.String && n > 100 {
			return s, fmt.Errorf("maxInFlight %q must be a number above zero, with no quotes, or a share from 1%% to 100%%", limit)
		}
	}
	s.selector, err = parseSelector(s.Selector)
	return s, err
}

func parseSelector(written *metav1.LabelSelector) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(written, &metav1.LabelSelector{}))
	if err != nil {
		return nil, fmt.Errorf("selector: %w", err)
	}
	return selector, nil
}

// limit is maxInFlight for a stage of some size. A share is rounded down, but never to zero.
func (s stage) limit(size int) int64 {
	n, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(s.MaxInFlight, new(intstr.FromString("100%"))), size, false) // parseStage has checked it.
	return int64(max(n, 1))
}

// NameOf is the name of an Application or a policy, with its namespace unless that is Oars' own.
func (r *Rules) NameOf(obj metav1.Object) string {
	if obj.GetNamespace() == r.home {
		return obj.GetName()
	}
	return obj.GetNamespace() + "/" + obj.GetName()
}

// Selects reports whether an Application is the policy's. Only a policy in Oars' own namespace reaches into others.
func (r *Rules) Selects(app metav1.Object) bool {
	inReach := r.Policy.Namespace == r.home || r.Policy.Namespace == app.GetNamespace()
	return inReach && r.selector.Matches(labels.Set(app.GetLabels()))
}

// StageOf returns the position of an Application's stage in the spec, or -1.
func (r *Rules) StageOf(app metav1.Object) int {
	return slices.IndexFunc(r.stages, func(s stage) bool { return s.selector.Matches(labels.Set(app.GetLabels())) })
}

func (r *Rules) indexOf(name string) int {
	return slices.IndexFunc(r.stages, func(s stage) bool { return s.Name == name })
}

// Set is all the policies that there are, in the order of their names.
type Set []*Rules

// Selecting returns the policies that select an Application.
func (all Set) Selecting(app metav1.Object) (found Set) {
	for _, r := range all {
		if r.Selects(app) {
			found = append(found, r)
		}
	}
	return found
}

// Refusal says why an Application can take no change until a policy or a label is mended, or is empty.
func (all Set) Refusal(app metav1.Object) string {
	found := all.Selecting(app)
	// An invalid policy comes before an overlap, which a selector that cannot be read makes with all others.
	switch invalid := slices.IndexFunc(found, func(r *Rules) bool { return r.Invalid != nil }); {
	case len(found) == 0:
	case invalid >= 0:
		return fmt.Sprintf("%s %s is invalid: %v", Kind, found[invalid].Name, found[invalid].Invalid)
	case len(found) > 1:
		names := make([]string, len(found))
		for i, r := range found {
			names[i] = r.Name
		}
		return fmt.Sprintf("more than one %s selects it (%s)", Kind, strings.Join(names, ", "))
	case found[0].StageOf(app) < 0:
		return fmt.Sprintf("%s %s selects it and has no stage that matches it", Kind, found[0].Name)
	}
	return ""
}
