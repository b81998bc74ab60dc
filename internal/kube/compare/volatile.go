package compare

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
)

// Volatile describes the generated fields of a target. They hold their live values already, so a
// comparison cannot see what is wrong with one.
type Volatile struct {
	Fields []VolatileField
	// Stamp is the value of api.AnnotationInputs, if the object needs one.
	Stamp string
}

// VolatileField is one generated field.
type VolatileField struct {
	Pointer string
	// Problem says why no sync can make the field right. Missing says that the cluster lacks it.
	Problem string
	Missing bool
	// Overridden says that lookup has put the live value in place of one that the source gives.
	Overridden bool
	// Expires is the end of a certificate that has little time left.
	Expires time.Time
}

// deployers are the field managers whose writes are no edits by hand.
var deployers = []string{api.FieldManager, "argocd-application-controller", "argocd", "helm"}

func (t *target) pathOf(field VolatileField) path {
	p, _ := parsePointer(field.Pointer)
	return secretPath(p, t.key.GroupKind() == kindSecret)
}

// Own returns the live objects that a render may read: those that are marked for the Application or lie
// under its targets' keys, within the limits of its project.
func (d *Desired) Own(live Live) map[api.Key]*unstructured.Unstructured {
	own := map[api.Key]*unstructured.Unstructured{}
	for _, item := range d.rules.owned(d.subject, live) {
		own[item.Key] = item.Live
	}
	for _, key := range d.Keys() {
		if obj := live.Objects[key]; obj != nil {
			own[key] = obj
		}
	}
	return own
}

// Generates reports whether a target or a hook has generated fields.
func (d *Desired) Generates(key api.Key) bool {
	t := d.byKey[key]
	return t != nil && len(t.volatile) > 0
}

// Overwrites reports whether applying an item's target to a later version of its live object would
// replace a generated value that the render has not seen.
func (d *Desired) Overwrites(item Item, later *unstructured.Unstructured) bool {
	t := d.byKey[item.Key]
	if later == nil || t == nil {
		return false
	}
	return item.Live == nil && t.redraws(later) || slices.ContainsFunc(t.volatile, func(field VolatileField) bool {
		p := t.pathOf(field)
		now := d.valueIn(t, p, later.Object)
		return now != nil && !reflect.DeepEqual(now, at(t.object.Object, p...)) &&
			(item.Live == nil || !reflect.DeepEqual(now, d.valueIn(t, p, item.Live.Object)))
	})
}

// redraws reports whether a target comes with passwords that were drawn without regard to a live object, which may be nil.
func (t *target) redraws(live *unstructured.Unstructured) bool {
	drawn := annotation(t.object, api.AnnotationDrawn)
	return drawn != "" && live != nil && !t.role.hook && drawn != annotation(live, api.AnnotationDrawn)
}

// valueIn returns what another version of a target has at a path.
func (d *Desired) valueIn(t *target, p path, other tree) any {
	if counterpart, ok := translate(p, t.object.Object, other, d.rules.kinds.of(t.object.GroupVersionKind()).shape); ok {
		return at(other, counterpart...)
	}
	return nil
}

// judgeVolatile reports what is wrong with a target's generated fields. It returns the first such field,
// if any, and whether an automated sync must leave the object alone. live may be nil.
func (c *comparison) judgeVolatile(t *target, live *unstructured.Unstructured) (wrong string, manualOnly bool) {
	if t.redraws(live) {
		c.report(conditionf(api.VolatileFieldsWarning, "%s: the source hydrator has drawn new values, which would replace the live ones. "+
			"Put the live object in %s, or replace it with a manual sync", t.key.Describe(), api.HydratedFile))
		return path{"metadata", "annotations", api.AnnotationDrawn}.String(), true
	}
	name := t.key.Kind + "/" + t.key.Name
	for _, field := range slices.Backward(c.comparedFields(t, live)) {
		p := t.pathOf(field)
		where := t.key.Describe() + " at " + p.String()
		switch {
		case live != nil && c.editedByHand(t, p, live):
			wrong, manualOnly = p.String(), true
			c.report(conditionf(api.VolatileFieldsWarning,
				"%s: a generated value was edited by hand. Undo the edit, or accept it with a manual sync", where))
		case field.Problem != "":
			wrong, manualOnly = p.String(), manualOnly || field.Missing
			c.report(conditionf(api.VolatileFieldsWarning,
				"%s: %s. Nothing is overwritten: restore the value, or replace it with `oars sync --regenerate=%s`", where, field.Problem, name))
		case c.replacedKey(t, p, live) != "":
			wrong, manualOnly = p.String(), true
			c.report(conditionf(api.VolatileFieldsWarning,
				"%s: a new value would be drawn while the key %s is removed, as if that was renamed. Copy its value if it is still in use, and then run a manual sync",
				where, c.replacedKey(t, p, live)))
		case field.Overridden:
			c.report(conditionf(api.VolatileFieldsWarning,
				"%s: the chart prefers what lookup finds to the value that the source gives. Apply that with `oars sync --regenerate=%s`", where, name))
		case !field.Expires.IsZero():
			c.report(conditionf(api.VolatileFieldsWarning,
				"%s: a generated certificate ends on %s. Replace it with `oars sync --regenerate=%s`", where, field.Expires.Format(time.DateOnly), name))
		}
	}
	return wrong, manualOnly
}

