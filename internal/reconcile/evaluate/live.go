package evaluate

import (
	"context"
	"fmt"
	"slices"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/reconcile/plan"
	"github.com/oars-cd/oars/statecache"
)

// Discover fills in the subject's Discovery, unless it has one.
func (e *Evaluator) Discover(ctx context.Context, s *Subject) (err error) {
	if s.Discovery != nil {
		return nil
	}
	s.step("discover", s.Cluster.Server, 0)
	if s.Discovery, err = e.Live.Discovery(ctx, s.Cluster); err != nil {
		return failure.FromCluster(ctx, fmt.Errorf("discovering the kinds of cluster %s: %w", s.Cluster.Server, err))
	}
	return nil
}

// Load returns the live objects under the targets' keys, and those that are marked for the Application.
// With nil it leaves the keys that the mirror follows as they are.
func (e *Evaluator) Load(ctx context.Context, s *Subject, desired *compare.Desired) (*statecache.Slice, error) {
	return e.load(ctx, s, statecache.Request{Targets: targetsOf(desired)})
}

func targetsOf(desired *compare.Desired) (targets []statecache.Target) {
	if desired != nil {
		keys := desired.Keys()
		targets = slices.Grow(targets, len(keys))
		for _, key := range keys {
			targets = append(targets, statecache.Target{Key: key, Version: desired.Version(key)})
		}
	}
	return targets
}

// LoadTree returns the objects that the status lists, for their tree and summary alone.
func (e *Evaluator) LoadTree(ctx context.Context, s *Subject) (*statecache.Slice, error) {
	request := statecache.Request{Passive: true}
	for _, target := range listedTargets(s) {
		request.Targets = append(request.Targets, statecache.Target{Key: target.Key})
	}
	return e.load(ctx, s, request)
}

// WithoutSource judges the objects that the status lists, for the time when the source cannot be
// rendered. Only the health in its Result means anything.
func (e *Evaluator) WithoutSource(ctx context.Context, s *Subject) (*Evaluation, error) {
	live, err := e.load(ctx, s, statecache.Request{Targets: listedTargets(s)})
	if err != nil {
		return nil, err
	}
	nothing, err := s.Rules.Prepare(s.compared(), nil, nil)
	if err != nil {
		return nil, failure.Invalid(api.ComparisonError, err)
	}
	return &Evaluation{Live: live, Result: s.Rules.Compare(ctx, nothing, live.Live, nil)}, nil
}

func listedTargets(s *Subject) (targets []statecache.Target) {
	for _, resource := range s.App.Status.Resources {
		if s.Permits(resource.Key()) {
			targets = append(targets, statecache.Target{Key: resource.Key(), Version: resource.Version})
		}
	}
	return targets
}

// load fills in the rest of the request.
func (e *Evaluator) load(ctx context.Context, s *Subject, request statecache.Request) (*statecache.Slice, error) {
	if err := e.Discover(ctx, s); err != nil {
		return nil, err
	}
	if !request.Passive {
		request.Inventory, request.Passive = inventory(s), s.passive
	}
	request.App, request.Instance, request.Nodes = s.App.ID(), s.Instance(), s.Nodes
	request.Cluster, request.Discovery, request.Rules = s.Cluster, s.Discovery, s.Rules
	s.step("load", s.Cluster.Server, len(request.Targets)+len(request.Inventory))
	slice, err := e.Live.Load(ctx, request)
	if err != nil {
		return nil, failure.FromCluster(ctx, fmt.Errorf("reading the live state of cluster %s: %w", s.Cluster.Server, err))
	}
	return slice, nil
}

// inventory lists the objects that the status says the Application has or is creating.
func inventory(s *Subject) (keys []api.Key) {
	keys = slices.Grow(keys, len(s.App.Status.Resources))
	for _, resource := range s.App.Status.Resources {
		if s.Permits(resource.Key()) {
			keys = append(keys, resource.Key())
		}
	}
	if state := s.App.Status.OperationState; state.Active() && state.SyncResult != nil {
		for _, result := range state.SyncResult.Resources {
			if result.HookType != "" {
				keys = append(keys, s.keyOf(result))
			}
		}
	}
	return keys
}

// HookRunning reports whether a hook that the operation lists as running still is, or may be.
func (s *Subject) HookRunning(live compare.Live) bool {
	return slices.ContainsFunc(s.App.Status.OperationState.SyncResult.Resources, func(result api.ResourceResult) bool {
		if !plan.IsRunningHook(result) {
			return false
		}
		key := s.keyOf(result)
		phase, _, _ := plan.HookProgress(live.Objects[key], s.Rules.Health.Of) // One that cannot be judged fails its sync.
		return phase == api.PhaseRunning || live.Unknown[key] != nil
	})
}

// keyOf returns the key of a result's live object. A result lists a cluster-scoped object in the
// destination namespace.
func (s *Subject) keyOf(result api.ResourceResult) api.Key {
	key := result.Key()
	if kind, ok := s.Discovery.Preferred(key.GroupKind()); ok && !kind.Namespaced {
		key.Namespace = ""
	}
	return key
}
