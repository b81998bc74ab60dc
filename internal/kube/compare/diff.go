package compare

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/config/syncopts"
)

// difference is the verdict on one object. An empty field means that it is in sync.
type difference struct {
	field             string
	latent, unwatched bool
	staleKeys, added  []string
	// fleeting says that it rests on the server's word, the Application's status or the time, so no DiffCache may keep it.
	fleeting bool
}

// pair holds a target, its live object and the last applied manifest (or nil), less all that is not compared.
type pair struct{ target, live, applied tree }

// differ compares one target with its live object.
type differ struct {
	*Desired
	target  *target
	live    *unstructured.Unstructured
	rule    *kindRule
	ignored selector
	options syncopts.Object
	method  method
	pair    pair

	dryRun    ServerSideDryRunner
	verdicts  *verdictCache
	predicted *prediction
	fleeting  bool
}

// newDiffer returns one that ignores no field if it also returns an error.
func (d *Desired) newDiffer(t *target, live *unstructured.Unstructured, dryRun ServerSideDryRunner) (*differ, error) {
	rule, options := d.rules.kinds.of(t.object.GroupVersionKind()), optionsFor(d.subject.App, t.object, live)
	ignored, err := d.selectorFor(t.key, rule)
	return &differ{
		Desired: d, target: t, live: live, rule: rule, ignored: ignored, dryRun: dryRun,
		options: options, method: d.rules.Method(options, t.object),
	}, cmp.Or(rule.err, err)
}

func (c *comparison) diff(ctx context.Context, t *target, live *unstructured.Unstructured) (found difference, err error) {
	f, err := c.newDiffer(t, live, c.dryRun)
	if err != nil {
		return difference{}, err
	}
	f.verdicts = &c.verdicts
	defer func() {
		if cause := recover(); cause != nil {
			found, err = difference{}, f.redactError("the diff panicked", fmt.Errorf("%v", cause))
		}
	}()
	if err := f.normalize(); err != nil {
		return difference{}, err
	}
	if found, err = f.judge(ctx); err != nil {
		return difference{}, err
	}
	found.added, found.fleeting = f.addedFields(), f.fleeting || f.ignored.timed()
	if t.key.GroupKind() == kindSecret && optionsFor(c.subject.App, t.object, nil).Method != replaced {
		found.staleKeys = staleKeys(f.pair, live.Object)
		if found.field == "" && len(found.staleKeys) > 0 {
			found.field, found.latent = path{"data", found.staleKeys[0]}.String(), true
		}
	}
	return found, nil
}

// finding is a field that differs, or none.
type finding struct {
	field  path
	latent bool
}

func (f *differ) judge(ctx context.Context) (difference, error) {
	w, judge := f.walk(), f.judgeLocally
	if f.asksServer() {
		judge = f.judgeOnServer
	}
	found, err := judge(ctx, w)
	if found.field == nil && w.method == serverSide && len(w.candidates) > 0 {
		found = finding{field: f.firstLeftover()}
	}
	if found.field == nil {
		found = finding{field: f.missingRecord()}
	}
	if found.field == nil {
		found = finding{w.latent, w.latent != nil}
	}
	return difference{field: found.field.String(), latent: found.latent, unwatched: w.unwatched}, err
}

func (f *differ) judgeLocally(ctx context.Context, w *walker) (found finding, err error) {
	switch {
	case w.drift != nil:
		found.field = w.drift
	case w.removal != nil:
		found = finding{w.removal, f.removalIsLatent(w)}
	case len(w.candidates) == 0:
	case w.method == serverSide:
		found.field, err = f.confirmServerSide(ctx, "candidates", w.candidates)
	case w.method == replaced:
		found.field, found.latent = f.confirmReplaced(w.candidates)
	default:
		found.field, err = f.confirmWithEngine(w.candidates)
		found.latent = found.field != nil && at(f.pair.applied, found.field...) != nil && f.removalIsLatent(w)
	}
	if found.field == nil && err == nil && len(w.additions) > 0 {
		slices.SortFunc(w.additions, func(a, b candidate) int { return slices.Compare(a.path, b.path) })
		found.field, err = f.confirmServerSide(ctx, "additions", w.additions)
	}
	found.latent = found.latent || slices.ContainsFunc(w.candidates, func(d candidate) bool { return d.latent && slices.Equal(d.path, found.field) })
	return found, err
}

func (f *differ) judgeOnServer(ctx context.Context, w *walker) (found finding, err error) {
	switch found.field, err = f.serverSideDiff(ctx); {
	case err != nil && f.canDoWithoutServer(err):
		if found, err = f.judgeLocally(ctx, w); found.field == nil && f.method != replaced {
			found = finding{field: f.firstLeftover()}
		}
		return found, err
	case err != nil || found.field != nil || w.method == serverSide:
		return found, err
	case w.method == replaced:
		found.field, found.latent = f.confirmReplaced(w.candidates)
		return found, nil
	}
	// The dry run is of a server-side apply, which knows nothing of what a client-side one would remove.
	if found.field = w.removal; found.field == nil {
		found.field, err = f.confirmWithEngine(slices.DeleteFunc(slices.Clone(w.candidates), func(d candidate) bool { return !d.recorded }))
	}
	found.latent = found.field != nil && (f.removalIsLatent(w) || f.method != serverSide && !w.byOars)
	return found, err
}

// removalIsLatent: until its first server-side apply, Argo CD does not see what left an object's manifest.
func (f *differ) removalIsLatent(w *walker) bool {
	return f.method == serverSide && w.method == clientSide && !f.methodJustChanged()
}

