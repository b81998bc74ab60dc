package rollout

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/autosync"
	"github.com/oars-cd/oars/internal/reconcile/hold"
)

const rollsBack = "onHalt: RollBack"

func TestRollouts(t *testing.T) {
	for name, c := range map[string]struct {
		spec  string
		story func(w *world)
	}{
		"stages go in order, whoever is refreshed first": {"", func(w *world) {
			w.commit("", "new")
			w.run("prod-a", "prod-b")
			w.expect(Progressing, "canary to be compared", "first first first")
			w.run()
			w.expect(Soaking, "the end of its soak", "new first first")
			w.wait(time.Minute)
			w.expect(Complete, "", "new new new")
		}},
		"an untouched stage passes with no soak": {"", func(w *world) {
			w.commit("prod", "new")
			w.run()
			w.expect(Complete, "", "first new new")
		}},
		"a commit that touches nothing starts no rollout": {"", func(w *world) {
			w.commit("nobody", "new")
			w.run("prod-a")
			w.expect(Complete, "", "first first first")
		}},
		"a soak outlasts a commit that leaves its stage alone": {"", func(w *world) {
			w.commit("", "new")
			w.wait(0)
			w.commit("nobody", "")
			w.wait(59 * time.Second)
			w.expect(Soaking, "", "new first first")
			w.wait(time.Second)
			w.expect(Complete, "", "new new new")
		}},
		"maxInFlight and the deadline": {"", func(w *world) {
			w.commit("prod", "slow")
			w.run()
			w.expect(Progressing, "prod-a to become Healthy", "first slow first")
			w.wait(10 * time.Minute)
			w.expect(Halted, "prod-a missed the deadline of 10m", "first slow first")
		}},
		"an unrelated commit does not carry a bad one past the canary": {"", func(w *world) {
			w.commit("", "bad")
			w.run()
			w.expect(Halted, "canary is Degraded", "bad first first")
			assert.Contains(w.t, w.apps["prod-a"].Status.Condition(api.SyncHeldWarning), "halted: canary is Degraded")
			w.commit("nobody", "")
			w.run()
			w.wait(time.Hour)
			w.expect(Halted, "canary is Degraded", "bad first first")
			w.commit("", "fixed")
			w.run()
			w.wait(time.Minute)
			w.expect(Complete, "", "fixed fixed fixed")
		}},
		"a failed sync halts, and a revert that needs no sync ends that": {"", func(w *world) {
			w.commit("", "refused")
			w.run()
			w.expect(Halted, "canary failed to sync: the API server said no", "first first first")
			w.commit("", "first")
			w.run()
			w.wait(time.Minute)
			w.expect(Complete, "", "first first first")
		}},
		"a change that does not render halts when its stage opens": {"", func(w *world) {
			w.commit("", "new")
			w.commit("prod-a", "garbled")
			w.run()
			w.expect(Soaking, "", "new first first")
			w.wait(time.Minute)
			w.expect(Halted, "prod-a cannot be compared with the change: line 3", "new first first")
		}},
		"RollBack returns all that took the change": {rollsBack, func(w *world) {
			w.commit("", "new")
			w.commit("prod-b", "bad")
			w.run()
			w.wait(time.Minute)
			w.expect(Halted, "prod-b is Degraded", "first first first")
			w.commit("prod-b", "new")
			w.run()
			w.expect(Soaking, "", "new first first")
		}},
		"a stage that is rolled back no longer counts as updated": {rollsBack, func(w *world) {
			w.commit("", "new")
			w.commit("prod-a", "bad")
			w.run()
			w.wait(time.Minute)
			w.expect(Halted, "prod-a is Degraded", "first first first")
			assert.Equal(w.t, StageStatus{Name: "canary", Phase: Pending, Applications: 1}, w.policy.Status.Stages[0])
			assert.Equal(w.t, "prod", w.policy.Status.Stage)
			assert.Equal(w.t, "was rolled back", w.rules().entries["canary"].Cause)
			request, err := w.rules().Resume()
			require.NoError(w.t, err)
			assert.Contains(w.t, request.Effect, "take the change again")
			w.commit("", "fixed")
			w.round()
			assert.Empty(w.t, w.rules().entries["canary"].Cause)
		}},
		"a halt names the object": {"", func(w *world) {
			w.commit("", "slow")
			w.run()
			w.apps["canary"].Status.Health = api.AppHealth{Status: api.Degraded, Message: "Caused by apps/Deployment:shop/web"}
			w.round()
			w.expect(Halted, "canary is Degraded, because of apps/Deployment:shop/web.", "slow first first")
		}},
		"a stage that matches nothing is named": {"", func(w *world) {
			w.policy.Spec.Stages[0].Selector.MatchLabels["ring"] = "canry"
			w.run()
			w.expect(Complete, "Stage canary has no Application.", "first first first")
		}},
		"so is a policy that selects nothing": {"", func(w *world) {
			clear(w.apps)
			w.round()
			w.expect(Complete, "The policy selects no Application.", "")
		}},
		"a policy with a misspelt selector is named as invalid, not as an overlap": {"", func(w *world) {
			other := parsePolicy(w.t, "other", "stages: [{name: all}]")
			other.Unknown = `unknown field "spec.selector.matchLabel"`
			w.others = Set{Parse(other, "argocd")}
			w.commit("", "new")
			w.run()
			w.expect(Progressing, "RolloutPolicy other is invalid: unknown field", "first first first")
		}},
		"RollBack works when the latest commit does not render": {rollsBack, func(w *world) {
			w.commit("", "new")
			w.commit("prod-b", "garbled")
			w.run()
			w.wait(time.Minute)
			w.expect(Halted, "prod-b", "first first first")
		}},
		"a manual sync goes ahead, and is not rolled back": {rollsBack, func(w *world) {
			w.commit("", "bad")
			w.run()
			w.begin("canary", w.head("canary"), api.Initiator{Username: "admin"})
			w.run()
			w.expect(Halted, "", "bad first first")
		}},
		"one that was Degraded before does not halt it": {"", func(w *world) {
			w.live["canary"], w.commits[0]["canary"] = "bad", "bad"
			w.run()
			w.commit("", "new")
			w.commit("canary", "bad too")
			w.run()
			w.wait(time.Minute)
			w.expect(Complete, "", "bad too new new")
		}},
		"nor does one that could not be rendered before": {"", func(w *world) {
			w.commits[0]["canary"] = "garbled"
			w.run()
			w.commit("prod", "new")
			w.run()
			w.expect(Complete, "", "first new new")
		}},
		"haltAfter tolerates failures in the last stage": {"haltAfter: 2", func(w *world) {
			w.commit("prod", "new")
			w.commit("prod-a", "bad")
			w.run()
			w.expect(Complete, "", "first bad new")
		}},
		"but no stage opens after one that has failed": {"haltAfter: 2", func(w *world) {
			w.commit("", "bad")
			w.run()
			w.wait(time.Hour)
			w.expect(Progressing, "canary to recover", "bad first first")
		}},
		"abort, and resume": {"", func(w *world) {
			require.ErrorContains(w.t, w.ask((*Rules).Abort), "no change is being rolled out")
			w.commit("", "new")
			w.run()
			require.NoError(w.t, w.ask((*Rules).Abort))
			w.wait(time.Hour)
			w.expect(Halted, "a person aborted it", "new first first")
			require.ErrorContains(w.t, w.ask((*Rules).Promote), "it is halted")
			require.NoError(w.t, w.ask((*Rules).Resume))
			w.run()
			w.wait(time.Minute)
			w.expect(Complete, "", "new new new")
		}},
		"resume passes over a failure": {"", func(w *world) {
			w.commit("", "new")
			w.commit("canary", "bad")
			w.run()
			require.NoError(w.t, w.ask((*Rules).Resume))
			w.run()
			w.wait(time.Minute)
			w.expect(Complete, "", "bad new new")
		}},
		"specs that are rewritten last stage first": {"", func(w *world) {
			for _, name := range []string{"prod-b", "prod-a", "canary"} {
				w.apps[name].Spec.Source = &api.Source{Path: name, Helm: &api.Helm{ReleaseName: "bad"}}
				w.wait(3 * time.Second)
			}
			w.wait(time.Hour)
			w.expect(Halted, "canary", "bad first first")
		}},
		"a spec that only a later stage gets": {"", func(w *world) {
			w.apps["prod-a"].Spec.Source = &api.Source{Helm: &api.Helm{ReleaseName: "new"}}
			w.run()
			w.wait(settle)
			w.expect(Complete, "", "first new first")
		}},
		"specs that are rewritten while a commit is on its way": {"", func(w *world) {
			w.commit("", "new")
			w.commit("prod-a", "slow")
			w.run()
			w.wait(time.Minute)
			w.expect(Progressing, "prod-a to become Healthy", "new slow first")
			for _, name := range []string{"prod-a", "prod-b", "canary"} {
				w.apps[name].Spec.Source = &api.Source{Path: name, Helm: &api.Helm{ReleaseName: "bad"}}
				w.wait(3 * time.Second)
			}
			w.wait(time.Hour)
			w.expect(Halted, "canary", "bad slow first")
		}},
		"a canary that fails and gets a newer commit between two rounds": {"", func(w *world) {
			w.commit("", "bad")
			w.refresh("canary")
			w.round()
			w.refresh("canary")
			w.proceed("canary")
			w.proceed("canary")
			w.commit("", "bad too")
			w.run()
			w.wait(time.Minute)
			w.wait(time.Minute)
			w.expect(Halted, "canary is Degraded", "bad too first first")
		}},
		"a canary that is slow to recover from its rollback is not excused": {rollsBack, func(w *world) {
			w.commit("", "bad")
			w.run()
			w.expect(Halted, "canary is Degraded", "first first first")
			w.apps["canary"].Status.Health.Status = api.Degraded
			w.apps["prod-b"].Spec.Source = &api.Source{Path: "elsewhere"}
			w.round()
			w.refresh("canary")
			w.round()
			w.run()
			w.wait(time.Minute)
			w.wait(time.Minute)
			w.expect(Halted, "canary is Degraded", "first first first")
		}},
		"an error that is left over does not pass for a broken canary": {"", func(w *world) {
			w.commits[0]["canary"] = "garbled"
			w.run()
			w.commit("", "new")
			w.run("prod-a", "prod-b")
			w.now = w.now.Add(time.Minute)
			w.run("prod-a", "prod-b")
			w.expect(Progressing, "canary to be compared", "first first first")
			w.apps["canary"].Status.Health.Status = api.HealthUnknown // Its cluster is gone.
			w.run("prod-a", "prod-b")
			w.expect(Complete, "", "first new new")
		}},
		"a new Application whose source is found late ends no halt": {"", func(w *world) {
			w.commit("", "new")
			w.run()
			require.NoError(w.t, w.ask((*Rules).Abort))
			w.run()
			w.add("prod-c")
			w.unresolved = "prod-c"
			w.round()
			w.unresolved = ""
			w.round()
			w.expect(Halted, "aborted", "new first first ")
		}},
		"a difference that no sync mends holds up nobody": {"", func(w *world) {
			w.commit("prod", "new")
			canary := w.apps["canary"]
			canary.Status.Sync = w.head("canary").SyncStatus(canary, api.OutOfSync)
			w.run("prod-a", "prod-b")
			w.expect(Progressing, "canary to start its sync", "first first first")
			canary.Status.Conditions = []api.Condition{{Type: api.SyncHeldWarning, Message: autosync.Decision{NoOp: true}.Explain(canary, hold.Verdict{}).Warning}}
			w.run("prod-a", "prod-b")
			w.expect(Complete, "", "first new new")
		}},
		"a canary that only a person syncs": {"", func(w *world) {
			w.apps["canary"].Spec.SyncPolicy = nil
			w.commit("", "new")
			w.wait(time.Hour)
			w.expect(Progressing, "canary to be synced by a person", "first first first")
		}},
		"a new Application is deployed at once, unless the rollout is halted": {"", func(w *world) {
			w.add("prod-c")
			w.commit("", "new")
			w.run()
			w.expect(Soaking, "", "new first first new")
			w.add("prod-d")
			w.commit("", "bad")
			w.run("canary")
			w.run()
			w.expect(Halted, "", "bad first first new ")
		}},
		"an overlap holds the Application and its stage": {"", func(w *world) {
			w.others = Set{Parse(parsePolicy(w.t, "other", "{selector: {matchLabels: {ring: canary}}, stages: [{name: all}]}"), "argocd")}
			w.commit("", "new")
			w.wait(time.Hour)
			w.expect(Progressing, "more than one RolloutPolicy selects it (shop, other)", "first first first")
			assert.Len(w.t, w.policy.Status.Problems, 1)
		}},
		"an invalid policy holds all, and keeps a halt": {"", func(w *world) {
			w.commit("", "new")
			w.run()
			require.NoError(w.t, w.ask((*Rules).Abort))
			w.run()
			w.policy.Spec.Deadline = "soon"
			w.wait(time.Hour)
			w.expect(Invalid, `deadline "soon"`, "new first first")
			w.policy.Spec.Deadline = ""
			w.wait(time.Hour)
			w.expect(Halted, "aborted", "new first first")
		}},
	} {
		t.Run(name, func(t *testing.T) { c.story(newWorld(t, twoStages+c.spec, "canary", "prod-a", "prod-b")) })
	}
}

