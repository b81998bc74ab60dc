// Package plan decides what a sync or a cascading deletion does, and in which order. It does no I/O.
//
// A plan is built afresh for each step, from a comparison and the results saved so far, so any worker
// arrives at the same one, also for an operation that another worker or Argo CD began.
package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/argoproj/gitops-engine/pkg/sync/common"
	"github.com/argoproj/gitops-engine/pkg/sync/hook"
	"github.com/argoproj/gitops-engine/pkg/sync/syncwaves"
	"github.com/argoproj/gitops-engine/pkg/utils/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/syncopts"
	"github.com/oars-cd/oars/internal/kube/compare"
)

// Sync is what a plan is built from.
type Sync struct {
	// State has a sync operation and a pinned SyncResult.
	State *api.OperationState
	Items []compare.Item
	Hooks []*unstructured.Unstructured
	// Namespace is the destination's.
	Namespace string
	Attempt   Attempt
	// Mark puts the Application's tracking mark on a hook.
	Mark func(*unstructured.Unstructured)
	// SelfHeal leaves Latent drift alone.
	SelfHeal bool
}

// Plan is one attempt of a sync.
type Plan struct {
	// Tasks are those of the whole attempt, done or not: hooks as rendered, then objects as compared.
	Tasks []*Task
	// ordered holds the same tasks in the order in which they run.
	ordered []*Task
	// stamped holds the live hooks of this attempt.
	stamped []*Task
	op      *api.SyncOperation
	options syncopts.Options
}

// Task is one thing for a sync to do: apply an object, prune one, or run a hook in one phase.
type Task struct {
	// Item has no Target for a prune. For a hook, Target is named, marked and stamped.
	compare.Item
	// HookType is the phase that a hook asks for, and empty for any other task.
	HookType string
	// Phase and Wave say when the task runs, which need not be what its annotations ask for.
	Phase string
	Wave  int
	// ListedAs is the key of the task's result.
	ListedAs api.Key
}

// Object returns the target, or the live object of a prune.
func (t *Task) Object() *unstructured.Unstructured { return cmp.Or(t.Target, t.Live) }

// Version is the API version in which to address the object.
func (t *Task) Version() string { return t.Object().GroupVersionKind().Version }

// IsHook reports whether the task runs a hook.
func (t *Task) IsHook() bool { return t.HookType != "" }

// IsPrune reports whether the task deletes an object that has left the source.
func (t *Task) IsPrune() bool { return t.Target == nil }

// Result returns the task's line in the operation's state.
func (t *Task) Result(status common.ResultCode, phase api.Phase, message string) api.ResourceResult {
	return api.ResourceResult{
		Group: t.ListedAs.Group, Version: t.Version(), Kind: t.ListedAs.Kind, Namespace: t.ListedAs.Namespace, Name: t.ListedAs.Name,
		Status: string(status), Message: message, Images: kube.GetResourceImages(t.Object()),
		HookType: t.HookType, HookPhase: phase, SyncPhase: t.Phase,
	}
}

// Build lists and orders the tasks of an attempt.
func Build(s Sync) Plan {
	op := s.State.Operation.Sync
	p := Plan{op: op, options: syncopts.Parse(op.SyncOptions), Tasks: s.hookTasks(), stamped: s.stampedHooks()}
	hooks := map[api.Key]bool{}
	for _, t := range p.Tasks {
		hooks[t.Key] = true
	}
	begun := NewResults(s.State.SyncResult.Resources)
	for _, item := range s.Items {
		if hooks[item.Key] || !selects(op, item.Key) {
			continue
		}
		t := &Task{Item: item, Phase: common.SyncPhaseSync, ListedAs: item.Key}
		t.Wave = syncwaves.Wave(t.Object())
		if item.Twin != nil && slices.Contains(syncPhases(item.Twin), common.SyncPhasePreSync) {
			t.Phase, t.Wave = common.SyncPhasePreSync, syncwaves.Wave(item.Twin) // Other hooks count on it.
		}
		switch {
		case t.IsPrune() && item.Prunable && !s.ignoresDrift(item):
			p.Tasks = append(p.Tasks, t)
		case !t.IsPrune() && !hook.IsHook(item.Target) && !hook.Skip(item.Target):
			t.Target, t.ListedAs = withoutStaleKeys(item), s.listedKey(item.Key)
			_, found := begun.index[t.id()]
			if found && !IsDeferred(begun.Of(t)) || !s.ignoresDrift(item) && (found || !s.skipsInSync(item, p.options)) {
				p.Tasks = append(p.Tasks, t)
			}
		}
	}
	p.ordered = order(p.Tasks, p.options)
	return p
}

// selects reports whether an operation covers an object. Only a selective sync leaves any out.
func selects(op *api.SyncOperation, key api.Key) bool {
	return len(op.Resources) == 0 || slices.ContainsFunc(op.Resources, func(r api.SyncResource) bool { return names(r, key) })
}

func names(r api.SyncResource, key api.Key) bool {
	return r.Name == key.Name && r.Kind == key.Kind && r.Group == key.Group && (r.Namespace == "" || r.Namespace == key.Namespace)
}

// ignoresDrift reports whether an item's drift is not this sync's to mend.
func (s Sync) ignoresDrift(item compare.Item) bool {
	return s.SelfHeal && item.Latent || (s.SelfHeal || s.State.Operation.InitiatedBy.Automated) && item.ManualOnly
}

// skipsInSync applies ApplyOutOfSyncOnly. An object that an unsaved step applied is in sync too, but
// later waves must wait for its health.
func (s Sync) skipsInSync(item compare.Item, options syncopts.Options) bool {
	if !options.ApplyOutOfSyncOnly || item.Live == nil || item.Modified || item.ManualOnly {
		return false
	}
	for _, entry := range item.Live.GetManagedFields() {
		if entry.Manager == api.FieldManager && entry.Time != nil && !entry.Time.Time.Before(s.State.StartedAt.Truncate(time.Second)) {
			return false
		}
	}
	return true
}

// listedKey puts a cluster-scoped target in the destination namespace, as Argo CD's results do.
func (s Sync) listedKey(key api.Key) api.Key {
	key.Namespace = cmp.Or(key.Namespace, s.Namespace)
	return key
}

// withoutStaleKeys returns the target less the nulls that stand for a Secret's stale keys. Only a merge
// patch reads them as removals; any other write would store empty values.
func withoutStaleKeys(item compare.Item) *unstructured.Unstructured {
	if len(item.StaleKeys) == 0 {
		return item.Target
	}
	target := item.Target.DeepCopy()
	for _, key := range item.StaleKeys {
		unstructured.RemoveNestedField(target.Object, "data", key)
	}
	return target
}
