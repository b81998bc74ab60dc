// Package requests writes on an Application what a person asks of the workers, for the oars command and the
// dashboard. Each request changes the Application that it is given and says what it did, or refuses.
package requests

import (
	"cmp"
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/oars-cd/oars/internal/api"
)

// ErrNoOperation is the answer of Terminate for an Application that has nothing to end.
var ErrNoOperation = errors.New("it has no operation to terminate")

// Send stores a request, and returns the Application as it was stored and what the request said. It decides
// again on each conflict, so it never overwrites an operation that began meanwhile.
func Send(ctx context.Context, client *api.Client, stored *api.Application, ask func(*api.Application) (string, error)) (asked *api.Application, said string, err error) {
	backoff := wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 1}
	err = retry.RetryOnConflict(backoff, func() (err error) {
		if asked != nil {
			if stored, err = client.Get(ctx, stored.Namespace, stored.Name); err != nil {
				return err
			}
		}
		asked = stored.DeepCopy()
		if said, err = ask(asked); err != nil {
			return err
		}
		_, err = client.Write(ctx, stored, asked)
		return err
	})
	return asked, said, err
}

// Refresh asks for a comparison, and if hard for a new render. It asks the same of the source hydrator.
func Refresh(app *api.Application, hard bool) (string, error) {
	how := api.RefreshNormal
	if hard || app.Annotations[api.AnnotationRefresh] == api.RefreshHard {
		how = api.RefreshHard
	}
	metav1.SetMetaDataAnnotation(&app.ObjectMeta, api.AnnotationRefresh, how)
	if app.Spec.SourceHydrator != nil && app.Annotations[api.AnnotationHydrate] != api.RefreshHard {
		metav1.SetMetaDataAnnotation(&app.ObjectMeta, api.AnnotationHydrate, how)
	}
	return "refresh requested", nil
}

// Sync starts a sync in a user's name, with the sync options and retry of the spec.
func Sync(app *api.Application, sync api.SyncOperation, user string, info ...api.NameValue) (string, error) {
	switch {
	case app.Unreadable != "":
		return "", errors.New(app.Unreadable)
	case app.DeletionTimestamp != nil:
		return "", errors.New("it is being deleted")
	case app.Operation != nil || app.Status.OperationState.Active():
		return "", errors.New("it already has an operation: wait for that, or end it with `oars terminate`")
	}
	policy := app.Spec.Policy()
	sync.SyncOptions = policy.SyncOptions
	app.Operation = &api.Operation{Sync: &sync, InitiatedBy: api.Initiator{Username: user}, Info: info, Retry: *cmp.Or(policy.Retry, new(api.Retry))}
	if sync.DryRun {
		return "dry run requested", nil
	}
	return "sync requested", nil
}

// Terminate ends a running sync, or withdraws one that has not begun.
func Terminate(app *api.Application) (string, error) {
	switch state := app.Status.OperationState; {
	case state.Active():
		state.Phase = api.PhaseTerminating
		return "termination requested", nil
	case app.Operation != nil:
		app.Operation = nil
		return "operation withdrawn", nil
	}
	return "", ErrNoOperation
}
