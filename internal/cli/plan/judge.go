package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/argoproj/gitops-engine/pkg/sync/hook"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/config/syncopts"
	"github.com/oars-cd/oars/internal/reconcile/guard"
)

// fleetWide is what judging one Application needs to know of the others.
type fleetWide struct {
	rules settings.Guard
	// owners gives the Application that wants an object after the change.
	owners map[address]string
	// secrets are the values of all Secrets that were rendered, the longest first.
	secrets []string
}

type address struct {
	cluster string
	key     api.Key
}

func survey(rendered []*pair, after *fleet) fleetWide {
	w := fleetWide{rules: after.settings.Guard, owners: map[address]string{}}
	for _, p := range rendered {
		for key := range p.after.placed {
			w.owners[address{p.after.cluster, key}] = p.after.name()
		}
		for _, obj := range slices.Concat(p.before.objects, p.after.objects) {
			switch {
			case obj.GetKind() != "Secret":
			case isDefinition(obj):
				w.secrets = append(w.secrets, redact.SecretValues(obj.Object, harmlessKeys...)...)
			default:
				w.secrets = append(w.secrets, redact.SecretValues(obj.Object)...)
			}
		}
	}
	slices.SortFunc(w.secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	w.secrets = slices.Compact(w.secrets)
	return w
}

// outcome is what the change does to one Application's objects.
type outcome struct {
	changes []change
	data    []Data
	notes   []string
	// emptied says that it counts against the deletion budget.
	emptied bool
}

func (w fleetWide) judge(p *pair) (o outcome) {
	before, after := &p.before, &p.after
	switch {
	case !p.renders, after.err != nil:
		return o
	case after.member == nil && !before.app.Cascades():
		return outcome{notes: []string{"it has no resources finalizer, so its objects stay in the cluster"}}
	}
	old := before.placed
	if before.member != nil && after.member != nil && before.cluster != after.cluster {
		old, o.notes = nil, []string{"it moves to another cluster, and its objects stay in the old one"}
	}
	if p.remade {
		o.notes = []string{"it leaves " + before.set() + ", which deletes it with its objects, and is made again"}
	}
	m := p.either()
	forecast := guard.Forecast{App: m.app, Project: cmp.Or(after.scope.Project, before.scope.Project), Rules: w.rules, Server: before.cluster}
	keys := slices.Concat(old.keys(), after.placed.keys())
	slices.SortFunc(keys, api.Key.Compare)
	keys = slices.Compact(keys)
	var doomed []*unstructured.Unstructured
	for _, key := range keys {
		c, changed := changeOf(key, old[key], after.placed[key], m, w.secrets)
		if !changed {
			continue
		}
		unattended := m.app.Spec.Automation() != nil
		if after.placed[key] == nil {
			c.Action, c.Note, unattended = w.removal(p, key)
		}
		if o.changes = append(o.changes, c); c.Action == Create || c.Action == Leave {
			continue
		}
		if c.Action == Delete && unattended {
			gone := new(unstructured.Unstructured)
			gone.SetGroupVersionKind(old[key].GroupVersionKind())
			gone.SetNamespace(key.Namespace)
			gone.SetName(key.Name)
			doomed = append(doomed, gone)
		}
		if why := forecast.Data(old[key], after.placed[key]); why != "" {
			disposable := forecast.Disposable(old[key])
			o.data = append(o.data, Data{Application: m.name(), Object: key, Why: why, Held: unattended && !disposable, Disposable: disposable})
		}
	}
	lasting := slices.DeleteFunc(keys, func(key api.Key) bool { return hook.IsHook(cmp.Or(after.placed[key], old[key])) })
	o.emptied = forecast.CountsAgainstBudget(doomed, lasting)
	return o
}

// removal says what becomes of an object that an Application no longer has, and whether no person is needed for that.
func (w fleetWide) removal(p *pair, key api.Key) (_ Action, note string, unattended bool) {
	m, obj := p.either(), p.before.placed[key]
	options := syncopts.Parse(m.app.Spec.Policy().SyncOptions).For(nil, obj)
	cascades, protection := p.after.member == nil, options.Prune
	if cascades {
		protection = options.Delete
	}
	switch automation, owner := m.app.Spec.Automation(), w.owners[address{p.before.cluster, key}]; {
	case hook.IsHook(obj):
		return Leave, "it is a hook", false
	case protection == syncopts.Keep, cascades && key.Kind == "CustomResourceDefinition":
		return Leave, "it is protected", false
	case !cascades && owner != "":
		return Leave, owner + " takes it over", false
	case protection == syncopts.Confirm:
		return Delete, "after confirmation", false
	case cascades:
		return Delete, "with its Application", !m.isLoose()
	case automation == nil || !automation.Prune:
		return Delete, "only in a manual sync with prune", false
	}
	return Delete, "", true
}
