package compare

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/health"
)

const (
	jqTimeLimit = time.Second
	jqPathLimit = 10_000
	jqHeapLimit = 128 << 20
	// jqWatchEvery is longer than an ordinary query takes.
	jqWatchEvery = 2 * time.Millisecond
	// jqStep matches .name, ."name" and ["name"].
	jqStep = `\.([A-Za-z_]\w*)|\."([^"\\]*)"|\.?\["([^"\\]*)"\]`
)

var (
	plainQuery = regexp.MustCompile(`^(?:` + jqStep + `)+$`)
	plainStep  = regexp.MustCompile(jqStep)
	usesClock  = regexp.MustCompile(`\bnow\b`)
)

// selector picks fields in the three ways that ignoreDifferences offers.
type selector struct {
	pointers []path
	queries  []query
	managers []string
}

type query struct {
	source string
	code   *gojq.Code
}

// specRule is an entry of an Application's ignoreDifferences.
type specRule struct {
	api.IgnoreDifference
	selector selector
}

func compileSpecRules(entries []api.IgnoreDifference) ([]specRule, error) {
	rules := make([]specRule, len(entries))
	for i, e := range entries {
		rules[i].IgnoreDifference = e
		fields := settings.IgnoredFields{
			JSONPointers: e.JSONPointers, JQPathExpressions: e.JQPathExpressions, ManagedFieldsManagers: e.ManagedFieldsManagers,
		}
		if err := rules[i].selector.add(fields); err != nil {
			return nil, fmt.Errorf("spec.ignoreDifferences[%d]: %w", i, err)
		}
	}
	return rules, nil
}

// annotatedPointers reads the fields that a manifest itself asks to have ignored.
func annotatedPointers(manifest *unstructured.Unstructured) ([]path, error) {
	value := annotation(manifest, annotationIgnoreDifferences)
	if strings.TrimSpace(value) == "" {
		return nil, nil
	}
	var fields struct {
		JSONPointers *[]string `json:"jsonPointers"`
	}
	// The parser's error could quote the text.
	if yaml.Unmarshal([]byte(value), &fields) != nil || fields.JSONPointers == nil {
		return nil, fmt.Errorf(`the annotation %s must be YAML with a list of jsonPointers, such as "jsonPointers: [/spec/replicas]"`, annotationIgnoreDifferences)
	}
	var s selector
	err := s.add(settings.IgnoredFields{JSONPointers: *fields.JSONPointers})
	return s.pointers, err
}

// selectorFor joins the rules of argocd-cm, of the Application and of the manifest that apply to an object.
func (d *Desired) selectorFor(key api.Key, rule *kindRule) (selector, error) {
	all := rule.ignored
	if t := d.byKey[key]; t != nil {
		pointers, err := annotatedPointers(t.object)
		if err != nil {
			return selector{}, err
		}
		all.pointers = append(slices.Clip(all.pointers), pointers...)
	}
	for i, r := range d.ignored {
		matched, err := settings.KindMatches(r.Group, r.Kind, key.GroupKind())
		if err != nil {
			return selector{}, fmt.Errorf("spec.ignoreDifferences[%d]: %w", i, err)
		}
		if matched && (r.Name == "" || r.Name == key.Name) && (r.Namespace == "" || r.Namespace == key.Namespace) {
			all = selector{
				pointers: slices.Concat(all.pointers, r.selector.pointers),
				queries:  slices.Concat(all.queries, r.selector.queries),
				managers: slices.Concat(all.managers, r.selector.managers),
			}
		}
	}
	return all, nil
}

// String is the same for selectors that were made from the same rules.
func (s selector) String() string {
	sources := make([]string, len(s.queries))
	for i, q := range s.queries {
		sources[i] = q.source
	}
	return fmt.Sprintf("%q %q %q", s.pointers, sources, s.managers)
}

// timed reports whether the selector can pick other fields while the object stays the same.
func (s selector) timed() bool {
	return slices.ContainsFunc(s.queries, func(q query) bool { return usesClock.MatchString(q.source) })
}

// add skips a pointer with no leading slash, which selects nothing in Argo CD either. Refusing one
// would stop an Application that has been running with it.
func (s *selector) add(fields settings.IgnoredFields) error {
	for _, pointer := range fields.JSONPointers {
		if p, ok := parsePointer(pointer); ok {
			s.pointers = append(s.pointers, p)
		}
	}
	for _, source := range fields.JQPathExpressions {
		if source != "" && source[0] == '.' && plainQuery.MatchString(source) {
			var p path
			for _, step := range plainStep.FindAllStringSubmatch(source, -1) {
				p = append(p, step[1]+step[2]+step[3])
			}
			s.pointers = append(s.pointers, p)
			continue
		}
		code, err := compileQuery(source)
		if err != nil {
			return fmt.Errorf("jq expression %q: %w", source, err)
		}
		s.queries = append(s.queries, query{source, code})
	}
	s.managers = append(s.managers, fields.ManagedFieldsManagers...)
	return nil
}

