package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/reconcile/plan"
)

// gate is the only way to a DELETE request.
type gate struct {
	session *session
	rules   deletionRules
	guard   *guard.Guard
	// propagation holds a policy for each cause that is not to use Background.
	propagation map[plan.Cause]metav1.DeletionPropagation
	verdicts    map[deletionID]error
}

type deletionID struct {
	key   api.Key
	cause plan.Cause
}

// Admit judges a whole set of deletions, and must not run beside Delete.
func (g *gate) Admit(all []plan.Deletion) {
	g.verdicts = make(map[deletionID]error, len(all))
	for i, verdict := range g.rules.admit(all) {
		g.verdicts[deletionID{all[i].Key(), all[i].Cause}] = verdict
	}
}

const (
	// errCounting holds up the first Applications of what may turn out to be many.
	errCounting   = waitError("waiting a moment to see how many Applications are about to lose their workloads")
	errOverBudget = waitError("waiting for approval, since it is over the fleet's budget")
)

// Count puts the admitted deletions of one cause to the fleet's budget, and must not run beside Delete.
// items are all of the Application's. It returns how long those deletions must wait, if they only must wait.
func (g *gate) Count(ctx context.Context, cause plan.Cause, all []plan.Deletion, items []compare.Item) time.Duration {
	var doomed []*unstructured.Unstructured
	for _, d := range all {
		switch verdict := g.Verdict(d); {
		case d.Cause != cause:
		case verdict == nil && !g.rules.confirmed(cause, d.Live):
			doomed = append(doomed, d.Live)
		case cause == plan.Cascade && !isSkip(verdict):
			return 0 // A person confirms the whole cascade.
		}
	}
	admit := g.guard.AdmitPrune
	if cause == plan.Cascade {
		admit = g.guard.AdmitCascade
	}
	admission, err := admit(ctx, doomed, items)
	var verdict error
	switch {
	case err != nil:
		g.session.setVoid(err)
	case admission.Wait > 0:
		verdict = errCounting
	case cause == plan.Cascade && len(admission.Holds) > 0:
		verdict = errOverBudget
	}
	g.session.recordHolds(admission.Holds...)
	for _, obj := range doomed {
		g.verdicts[deletionID{api.KeyOf(obj), cause}] = verdict
	}
	return admission.Wait
}

// Verdict returns what Admit found. A deletion that it did not see, such as that of a hook created
// since, is admitted as a set of its own.
func (g *gate) Verdict(d plan.Deletion) error {
	if verdict, seen := g.verdicts[deletionID{d.Key(), d.Cause}]; seen {
		return verdict
	}
	return g.rules.admit([]plan.Deletion{d})[0]
}

// Delete reads an admitted object, and deletes that very version if the rules still allow it. It returns
// the object while finalizers hold it, and nil once it is gone. A verdict against it is the error.
func (g *gate) Delete(ctx context.Context, d plan.Deletion) (left *unstructured.Unstructured, err error) {
	if err := g.Verdict(d); err != nil {
		return nil, err
	}
	s := g.session
	ref, err := s.locateAnyVersion(ctx, d.Key(), d.Live.GroupVersionKind().Version)
	if errors.Is(err, errNotServed) {
		s.record(d.Key(), nil)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// A hook was permitted when it started, and must be stopped even if the project has changed since.
	if d.Cause != plan.Hook {
		if err := s.permitted(ref); err != nil {
			return nil, err
		}
	}
	tried := false
	defer func() {
		if err != nil && tried {
			g.withdraw(ctx, ref)
		}
	}()
	for try := 1; ; try++ {
		live, err := s.read(ctx, ref)
		if err != nil {
			return nil, err
		}
		if live != nil {
			if (d.Cause == plan.Prune || d.Cause == plan.Cascade) && !s.Rules.Selects(s.Cluster.Server, live) {
				s.record(ref.key, live)
				return nil, skipError("ignored (does not match the resource selector)")
			}
			if verdict := g.rules.confirm(d, live); verdict != nil {
				if isWait(verdict) {
					s.record(ref.key, live) // for the next comparison to see
				}
				return nil, verdict
			}
			if !g.rules.confirmed(d.Cause, live) {
				if hold, held := g.guard.Confirm(ctx, d.Cause, live); held {
					return nil, heldError{hold}
				}
			}
			tried = true
			live, err = g.deleteVersion(ctx, ref, live, d.Cause)
		}
		if err == nil {
			s.record(ref.key, live)
			return live, nil
		}
		if !outdated(err) || try == maxTries {
			return nil, fmt.Errorf("deleting %s: %w", ref.key.Describe(), err)
		}
	}
}

// DeleteNow is Delete for a caller that cannot go on while the object is there, which is a waitError.
func (g *gate) DeleteNow(ctx context.Context, d plan.Deletion) error {
	left, err := g.Delete(ctx, d)
	if left != nil {
		return waitFor("deletion of", d.Key())
	}
	return err
}

// Scale returns the guard's verdict on a write to a StatefulSet. Only a dry run can tell how many
// replicas a manifest that names none will leave.
func (g *gate) Scale(ctx context.Context, live *unstructured.Unstructured, r request) error {
	r.dryRun = true
	answer, err := g.session.send(ctx, r)
	if err != nil {
		return err
	}
	if hold, held := g.guard.ConfirmScale(live, answer.object); held {
		return heldError{hold}
	}
	return nil
}

func (g *gate) deleteVersion(ctx context.Context, ref objectRef, live *unstructured.Unstructured, cause plan.Cause) (*unstructured.Unstructured, error) {
	live, err := g.session.releaseVersion(ctx, ref, live)
	if err != nil || live == nil || terminating(live) {
		return live, err
	}
	if live, err = g.delegate(ctx, live, cause); err != nil {
		return nil, err
	}
	uid, version := live.GetUID(), live.GetResourceVersion()
	propagation := cmp.Or(g.propagation[cause], metav1.DeletePropagationBackground)
	answer, err := g.session.send(ctx, request{method: http.MethodDelete, objectRef: ref, about: []*unstructured.Unstructured{live}, body: metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions:     &metav1.Preconditions{UID: &uid, ResourceVersion: &version},
		PropagationPolicy: &propagation,
	}})
	if err != nil || !terminating(answer.object) {
		return nil, err // a Status, or the object as it last was
	}
	return g.session.remaining(ctx, ref, answer.object)
}

// remaining says what is left of an object after a reply. One that is terminating with no finalizer
// may be gone, or may be held some other way, as Pods and Namespaces are.
func (s *session) remaining(ctx context.Context, ref objectRef, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if terminating(obj) && len(obj.GetFinalizers()) == 0 {
		return s.read(ctx, ref)
	}
	return obj, nil
}

func outdated(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }
