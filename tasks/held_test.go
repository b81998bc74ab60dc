package tasks

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/clock"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/pause"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/hold"
	"github.com/oars-cd/oars/internal/reconcile/status"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/queue"
	"github.com/oars-cd/oars/statecache"
)

func TestWhenAHeldVersionNeedsNoLook(t *testing.T) {
	commit := causes{{Reason: reason.Commit}}
	for name, c := range map[string]struct {
		stored                   api.SyncCode
		causes                   causes
		intact, unmirrored, want bool
	}{
		"a commit for one that was Synced": {stored: api.Synced, causes: commit, want: true},
		"another while it waits":           {stored: api.OutOfSync, causes: commit, intact: true, want: true},
		"a repair is outstanding":          {stored: api.OutOfSync, causes: commit},
		"the last task could not compare":  {stored: api.SyncUnknown, causes: commit, intact: true},
		"drift beside the commit":          {stored: api.Synced, causes: causes{commit[0], {Reason: statecache.ReasonDrift}}},
		"the timer":                        {stored: api.OutOfSync, causes: causes{{Reason: reason.Timer}}, intact: true},
		"no mirror":                        {stored: api.Synced, causes: commit, unmirrored: true},
	} {
		app := &api.Application{Status: api.Status{Sync: api.SyncStatus{Status: c.stored}}}
		waiting := &task{app: app, writer: &status.Writer{Stored: app}, subject: new(evaluate.Subject), causes: c.causes, memo: memo{Intact: c.intact}}
		change := &evaluate.Evaluation{Live: &statecache.Slice{Borrowed: !c.unmirrored}, Result: new(compare.Result)}
		assert.Equal(t, c.want, waiting.stillIntact(change), name)
	}
}

// turnHolder has every Application wait for its turn.
type turnHolder struct{}

func (turnHolder) Governs(*api.Application) bool { return true }

func (turnHolder) Decide(context.Context, hold.Question) (hold.Verdict, error) {
	return hold.Verdict{Reason: "waiting for its turn", Reminded: true}, nil
}

func TestWaitingForATurnNeedsATimerOnlyWhileSuspended(t *testing.T) {
	w := &Worker{opts: Options{Holders: hold.Holders{turnHolder{}}, Clock: clock.RealClock{}, Logger: slog.New(slog.DiscardHandler)}}
	for _, paused := range []string{"", pause.Pause{}.Error()} {
		app := &api.Application{Spec: api.Spec{Source: new(api.Source), SyncPolicy: &api.SyncPolicy{Automated: new(api.Automated)}}}
		app.Status.Sync.Revision = "abc"
		waiting := w.newTask(new(queue.Task))
		waiting.app, waiting.writer, waiting.pause = app, &status.Writer{Stored: app}, paused
		waiting.subject = &evaluate.Subject{Scope: policy.Scope{Project: new(api.AppProject)}}
		_, err := waiting.decideAutoSync(t.Context(), nil)
		require.NoError(t, err)
		assert.Contains(t, app.Status.Condition(api.SyncHeldWarning), "waiting for its turn")
		assert.Equal(t, paused != "", waiting.next.timer != nil, paused)
	}
}