func TestOneThatCannotStartHasNoPlace(t *testing.T) {
	for blocker, says := range map[string]string{"pause": "Oars is paused", "window": "a window is closed", "dependency": "waiting for db"} {
		for _, admitted := range []bool{false, true} {
			w := newWorld(t, twoStages, "canary", "prod-a", "prod-b", "prod-c")
			w.commit("prod", "new")
			if admitted {
				w.refresh("canary")
				w.refresh("prod-a")
				w.round()
				require.True(t, w.rules().entries["prod-a"].Allowed)
			}
			w.blocked["prod-a"] = blocker
			if w.run(); admitted {
				// A worker may have yet to hear that the turn is over.
				w.expect(Progressing, says, "first first first first")
				w.wait(settle)
			}
			w.expect(Progressing, "prod-a to start its sync", "first first new new")
			w.wait(time.Hour)
			w.expect(Progressing, says, "first first new new")
			assert.Equal(t, blocker == "dependency", w.unattended(), blocker)
			delete(w.blocked, "prod-a")
			w.run()
			w.expect(Complete, "", "first new new new")
		}
	}
}

func TestUnattendedWhileNoDeadlineRuns(t *testing.T) {
	for name, c := range map[string]struct {
		content string
		prepare func(*world)
		want    bool
	}{
		"it soaks":                  {"new", func(*world) {}, false},
		"the canary is in flight":   {"slow", func(*world) {}, false},
		"it has halted":             {"bad", func(*world) {}, false},
		"a source cannot be listed": {"new", func(w *world) { w.unresolved = "canary" }, true},
		"nobody syncs the canary":   {"new", func(w *world) { w.apps["canary"].Spec.SyncPolicy = nil }, true},
		"only a later stage is paused": {"new", func(w *world) {
			w.blocked["canary"], w.blocked["prod-a"] = "dependency", "pause"
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, twoStages, "canary", "prod-a")
			c.prepare(w)
			w.commit("", c.content)
			w.run()
			assert.Equal(t, c.want, w.unattended(), w.policy.Status.Message)
		})
	}

	t.Run("a commit ends a halt, and the canary is never compared with it", func(t *testing.T) {
		w := newWorld(t, twoStages, "canary", "prod-a")
		w.commit("", "slow")
		w.run()
		w.wait(time.Hour)
		require.Equal(t, Halted, w.policy.Status.Phase)
		w.commit("prod", "new")
		w.run("prod-a")
		assert.True(t, w.unattended(), w.policy.Status.Message)
	})
}

