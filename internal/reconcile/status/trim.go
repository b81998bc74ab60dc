package status

import (
	"slices"
	"strings"
	"time"

	"github.com/oars-cd/oars/internal/api"
)

// A cut makes a status smaller. They are tried in order, each on top of those before, from what
// users miss least to what Oars itself needs.
type cut struct {
	what  string
	apply func(app *api.Application, now time.Time)
}

const lastTrim = 5

func cuts() [lastTrim]cut {
	return [lastTrim]cut{
		{"long messages", cutMessages},
		{"all but the last history entry", func(app *api.Application, _ time.Time) {
			app.Status.History = app.Status.History[max(len(app.Status.History)-1, 0):]
		}},
		{"the results of objects that a finished sync applied", cutGoodResults},
		{"the list of resources", func(app *api.Application, _ time.Time) { app.Status.Resources = nil }},
		{"all results of the sync", cutResults},
	}
}

// trimmed returns the Application with the first cuts made, and a condition that lists them. With
// no cut it shares memory with app.
func trimmed(app *api.Application, level int, now time.Time) *api.Application {
	if level == 0 {
		whole := *app
		whole.Status.SetConditions(nil, now, api.StatusTrimmedWarning)
		return &whole
	}
	app = app.DeepCopy()
	all := cuts()
	var gone []string
	for _, c := range all[:level] {
		c.apply(app, now)
		gone = append(gone, c.what)
	}
	app.Status.SetConditions([]api.Condition{{Type: api.StatusTrimmedWarning,
		Message: "The status is too large for the API server, and leaves out " + strings.Join(gone, "; ") + ". Split the Application."}},
		now, api.StatusTrimmedWarning)
	return app
}

// cutsIn returns the level at which a status was trimmed.
func cutsIn(status *api.Status) (level int) {
	for i, c := range cuts() {
		if strings.Contains(status.Condition(api.StatusTrimmedWarning), c.what) {
			level = i + 1
		}
	}
	return level
}

func cutMessages(app *api.Application, _ time.Time) {
	const perObject, perApplication, conditions = 60, 2000, 20
	status := &app.Status
	for _, resource := range status.Resources {
		if resource.Health != nil {
			resource.Health.Message = ""
		}
	}
	var holds, others []api.Condition
	for _, c := range status.Conditions {
		if c.Type == api.DeletionHeldWarning || c.Type == api.RollbackWarning {
			holds = append(holds, c) // Losing one could release it.
		} else if len(others) < conditions {
			c.Message = shorten(c.Message, perApplication)
			others = append(others, c)
		}
	}
	status.Conditions = append(holds, others...)
	state := status.OperationState
	if state == nil {
		return
	}
	state.Message = shorten(state.Message, perApplication)
	if state.SyncResult != nil {
		for i := range state.SyncResult.Resources {
			result := &state.SyncResult.Resources[i]
			result.Message, result.Images = shorten(result.Message, perObject), nil
		}
	}
}

func cutGoodResults(app *api.Application, _ time.Time) {
	if state := app.Status.OperationState; state != nil && state.SyncResult != nil && !state.Active() {
		state.SyncResult.Resources = slices.DeleteFunc(state.SyncResult.Resources, func(r api.ResourceResult) bool {
			return r.Status == "Synced" && r.HookType == ""
		})
	}
}

// cutResults ends an operation that is under way: without its results it would start over for ever.
func cutResults(app *api.Application, now time.Time) {
	state := app.Status.OperationState
	if state == nil || state.SyncResult == nil {
		return
	}
	if state.Active() && len(state.SyncResult.Resources) > 0 {
		state.Phase, state.FinishedAt, app.Operation = api.PhaseError, api.Stamp(now), nil
		state.Message = "The progress of this sync is too large for the API server to store, so it cannot go on. Split the Application."
	}
	state.SyncResult.Resources = nil
}

func shorten(text string, limit int) string {
	const mark = "..."
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(mark)], "") + mark
}
