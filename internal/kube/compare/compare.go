package compare

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/syncopts"
	"github.com/oars-cd/oars/internal/parallel"
)

// Result is one comparison of an Application with its cluster.
type Result struct {
	Sync   api.SyncCode
	Health api.HealthCode
	// Err is set exactly when Sync is Unknown. It reads as the first ComparisonError, or with none as
	// the InvalidSpecError, and is transient (cluster.Transient) only if every cause of the failure is.
	Err error
	// Resources is sorted by key, with Health filled in. Items is in the same order.
	Resources  []api.ResourceStatus
	Items      []Item
	Conditions []api.Condition
	// Hooks are the sync hooks to run.
	Hooks   []*unstructured.Unstructured
	Desired *Desired
	// OnlyLatent means that Latent items alone make the Application OutOfSync: no automated sync is due.
	OnlyLatent bool
	// NamespaceMetadata means that managedNamespaceMetadata has changed since the last sync.
	NamespaceMetadata bool
	// Unwatched means that a target sets a field which the cluster already has but no sync has
	// written. Watched does not cover such a field, so the caller compares again at each poll.
	Unwatched bool
	// Diffed and Checked count the objects whose diff, and whose health, was not in Live.Diffs.
	Diffed, Checked int
}

// Item pairs a target with its live object. Either can be nil; a hook has no Target. Both are
// shared: copy one before changing it.
type Item struct {
	Key          api.Key
	Target, Live *unstructured.Unstructured
	// Twin is a hook that the source has under the same name. It is not run: the target stands in for it.
	Twin *unstructured.Unstructured
	// Modified means that applying the target would change the cluster.
	Modified bool
	// Prunable means live, with no target, owned, permitted and not a hook. Nothing is prunable in a
	// result that is Unknown, and a sync deletes nothing else.
	Prunable bool
	// Kept means Prunable, but left in place by a sync because of Helm's keep policy or Prune=false: on
	// the live object or, if that has no Prune option, in the Application's spec.
	Kept bool
	Hook bool
	// Field is the JSON pointer of the first field that differs. It never holds a value.
	Field string
	// Latent drift is of a kind that Argo CD does not report, in an object that Oars has never
	// applied, or lies in a generated value. It must not start a sync or be self-healed: it waits for
	// the next full sync.
	Latent bool
	// ManualOnly marks a target that another Application has taken over, or with a generated value that was
	// edited by hand or is lost. Its drift is Latent, and only a manual sync applies it.
	ManualOnly bool
	// StaleKeys are keys of a Secret's data that an earlier sync wrote as stringData and the manifest
	// no longer has. No apply would remove them, so a sync deletes them with a patch of its own.
	StaleKeys []string
}

// comparison is the state of one call of Compare.
type comparison struct {
	*Desired
	dryRun   ServerSideDryRunner
	verdicts verdictCache
	result   *Result
	entries  []entry
	// causes has one error for each failure. It is nil for a fault of the manifests.
	causes []error
}

// entry is one line of the result.
type entry struct {
	Item
	status api.ResourceStatus
	// inputs is zero until the diff or identity has needed it.
	inputs diffInputs
	// extraneous drift does not count for the Application.
	skipped, unknown, extraneous bool
}

// Compare sets the targets beside the live objects, and changes neither. The dry runner may be nil,
// but is best always given: it is used only for server-side diff, and for the differences in a
// server-side applied object that could be the server's defaults.
func (r *Rules) Compare(ctx context.Context, d *Desired, live Live, dryRun ServerSideDryRunner) *Result {
	c := &comparison{
		Desired: d, dryRun: dryRun, verdicts: verdictCache{store: live.Verdicts},
		result:  &Result{Desired: d, Conditions: slices.Clone(d.conditions)},
		entries: make([]entry, 0, len(d.targets)),
	}
	diffs := c.diffAll(ctx, live)
	for i, t := range d.targets {
		if t.problem != nil {
			c.fail(t.problem, t.cause)
		}
		if !t.role.hook {
			c.addTarget(ctx, t, live, diffs[i])
		} else if t.role.sync {
			c.result.Hooks = append(c.result.Hooks, t.object)
			if hook := live.Objects[t.key]; hook != nil && !t.forbidden {
				c.judgeVolatile(t, hook)
			}
		}
	}
	c.addUntargeted(live)
	c.reportUnknown(live)
	slices.SortFunc(c.entries, func(a, b entry) int { return a.Key.Compare(b.Key) })
	c.result.Err = failureOf(c.result.Conditions, c.causes)
	c.judgeHealth(live.Diffs)
	c.judgeSync()
	return c.result
}

// diffed is the outcome of one target's diff.
type diffed struct {
	difference
	err error
	// inputs is zero for a target that needed no diff.
	inputs diffInputs
}

