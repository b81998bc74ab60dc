package rollback

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/hold"
)

// ErrNone is the answer of Release for an Application that has no rollback.
var ErrNone = errors.New("it is not rolled back")

// Request writes a rollback on an Application, and returns the entry of its history that it goes to. id
// names that entry, or is nil for the one before what is deployed. user is who asks.
func Request(app *api.Application, id *int64, user string, now time.Time) (api.HistoryEntry, error) {
	switch {
	case app.Unreadable != "":
		return api.HistoryEntry{}, errors.New(app.Unreadable)
	case app.DeletionTimestamp != nil:
		return api.HistoryEntry{}, errors.New("it is being deleted")
	case app.Operation != nil && app.Operation.InitiatedBy.IsPerson():
		return api.HistoryEntry{}, errors.New("a person's sync is under way: wait for that, or end it with `oars terminate`")
	}
	entry, err := choose(app, id)
	if err != nil {
		return api.HistoryEntry{}, err
	}
	to := evaluate.Deployed(entry)
	if len(to.Revisions) == 0 || len(to.Revisions) != len(to.Sources) {
		return api.HistoryEntry{}, fmt.Errorf("history entry %d names no revision of a source, as after a sync of local manifests", entry.ID)
	}
	from := evaluate.Compared(app)
	if len(from.Revisions) == 0 {
		return api.HistoryEntry{}, errors.New("its source cannot be resolved, so a newer commit could not be told from this one: see `oars why`")
	}
	store(app, from, to, user, now)
	if state := app.Status.OperationState; state != nil && state.Phase.Finished() && state.Phase != api.PhaseSucceeded && hold.HasTaken(app, to) {
		// A version that has failed is not synced again while the status remembers that.
		app.Status.OperationState = nil
	}
	return entry, nil
}

func choose(app *api.Application, id *int64) (api.HistoryEntry, error) {
	history := app.Status.History
	if id != nil {
		if i := slices.IndexFunc(history, func(entry api.HistoryEntry) bool { return entry.ID == *id }); i >= 0 {
			return history[i], nil
		}
		return api.HistoryEntry{}, fmt.Errorf("its history has no entry %d: `oars history` lists them", *id)
	}
	current, _ := hold.LastSynced(app)
	isCurrent := func(entry api.HistoryEntry) bool { return evaluate.Deployed(entry).Equal(current) }
	r, rolledBack := recordOf(app)
	if i := slices.IndexFunc(history, isCurrent); rolledBack && i >= 0 && hold.Digest(current) == r.to {
		if state := app.Status.OperationState; state != nil && state.Phase != api.PhaseSucceeded {
			return history[i], nil // The rollback is asked for again, since it has not succeeded.
		}
		history = history[:i] // The later entries are what the rollback has left behind.
	}
	for _, entry := range slices.Backward(history) {
		if !isCurrent(entry) {
			return entry, nil
		}
	}
	return api.HistoryEntry{}, errors.New("its history has no earlier revision")
}

// Release ends an Application's rollback, so that automated sync takes it to the latest revision again.
func Release(app *api.Application) error {
	if app.Status.Condition(api.RollbackWarning) != "" {
		erase(app)
		return nil
	}
	if held := app.Status.Condition(api.SyncHeldWarning); held != "" {
		return fmt.Errorf("%w by `oars rollback`. %s", ErrNone, held)
	}
	return ErrNone
}

// Progress says how far the rollback that Request wrote on asked has got in a later version of the
// Application. The phase is Running until it has ended. The message may be empty.
func Progress(asked, app *api.Application) (_ api.Phase, message string) {
	wanted, _ := recordOf(asked)
	if r, _ := recordOf(app); r.from != wanted.from || r.to != wanted.to {
		return api.PhaseFailed, "it was released, or replaced by a newer commit, a sync or another rollback"
	}
	state := app.Status.OperationState
	if synced, ok := hold.LastSynced(app); ok && state != nil && hold.Digest(synced) == wanted.to {
		switch {
		case state.SyncResult == nil || !evaluate.Pinned(state).Equal(synced):
			return api.PhaseSucceeded, "" // A dry run has followed it.
		case state.Active():
			return api.PhaseRunning, state.Message
		}
		return state.Phase, state.Message
	}
	if problem := app.Status.Condition(api.SyncError); problem != "" && problem != asked.Status.Condition(api.SyncError) {
		return api.PhaseFailed, problem
	}
	if state.Active() {
		return api.PhaseRunning, state.Message
	}
	return api.PhaseRunning, app.Status.Condition(api.SyncHeldWarning)
}