// replacedKey returns a key that a sync would remove from a Secret while it draws the value at a path, or "".
// A chart that renames a key does that, and the old one may hold the only copy of a password.
func (c *comparison) replacedKey(t *target, p path, live *unstructured.Unstructured) string {
	if live == nil || !t.key.IsSecret() || t.role.hook || len(p) != 2 || p[0] != "data" || at(live.Object, p...) != nil {
		return ""
	}
	others := managedFields(live.Object, func(entry any) bool { return !slices.Contains(deployers, text(entry, "manager")) })
	for _, key := range slices.Sorted(maps.Keys(object(live.Object, "data"))) {
		moves := reflect.DeepEqual(at(live.Object, "data", key), at(t.object.Object, p...))
		if at(t.object.Object, "data", key) == nil && !moves && !others.names(live.Object, path{"data", key}) {
			return key
		}
	}
	return ""
}

// comparedFields returns the generated fields that ignoreDifferences does not name.
func (c *comparison) comparedFields(t *target, live *unstructured.Unstructured) []VolatileField {
	if len(t.volatile) == 0 || live == nil {
		return t.volatile
	}
	// A rule that fails here fails the comparison too.
	rules, _ := c.selectorFor(t.key, c.rules.kinds.of(t.object.GroupVersionKind()))
	ignored, _ := rules.targetPaths(t.object.Object, live.Object)
	spelled, _ := rules.spelled(t.object.Object)
	ignored = append(ignored, spelled...)
	return slices.DeleteFunc(slices.Clone(t.volatile), func(field VolatileField) bool {
		p := t.pathOf(field)
		return slices.ContainsFunc(ignored, func(above path) bool {
			above = secretPath(above, t.key.GroupKind() == kindSecret)
			return len(above) <= len(p) && slices.Equal(above, p[:len(above)])
		})
	})
}

// editedByHand reports whether someone else has written a field since a sync last did, and the target
// has taken that value over.
func (c *comparison) editedByHand(t *target, p path, live *unstructured.Unstructured) bool {
	counterpart, ok := translate(p, t.object.Object, live.Object, c.rules.kinds.of(t.object.GroupVersionKind()).shape)
	value := at(live.Object, counterpart...)
	if !ok || value == nil || value == "" {
		return false
	}
	synced := managedFields(live.Object, func(entry any) bool { return slices.Contains(deployers, text(entry, "manager")) })
	others := managedFields(live.Object, func(entry any) bool { return !slices.Contains(deployers, text(entry, "manager")) })
	if synced == nil || synced.names(live.Object, counterpart) || !others.names(live.Object, counterpart) {
		return false
	}
	// A client-side apply takes over no field that it does not change, but records it.
	record := path{"metadata", "annotations", annotationLastApplied}
	return !synced.names(live.Object, record) || !reflect.DeepEqual(value, c.valueIn(t, p, lastApplied(live)))
}

// SyncedFields returns an object's managedFields less the entries of those who edit by hand.
func SyncedFields(obj *unstructured.Unstructured) []any {
	return slices.DeleteFunc(slices.Clone(list(obj.Object, "metadata", "managedFields")), func(entry any) bool {
		return !slices.Contains(deployers, text(entry, "manager"))
	})
}
