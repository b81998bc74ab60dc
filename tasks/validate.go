package tasks

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/store/reason"
)

const (
	// staleSettings is how old the settings may be while their watches are down.
	staleSettings = 30 * time.Second
	// crashesToReport is how many workers an Application must lose in a row to be suspected.
	crashesToReport = 3
)

// validate finds the Application's project and cluster, or notes in t.invalid why it cannot run.
func (t *task) validate(ctx context.Context) error {
	since := t.causes.at(reason.Settings)
	if floor := t.now().Add(-staleSettings); t.opts.Settings.Fresh() != nil && since.Before(floor) {
		since = floor
	}
	if err := t.validateSince(ctx, since); err != nil {
		return err
	}
	if t.invalid != nil && t.app.Status.Condition(t.invalid.Condition) != t.invalid.Error() {
		// The project or the Secret may have been created a moment before the Application.
		if err := t.validateSince(ctx, t.causes.last()); err != nil {
			return err
		}
	}
	if c, err := t.subject.Settings.Cluster(t.app.Spec.Destination); err == nil && c.Skipped {
		return errGone
	}
	return nil
}

func (t *task) validateSince(ctx context.Context, since time.Time) (err error) {
	current := t.opts.Settings.Current()
	if !since.IsZero() {
		if current, err = t.opts.Settings.Since(ctx, since); err != nil {
			return fmt.Errorf("reading the settings: %w", err)
		}
	}
	t.subject = &evaluate.Subject{App: t.app, Settings: current, Rerender: t.rerender(), Nodes: t.opts.UICache != nil, WantedBy: t.wantedBy, OnStep: t.step}
	scope, problem := policy.Validate(t.app, current)
	t.invalid = t.enterScope(ctx, scope, problem)
	return nil
}

// locate finds the project and the cluster even of an invalid Application. A source that is wrong or no
// longer permitted is no reason to keep what it deployed.
func (t *task) locate(ctx context.Context) *failure.Error {
	if t.subject.Cluster != nil {
		return nil
	}
	scope, problem := policy.Locate(t.app, t.subject.Settings)
	return t.enterScope(ctx, scope, problem)
}

// enterScope gives the subject its project and cluster, and looks whether they are paused.
func (t *task) enterScope(ctx context.Context, scope policy.Scope, problem *api.Condition) *failure.Error {
	if problem != nil {
		return failure.Invalid(problem.Type, errors.New(problem.Message))
	}
	c, err := t.opts.Clusters.Get(scope.Cluster)
	if err != nil {
		return failure.Invalid(api.InvalidSpecError, err)
	}
	t.subject.Scope, t.subject.Cluster, t.subject.Rules = scope, c, t.rulesFor(t.subject.Settings)
	t.pause = t.checkPause(ctx)
	return nil
}

// warnOfCrashes says on the Application that it keeps losing its worker. It does so before the
// work, which may lose this worker too; work that ends clears the condition.
func (t *task) warnOfCrashes(ctx context.Context) error {
	if t.claim.Crashes < crashesToReport {
		return nil
	}
	t.setCondition(api.UnknownError, fmt.Sprintf(
		"The last %d workers that took this Application died or stalled, so it is tried less and less often. See their logs.", t.claim.Crashes))
	return t.publish(ctx)
}
