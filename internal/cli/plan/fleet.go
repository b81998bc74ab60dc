package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
)

// fleet is what one side defines. Its maps are by label: a kind and a name, or the path of a seed.
type fleet struct {
	*side
	configuration
	definitions map[string]*definition
	apps        map[string]*member
	failures    map[string]failure
	// superseded holds the seeds that are left out.
	superseded map[string]bool
	// guessed holds the ApplicationSets that are expanded for in-cluster alone.
	guessed []string
}

// definition is an Application, an ApplicationSet or a setting.
type definition struct {
	*unstructured.Unstructured
	// via has the label of a seed, and then of each Application or ApplicationSet that leads from it to this.
	via []string
}

func (d *definition) seed() string   { return d.via[0] }
func (d *definition) parent() string { return d.via[len(d.via)-1] }

// isRendered reports whether it is among the objects of an Application.
func (d *definition) isRendered() bool { return strings.HasPrefix(d.parent(), kindApplication+" ") }

// isLoose reports whether it comes straight from a seed, so that a person would have to apply it.
func (d *definition) isLoose() bool { return len(d.via) == 1 }

// set returns the label of the ApplicationSet that gives it, or "".
func (d *definition) set() string {
	if label, _, _ := strings.Cut(d.parent(), rivalMark); strings.HasPrefix(label, kindApplicationSet+" ") {
		return label
	}
	return ""
}

func (d *definition) isDeployed() bool { return strings.HasPrefix(d.parent(), inCluster) }

// through is the via of what a definition gives. An Application can render itself.
func (d *definition) through(label string) []string {
	if at := slices.Index(d.via, label); at >= 0 {
		return d.via[:at+1]
	}
	return append(slices.Clip(d.via), label)
}

// member is an Application of a fleet.
type member struct {
	*definition
	label string
	app   *api.Application
	reach reach
	// inputs is a digest of all that its render depends on.
	inputs string
}

func (m *member) name() string { return strings.TrimPrefix(m.label, kindApplication+" ") }

// failure is why something could not be read, expanded or rendered.
type failure struct {
	err error
	// inputs is the same on both sides if the change cannot affect it, nor what it would have defined.
	inputs string
}

func (f *fleet) labelOf(obj *unstructured.Unstructured) string {
	return obj.GetKind() + " " + strings.TrimPrefix(obj.GetNamespace()+"/"+obj.GetName(), f.Namespace+"/")
}

// definitionsIn copies the definitions among some objects, and gives them a namespace.
func (p *planner) definitionsIn(objects []*unstructured.Unstructured, namespace string, via []string) (found []*definition) {
	for _, obj := range objects {
		if isDefinition(obj) {
			obj = obj.DeepCopy()
			obj.SetNamespace(cmp.Or(obj.GetNamespace(), namespace, p.Namespace))
			found = append(found, &definition{obj, via})
		}
	}
	return found
}

// rivalMark begins what tells apart the labels of two definitions of one object.
const rivalMark = " (from "

// define adds a definition. What is rendered replaces what a seed said of it. Other rivals are both kept.
func (f *fleet) define(d *definition) {
	label := f.labelOf(d.Unstructured)
	switch first := f.definitions[label]; {
	case f.superseded[d.seed()], d.isLoose() && f.strays[label]:
		return
	case first == nil, first.isLoose() && !d.isLoose() && first.seed() == d.seed():
	case first.isDeployed():
		f.superseded[first.seed()] = true
	case reflect.DeepEqual(first.Object, d.Object):
		return
	default:
		f.failures[label+", again"] = failure{err: fmt.Errorf("both %s and %s define it, and they differ", first.parent(), d.parent())}
		label += rivalMark + d.parent() + ")"
	}
	f.definitions[label] = d
}

// ofKind returns labels, in order.
func (f *fleet) ofKind(kind string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.definitions)), func(label string) bool { return f.definitions[label].GetKind() != kind })
}

func (f *fleet) sortedApps() (members []*member) {
	for _, label := range slices.Sorted(maps.Keys(f.apps)) {
		members = append(members, f.apps[label])
	}
	return members
}

// readApplications fills in apps.
func (f *fleet) readApplications() {
	for _, label := range f.ofKind(kindApplication) {
		m := &member{definition: f.definitions[label], label: label, app: new(api.Application)}
		if !f.decode(label, m.app) {
			continue
		}
		// A change to a dry source reaches the cluster too. One to the hydrated branch is a promotion.
		if h := m.app.Spec.SourceHydrator; h != nil && !f.follows(h.Synced()) {
			m.app = hydration.AsDry(m.app)
		}
		f.apps[label] = f.measured(m)
	}
}

// measured fills in what a member's render depends on.
func (f *fleet) measured(m *member) *member {
	spec := &m.app.Spec
	m.reach = f.reach(m.app, f.follows)
	m.inputs = digestOf(m.app.ID(), spec.ProjectName(), spec.Destination.Namespace, spec.AllSources(), m.reach.digest, f.renderDigest)
	return m
}

// decode reads a definition into its type, or records why it cannot.
func (f *fleet) decode(label string, into any) bool {
	d := f.definitions[label]
	err := convert(d.Object, into)
	if err == nil && d.GetName() == "" {
		err = errors.New("it has no name")
	}
	if err != nil {
		f.failures[label] = failure{hiding(d.Unstructured, fmt.Errorf("in %s: %w", d.parent(), err)), digestOf(d.Object)}
	}
	return err == nil
}

func convert(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

// hides reports whether a definition of the other side may be missing here only because of a failure.
func (f *fleet) hides(label string, d *definition) bool {
	return slices.ContainsFunc(append(slices.Clip(d.via), label), func(label string) bool { return f.failures[label].err != nil })
}

// takenFiles returns the seeds of another fleet that only this one supersedes.
func (f *fleet) takenFiles(other *fleet) map[string]bool {
	taken := map[string]bool{}
	for _, s := range other.seeds {
		if f.Deployed == nil && f.superseded[s.name] && !other.superseded[s.name] {
			taken[s.name] = true
		}
	}
	return taken
}

// straysFrom returns the definitions that an Application renders at the base, and that are now in a file which none
// renders, as after a move to an archive. To that Application they are gone, and it prunes them.
func (f *fleet) straysFrom(base *fleet) map[string]bool {
	strays := map[string]bool{}
	for label, d := range f.definitions {
		if old := base.definitions[label]; old != nil && old.isRendered() && d.isLoose() && !f.strays[label] {
			strays[label] = true
		}
	}
	return strays
}
