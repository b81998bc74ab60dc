package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/argoproj/gitops-engine/pkg/sync/common"
	"github.com/argoproj/gitops-engine/pkg/sync/hook"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/plan"
)

// DeleteHooks takes one step of running the hooks of phase PreDelete or PostDelete, all at once. It is
// Done when all have succeeded. A hook that failed is deleted, for the next step to try again, and
// is reported as an error. Errors are otherwise as for Cascade.
func (a *Applier) DeleteHooks(ctx context.Context, target Target, phase string, hooks []*unstructured.Unstructured, live compare.Live) (Progress, error) {
	var skipped []api.Key
	progress, err := a.deletionStep(ctx, target, func(s *session) (string, error) {
		// PreDelete hooks take things down too, so they wait for the budget with the cascade.
		if phase == compare.PreDelete && s.App.Cascades() {
			if waiting := s.overBudget(ctx, s.managed(live)); waiting != "" {
				return waiting, nil
			}
		}
		s.secrets = slices.DeleteFunc(slices.AppendSeq(slices.Clone(hooks), maps.Values(live.Objects)),
			func(obj *unstructured.Unstructured) bool { return obj == nil || !api.KeyOf(obj).IsSecret() })
		var errs []error
		for _, rendered := range slices.SortedStableFunc(slices.Values(hooks), plan.StartOrder) {
			prepared := s.deletionAttempt().Hook(rendered, "app", phase, s.mark)
			if s.willCleanUp(phase) {
				plan.AddHookFinalizer(prepared)
			}
			err := s.runDeleteHook(ctx, phase, prepared, live)
			if lacksNamespace(err, prepared, hooks) {
				skipped = append(skipped, api.KeyOf(prepared))
				continue
			}
			if err != nil && !isWait(err) {
				err = fmt.Errorf("%s hook %s: %w", phase, api.KeyOf(prepared).Describe(), err)
			}
			errs = append(errs, err)
		}
		return summarize(errs)
	})
	progress.Skipped = skipped
	return progress, err
}

// lacksNamespace reports whether a hook was refused because its namespace is gone or going, and is not
// among the hooks. No later try could then succeed.
func lacksNamespace(err error, refused *unstructured.Unstructured, hooks []*unstructured.Unstructured) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil {
		return false
	}
	namespace := api.Key{Kind: "Namespace", Name: refused.GetNamespace()}
	gone := apierrors.IsNotFound(status) && status.ErrStatus.Details.Kind == "namespaces"
	return (gone || apierrors.HasStatusCause(status, corev1.NamespaceTerminatingCause)) &&
		!slices.ContainsFunc(hooks, func(other *unstructured.Unstructured) bool { return api.KeyOf(other) == namespace })
}

func (s *session) deletionAttempt() plan.Attempt {
	return plan.Attempt{App: s.App.UID, StartedAt: s.App.DeletionTimestamp.Time}
}

// willCleanUp reports whether CleanUpHooks is sure to come and release a phase's hooks. Only then are
// they held, which keeps a Job that deletes itself until a step has seen how it ended.
func (s *session) willCleanUp(phase string) bool {
	finalizer := api.FinalizerPostDelete
	if phase == compare.PreDelete {
		finalizer = api.FinalizerPreDelete
	}
	return slices.Contains(s.App.Finalizers, finalizer+api.CleanupSuffix)
}

// runDeleteHook returns nil once the hook has succeeded.
func (s *session) runDeleteHook(ctx context.Context, phase string, target *unstructured.Unstructured, compared compare.Live) error {
	ref, err := s.locate(ctx, api.KeyOf(target), target.GroupVersionKind().Version)
	if err == nil {
		err = s.permitted(ref)
	}
	if err != nil {
		return err
	}
	live, err := s.refresh(ctx, ref)
	if err != nil {
		return err
	}
	if live == nil || !s.runsForDeletion(live, phase) {
		if live, err = s.createDeleteHook(ctx, ref, target, live, compared.Objects[ref.key]); err != nil {
			return err
		}
	}
	switch result, message, err := plan.HookProgress(live, s.healthOf); {
	case err != nil || result == api.PhaseSucceeded:
		return err
	case result == api.PhaseRunning:
		return waitFor("completion of hook", ref.key)
	case terminating(live) && !hook.HasHookFinalizer(live):
		return waitFor("deletion of", ref.key)
	default:
		_, err := s.gate.Delete(ctx, plan.Deletion{Cause: plan.Hook, Live: live, Claimed: true})
		if isHeld(err) {
			return fmt.Errorf("failed, and cannot be tried again, since it is %v", err)
		}
		return errors.Join(fmt.Errorf("failed, and will be tried again: %s", message), err)
	}
}

// runsForDeletion reports whether a live hook was started for this deletion, by Oars or by Argo CD.
func (s *session) runsForDeletion(live *unstructured.Unstructured, phase string) bool {
	if stamp := plan.StampOf(live); stamp != "" {
		return stamp == s.deletionAttempt().Stamp(phase) && s.notForeign(live) == nil
	}
	return s.owns(live) && isDeleteHook(live, phase) && !live.GetCreationTimestamp().Time.Before(s.App.DeletionTimestamp.Time)
}

func (s *session) createDeleteHook(ctx context.Context, ref objectRef, target, earlier, compared *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if earlier != nil {
		if err := s.gate.DeleteNow(ctx, plan.Deletion{Cause: plan.Hook, Live: earlier, Claimed: sameObject(compared, earlier)}); isHeld(err) {
			return earlier, nil
		} else if err != nil {
			return nil, err
		}
	}
	_, err := s.writeOver(ctx, write{objectRef: ref, method: method{replace: true}, want: fixed(target)}, nil, true)
	if apierrors.IsAlreadyExists(err) {
		return nil, waitFor("completion of hook", ref.key)
	}
	created, _ := s.recorded(ref.key)
	return created, err
}

func isDeleteHook(obj *unstructured.Unstructured, phase string) bool {
	helmName := strings.ToLower(strings.Replace(phase, "Delete", "-delete", 1))
	return lists(obj, common.AnnotationKeyHook, phase) || lists(obj, "helm.sh/hook", helmName)
}

// CleanUpHooks takes one step of deleting the hooks of phase PreDelete or PostDelete whose policy,
// HookSucceeded or HookFailed, fits their combined result. The others stay, without the hook finalizer.
func (a *Applier) CleanUpHooks(ctx context.Context, target Target, phase string, live compare.Live) (Progress, error) {
	return a.deletionStep(ctx, target, func(s *session) (string, error) {
		hooks, combined, err := s.finishedDeleteHooks(ctx, phase, live)
		if err == nil {
			err = each(s, hooks, func(_ int, obj *unstructured.Unstructured) error { return s.releaseHook(ctx, obj) })
		}
		if err != nil || combined == api.PhaseRunning {
			return "", err
		}
		var due []plan.Deletion
		for _, obj := range hooks {
			if s.owns(obj) && isDeleteHook(obj, phase) && plan.DeletesHook(obj, phase, combined, combined) {
				due = append(due, plan.Deletion{Cause: plan.Hook, Live: obj})
			}
		}
		s.gate.Admit(due)
		return s.deleteAll(ctx, due)
	})
}

// finishedDeleteHooks reads a phase's hooks afresh, since a snapshot may still show one as running.
func (s *session) finishedDeleteHooks(ctx context.Context, phase string, live compare.Live) (hooks []*unstructured.Unstructured, combined api.Phase, err error) {
	combined = api.PhaseSucceeded
	for _, item := range s.managed(live) {
		if !isDeleteHook(item.Live, phase) {
			continue
		}
		ref, err := s.locateAnyVersion(ctx, item.Key, item.Live.GroupVersionKind().Version)
		if err != nil {
			return nil, "", err
		}
		obj, err := s.refresh(ctx, ref)
		if err != nil {
			return nil, "", err
		}
		if obj == nil {
			continue
		}
		result, _, err := plan.HookProgress(obj, s.healthOf)
		if err != nil {
			return nil, "", err
		}
		if result != api.PhaseSucceeded && combined != api.PhaseFailed {
			combined = result
		}
		hooks = append(hooks, obj)
	}
	return hooks, combined, nil
}
