package apply

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"

	"github.com/argoproj/gitops-engine/pkg/sync/common"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/config/syncopts"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/plan"
)

func (s *step) applyTask(ctx context.Context, t *plan.Task) (string, error) {
	ref, err := s.locateTask(ctx, t)
	if err != nil {
		return "", err
	}
	w := s.writeFor(t, ref)
	if err := s.awaitSchema(ctx, t, w); err != nil {
		return "", err
	}
	if t.Live == nil && w.serverSide && s.comparison.Desired.Generates(t.Key) {
		// A create fails if the object exists after all, but a server-side apply would overwrite its values.
		if w.compared, err = s.refresh(ctx, ref); err != nil {
			return "", err
		}
	}
	if w.replace && t.Live != nil && s.holdsGeneratedValues(t, t.Live) {
		w.force = false
	}
	if len(t.StaleKeys) > 0 && !w.replace {
		switch live, err := s.dropStaleKeys(ctx, w, t.StaleKeys); {
		case err == nil:
			w.compared = live
		case apierrors.IsInvalid(err) && w.force:
			return s.recreate(ctx, w, "configured")
		case !outdated(err):
			return "", err
		}
	}
	return s.apply(ctx, w)
}

// dropStaleKeys removes from a Secret the keys that no apply would. It comes before the apply, which
// erases the record by which they were found.
func (s *session) dropStaleKeys(ctx context.Context, w write, keys []string) (*unstructured.Unstructured, error) {
	data := map[string]any{}
	for _, key := range keys {
		data[key] = nil
	}
	r := w.request(http.MethodPatch, map[string]any{"data": data, "metadata": map[string]any{"uid": w.compared.GetUID()}}, w.compared)
	r.contentType = string(types.MergePatchType)
	answer, err := s.send(ctx, r)
	if err == nil {
		s.record(w.key, answer.object)
	}
	return answer.object, err
}

func (s *step) writeFor(t *plan.Task, ref objectRef) write {
	w := write{objectRef: ref, method: s.methodFor(t), compared: t.Live, want: fixed(t.Target)}
	desired, respect := s.comparison.Desired, s.options.RespectIgnoreDifferences && !t.IsHook()
	w.borrows, w.accepts = respect || desired.Generates(t.Key) || compare.IsAggregated(t.Target), t.ManualOnly
	w.want = func(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if live == nil {
			return t.Target, nil
		}
		if s.options.FailOnSharedResource && !t.IsHook() {
			if err := s.notForeign(live); err != nil {
				return nil, errors.New("Shared resource found: " + err.Error())
			}
		}
		takenMeanwhile := !t.IsHook() && t.Live != nil && s.owns(t.Live) && s.notForeign(live) != nil
		if takenMeanwhile || desired.Overwrites(t.Item, live) {
			return nil, waitFor("a new comparison of", t.Key)
		}
		target := compare.WithGatheredRules(t.Target, live)
		if !respect {
			return target, nil
		}
		return desired.Respect(compare.Item{Key: t.Key, Target: target, Live: live}), nil
	}
	// A sync also resets the ignored fields that it does not keep.
	w.same = func() bool {
		return !t.IsHook() && !t.Modified && (respect || reflect.DeepEqual(desired.Respect(t.Item), t.Target))
	}
	return w
}

func (s *step) methodFor(t *plan.Task) method {
	options := s.options.For(t.Target, t.Live)
	by := s.Rules.Method(options, t.Target)
	m := method{
		replace: by == syncopts.Replace, serverSide: by == syncopts.ServerSide,
		// Argo CD's manual has a partial manifest applied with Validate=false.
		shared: s.options.SkipMigration || options.SkipValidation,
		force:  s.plan.Forces(t), dryRun: s.op.DryRun, validation: metav1.FieldValidationWarn,
	}
	if options.SkipValidation {
		m.validation = metav1.FieldValidationIgnore
	}
	// A manager that is named is taken over from even with Validate=false.
	if named := s.App.Annotations[annotationMigrationManager]; !m.shared || named != "" && !s.options.SkipMigration {
		m.migrateFrom = cmp.Or(named, common.DefaultClientSideApplyMigrationManager)
	}
	return m
}
