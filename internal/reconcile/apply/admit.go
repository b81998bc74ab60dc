package apply

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/argoproj/gitops-engine/pkg/sync/hook"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/syncopts"
	"github.com/oars-cd/oars/internal/reconcile/plan"
)

var errNameTaken = errors.New("an object that the Application does not manage has the hook's name")

// deletionRules decides what may be deleted, and does no I/O. A verdict is nil to allow a deletion, a
// skipError, a waitError, or any other error to fail what needed it.
type deletionRules struct {
	owner
	app     types.UID
	options syncopts.Options
	// prune says that the operation asks for pruning.
	prune    bool
	approved bool
	// spare holds objects not to prune, each with the message to report.
	spare map[api.Key]string
}

// admit returns a verdict for each deletion, going by the objects as they were compared.
func (r deletionRules) admit(all []plan.Deletion) []error {
	verdicts := make([]error, len(all))
	for i, d := range all {
		verdicts[i] = r.protection(d.Cause, d.Live)
	}
	return verdicts
}

// confirm judges an admitted deletion again, by the object as the API server has it now.
func (r deletionRules) confirm(d plan.Deletion, live *unstructured.Unstructured) error {
	if d.Cause == plan.Prune || d.Cause == plan.Cascade {
		owned := r.owns(live) || d.Cause == plan.Cascade && r.tracker.OwnedByEarlierMethod(r.instance, live) && !r.owns(d.Live)
		if !owned || d.Cause == plan.Prune && hook.IsHook(live) {
			return skipError("ignored (no longer managed by this application)")
		}
		verdict := r.protection(d.Cause, live)
		if verdict == nil && d.Key().IsSecret() && !reflect.DeepEqual(live.Object["data"], d.Live.Object["data"]) {
			// Whether Git can bring a Secret back was judged by the values that were compared.
			return waitFor("a new comparison of", d.Key())
		}
		return verdict
	}
	if live.GetUID() != d.Live.GetUID() || plan.StampOf(live) != plan.StampOf(d.Live) {
		return waitFor("a new comparison of", d.Key())
	}
	if err := r.notForeign(live); err != nil || d.Claimed || r.owns(live) {
		return err
	}
	return errNameTaken
}

// protection applies what the operation and the object's own options say against a deletion.
func (r deletionRules) protection(cause plan.Cause, live *unstructured.Unstructured) error {
	key, options := api.KeyOf(live), r.options.For(nil, live)
	unapproved := !r.approved && !terminating(live)
	switch cause {
	case plan.Prune:
		switch message, spared := r.spare[key]; {
		case spared:
			return skipError(message)
		case !r.prune:
			return skipError("ignored (requires pruning)")
		case options.Prune == syncopts.Keep:
			return skipError("ignored (no prune)")
		case options.Prune == syncopts.Confirm && unapproved:
			return waitError(fmt.Sprintf("Waiting for pruning confirmation of %s/%s/%s", live.GetAPIVersion(), key.Kind, key.Name))
		}
	case plan.Cascade:
		switch {
		case plan.IsCRD(key), live.GetUID() == r.app, options.Delete == syncopts.Keep:
			return skipError("outlives the Application")
		case options.NeedsConfirmation() && unapproved:
			return waitFor("approval to delete", key)
		}
	}
	return nil
}

// confirmed reports whether an object asks for confirmation of its deletion, and a person has given it.
func (r deletionRules) confirmed(cause plan.Cause, live *unstructured.Unstructured) bool {
	options := r.options.For(nil, live)
	return r.approved && (cause == plan.Prune && options.Prune == syncopts.Confirm || cause == plan.Cascade && options.NeedsConfirmation())
}

// lists reports whether an annotation that is a comma list has an item.
func lists(obj *unstructured.Unstructured, name, item string) bool {
	return slices.ContainsFunc(strings.Split(annotation(obj, name), ","), func(listed string) bool { return strings.TrimSpace(listed) == item })
}

func terminating(obj *unstructured.Unstructured) bool { return obj.GetDeletionTimestamp() != nil }
