// Package status composes an Application's status from what a task has found, and writes it.
//
// The Set functions change the Application in memory and do no I/O. A Writer sends the changes.
package status

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/syncopts"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/kube/health"
	"github.com/oars-cd/oars/internal/manifests/render"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/failure"
)

// comparisonConditions are the types that each comparison, or each failure to compare, replaces.
var comparisonConditions = []api.ConditionType{
	api.InvalidSpecError, api.UnknownError, api.ComparisonError, api.SharedResourceWarning,
	api.RepeatedResourceWarning, api.ExcludedResourceWarning, api.VolatileFieldsWarning, api.AddedFieldsWarning, api.HookChangedWarning,
}

// SetComparison puts an evaluation into the status, and gives the Application the finalizers of its
// delete hooks.
func SetComparison(app *api.Application, e *evaluate.Evaluation, now time.Time) {
	status := &app.Status
	status.Sync = e.Version.SyncStatus(app, e.Result.Sync)
	status.Resources = withUnread(e.Result.Resources, status.Resources, e.Live.Live.Unknown)
	status.SetConditions(e.Result.Conditions, now, comparisonConditions...)
	SetCondition(app, api.SyncOptionWarning, optionWarning(app, e.Result.Items), now)
	if status.Health.Status != e.Result.Health {
		SetHealth(app, e.Result.Health, now)
		status.Health.Message = health.Causes(e.Result.Health, e.Result.Resources)
	}
	SetSummary(app, e.Live.Summary)
	switch {
	case e.Version.Manifests != nil:
	case e.Version.Plural || len(e.Types) == 0:
		status.SourceType, status.SourceTypes = "", e.Types
	default:
		status.SourceType, status.SourceTypes = e.Types[0], nil
	}
	SetHookFinalizers(app, e.Desired)
}

// SetHookFinalizers gives the Application the finalizers of a version's delete hooks, unless it is being deleted.
func SetHookFinalizers(app *api.Application, desired *compare.Desired) {
	if app.DeletionTimestamp == nil {
		pre, post := desired.HasDeleteHooks()
		app.Finalizers = withHookFinalizer(app.Finalizers, api.FinalizerPreDelete, pre)
		app.Finalizers = withHookFinalizer(app.Finalizers, api.FinalizerPostDelete, post)
	}
}

// optionWarning names the first slip in the sync options of the spec or of an object.
func optionWarning(app *api.Application, items []compare.Item) string {
	warning := syncopts.Idle(app.Spec.Policy().SyncOptions)
	for i := 0; warning == "" && i < len(items); i++ {
		warning = syncopts.UnknownProtection(cmp.Or(items[i].Target, items[i].Live))
	}
	return warning
}

// withUnread keeps in the list the objects that have no target and could not be read. Otherwise the next
// task would not look for them, and would take them to be gone.
func withUnread(found, before []api.ResourceStatus, unread map[api.Key]error) []api.ResourceStatus {
	if len(unread) == 0 {
		return found
	}
	all, listed := slices.Clone(found), sets.New(Keys(found)...)
	for _, resource := range before {
		if _, ok := unread[resource.Key()]; ok && !listed.Has(resource.Key()) {
			resource.Status, resource.RequiresPruning, resource.Health = api.SyncUnknown, false, nil
			all = append(all, resource)
		}
	}
	slices.SortFunc(all, func(a, b api.ResourceStatus) int { return a.Key().Compare(b.Key()) })
	return all
}

// Keys returns the keys of a list of resources.
func Keys(resources []api.ResourceStatus) []api.Key {
	keys := make([]api.Key, len(resources))
	for i, resource := range resources {
		keys[i] = resource.Key()
	}
	return keys
}

// SetFailure puts a failure to compare into the status. The list of resources stays, since it is the
// inventory from which live state is rebuilt, but no longer vouches for any of them. live is a
// comparison with no targets that keeps health current, or nil if there is none.
func SetFailure(app *api.Application, failed *failure.Error, live *compare.Result, now time.Time) {
	status, version := &app.Status, evaluate.FromSpec(app)
	version.Revisions = failed.Revisions
	if version.Plural && slices.Contains(status.SourceTypes, api.SourcePlugin) {
		// The types go by position in comparedTo, and are all that says which source a plugin claimed.
		status.SourceTypes = render.StoredTypes(status, version.Sources)
	}
	status.Sync = version.SyncStatus(app, api.SyncUnknown)
	for i := range status.Resources {
		if resource := &status.Resources[i]; resource.Status != "" {
			resource.Status, resource.RequiresPruning = api.SyncUnknown, false
		}
	}
	status.SetConditions([]api.Condition{{Type: failed.Condition, Message: failed.Error()}}, now, comparisonConditions...)
	switch {
	case live == nil:
		SetHealth(app, api.HealthUnknown, now)
	case len(live.Resources) == 0:
		SetHealth(app, api.Missing, now)
	default:
		SetHealth(app, live.Health, now)
		healths := map[api.Key]*api.Health{}
		for _, resource := range live.Resources {
			healths[resource.Key()] = resource.Health
		}
		for i := range status.Resources {
			status.Resources[i].Health = healths[status.Resources[i].Key()]
		}
	}
}

// SetCondition replaces the conditions of one type. An empty message removes them.
func SetCondition(app *api.Application, kind api.ConditionType, message string, now time.Time) {
	var conditions []api.Condition
	if message != "" {
		conditions = append(conditions, api.Condition{Type: kind, Message: message})
	}
	app.Status.SetConditions(conditions, now, kind)
}

// SetHealth moves the time of the last transition only if the health has changed.
func SetHealth(app *api.Application, code api.HealthCode, now time.Time) {
	if app.Status.Health.Status != code {
		app.Status.Health = api.AppHealth{Status: code, LastTransitionTime: api.Stamp(now)}
	}
}

// SetHealthSource says where argocd-server finds the health of each object. What is left to the
// resource tree is taken out of the status.
func SetHealthSource(app *api.Application, inTree bool) {
	status := &app.Status
	if status.ResourceHealthSource = ""; inTree {
		status.ResourceHealthSource, status.Resources = api.HealthInTree, slices.Clone(status.Resources)
		for i := range status.Resources {
			status.Resources[i].Health = nil
		}
	}
}

// SetSummary adds the URLs of the Application's own link annotations. With nil the summary stays.
func SetSummary(app *api.Application, summary *api.Summary) {
	if summary == nil {
		return
	}
	urls := slices.Clone(summary.ExternalURLs)
	for _, key := range slices.Sorted(maps.Keys(app.Annotations)) {
		if strings.HasPrefix(key, api.AnnotationLinkPrefix) {
			urls = append(urls, app.Annotations[key])
		}
	}
	slices.Sort(urls)
	app.Status.Summary = *summary
	app.Status.Summary.ExternalURLs = slices.Compact(urls)
}

func withHookFinalizer(finalizers []string, name string, wanted bool) []string {
	for _, finalizer := range []string{name, name + api.CleanupSuffix} {
		if !wanted {
			finalizers = Without(finalizers, finalizer)
		} else if !slices.Contains(finalizers, finalizer) {
			finalizers = append(finalizers, finalizer)
		}
	}
	return finalizers
}

// Without returns a copy of a list of finalizers that lacks some.
func Without(finalizers []string, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(finalizers), func(f string) bool { return slices.Contains(names, f) })
}

// Clip puts a message on one line of at most limit characters.
func Clip(limit int, message string) string {
	runes := []rune(strings.Join(strings.Fields(message), " "))
	if len(runes) <= limit {
		return string(runes)
	}
	return string(runes[:limit-3]) + "..."
}
