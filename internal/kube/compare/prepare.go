package compare

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/oars-cd/oars/internal/api"
)

// Desired is what an Application should have in its cluster. It is not changed once prepared, and
// callers copy an object from it before they change one.
type Desired struct {
	rules    *Rules
	subject  Subject
	instance string
	// targets holds hooks too, in the order of rendering.
	targets []*target
	byKey   map[api.Key]*target
	// unselected holds the keys of the manifests that resource.selectors leave out.
	unselected sets.Set[api.Key]
	ignored    []specRule
	conditions []api.Condition
}

type target struct {
	key      api.Key
	object   *unstructured.Unstructured
	role     role
	volatile []VolatileField
	// twin is a hook of the same name, for which this object stands in.
	twin *unstructured.Unstructured
	// forbidden is by the project. The live object is then neither read nor shown.
	forbidden bool
	// problem says why the target cannot be compared, whatever the cluster holds.
	problem *api.Condition
	// cause is the error behind the problem, if the manifest is not at fault.
	cause error
}

// Prepare turns rendered objects, which it changes and keeps, into targets: it settles namespaces,
// drops excluded kinds and all but the last of each duplicate, marks them and sets hooks apart. A
// Secret's stringData becomes data. volatile gives, by index, the objects that have generated fields.
func (r *Rules) Prepare(s Subject, objects []*unstructured.Unstructured, volatile map[int]Volatile) (*Desired, error) {
	if r.invalid != nil {
		return nil, fmt.Errorf("argocd-cm is invalid: %w", r.invalid)
	}
	ignored, err := compileSpecRules(s.App.Spec.IgnoreDifferences)
	if err != nil {
		return nil, err
	}
	d := &Desired{
		rules: r, subject: s, instance: s.App.InstanceName(r.namespace),
		byKey: make(map[api.Key]*target, len(objects)), ignored: ignored,
	}
	scopes, repeats := declaredScopes(objects), map[api.Key]int{}
	for i, obj := range objects {
		if err := checkMetadata(obj); err != nil {
			return nil, err
		}
		t := d.place(obj, scopes)
		if r.resources.Excluded(t.key.Group, t.key.Kind, s.Cluster.Server) {
			d.warn(api.ExcludedResourceWarning, "Resource %s/%s %s is excluded in the settings", t.key.Group, t.key.Kind, t.key.Name)
			continue
		}
		d.finish(t, volatile[i])
		d.targets = append(d.targets, t)
		if t.key.Name != "" {
			earlier := d.byKey[t.key]
			if earlier != nil {
				repeats[t.key]++
			}
			d.byKey[t.key] = prevailing(earlier, t)
		}
	}
	d.targets = slices.DeleteFunc(d.targets, func(t *target) bool { return repeats[t.key] > 0 && d.byKey[t.key] != t })
	d.dropUnselected()
	for _, t := range d.targets {
		if repeats[t.key] > 0 {
			d.warn(api.RepeatedResourceWarning, "Resource %s appeared %d times among application resources.", t.key, repeats[t.key]+1)
		}
	}
	return d, nil
}

// Keys returns the keys of the targets and of the hooks that have a name, less those that the
// Application may not read or that cannot exist.
func (d *Desired) Keys() []api.Key {
	keys := make([]api.Key, 0, len(d.targets))
	for _, t := range d.targets {
		if t.key.Name != "" && t.applied() && !t.forbidden && t.problem == nil {
			keys = append(keys, t.key)
		}
	}
	return keys
}

// Target returns the target or the hook that has a key, or nil.
func (d *Desired) Target(key api.Key) *unstructured.Unstructured {
	if t := d.byKey[key]; t != nil {
		return t.object
	}
	return nil
}

// Version returns the API version, without its group, in which a target is written.
func (d *Desired) Version(key api.Key) string {
	if t := d.byKey[key]; t != nil {
		return t.object.GroupVersionKind().Version
	}
	return ""
}

// HasDeleteHooks reports whether there are PreDelete and PostDelete hooks.
func (d *Desired) HasDeleteHooks() (pre, post bool) {
	return len(d.DeleteHooks(PreDelete)) > 0, len(d.DeleteHooks(PostDelete)) > 0
}

// DeleteHooks returns the hooks of the phase PreDelete or PostDelete.
func (d *Desired) DeleteHooks(phase string) []*unstructured.Unstructured {
	var hooks []*unstructured.Unstructured
	for _, t := range d.targets {
		if phase == PreDelete && t.role.preDelete || phase == PostDelete && t.role.postDelete {
			hooks = append(hooks, t.object)
		}
	}
	return hooks
}

// applied is false for a hook that has no phase here, such as a Helm test.
func (t *target) applied() bool {
	return !t.role.hook || t.role.sync || t.role.preDelete || t.role.postDelete
}

func (d *Desired) warn(kind api.ConditionType, format string, args ...any) {
	d.conditions = append(d.conditions, *conditionf(kind, format, args...))
}