// firstLeftover finds what no dry run shows, since only a sync's own preparations remove it.
func (f *differ) firstLeftover() path {
	shared := f.options.SkipValidation || syncopts.Parse(f.subject.App.Spec.Policy().SyncOptions).SkipMigration
	var candidates []candidate
	for _, l := range f.rules.leftovers(f.live, f.pair, f.method, shared) {
		candidates = append(candidates, candidate{path: l.path, final: l.item})
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return slices.Compare(a.path, b.path) })
	return firstPath(f.beyondDefaults(candidates))
}

// walk goes by the record that the live object has, which need not be of the method now wanted.
func (f *differ) walk() *walker {
	raw, wanted := f.live.Object, f.method
	w := &walker{
		builtIn: f.rule.builtIn, defaulted: f.rule.builtIn || f.target.key.GroupKind() == kindCRD,
		byOars: annotation(f.live, annotationFields) != "", root: f.pair.live, here: make(path, 0, 16),
	}
	w.foreign = sync.OnceValue(func() fieldSet {
		return managedFields(raw, func(entry any) bool { return text(entry, "manager") != api.FieldManager })
	})
	if wanted == clientSide && !f.rule.builtIn {
		w.patched = sync.OnceValue(func() fieldSet { return ownFields(raw, operationUpdate) })
	}
	start := place{target: f.pair.target, live: f.pair.live, shape: f.rule.shape}
	switch owned := f.rules.appliedFields(f.live, wanted); {
	case owned != nil:
		w.method, start.owned = serverSide, owned
	case f.pair.applied != nil:
		w.recorded, start.applied = true, f.pair.applied
	case wanted == replaced:
		w.method, start.owned = replaced, replacedFields(raw)
	}
	w.value(start)
	// The first candidate that proves to be drift decides, so the latent ones go last.
	slices.SortFunc(w.candidates, func(a, b candidate) int {
		switch {
		case a.latent == b.latent:
			return slices.Compare(a.path, b.path)
		case a.latent:
			return 1
		}
		return -1
	})
	return w
}

// normalize takes from all three manifests what is not compared.
func (f *differ) normalize() error {
	wanted, live, applied := f.target.object.Object, f.live.Object, lastApplied(f.live)
	var err error
	if f.pair.live, err = f.trimLive(live); err != nil {
		return err
	}
	paths, err := f.ignored.targetPaths(wanted, live)
	if err != nil {
		return err
	}
	f.pair.target = f.trim(wanted, paths)
	if applied != nil {
		if paths, err = f.ignored.spelled(applied); err != nil {
			return err
		}
		f.pair.applied = f.trim(applied, paths)
	}
	return nil
}

// trimLive also serves for a prediction of the live object.
func (f *differ) trimLive(obj tree) (tree, error) {
	wanted := f.target.object.Object
	paths, err := f.ignored.spelled(obj)
	paths = append(paths, f.ignored.trusted(f.live.Object).leaves(obj, wanted, nil, nil)...)
	return f.trim(obj, paths), err
}

func (f *differ) trim(obj tree, ignored []path) tree {
	for i, p := range ignored {
		ignored[i] = secretPath(p, f.target.key.GroupKind() == kindSecret)
	}
	if IsAggregated(f.target.object) {
		ignored = append(ignored, path{"rules"})
	}
	obj = copyOf(without(obj, ignored...))
	metadata := copyOf(object(obj, "metadata"))
	for _, p := range f.rule.uncompared {
		if len(p) == 1 {
			delete(obj, p[0])
		} else {
			delete(metadata, p[1])
		}
	}
	// The key has matched, and the version is the cluster's to convert.
	delete(metadata, "namespace")
	obj["metadata"], obj["apiVersion"] = metadata, f.target.object.GetAPIVersion()
	metadata["annotations"], metadata["labels"] = f.trimMarks(copyOf(object(metadata, "annotations")), copyOf(object(metadata, "labels")))
	return obj
}

// trimMarks drops Oars' own records, and the marks that differ only because the tracking method
// was once "label", or because Argo CD marked a CRD.
func (f *differ) trimMarks(annotations, labels tree) (tree, tree) {
	delete(annotations, annotationLastApplied)
	delete(annotations, annotationFields)
	delete(annotations, api.AnnotationInputs)
	tracker, crd := f.rules.Tracker, f.target.key.GroupKind() == kindCRD
	labelled := tracker.Method != settings.TrackByLabel && label(f.live, tracker.LabelKey) == f.instance
	if crd && annotation(f.target.object, api.AnnotationTrackingID) == "" || labelled && annotation(f.live, api.AnnotationTrackingID) == "" {
		delete(annotations, api.AnnotationTrackingID)
		delete(annotations, api.AnnotationInstallationID)
	}
	if labelled && label(f.target.object, tracker.LabelKey) == "" {
		delete(labels, tracker.LabelKey)
	}
	return annotations, labels
}

// lastApplied returns nil if the annotation is absent or unreadable.
func lastApplied(obj *unstructured.Unstructured) tree {
	var applied tree
	recorded := annotation(obj, annotationLastApplied)
	if recorded == "" || api.DecodeObjects([]byte(recorded), &applied) != nil {
		return nil
	}
	if obj.GetKind() == kindSecret.Kind && obj.GetAPIVersion() == "v1" {
		return foldStringData(applied)
	}
	return applied
}

// redactError wraps an error from a library or a server, which may quote the object.
func (f *differ) redactError(what string, err error) error {
	return redact.Objects(f.target.object, f.live).Error(fmt.Errorf("%s: %w", what, err))
}
