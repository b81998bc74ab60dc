// Package failure classifies what stops work on an Application. An error gets its class once, where
// it arises, and keeps it through any wrapping. Whoever decides what happens next asks for the class,
// and never reads the text.
package failure

import (
	"context"
	"errors"
	"slices"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/manifests/source"
)

// Class says whether trying again can help.
type Class int

// The classes.
const (
	// Transient means that a server could not be asked. Another try, or another worker, may succeed.
	Transient Class = iota
	// Permanent means that the same inputs will fail in the same way.
	Permanent
	// Conflict means that the Application has changed, so the work must start from a new read.
	Conflict
)

// ErrConflict is the error of work that a change to the Application has outdated.
var ErrConflict = errors.New("the Application changed meanwhile")

// ClassOf returns an error's class. One that nobody has classified is Transient, since not knowing
// must never end a sync.
func ClassOf(err error) Class {
	if errors.Is(err, ErrConflict) {
		return Conflict
	}
	if classified, ok := errors.AsType[*Error](err); ok {
		return classified.Class
	}
	return Transient
}

// Passing returns an error that is known to go away, a wait or a server that could not be asked, and nil for any
// other. What it returns is classified, so that users see it if it does last.
func Passing(ctx context.Context, err error) error {
	classified, ok := errors.AsType[*Error](err)
	switch {
	case ok && classified.Class == Transient, errors.As(err, new(*Wait)):
		return err
	case cluster.Transient(err):
		return FromCluster(ctx, err)
	}
	return nil
}

// Error is a reason why an Application cannot be compared. Users see it as a condition.
type Error struct {
	Class     Class
	Condition api.ConditionType
	Err       error
	// InCluster says that the error arose in the destination, so live state is not known either.
	InCluster bool
	// Outage says that the destination gave no answer at all, as opposed to a refusal.
	Outage bool
	// Revisions are those that could not be compared, if they are known.
	Revisions []string
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Wait is the error of work that would have to wait, and gives up its worker slot instead.
type Wait struct {
	What string
	// Done, if not nil, is closed when the wait is over.
	Done <-chan struct{}
	// Cause, if not nil, is the outage that is waited out.
	Cause error
}

func (w *Wait) Error() string { return "waiting for " + w.What }

// Invalid classifies a mistake in the Application, its project or its manifests.
func Invalid(condition api.ConditionType, err error) *Error {
	return &Error{Class: Permanent, Condition: condition, Err: err}
}

// FromSource classifies an error of resolving, fetching or rendering. It returns nil for nil.
func FromSource(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	if pending, ok := errors.AsType[*source.Pending](err); ok {
		return &Wait{What: pending.What, Done: pending.Done}
	}
	if errors.As(err, new(*source.Unavailable)) {
		return &Error{Class: Transient, Condition: api.ComparisonError, Err: err}
	}
	return Invalid(api.ComparisonError, err)
}

// FromCluster classifies a failure to read the destination as a whole. Even a refusal is Transient,
// since it may be of this worker's credentials alone.
func FromCluster(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return &Error{Class: Transient, Condition: api.ComparisonError, Err: err, InCluster: true, Outage: cluster.Transient(err)}
}

// FromComparison classifies why a comparison came out Unknown. It returns nil for one that did not.
func FromComparison(ctx context.Context, result *compare.Result) error {
	switch {
	case result.Err == nil:
		return nil
	case cluster.Transient(result.Err):
		return FromCluster(ctx, result.Err)
	case slices.ContainsFunc(result.Conditions, func(c api.Condition) bool { return c.Type == api.ComparisonError }):
		return Invalid(api.ComparisonError, result.Err)
	}
	return Invalid(api.InvalidSpecError, result.Err)
}

// Describe gives the error with its condition's type, as an operation's message has it.
func (e *Error) Describe() string {
	if e.Condition == "" {
		return e.Error()
	}
	return string(e.Condition) + ": " + e.Error()
}

// Outage classifies a destination that is known not to answer.
func Outage(err error) *Error {
	return &Error{Class: Transient, Condition: api.ComparisonError, Err: err, InCluster: true, Outage: true}
}
