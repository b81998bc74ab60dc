package tasks

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
)

func TestWhatHooksAreComparedWith(t *testing.T) {
	source := &api.Source{Path: "shop"}
	at := func(revision string) evaluate.Version {
		return evaluate.Version{Sources: []api.Source{*source}, Revisions: []string{revision}}
	}
	for name, c := range map[string]struct {
		deployed, tried, syncedAt string
		phase                     api.Phase
		want                      []string
	}{
		"at rest":                   {"new", "new", "new", api.PhaseSucceeded, nil},
		"a commit":                  {"a", "a", "a", api.PhaseSucceeded, []string{"a"}},
		"after one with no sync":    {"a", "a", "b", api.PhaseSucceeded, []string{"b"}},
		"after a failure":           {"a", "b", "b", api.PhaseFailed, []string{"b", "a"}},
		"with no success ever":      {"", "b", "b", api.PhaseFailed, []string{"b", ""}},
		"at rest, after its revert": {"a", "b", "new", api.PhaseFailed, nil},
		"at the commit that failed": {"a", "new", "new", api.PhaseFailed, nil},
	} {
		app := new(api.Application)
		app.Status.Sync = at(c.syncedAt).SyncStatus(app, api.Synced)
		app.Status.OperationState = &api.OperationState{Phase: c.phase, Operation: api.Operation{Sync: &api.SyncOperation{}}, SyncResult: at(c.tried).Pin(app)}
		if c.deployed != "" {
			app.Status.History = []api.HistoryEntry{{Source: source, Revision: c.deployed}}
		}
		var got []string
		for _, version := range hookBaselines(app, app, at("new")) {
			got = append(got, strings.Join(version.Revisions, ""))
		}
		assert.Equal(t, c.want, got, name)
	}
}