// quoted matches a string of jq that has no interpolation.
var quoted = regexp.MustCompile(`"(?:[^"\\]|\\[^(])*"`)

func compileQuery(source string) (*gojq.Code, error) {
	parsed, err := gojq.Parse("path(" + source + "\n)")
	if err != nil {
		return nil, err
	}
	// A parsed query is printed with a space on each side of an operator.
	if strings.Contains(quoted.ReplaceAllString(parsed.String(), `""`), " *") {
		return nil, errors.New("the operator * is not supported, since it can take gigabytes in one step")
	}
	return gojq.Compile(parsed)
}

// paths returns what the selector picks in a live object. The target may be nil.
func (s selector) paths(live, target tree) ([]path, error) {
	paths, err := s.spelled(live)
	return append(paths, s.trusted(live).leaves(live, target, nil, nil)...), err
}

// targetPaths returns what the selector picks in a target.
func (s selector) targetPaths(target, live tree) ([]path, error) {
	paths, err := s.spelled(target)
	return append(paths, s.trusted(live).leaves(target, live, nil, nil)...), err
}

// trusted returns the fields of the selector's managers.
func (s selector) trusted(live tree) fieldSet {
	if len(s.managers) == 0 {
		return nil
	}
	owned := managedFields(live, func(entry any) bool { return slices.Contains(s.managers, text(entry, "manager")) })
	if len(owned) == 0 {
		return nil
	}
	return owned
}

// spelled returns what the pointers and jq expressions pick.
func (s selector) spelled(obj tree) ([]path, error) {
	paths := slices.Clone(s.pointers)
	if len(s.queries) == 0 || obj == nil {
		return paths, nil
	}
	input := forJQ(obj)
	for _, q := range s.queries {
		found, err := q.paths(input)
		if err != nil {
			return nil, err
		}
		paths = append(paths, found...)
	}
	return paths, nil
}

// paths picks nothing in an object that the expression does not fit, such as one that lacks a list
// to iterate over. Those errors quote the object, so none is passed on.
func (q query) paths(input any) ([]path, error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	defer time.AfterFunc(jqWatchEvery, func() { cancel(overrun(ctx)) }).Stop()
	var paths []path
	for results := q.code.RunWithContext(ctx, input); len(paths) <= jqPathLimit; {
		result, more := results.Next()
		if !more {
			return paths, nil
		}
		steps, ok := result.([]any)
		if !ok && ctx.Err() != nil {
			return nil, fmt.Errorf("the jq expression %q %w", q.source, context.Cause(ctx))
		}
		if !ok {
			return nil, nil
		}
		paths = append(paths, resolve(input, steps, nil)...)
	}
	return nil, fmt.Errorf("the jq expression %q selects more than %d fields", q.source, jqPathLimit)
}

// overrun returns once a query has passed a limit, or ctx has ended.
func overrun(ctx context.Context) error {
	first, deadline := health.HeapInUse(), time.Now().Add(jqTimeLimit)
	for ; ctx.Err() == nil; time.Sleep(jqWatchEvery) {
		if health.HeapInUse() > first+jqHeapLimit {
			return errors.New("used too much memory")
		} else if time.Now().After(deadline) {
			return fmt.Errorf("ran for more than %s", jqTimeLimit)
		}
	}
	return nil
}

// resolve spells out one of jq's paths, whose indices can be negative or ranges.
func resolve(value any, steps []any, here path) []path {
	if len(steps) == 0 {
		return []path{here}
	}
	items := list(value)
	position := func(step any, otherwise int) int {
		n, ok := step.(int)
		if !ok {
			return otherwise
		}
		if n < 0 {
			return n + len(items)
		}
		return n
	}
	switch step := steps[0].(type) {
	case string:
		return resolve(at(value, step), steps[1:], here.child(step))
	case int:
		name := strconv.Itoa(position(step, 0))
		return resolve(at(value, name), steps[1:], here.child(name))
	case tree:
		from, to := max(position(step["start"], 0), 0), min(position(step["end"], len(items)), len(items))
		if i, ok := at(steps, "1").(int); ok && from+i < to && i >= 0 {
			return resolve(value, append([]any{from + i}, steps[2:]...), here)
		}
		var paths []path
		for i := from; i < to && len(steps) == 1; i++ {
			paths = append(paths, here.child(strconv.Itoa(i)))
		}
		return paths
	}
	return nil
}

// forJQ copies a value into the types that gojq takes.
func forJQ(value any) any {
	switch v := value.(type) {
	case int64:
		return int(v)
	case tree:
		out := make(tree, len(v))
		for key, inner := range v {
			out[key] = forJQ(inner)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, inner := range v {
			out[i] = forJQ(inner)
		}
		return out
	}
	return value
}