func TestNobodyOvertakesASuspectWhoseClusterIsDown(t *testing.T) {
	w := newWorld(t, twoStages+rollsBack, "canary", "prod-a", "prod-b")
	w.commit("prod", "bad")
	w.run()
	w.expect(Halted, "prod-a is Degraded", "first first first")

	w.commit("nobody", "")
	w.run("canary", "prod-b")
	w.refresh("prod-a")
	w.round()
	require.True(t, w.rules().entries["prod-a"].Allowed)
	w.apps["prod-a"].Status.Conditions = []api.Condition{{Type: api.ComparisonError, Message: "no answer"}}
	for range 2 {
		w.run("canary", "prod-b")
		w.expect(Progressing, "prod-a to be compared with the change: no answer", "first first first")
		w.now = w.now.Add(time.Minute)
	}

	w.commit("prod", "fixed")
	w.run()
	w.expect(Complete, "", "first fixed fixed")
}

func TestUnknownKeysMakeAPolicyInvalid(t *testing.T) {
	for written, want := range map[string]string{
		`spec: {stages: [{name: a, approvals: true}]}`:                    `"spec.stages[0].approvals"`,
		`spec: {stages: [{name: a, Approval: true}]}`:                     `"spec.stages[0].Approval"`,
		`spec: {stages: [{name: a, selector: {ring: canary}}]}`:           `"spec.stages[0].selector.ring"`,
		`spec: {selector: {matchLabel: {a: b}}, stages: [{name: a}]}`:     `"spec.selector.matchLabel"`,
		`{spec: {stages: [{name: a}]}, onHalt: RollBack}`:                 `"onHalt"`,
		`{spec: {stages: [{name: a}]}, metadata: {x: 1}, status: {x: 1}}`: "",
	} {
		data, err := yaml.YAMLToJSON([]byte(written))
		require.NoError(t, err)
		p := new(Policy)
		require.NoError(t, p.UnmarshalJSON(data))
		r := Parse(p.DeepCopyObject().(*Policy), "argocd")
		if assert.Equal(t, want != "", Set{r}.Rule(p, "").Invalid, written); want != "" {
			assert.EqualError(t, r.Invalid, "unknown field "+want)
		}
	}
}

