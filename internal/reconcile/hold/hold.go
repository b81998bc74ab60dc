// Package hold keeps an Application at an earlier version than its spec resolves to.
//
// A Holder, such as oars/depends-on or a rollback, makes the automated sync of a change wait, or sends the
// Application back to an earlier version. Either way the status is still compared with the change, and
// self-heal repairs the held version. This package stores nothing: holders are asked again in each task.
package hold

import (
	"context"
	"slices"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
)

// Holder is one reason for which an Application may not take a change. It is used by many tasks at once.
type Holder interface {
	// Governs reports, with no I/O, whether the holder has any say in an Application.
	Governs(app *api.Application) bool
	// Decide is asked after each comparison of a governed Application, and before each step of its syncs.
	// It must not wait. Whoever ends a hold triggers the Application. An error starts no sync.
	Decide(ctx context.Context, q Question) (Verdict, error)
}

// Question asks whether an Application may be at a change.
type Question struct {
	// App is the task's copy. A holder may change only a condition of its own, which the task stores.
	App      *api.Application
	Settings *settings.Settings
	// Change is what the spec resolves to. It has no revisions while that is not known.
	Change evaluate.Version
	// Pending says that automated sync has not taken the change, and wants it or cannot compare it. Only
	// then does a wait count.
	Pending bool
}

// Verdict is a holder's answer. The zero value lets the Application go ahead.
type Verdict struct {
	// Reason completes "The automated sync is ...", as "waiting for db" does.
	Reason string
	// Invalid says that waiting will not help. Reason is then a whole message, and is shown as an error.
	Invalid bool
	// Back, if not nil, is a version to go back to and stay at, whether or not the change is pending.
	// Otherwise the Application stays at LastSynced.
	Back *evaluate.Version
	// By names who asked for Back.
	By string
	// RecheckAfter is when the verdict may change with no trigger, as at the end of a soak, or zero.
	RecheckAfter time.Duration
	// Reminded says that the Application is triggered until it follows a new verdict, and so needs no timer
	// against a lost trigger.
	Reminded bool
}

// Holds reports whether the verdict keeps the Application from the change.
func (v Verdict) Holds() bool { return v.Reason != "" }

// Version returns what the verdict keeps an Application at, unless it has never synced.
func (v Verdict) Version(app *api.Application) (_ evaluate.Version, ok bool) {
	if v.Back != nil {
		return *v.Back, true
	}
	return LastSynced(app)
}

// Holders are asked in order.
type Holders []Holder

// Govern reports whether any holder has a say in an Application.
func (all Holders) Govern(app *api.Application) bool {
	return app.DeletionTimestamp == nil && slices.ContainsFunc(all, func(h Holder) bool { return h.Governs(app) })
}

// Decide returns the first verdict that holds the Application, or the zero one.
func (all Holders) Decide(ctx context.Context, q Question) (Verdict, error) {
	for _, holder := range all {
		if !holder.Governs(q.App) {
			continue
		}
		if verdict, err := holder.Decide(ctx, q); err != nil || verdict.Holds() && (q.Pending || verdict.Back != nil) {
			return verdict, err
		}
	}
	return Verdict{}, nil
}
