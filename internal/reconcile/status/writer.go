package status

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/reconcile/failure"
)

// conflictLimit bounds the merges of one write. The task then fails, and is retried with back-off.
const conflictLimit = 30

// Writer holds one task's copy of an Application, and stores its changes.
type Writer struct {
	// App is the Application as the next write will leave it. The pointer never changes.
	App *api.Application
	// Stored is the Application as the API server last had it.
	Stored *api.Application

	options WriterOptions
	request string
	found   *api.Application
}

// WriterOptions holds what a Writer is made of.
type WriterOptions struct {
	Client *api.Client
	Clock  clock.PassiveClock
	// Refusals, if not nil, keeps a status that is too large from being sent again.
	Refusals *Refusals
	// Reread reads the Application again after a conflict.
	Reread func(context.Context) (*api.Application, error)
	// OnWrite is told of each write that has landed.
	OnWrite func(before, after *api.Application)
}

// NewWriter returns a Writer for an Application that has just been read.
func NewWriter(stored *api.Application, options WriterOptions) *Writer {
	return &Writer{App: stored.DeepCopy(), Stored: stored, options: options, request: stored.RefreshRequest(), found: stored}
}

// Found returns the Application as the task first read it.
func (w *Writer) Found() *api.Application { return w.found }

// Request returns the refresh annotation as the task found it, until it has been answered.
func (w *Writer) Request() string { return w.request }

// AnswerRequest removes the refresh annotation, unless it has come, or been renewed, since the task began.
func (w *Writer) AnswerRequest() {
	if w.request != "" && w.App.SameRefreshRequest(w.found) {
		w.App.ClearRefreshRequest()
	}
	w.request = ""
}

// MarkReconciled moves reconciledAt, which others read as "the status reflects Git as of this time".
// A comparison with the latest revision also answers a refresh request. The time does not move alone,
// or an Application at rest would be written.
func (w *Writer) MarkReconciled(latest bool) {
	status := &w.App.Status
	w.options.Client.TrimToCRD(status)
	due := status.ReconciledAt == nil
	if state := status.OperationState; !due && state != nil && state.Phase.Finished() && state.FinishedAt != nil {
		// Notifications and "argocd app wait" hold back until it has passed the end of the operation.
		due = status.ReconciledAt.Before(state.FinishedAt)
	}
	if latest && w.request != "" {
		w.AnswerRequest()
		due = true
	}
	if due || latest && !api.SameStatus(w.Stored.Status, *status) {
		status.ReconciledAt = api.Stamp(w.options.Clock.Now())
	}
}

// Write stores what has changed in App. On a conflict it reads again and merges, without repeating the
// work. If the work is outdated, or was stored but the spec has moved on, it returns failure.ErrConflict.
func (w *Writer) Write(ctx context.Context) error {
	redactURLs(&w.App.Status)
	spec := w.Stored.Spec
	for range conflictLimit {
		err := w.writeTrimmed(ctx)
		switch {
		case err == nil && !api.Same(spec, w.Stored.Spec):
			return failure.ErrConflict
		case err == nil:
			return nil
		case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
			return fmt.Errorf("writing the status: %w", err)
		}
		theirs, err := w.options.Reread(ctx)
		if err != nil {
			return err
		}
		merged, ok := merge(w.Stored, w.App, theirs, w.options.Clock.Now())
		if !ok {
			return failure.ErrConflict
		}
		w.Stored, *w.App = theirs, *merged
	}
	return fmt.Errorf("writing the status: something else changed the Application %d times in a row", conflictLimit)
}

// writeTrimmed sends the status whole or, if the API server finds it too large, with less and less detail.
func (w *Writer) writeTrimmed(ctx context.Context) error {
	for level := 0; ; level++ {
		now := w.options.Clock.Now()
		next := trimmed(w.App, level, now)
		// Only the API server's own refusal leads to a cut that the stored status does not have.
		if level < cutsIn(&w.Stored.Status) && w.options.Refusals.cover(next, now) {
			continue
		}
		wrote, err := w.options.Client.Write(ctx, w.Stored, next)
		if cluster.TooLarge(err) && level < lastTrim {
			w.options.Refusals.add(next, now)
			continue
		}
		if err != nil || !wrote {
			return err
		}
		w.options.OnWrite(w.Stored, next)
		w.Stored, w.App.ResourceVersion = next.DeepCopy(), next.ResourceVersion
		if w.App.Status.OperationState.Active() && !next.Status.OperationState.Active() {
			// Trimming had to end the operation. The task that follows releases its hooks.
			*w.App = *next
			return failure.ErrConflict
		}
		return nil
	}
}

// redactURLs takes credentials out of the messages that can repeat a URL of the spec or of the settings.
func redactURLs(status *api.Status) {
	for i := range status.Conditions {
		status.Conditions[i].Message = redact.URLs(status.Conditions[i].Message)
	}
	if state := status.OperationState; state != nil {
		state.Message = redact.URLs(state.Message)
	}
}
