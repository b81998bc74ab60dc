package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/testbed/appbed"
)

func TestSyncRequest(t *testing.T) {
	several := func(app *api.Application) {
		app.Spec.Sources = []api.Source{{RepoURL: "charts.test", Chart: "web"}, {RepoURL: "https://git.test/a", Ref: "values"}}
	}
	twoRepositories := func(app *api.Application) { app.Spec.Sources[0].Chart = "" }
	v2 := override{revision: "v2"}
	for name, c := range map[string]struct {
		app     *api.Application
		request syncRequest
		want    api.SyncOperation
		refusal string
	}{
		"plain":                {app: appbed.New(appbed.InPhase(api.PhaseFailed, "")), request: syncRequest{prune: true}, want: api.SyncOperation{Prune: true}},
		"a revision":           {app: appbed.New(appbed.Manual), request: syncRequest{override: v2}, want: api.SyncOperation{Revision: "v2"}},
		"the source in Git":    {app: appbed.New(appbed.Manual, several), request: syncRequest{override: v2}, want: api.SyncOperation{Revisions: []string{"", "v2"}}},
		"by position":          {app: appbed.New(appbed.Manual, several), request: syncRequest{override: override{revision: "v2", position: 1}}, want: api.SyncOperation{Revisions: []string{"v2", ""}}},
		"automated, dry":       {app: appbed.New(), request: syncRequest{override: v2, dryRun: true}, want: api.SyncOperation{Revision: "v2", DryRun: true}},
		"automated":            {app: appbed.New(), request: syncRequest{override: v2}, refusal: "straight back to HEAD"},
		"two repositories":     {app: appbed.New(appbed.Manual, several, twoRepositories), request: syncRequest{override: v2}, refusal: "choose one with --source-position"},
		"no such source":       {app: appbed.New(appbed.Manual), request: syncRequest{override: override{revision: "v2", position: 2}}, refusal: "has 1 source"},
		"requested already":    {app: appbed.New(appbed.Requested), refusal: "already has an operation"},
		"running":              {app: appbed.New(appbed.InPhase(api.PhaseRunning, "")), refusal: "already has an operation"},
		"on its way to an end": {app: appbed.New(func(a *api.Application) { a.DeletionTimestamp = api.Stamp(now) }), refusal: "being deleted"},
	} {
		_, err := c.request.ask(c.app)
		if c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal, name)
		} else if assert.NoError(t, err, name) {
			assert.Equal(t, c.want, *c.app.Operation.Sync, name)
		}
	}
}

func TestSyncIsJudgedByItsOwnOperation(t *testing.T) {
	r, app := syncRequest{mark: api.NameValue{Name: "a", Value: "b"}}, appbed.New(appbed.InPhase(api.PhaseSucceeded, ""))
	judged := func() result {
		reached, _ := r.judge(nil, app)
		return reached
	}
	_, err := r.ask(app)
	require.NoError(t, err)
	assert.Equal(t, resultRequested, judged(), "the earlier sync's success counted")
	operation := *app.Operation
	app.Operation = nil
	assert.Equal(t, resultFailed, judged(), "withdrawn")
	for phase, want := range map[api.Phase]result{api.PhaseRunning: resultRequested, api.PhaseSucceeded: resultSucceeded, api.PhaseError: resultFailed} {
		app.Status.OperationState = &api.OperationState{Operation: operation, Phase: phase}
		assert.Equal(t, want, judged(), phase)
	}
}

func TestTerminateWithdrawsWhatHasNotBegun(t *testing.T) {
	app := appbed.New(appbed.InPhase(api.PhaseSucceeded, ""), appbed.Requested)
	_, err := terminateRequest{}.ask(app)
	require.NoError(t, err)
	assert.Nil(t, app.Operation)
	assert.Equal(t, api.PhaseSucceeded, app.Status.OperationState.Phase)
}

func TestWrongCommandLines(t *testing.T) {
	for line, want := range map[string]string{
		"sync":                        "either the names of Applications or --selector",
		"sync a -l b=c":               "either the names of Applications or --selector",
		"refresh a --timeout=1s":      "--timeout needs --wait",
		"rollback a --to 10ecfea":     "the ID column of `oars history`",
		"terminate a -A":              "needs --selector",
		"why":                         "oars why takes one Application",
		"status -o wide":              "json or yaml",
		"pause web":                   "takes no names",
		"pause --project=":            "--project is empty",
		"resume --all --project=a":    "none of the others can be",
		"diff a --local . --revision": "needs an argument",
		"status":                      "reading the kubeconfig",
		"stauts":                      "Did you mean this?",
		"render -":                    "standard input holds no Application",
	} {
		var out, errOut strings.Builder
		args := append([]string{"--kubeconfig=" + t.TempDir() + "/none"}, strings.Fields(line)...)
		assert.EqualValues(t, exitError, Run(t.Context(), args, strings.NewReader(""), &out, &errOut), line)
		assert.Contains(t, errOut.String(), want, line)
		assert.Empty(t, out.String(), line)
	}
}