func TestAnApprovalIsForOneChange(t *testing.T) {
	w := newWorld(t, strings.Replace(twoStages, "maxInFlight: 1", "approval: true", 1), "canary", "prod")
	w.commit("", "second")
	w.run()
	require.NoError(t, w.ask((*Rules).Promote))
	w.run()
	w.expect(Soaking, "", "second first")

	w.commit("", "third")
	w.run()
	w.wait(time.Minute)
	w.expect(AwaitingApproval, "`oars rollout promote shop`", "third first")
	require.True(t, w.rules().Answered())
	require.NoError(t, w.ask((*Rules).Promote))
	require.False(t, w.rules().Answered())
	w.run()
	w.expect(Complete, "", "third third")

	w.commit("canary", "fourth")
	w.run()
	w.wait(time.Minute)
	w.expect(Complete, "", "fourth third")
}

func TestAnApplicationInNoStageTakesNoChange(t *testing.T) {
	w := newWorld(t, twoStages, "canary", "prod")
	w.policy.Spec.Stages = w.policy.Spec.Stages[:1]
	w.commit("", "new")
	w.run()
	w.wait(time.Minute)
	w.expect(Complete, "But prod takes no change", "new first")
	assert.Equal(t, []string{"prod takes no change: RolloutPolicy shop selects it and has no stage that matches it."}, w.policy.Status.Problems)
	assert.Contains(t, w.apps["prod"].Status.Condition(api.SyncError), "has no stage that matches it")

	w.policy.Spec.Deadline = "soon"
	w.round()
	assert.Empty(t, w.policy.Status.Problems, "an invalid spec shows the problems of an earlier one")
}

