package tasks

import (
	"context"
	"errors"
	"slices"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/kube/events"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/guard"
)

// recordHolds stores the holds that a step has found.
func (t *task) recordHolds(found []guard.Hold) {
	guard.SetHolds(t.app, guard.With(t.app, found), t.now())
}

// reviewHolds ends the holds whose deletion is no longer called for by the version that the Application
// is kept at.
func (t *task) reviewHolds(e *evaluate.Evaluation) {
	guard.SetHolds(t.app, guard.Standing(t.app, t.subject.Scope.Project, e.Result), t.now())
}

// withoutHeld leaves out the objects that a sync will hold again, so that it awaits no handover for them.
// A whole sync may find that another, such as a Namespace, is no longer data.
func (t *task) withoutHeld(keys []api.Key, e *evaluate.Evaluation, sync *api.SyncOperation) []api.Key {
	held := map[api.Key]bool{}
	for _, item := range guard.Items(guard.WithAnswer(guard.Holds(t.app), ""), e.Result.Items) {
		held[item.Key] = len(sync.Resources) > 0 || t.subject.Settings.Guard.StoresData(item.Key.Group, item.Key.Kind, t.subject.Cluster.Server)
	}
	return slices.DeleteFunc(keys, func(key api.Key) bool { return held[key] })
}

// leaveKept carries out `oars keep`, and reports whether the live state may have changed. Until it
// succeeds the holds stand, and nothing deletes their objects.
func (t *task) leaveKept(ctx context.Context, e *evaluate.Evaluation) bool {
	kept := guard.Items(guard.WithAnswer(guard.Holds(t.app), guard.Kept), e.Result.Items)
	kept = slices.DeleteFunc(kept, func(item compare.Item) bool { return !item.Prunable })
	if len(kept) == 0 {
		return false
	}
	keepCtx, err := t.writing(ctx, true)
	if err == nil {
		written, keepErr := t.opts.Applier.Keep(keepCtx, t.evaluator.Target(t.subject), kept)
		err = errors.Join(keepErr, t.recordWrites(ctx, e.Live, written))
	}
	if err != nil {
		t.log.Warn("an object that is to be kept still has its tracking mark", "error", err)
		t.stepAgain(stepEvery, "another try at keeping an object")
	}
	return true
}

// recordDeletionHolds is recordHolds for a step of the deletion. The holds of prunes end with the
// Application, and data that the step has left needs no answer.
func (t *task) recordDeletionHolds(found []guard.Hold, done bool) {
	var waiting []guard.Hold
	for _, hold := range found {
		if hold.Reason == guard.Cascade {
			waiting = append(waiting, hold)
		} else if done {
			t.opts.Events.Warning(t.app, events.DataKept, hold.Object+" is left in place, since "+hold.Why+". An Application that wants it will adopt it.")
		}
	}
	t.recordHolds(waiting)
	if len(waiting) > 0 {
		// Argo CD's UI then offers its button to confirm the deletion.
		for i := range t.app.Status.Resources {
			t.app.Status.Resources[i].RequiresDeletionConfirmation = true
		}
	}
}

// dropUnusedDelegations removes what a parent wrote for a delete that has not landed. The write fails if it lands
// after all, and the merge then keeps the annotations.
func (t *task) dropUnusedDelegations() {
	for _, annotation := range guard.UnusedDelegations(t.app) {
		delete(t.app.Annotations, annotation)
	}
}

// dropApprovalOfStandingSet removes an approval that was for the deletion of the Application's ApplicationSet, if
// that still stands: the Application has then been deleted for some other reason.
func (t *task) dropApprovalOfStandingSet(ctx context.Context) error {
	set, approved := guard.ApprovedWithSet(t.app)
	if !approved {
		return nil
	}
	stands, err := t.opts.Applications.SetStands(ctx, t.app.Namespace, set)
	if stands {
		delete(t.app.Annotations, api.AnnotationCascadeApproved)
	}
	return err
}

// endPruneHolds is for an Application that is being deleted, whose cascade is judged afresh.
func (t *task) endPruneHolds() {
	guard.SetHolds(t.app, slices.DeleteFunc(guard.Holds(t.app), func(h guard.Hold) bool { return h.Reason != guard.Cascade && h.Answer != guard.Kept }), t.now())
}

// spendApprovals withdraws the approvals that an operation was begun for. Whatever it failed to delete
// is then held again, rather than tried for ever.
func (t *task) spendApprovals(release api.Operation) {
	holds := guard.Holds(t.app)
	for i, hold := range holds {
		if hold.Answer == guard.Approved && slices.ContainsFunc(release.Sync.Resources, func(r api.SyncResource) bool {
			return api.Key{Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}.Describe() == hold.Object
		}) {
			holds[i].Answer = ""
		}
	}
	guard.SetHolds(t.app, holds, t.now())
}
