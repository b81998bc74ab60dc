package watch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/oars-cd/oars/internal/wake"
)

const (
	firstPause = 250 * time.Millisecond
	lastPause  = 2 * time.Second
	// busyTries covers the seconds in which a restarted server answers, but only with "not yet".
	busyTries = 8
)

// retry repeats an attempt until the server answers it.
func (g *Guarded) retry(ctx context.Context, verb string, attempt func() error) error {
	var listed bool
	g.locked(func() { g.idle, g.stopped, listed = time.Time{}, ctx.Done(), !g.proven.IsZero() })
	busy := 0
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		err := attempt()
		if err == nil {
			return nil
		}
		// A server that has no streaming lists says so with one of these, and a plain list follows.
		if declined := apierrors.IsInvalid(err) || apierrors.IsBadRequest(err); !declined || !errors.As(err, new(streamingError)) {
			g.fail(fmt.Errorf("%s: %w", verb, stableError(err)))
		}
		if isBusy(err) {
			busy++
		}
		again := isUnanswered(err) || listed && isBusy(err) && busy < busyTries
		if !again || !wake.Sleep(ctx, wait.Jitter(pause, 0.5), nil) {
			g.waitOnConsumer(true)
			return err
		}
	}
}

// stableError drops the URL and the ports from a network error. They differ at each attempt, and the
// error can end up in a condition.
func stableError(err error) error {
	if socket := new(net.OpError); errors.As(err, &socket) {
		return socket.Err
	}
	if request := new(url.Error); errors.As(err, &request) {
		return request.Err
	}
	return err
}

// streamingError is the failure to start a streaming list.
type streamingError struct{ error }

func (e streamingError) Unwrap() error { return e.error }

func isUnanswered(err error) bool { return errors.As(err, new(net.Error)) }

func isBusy(err error) bool {
	return apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err)
}
