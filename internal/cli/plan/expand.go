package plan

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/manifests/appset"
	"github.com/oars-cd/oars/internal/manifests/source"
)

// expansion is what an ApplicationSet gives.
type expansion struct {
	apps []appset.Object
	err  error
	// guessed says that it asked for clusters, and none were known.
	guessed bool
}

var errNoClusters = fmt.Errorf("its cluster generator %w, since the checkout has no cluster Secret", appset.ErrUnsupported)

// expandSets defines the Applications of each ApplicationSet.
func (f *fleet) expandSets(ctx context.Context) {
	labels := f.ofKind(kindApplicationSet)
	for i, e := range inParallel(labels, func(label string) expansion { return f.expand(ctx, f.definitions[label]) }) {
		set := f.definitions[labels[i]]
		if e.guessed && (len(e.apps) == 0 || f.Deployed != nil) {
			e.apps, e.err = nil, errNoClusters
		} else if e.guessed {
			f.guessed = append(f.guessed, labels[i])
		}
		if e.err != nil {
			f.failures[labels[i]] = failure{e.err, digestOf(set.Object["spec"], f.reachOfTemplate(set))}
		}
		for _, app := range e.apps {
			f.define(&definition{&unstructured.Unstructured{Object: app}, set.through(labels[i])})
		}
	}
}

func (f *fleet) expand(ctx context.Context, set *definition) expansion {
	newGlobbing := f.settings.Tuning["applicationsetcontroller.enable.new.git.file.globbing"] == "true"
	key := digestOf(set.Object, f.clusters, newGlobbing)
	if known, ok := f.expansions.Load(key); ok {
		return known.(expansion)
	}
	var e expansion
	e.apps, e.err = f.expander.Expand(ctx, set.Object, appset.Inputs{
		NewGlobbing: newGlobbing,
		Repository:  func(url, revision string) (appset.Repository, error) { return f.repository(ctx, url, revision) },
		Clusters: func() []*corev1.Secret {
			e.guessed = len(f.clusters) == 0
			return f.clusters
		},
	})
	if e.err != nil && !isUnknown(e.err) {
		e.err = fmt.Errorf("in %s: %w", f.fileOf(set), e.err)
	}
	f.expansions.Store(key, e)
	return e
}

// fileOf returns the file that holds a definition, or else what has rendered it.
func (f *fleet) fileOf(d *definition) string {
	for _, s := range f.seeds {
		if slices.ContainsFunc(s.objects, func(obj *unstructured.Unstructured) bool {
			return obj.GetKind() == d.GetKind() && reflect.DeepEqual(obj.Object["spec"], d.Object["spec"])
		}) {
			return s.name
		}
	}
	return d.parent()
}

// repository opens what a git generator names.
func (f *fleet) repository(ctx context.Context, url, revision string) (appset.Repository, error) {
	key := url + " " + revision
	if known, ok := f.repositories.Load(key); ok {
		return known.(*repository), nil
	}
	src := api.Source{RepoURL: url, TargetRevision: revision}
	tree := f.treeOf(src)
	if tree == nil {
		if err := f.mayFetch(url); err != nil {
			return nil, err
		}
		ref := source.RefOf(src, f.settings, api.DefaultProject)
		resolved, err := f.Evaluator.Sources.Resolve(ctx, ref, time.Time{})
		if err == nil {
			tree, err = f.Evaluator.Sources.Open(ctx, ref, resolved.Revision)
		}
		if err != nil {
			return nil, notFetched{err}
		}
	}
	known, _ := f.repositories.LoadOrStore(key, newRepository(tree))
	return known.(*repository), nil
}

// reachOfTemplate is a digest of all that the Applications of a set could read, whatever its parameters.
func (f *fleet) reachOfTemplate(set *definition) string {
	if f.Deployed != nil {
		return "" // The cluster has the Applications themselves.
	}
	whole, _ := json.Marshal(set.Object["spec"]) // It came from JSON.
	text := string(whole)
	app, err := templateOf(set)
	if err != nil || strings.Count(text, `"template`) > 1 || strings.Contains(text, `"git":`) {
		return f.digest()
	}
	return f.reachOfOpen(app)
}

// templateOf returns a set's template with its placeholders left in.
func templateOf(set *definition) (*api.Application, error) {
	template, _, _ := unstructured.NestedFieldNoCopy(set.Object, "spec", "template", "spec")
	app := new(api.Application)
	return app, convert(template, &app.Spec)
}

// reachOfOpen is a digest of all that an Application could read, whatever its placeholders stand for.
func (f *fleet) reachOfOpen(app *api.Application) string {
	open := func(text string) bool { return strings.Contains(text, "{{") }
	return f.reach(app, func(s api.Source) bool {
		return s.Chart == "" && (open(s.RepoURL) || f.isOwn(s.RepoURL) && (open(s.TargetRevision) || f.follows(s)))
	}).digest
}