func conditionf(kind api.ConditionType, format string, args ...any) *api.Condition {
	return &api.Condition{Type: kind, Message: fmt.Sprintf(format, args...)}
}

// place settles an object's namespace. A kind of unknown scope counts as namespaced.
func (d *Desired) place(obj *unstructured.Unstructured, declared map[schema.GroupKind]bool) *target {
	s, kind := d.subject, obj.GroupVersionKind().GroupKind()
	namespaced, known := declared[kind]
	resource, served := s.Discovery.Preferred(kind)
	if served {
		namespaced, known = resource.Namespaced, true
	}
	if known && !namespaced {
		obj.SetNamespace("")
	} else if obj.GetNamespace() == "" {
		obj.SetNamespace(s.App.Spec.Destination.Namespace)
	}
	t := &target{key: api.KeyOf(obj), object: obj, role: roleOf(obj)}
	failure := s.Discovery.GroupError(kind.Group)
	switch {
	case !t.applied():
	case failure != nil && !served:
		t.cause = failure
		t.problem = conditionf(api.ComparisonError, "Cannot tell whether the cluster serves %s: discovery of its group failed: %v", kind, failure)
	case namespaced && t.key.Namespace == "":
		t.problem = conditionf(api.InvalidSpecError, "Namespace for %s %s is missing.", t.key.Name, obj.GroupVersionKind())
	case !reaches(s, t.key):
		t.problem = conditionf(api.ComparisonError, "%s is out of reach: the cluster %s is restricted to the namespaces %s",
			t.key.Describe(), s.Cluster.Server, strings.Join(s.Cluster.Namespaces, ", "))
	default:
		t.forbidden = !s.permits(t.key)
	}
	return t
}

// finish gives a target the form in which it is compared and applied.
func (d *Desired) finish(t *target, volatile Volatile) {
	app, secret := d.subject.App, t.key.GroupKind() == kindSecret
	if secret {
		t.object.Object = foldStringData(t.object.Object)
	}
	d.rules.Tracker.Mark(t.object, d.instance, app.Spec.Destination.Namespace)
	if method := d.rules.Method(optionsFor(app, t.object, nil), t.object); !t.role.hook && (method == replaced || method == clientSide && d.wantsServerSideDiff()) {
		ensure(t.object.Object, "metadata", "annotations")[annotationFields] = fieldsDigest(t.object.Object)
	}
	if t.volatile = volatile.Fields; volatile.Stamp != "" {
		ensure(t.object.Object, "metadata", "annotations")[api.AnnotationInputs] = volatile.Stamp
	}
}

// reaches applies a cluster's restriction to namespaces.
func reaches(s Subject, key api.Key) bool {
	if key.Namespace == "" {
		return len(s.Cluster.Namespaces) == 0 || s.Cluster.ClusterResources
	}
	return len(s.Cluster.Namespaces) == 0 || slices.Contains(s.Cluster.Namespaces, key.Namespace)
}

// declaredScopes says, for each kind that a CRD among the objects defines, whether it is namespaced.
func declaredScopes(objects []*unstructured.Unstructured) map[schema.GroupKind]bool {
	scopes := map[schema.GroupKind]bool{}
	for _, obj := range objects {
		if obj.GetKind() == kindCRD.Kind && obj.GroupVersionKind().Group == kindCRD.Group {
			spec := obj.Object["spec"]
			scopes[schema.GroupKind{Group: text(spec, "group"), Kind: text(spec, "names", "kind")}] = text(spec, "scope") != "Cluster"
		}
	}
	return scopes
}

// checkMetadata refuses what would be misread. Kubernetes' accessors drop all annotations if one is
// not a string, and with them a hook's phase or a Prune=false. A null becomes the empty string that
// the API server makes of it.
func checkMetadata(obj *unstructured.Unstructured) error {
	key := api.KeyOf(obj)
	if key.Kind == "" || obj.GetAPIVersion() == "" {
		return fmt.Errorf("the object %q needs a kind and a valid apiVersion", obj.GetName())
	}
	if key.Name == "" && (obj.GetGenerateName() == "" || !roleOf(obj).hook) {
		return fmt.Errorf("a %s has no metadata.name (a string); only a hook can do with generateName", key.GroupKind())
	}
	for _, field := range []string{"labels", "annotations"} {
		value := at(obj.Object, "metadata", field)
		entries, ok := value.(tree)
		if value != nil && !ok {
			return fmt.Errorf("%s: metadata.%s must be a map", key.Describe(), field)
		}
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if entries[name] == nil {
				entries[name] = ""
			} else if _, ok := entries[name].(string); !ok {
				return fmt.Errorf("%s: the value of %q in metadata.%s must be a string: put it in quotes", key.Describe(), name, field)
			}
		}
	}
	return nil
}

func abridge(items []string) string {
	const shown = 5
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}