func TestInvalidSpecs(t *testing.T) {
	for spec, want := range map[string]string{
		`{stages: []}`:                               "no stages",
		`{stages: [{name: ""}]}`:                     "stage 1 has no name",
		`{stages: [{name: a}, {name: a}]}`:           "two stages are named a",
		`{stages: [{name: a}, {name: b}]}`:           "no Application can be in stage b",
		`{stages: [{name: a, soak: "10"}]}`:          `soak "10"`,
		`{stages: [{name: a, maxInFlight: 0}]}`:      "maxInFlight",
		`{stages: [{name: a, maxInFlight: "2"}]}`:    "maxInFlight",
		`{stages: [{name: a, maxInFlight: 101%}]}`:   "maxInFlight",
		`{stages: [{name: a}], haltAfter: 0}`:        "haltAfter",
		`{stages: [{name: a}], deadline: 0s}`:        "deadline",
		`{stages: [{name: a}], onHalt: Rollback}`:    "neither Hold nor RollBack",
		`{selector: {matchLabels: {"a b": c}}}`:      "selector",
		`{selector: {matchExpressions: [{key: a}]}}`: "selector",
	} {
		r := Parse(parsePolicy(t, "shop", spec), "argocd")
		assert.ErrorContains(t, r.Invalid, want, spec)
		assert.True(t, Set{r}.Rule(r.Policy, "").Invalid, "%s does not fail closed", spec)
	}
}

func TestAPolicyElsewhereKeepsToItsNamespace(t *testing.T) {
	p, app := parsePolicy(t, "shop", twoStages), &Member{}
	p.Namespace = "team"
	for namespace, want := range map[string]bool{"team": true, "argocd": false} {
		app.Namespace = namespace
		assert.Equal(t, want, Parse(p, "argocd").Selects(app), namespace)
	}
}
