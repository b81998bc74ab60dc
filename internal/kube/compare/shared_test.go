package compare

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/oars-cd/oars/internal/api"
)

var sharedKey = api.Key{Kind: "ConfigMap", Namespace: "web", Name: "a"}

func listing(code api.SyncCode, prune bool) []api.ResourceStatus {
	return []api.ResourceStatus{{Kind: "ConfigMap", Namespace: "web", Name: "a", Status: code, RequiresPruning: prune}}
}

func syncOf(revision string) *api.OperationState {
	return &api.OperationState{
		Phase: api.PhaseSucceeded, Operation: api.Operation{Sync: new(api.SyncOperation)},
		SyncResult: &api.SyncResult{Revision: revision, Source: new(api.Source), Resources: []api.ResourceResult{{Kind: "ConfigMap", Namespace: "web", Name: "a", Status: "Synced"}}},
	}
}

func TestAnObjectIsTakenOnlyWhileItIsNew(t *testing.T) {
	found := []api.Condition{{Type: api.SharedResourceWarning, Message: "ConfigMap/a is part of applications argocd/shop and store"}}
	lost := []api.Condition{{Type: api.SharedResourceWarning, Message: found[0].Message + takenBefore + "argocd/store" + takenAfter}}
	yes, no := func(context.Context, string, api.Key) bool { return true }, func(context.Context, string, api.Key) bool { return false }
	differs := listing(api.OutOfSync, false)
	for name, c := range map[string]struct {
		status   api.Status
		wantedBy func(context.Context, string, api.Key) bool
		leaves   bool
	}{
		"new to it":                  {api.Status{}, yes, false},
		"yet to be synced":           {api.Status{Resources: differs, Conditions: found}, yes, false},
		"wanted again":               {api.Status{Resources: listing(api.OutOfSync, true)}, yes, false},
		"applied at another commit":  {api.Status{Resources: differs, Conditions: found, OperationState: syncOf("old")}, yes, false},
		"applied, and taken at once": {api.Status{Resources: differs, Conditions: found, OperationState: syncOf("new")}, yes, true},
		"just taken":                 {api.Status{Resources: listing(api.Synced, false)}, yes, true},
		"taken earlier":              {api.Status{Resources: differs, Conditions: lost}, yes, true},
		"after a failed render":      {api.Status{Resources: listing(api.SyncUnknown, false)}, yes, true},
		"given up":                   {api.Status{Resources: differs, Conditions: lost}, no, false},
		"nobody to ask":              {api.Status{Resources: differs, Conditions: lost}, nil, true},
		"nobody asked yet":           {api.Status{Resources: listing(api.Synced, false)}, nil, false},
	} {
		s := newScene(t)
		c.status.Sync = api.SyncStatus{Revision: "new", ComparedTo: api.ComparedTo{Source: new(api.Source)}}
		s.subject.App.Status, s.subject.WantedBy = c.status, c.wantedBy
		r := s.compare(s.prepare(configMap("a")), edited(t, s.synced(configMap("a")), trackingPointer, "store:/ConfigMap:web/a"))
		assert.Equal(t, api.OutOfSync, r.Sync, name)
		assert.Equal(t, []bool{c.leaves, c.leaves}, []bool{r.Items[0].ManualOnly, r.OnlyLatent}, name)
		assert.Equal(t, map[bool][]api.Condition{false: found, true: lost}[c.leaves], r.Conditions, name)
	}
	assert.Equal(t, []string{"argocd/store"}, TakenBy(&api.Status{Conditions: append(lost, found...)}))
}

func TestWants(t *testing.T) {
	for name, c := range map[string]struct {
		status api.Status
		want   bool
	}{
		"a target":            {api.Status{Resources: listing(api.Synced, false)}, true},
		"its render fails":    {api.Status{Resources: listing(api.SyncUnknown, false)}, true},
		"applied, not listed": {api.Status{OperationState: syncOf("new")}, true},
		"in mid-sync":         {api.Status{OperationState: &api.OperationState{Phase: api.PhaseRunning}}, true},
		"to be pruned":        {api.Status{Resources: listing(api.OutOfSync, true), OperationState: syncOf("old")}, false},
		"marked by hand":      {api.Status{}, false},
	} {
		app := &api.Application{Status: c.status}
		assert.Equal(t, c.want, Wants(app, sharedKey), name)
		app.DeletionTimestamp = api.Stamp(time.Unix(1, 0))
		assert.False(t, Wants(app, sharedKey), name)
	}
}
