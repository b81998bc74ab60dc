package tasks

import (
	"cmp"
	"context"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/argocd/controller"
	"github.com/oars-cd/oars/internal/config/pause"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/queue"
)

// yieldLimit is the longest that an Application which is left to Argo CD waits for another look.
const yieldLimit = 30 * time.Minute

// fence is asked before every write, even in the middle of a step. It returns an error once the lease
// may be lost, and while Argo CD's own controller takes the Application too.
func (t *task) fence() error {
	if t.sharedWithArgoCD.Load() {
		if running := t.opts.ArgoCDController.Running(); running != "" {
			return running
		}
	}
	return t.claim.Fence()
}

// yieldToArgoCD parks the task with its causes. The scheduler triggers the Application when the other
// controller has stopped. The timer is for a worker that hears of that later than the scheduler.
func (t *task) yieldToArgoCD(running controller.Running) {
	t.next.timer = &queue.Next{
		After: min(max(t.now().Sub(t.causes.last()), time.Second), yieldLimit), Lane: queue.Resync, Reason: reason.Timer, Keep: true,
		For: "Argo CD's own controller to stop: " + string(running),
	}
}

// checkPause returns why nothing may be applied or deleted, or "". Not knowing counts as a pause.
func (t *task) checkPause(ctx context.Context) string {
	_, err := t.opts.Pauses.Check(ctx)
	if err != nil {
		t.log.Warn("nothing is applied until the pauses can be read", "error", err)
		t.next.add(queue.Next{After: quietWait, Lane: queue.Refresh, Reason: reason.Timer, For: "the pauses to be readable"})
		return "Oars cannot tell whether it is paused, since ConfigMap " + pause.ConfigMapName + " cannot be read"
	}
	if err := t.pausedNow(); err != nil {
		return err.Error()
	}
	return ""
}

// pausedNow returns the pause that covers the Application, as an error, or nil. It does no I/O.
func (t *task) pausedNow() error {
	scope := t.subject.Scope
	if p, ok := t.opts.Pauses.Current().Covering(scope.Cluster.Server, scope.Project.Name); ok {
		return p
	}
	return nil
}

// wasPaused reports whether a pause has covered the Application since it last acted. The status says
// so even if Redis has lost the trigger.
func (t *task) wasPaused() bool {
	stored := &t.writer.Stored.Status
	return t.causes.has(reason.PauseEnded) || pause.IsMessage(stored.Condition(api.SyncHeldWarning)) ||
		stored.OperationState.Active() && pause.IsMessage(stored.OperationState.Message)
}

// writing returns the context for changing the destination: as the project's service account, if it
// has one, and stopping at a pause that begins in the middle of a step.
func (t *task) writing(ctx context.Context, obeyPause bool) (context.Context, error) {
	user, err := t.subject.Scope.ServiceAccount(t.app, t.subject.Settings)
	if err != nil {
		return nil, failure.Invalid("", err)
	}
	if obeyPause {
		ctx = cluster.WithFence(ctx, func() error { return cmp.Or(t.pausedNow(), t.fence()) })
	}
	return cluster.WithImpersonation(ctx, user), nil
}
