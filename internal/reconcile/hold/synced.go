package hold

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
)

// These name the entry of Operation.Info that marks a sync of a held version. Its value is the reason.
const (
	infoHeld     = "Held"
	infoRollback = "Rollback"
)

// rollbackBy begins the user's name in the operation of a rollback, since the history keeps nothing else of
// that. The operation is automated all the same, so it has none of the rights of a person's sync.
const rollbackBy = "rollback by "

// LastSynced returns the sources and revisions that the Application was last synced to, with or without
// success. A dry run does not count, nor a person's sync of some objects.
func LastSynced(app *api.Application) (_ evaluate.Version, ok bool) {
	if state := app.Status.OperationState; state != nil && state.SyncResult != nil && state.Operation.Sync != nil {
		sync, pinned := state.Operation.Sync, evaluate.Pinned(state)
		if !sync.DryRun && len(pinned.Revisions) > 0 && (len(sync.Resources) == 0 || state.Operation.InitiatedBy.Automated) {
			return pinned, true
		}
	}
	if history := app.Status.History; len(history) > 0 {
		deployed := evaluate.Deployed(history[len(history)-1])
		return deployed, len(deployed.Revisions) > 0
	}
	return evaluate.Version{}, false
}

// MayBeLive returns the versions that the live objects may have come from, each once. The history's last entry, if
// there is one, is the first of recent. older has the rest of the history, from the latest back.
func MayBeLive(app *api.Application) (recent, older []evaluate.Version) {
	add := func(to *[]evaluate.Version, version evaluate.Version) {
		if !slices.ContainsFunc(recent, version.Equal) && !slices.ContainsFunc(older, version.Equal) {
			*to = append(*to, version)
		}
	}
	history := app.Status.History
	if len(history) > 0 {
		add(&recent, evaluate.Deployed(history[len(history)-1]))
	}
	if synced, ok := LastSynced(app); ok {
		add(&recent, synced)
	}
	if app.Status.Sync.Status == api.Synced {
		add(&recent, evaluate.Compared(app))
	}
	for _, entry := range slices.Backward(history) {
		add(&older, evaluate.Deployed(entry))
	}
	return recent, older
}

// HistoryIsCurrent reports whether the history has the last sync that ended, as far as the status shows.
func HistoryIsCurrent(status *api.Status) bool {
	state := status.OperationState
	return len(status.History) > 0 && (state == nil || state.Active() || state.Phase == api.PhaseSucceeded)
}

// HasTaken reports whether the Application was last synced to a version.
func HasTaken(app *api.Application, version evaluate.Version) bool {
	synced, ok := LastSynced(app)
	return ok && synced.Equal(version)
}

// NeedsNoSync ends the SyncHeldWarning of a governed Application that is OutOfSync with a change, but only
// in ways that no automated sync mends. Nobody need wait for it to take that change.
func NeedsNoSync(change evaluate.Version) string {
	return "An automated sync of " + change.String() + " would change nothing."
}

// Predates reports whether an object was there before the Application moved on from a version. If that
// version lacks the object, a later one took it over, and did not create it.
func Predates(object metav1.Object, app *api.Application, version evaluate.Version) bool {
	is := func(entry api.HistoryEntry) bool { return evaluate.Deployed(entry).Equal(version) }
	history := app.Status.History
	i := slices.IndexFunc(history, is)
	if i < 0 {
		return false
	}
	left := &history[i].DeployedAt
	if i+1 < len(history) && !is(history[i+1]) {
		left = cmp.Or(history[i+1].DeployStartedAt, left)
	}
	return object.GetCreationTimestamp().Time.Before(left.Time)
}

// Digest is a short name for a version. It is stored, so it must stay the same in later releases.
func Digest(v evaluate.Version) string {
	sum := sha256.New()
	encoder := json.NewEncoder(sum) // These values were decoded from JSON, so they encode.
	_ = encoder.Encode(v.Revisions)
	for _, source := range v.Sources {
		_ = encoder.Encode(source.Normalized())
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

// Find returns the version that has a digest, among those that the Application's status knows.
func Find(app *api.Application, digest string) (_ evaluate.Version, found bool) {
	for _, entry := range slices.Backward(app.Status.History) {
		if deployed := evaluate.Deployed(entry); Digest(deployed) == digest {
			return deployed, true
		}
	}
	synced, ok := LastSynced(app)
	return synced, ok && Digest(synced) == digest
}

// Mark makes an operation one of a held version, which no retry moves to a newer revision. rollback says
// that it takes the Application back there, rather than repairs it.
func Mark(operation *api.Operation, verdict Verdict, rollback bool) {
	entry := api.NameValue{Name: infoHeld, Value: verdict.Reason}
	if rollback {
		entry.Name, operation.InitiatedBy.Username = infoRollback, rollbackBy+verdict.By
	}
	operation.Info, operation.Retry.Refresh = append(operation.Info, entry), false
}

// IsRollback reports whether an operation, or an entry of the history, is that of a rollback.
func IsRollback(by api.Initiator) bool {
	return by.Automated && strings.HasPrefix(by.Username, rollbackBy)
}

// IsHeld reports whether an operation syncs a held version.
func IsHeld(operation api.Operation) bool {
	return info(operation, infoHeld) != "" || RollbackReason(operation) != ""
}

// RollbackReason says why an operation takes an Application back to a held version, or is empty.
func RollbackReason(operation api.Operation) string { return info(operation, infoRollback) }

func info(operation api.Operation, name string) string {
	i := slices.IndexFunc(operation.Info, func(entry api.NameValue) bool { return entry.Name == name })
	if i < 0 || !operation.InitiatedBy.Automated {
		return ""
	}
	return operation.Info[i].Value
}