// diffAll compares the targets that have a live object, side by side.
func (c *comparison) diffAll(ctx context.Context, live Live) []diffed {
	atOnce := parallel.Cores()
	if c.wantsServerSideDiff() || c.subject.App.Spec.Policy().SyncOptions.Has("ServerSideApply=true") {
		atOnce = parallelDryRuns
	}
	basis := c.basis()
	known := live.Diffs.recall(basis)
	var made atomic.Int64
	diffs := parallel.Map(atOnce, c.targets, func(_ int, t *target) (d diffed) {
		obj := live.Objects[t.key]
		if _, unread := live.Unknown[t.key]; obj == nil || unread || t.problem != nil || t.forbidden || t.role.hook || t.role.skipped {
			return d
		}
		d.inputs = inputsOf(t.object, obj)
		var recalled bool
		if d.difference, recalled = known[d.inputs]; !recalled {
			made.Add(1)
			d.difference, d.err = c.diff(ctx, t, obj)
		}
		return d
	})
	c.result.Diffed = int(made.Load())
	live.Diffs.keep(basis, diffs)
	c.verdicts.save(ctx)
	return diffs
}

func (c *comparison) addTarget(ctx context.Context, t *target, live Live, found diffed) {
	e := entry{Item: Item{Key: t.key, Target: t.object, Twin: t.twin}, inputs: found.inputs, skipped: t.role.skipped}
	_, unread := live.Unknown[t.key]
	e.unknown = t.problem != nil || unread && !t.forbidden
	if !e.unknown && !t.forbidden {
		e.Live = live.Objects[t.key]
	}
	e.status = c.statusOf(e.Item)
	e.status.SyncWave = wave(t.object)
	switch {
	case e.unknown:
		e.status.Status = api.SyncUnknown
	case e.skipped:
	case t.forbidden:
		e.Modified, e.status.Status = true, api.SyncUnknown
	case e.Live == nil:
		e.Modified, e.status.Status = true, api.OutOfSync
	default:
		e.status.Status = c.recordDiff(t, &e.Item, found)
	}
	if e.status.Status == api.Synced || e.status.Status == api.OutOfSync {
		if field, manual := c.judgeVolatile(t, e.Live); field != "" {
			e.status.Status, e.Field = api.OutOfSync, cmp.Or(e.Field, field)
			e.ManualOnly, e.Latent = manual, e.Latent || manual || !e.Modified
		}
	}
	if e.Live != nil && !e.skipped {
		c.judgeShared(ctx, &e.Item)
	}
	c.entries = append(c.entries, e)
}

func (c *comparison) recordDiff(t *target, item *Item, found diffed) api.SyncCode {
	if err := found.err; err != nil {
		c.fail(conditionf(api.ComparisonError, "Cannot compare %s: %v", t.key.Describe(), err), err)
		return api.SyncUnknown
	}
	if len(found.added) > 0 {
		c.report(addedFieldsWarning(t.key, found.added))
	}
	item.Modified, item.Field, item.Latent, item.StaleKeys = found.field != "", found.field, found.latent, found.staleKeys
	if item.Modified {
		return api.OutOfSync
	}
	c.result.Unwatched = c.result.Unwatched || found.unwatched
	return api.Synced
}

func (c *comparison) statusOf(item Item) api.ResourceStatus {
	key, app := item.Key, c.subject.App
	return api.ResourceStatus{
		Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, Hook: item.Hook,
		Version:                      cmp.Or(item.Live, item.Target).GroupVersionKind().Version,
		RequiresDeletionConfirmation: needsConfirmation(item.Target, app) || needsConfirmation(item.Live, app),
	}
}

// reportUnknown covers objects with no target too: any of them could be in need of pruning.
func (c *comparison) reportUnknown(live Live) {
	for _, key := range slices.SortedFunc(maps.Keys(live.Unknown), api.Key.Compare) {
		if err := live.Unknown[key]; c.rules.visible(c.subject, key) {
			c.fail(conditionf(api.ComparisonError, "Cannot read the live state of %s: %v", key.GroupKind(), err), err)
		}
	}
}

func (c *comparison) fail(condition *api.Condition, cause error) {
	c.causes = append(c.causes, cause)
	c.report(condition)
}

func (c *comparison) report(condition *api.Condition) {
	if !slices.Contains(c.result.Conditions, *condition) {
		c.result.Conditions = append(c.result.Conditions, *condition)
	}
}

func (c *comparison) judgeSync() {
	c.result.NamespaceMetadata = c.subject.App.NamespaceMetadataChanged()
	drift, latent := c.result.NamespaceMetadata, false
	c.result.Items = make([]Item, len(c.entries))
	c.result.Resources = make([]api.ResourceStatus, len(c.entries))
	for i, e := range c.entries {
		drift = drift || !e.Latent && (e.Modified || e.Prunable && !e.extraneous)
		latent = latent || e.Latent
		e.Prunable = e.Prunable && c.result.Err == nil
		e.Kept = e.Prunable && optionsFor(c.subject.App, nil, e.Live).Prune == syncopts.Keep
		c.result.Items[i], c.result.Resources[i] = e.Item, e.status
	}
	switch {
	case c.result.Err != nil:
		c.result.Sync = api.SyncUnknown
	case drift || latent:
		c.result.Sync, c.result.OnlyLatent = api.OutOfSync, !drift
	default:
		c.result.Sync = api.Synced
	}
}
