package compare

import (
	"context"
	"slices"
	"strings"

	"github.com/argoproj/gitops-engine/pkg/sync/common"

	"github.com/oars-cd/oars/internal/api"
)

// Two Applications that want one object would take it from each other for ever. So each takes it only
// while it is new to it, and one that has had it leaves it to the other for as long as that wants it.
// The status is the memory of which is which: a SharedResourceWarning that says who took the object
// over has these words around that Application's ID.
const takenBefore, takenAfter = ". Application ", " took it over and still wants it, so only a manual sync takes it back"

// judgeShared reports a target whose live object is marked for another Application, and keeps automated
// syncs away from one that was taken over.
func (c *comparison) judgeShared(ctx context.Context, item *Item) {
	owner := c.rules.Tracker.Owner(item.Live)
	if owner == "" || owner == c.instance {
		return
	}
	app, id := c.subject.App, api.IDOfInstance(owner, c.rules.namespace)
	message := sharedPrefix(item.Key) + app.ID() + " and " + strings.ReplaceAll(owner, "_", "/")
	if hasHad(&app.Status, item.Key) && c.subject.wantedBy(ctx, id, item.Key) {
		message += takenBefore + id + takenAfter
		item.ManualOnly, item.Latent = true, item.Latent || item.Modified
	}
	c.report(&api.Condition{Type: api.SharedResourceWarning, Message: message})
}

func sharedPrefix(key api.Key) string { return key.Kind + "/" + key.Name + " is part of applications " }

func (s Subject) wantedBy(ctx context.Context, id string, key api.Key) bool {
	if s.WantedBy != nil {
		return s.WantedBy(ctx, id, key)
	}
	warning, _ := sharedWarning(&s.App.Status, key)
	return takerIn(warning) == id
}

// hasHad reports whether an object that is now another's is not new to the Application: its last comparison
// wanted the object and did not find it another's, or it has applied the object since.
func hasHad(status *api.Status, key api.Key) bool {
	if wanted, listed := lists(status, key); !wanted {
		return !listed && lacksList(status)
	}
	warning, shared := sharedWarning(status, key)
	return !shared || takerIn(warning) != "" || applied(status, key) && syncedAsCompared(status)
}

// Wants reports whether an Application wants an object that is marked for it, as far as its status tells.
func Wants(app *api.Application, key api.Key) bool {
	status := &app.Status
	wanted, listed := lists(status, key)
	if !listed {
		// A sync can apply an object before any comparison lists it.
		wanted = status.OperationState.Active() || applied(status, key) || lacksList(status)
	}
	return wanted && app.DeletionTimestamp == nil
}

// TakenBy returns the IDs of the Applications that an Application leaves objects to.
func TakenBy(status *api.Status) (ids []string) {
	for _, c := range status.Conditions {
		if id := takerIn(c); id != "" && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func takerIn(c api.Condition) (id string) {
	text, taken := strings.CutSuffix(c.Message, takenAfter)
	if !taken || c.Type != api.SharedResourceWarning {
		return ""
	}
	return text[strings.LastIndex(text, " ")+1:]
}

// sharedWarning returns the warning about an object. Of those about namesakes, it prefers one that names a taker.
func sharedWarning(status *api.Status, key api.Key) (warning api.Condition, found bool) {
	prefix := sharedPrefix(key)
	for _, c := range status.Conditions {
		if c.Type == api.SharedResourceWarning && strings.HasPrefix(c.Message, prefix) && takerIn(warning) == "" {
			warning, found = c, true
		}
	}
	return warning, found
}

// lists reports whether a status lists an object as a target, and whether it lists it at all.
func lists(status *api.Status, key api.Key) (wanted, listed bool) {
	for _, r := range status.Resources {
		if r.Key() == key {
			return r.Status != "" && !r.RequiresPruning, true
		}
	}
	return false, false
}

// lacksList reports whether a status was too large to keep its list of resources.
func lacksList(status *api.Status) bool {
	return len(status.Resources) == 0 && status.Condition(api.StatusTrimmedWarning) != ""
}

// applied reports whether the last operation has applied an object.
func applied(status *api.Status, key api.Key) bool {
	state := status.OperationState
	if state == nil || state.SyncResult == nil || state.Operation.Sync == nil || state.Operation.Sync.DryRun {
		return false
	}
	return slices.ContainsFunc(state.SyncResult.Resources, func(r api.ResourceResult) bool {
		if key.Namespace == "" {
			r.Namespace = "" // A result gives the destination's namespace to an object that has none.
		}
		return r.Key() == key && r.Status == string(common.ResultCodeSynced)
	})
}

func syncedAsCompared(status *api.Status) bool {
	result, sync := status.OperationState.SyncResult, &status.Sync
	return slices.Equal(result.AllRevisions(), sync.AllRevisions()) && api.SameSources(result.AllSources(), sync.ComparedTo.AllSources())
}
