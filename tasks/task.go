package tasks

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/argocd/controller"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/reconcile/status"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/queue"
)

var errGone = errors.New("the Application is gone, or is not Oars' to run")

// strayLimit is after how many tries, about an hour's worth, a task that no worker is configured for
// is dropped.
const strayLimit = 60

// task is one turn of work on one Application.
type task struct {
	*Worker
	claim  *queue.Task
	causes causes
	log    *slog.Logger

	// These are set by read and validate. app is the writer's, and the subject's.
	writer  *status.Writer
	app     *api.Application
	subject *evaluate.Subject
	// invalid says why the Application cannot be acted on. The subject then has no cluster.
	invalid *failure.Error
	// pause says why nothing may be applied or deleted, or is empty.
	pause string
	// askedAt stands in for the time of a request whose trigger has not arrived. It is on the clock of
	// the listings, and stays the same while the Application is parked.
	askedAt time.Time
	// sharedWithArgoCD says that Argo CD's own controller would take the Application too.
	sharedWithArgoCD atomic.Bool
	// takers holds what the task has read of the Applications that have taken its objects, by ID.
	takers map[string]taker

	// These are what the task leaves behind, besides the status.
	ui        uiWriter
	next      schedule
	endedWave bool
	memo      memo
	seen      map[string]string
}

func (w *Worker) newTask(claim *queue.Task) *task {
	t := &task{Worker: w, claim: claim, causes: claim.Causes, log: w.opts.Logger.With("app", claim.App), takers: map[string]taker{}, seen: map[string]string{}}
	t.memo, t.ui = readMemo(claim.Memo, w.now()), uiWriter{Worker: w, fence: t.fence, log: t.log}
	return t
}

// run reads the Application and does whatever is due.
func (t *task) run(ctx context.Context) (err error) {
	defer func(ctx context.Context) { t.finishUI(ctx, err) }(ctx)
	if t.causes.only(reason.Show) && t.ui.stillDown(ctx) {
		return nil
	}
	if wait := t.loopDelay(); wait > 0 {
		t.next.add(queue.Next{After: wait, Lane: queue.Resync, Reason: reason.Timer, For: "a loop of status writes to calm down", Keep: true})
		return nil
	}
	began := t.now()
	if err := t.read(ctx); err != nil {
		return err
	}
	t.dropUnusedDelegations()
	if err := t.validate(ctx); err != nil {
		return err
	}
	ctx = cluster.WithObserver(ctx, t.metrics.Requests(t.app))
	defer func() { t.metrics.Reconciled(t.app, t.subject.Scope.Cluster.Server, t.now().Sub(began)) }()
	if err := t.warnOfCrashes(ctx); err != nil {
		return err
	}
	ctx, leave, err := t.enterCluster(ctx)
	if err == nil {
		defer leave()
		err = t.dispatch(ctx)
	}
	return t.handleError(ctx, err)
}

func (t *task) dispatch(ctx context.Context) error {
	switch {
	case t.app.Operation != nil || t.state().Active():
		return t.sync(ctx)
	case t.app.DeletionTimestamp != nil:
		return t.delete(ctx)
	case t.onlyTreeChanged():
		return t.refreshTree(ctx)
	}
	return t.refresh(ctx)
}

// result tells the queue how the task ended.
func (t *task) result(err error) queue.Result {
	var running controller.Running
	switch {
	case err == nil:
	case errors.Is(err, errGone):
		return queue.Result{Forget: true}
	case errors.As(t.fence(), &running), errors.As(err, &running):
		t.yieldToArgoCD(running)
		err = nil
	case failure.ClassOf(err) == failure.Conflict:
		t.next.add(queue.Next{Lane: t.claim.Lane, Reason: reason.Resume, Keep: true})
		err = nil
	}
	if err == nil && !t.next.parked {
		t.memo.WaitingSince = time.Time{}
	}
	if timer := t.next.timer; timer != nil && t.endedWave {
		// The pause between waves began with the wave's end, not with this task's.
		timer.After = max(timer.After-t.now().Sub(t.memo.WaveEnded), 0)
	}
	return queue.Result{Err: err, Next: t.next.timer, Seen: t.seen, Memo: t.memo.String()}
}

// step begins a step of the task that handles some number of objects.
func (t *task) step(name, server string, objects int) {
	const perObject = 100 * time.Millisecond
	limit := t.opts.StepLimit + time.Duration(objects)*perObject
	if name == evaluate.StepRender {
		limit += t.opts.RenderLimit
	}
	t.claim.Step(name, server, limit)
}

func (t *task) state() *api.OperationState { return t.app.Status.OperationState }
