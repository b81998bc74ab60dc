package failure

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/manifests/source"
)

func TestClassSurvivesWrapping(t *testing.T) {
	ctx, down, refused := t.Context(), apierrors.NewServiceUnavailable("down"), apierrors.NewUnauthorized("who?")
	for name, c := range map[string]struct {
		err    error
		class  Class
		outage bool
	}{
		"a broken manifest":             {err: FromSource(ctx, errors.New("bad YAML")), class: Permanent},
		"a repository that is down":     {err: FromSource(ctx, &source.Unavailable{Err: down}), class: Transient},
		"a cluster that is down":        {err: FromCluster(ctx, down), class: Transient, outage: true},
		"a cluster that refuses":        {err: FromCluster(ctx, refused), class: Transient},
		"an object that gave no answer": {err: FromComparison(ctx, &compare.Result{Err: down}), class: Transient, outage: true},
		"an object that is forbidden":   {err: FromComparison(ctx, &compare.Result{Err: refused}), class: Permanent},
		"a changed Application":         {err: ErrConflict, class: Conflict},
		"an error that has no class":    {err: errors.New("Redis is down"), class: Transient},
	} {
		t.Run(name, func(t *testing.T) {
			wrapped := fmt.Errorf("syncing: %w", c.err)
			require.Equal(t, c.class, ClassOf(wrapped))
			classified, ok := errors.AsType[*Error](wrapped)
			require.Equal(t, c.outage, ok && classified.Outage)
		})
	}
}

func TestWaitsAndCancellationsAreNoFailures(t *testing.T) {
	require.Equal(t, &Wait{What: "a listing"}, FromSource(t.Context(), &source.Pending{What: "a listing"}))

	lost := errors.New("the lease is lost")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(lost)
	require.Equal(t, lost, FromSource(ctx, errors.New("killed")))
	require.Equal(t, lost, FromCluster(ctx, errors.New("cancelled")))
}

func TestAnErrorThatPassesIsShownIfItLasts(t *testing.T) {
	ctx, wait := t.Context(), &Wait{What: "a listing"}
	shown, ok := errors.AsType[*Error](Passing(ctx, apierrors.NewTooManyRequests("busy", 1)))
	require.True(t, ok)
	require.Equal(t, Transient, shown.Class)
	require.NotEmpty(t, shown.Condition)

	require.Same(t, wait, Passing(ctx, wait))
	for _, lasting := range []error{nil, apierrors.NewUnauthorized("who?"), FromSource(ctx, errors.New("bad YAML"))} {
		require.NoError(t, Passing(ctx, lasting))
	}
}
