package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/testbed/stack"
)

func TestPreSyncHookRunsFirstAndOnce(t *testing.T) {
	s := setup(t)
	revision := s.create(files{"job.yaml": hook("PreSync", "migrate-"), "a.yaml": configMap("a", "1")})
	job := s.waitJob("migrate-")
	s.refresh()
	require.Nil(t, s.configMap("a"))

	finished := s.markReady(stack.Jobs, job.Name)
	s.settled(revision)
	s.requireOrder(finished, s.configMap("a"))
	s.refresh()
	jobs := s.jobs()
	require.Len(t, jobs, 1)
	assert.Equal(t, job.UID, jobs[0].UID)
}

func TestPostSyncHookWaitsForHealth(t *testing.T) {
	s := setup(t)
	revision := s.create(files{"web.yaml": deployment("web"), "smoke.yaml": hook("PostSync", "smoke"), "alert.yaml": hook("SyncFail", "alert")})
	s.waitDeployment("web")
	s.refresh()
	require.Empty(t, s.jobs())

	ready := s.markReady(stack.Deployments, "web")
	s.requireOrder(ready, s.waitJob("smoke"))
	assert.Equal(t, api.PhaseRunning, s.refresh().Status.OperationState.Phase)
	s.markReady(stack.Jobs, "smoke")
	s.settled(revision)
	assert.Len(t, s.jobs(), 1, "the SyncFail hook ran")
}

func TestSyncFailHookFollowsAFailure(t *testing.T) {
	s := setup(t)
	s.app.Spec.SyncPolicy = nil
	s.create(files{"job.yaml": hook("PreSync", "migrate"), "alert.yaml": hook("SyncFail", "alert"), "a.yaml": configMap("a", "1")})
	s.must(s.RequestSync(s.ctx(), s.name, api.SyncOperation{}))
	s.waitJob("migrate")

	failed, err := s.FailJob(s.ctx(), s.name, "migrate")
	s.must(err)
	s.requireOrder(failed, s.waitJob("alert"))
	s.markReady(stack.Jobs, "alert")
	app := s.phase(api.PhaseFailed)
	assert.Nil(t, app.Operation)
	assert.Empty(t, app.Status.History)
	assert.Nil(t, s.configMap("a"))
}

func TestCommitThatChangesOnlyAHookIsSynced(t *testing.T) {
	s := setup(t)
	s.app.Spec.SyncPolicy.Automated.Prune = false
	chart := func(value string) files {
		return files{
			"Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "templates/a.yaml": configMap("a", "1"),
			"templates/hook.yaml": configMap("provider", value, "helm.sh/hook: post-upgrade"),
			"templates/drawn.yaml": configMap("drawn-{{ randAlpha 8 | lower }}", "{{ randAlpha 16 }} at {{ now }}",
				"helm.sh/hook: pre-upgrade", "helm.sh/hook-delete-policy: hook-succeeded"),
		}
	}
	s.deploy(chart("1"))
	s.commit(files{"values.yaml": "unused: true"})
	app := s.refresh()
	assert.Equal(t, api.Synced, app.Status.Sync.Status, "a value that is drawn anew is no change")
	assert.Nil(t, app.Operation)
	assert.Len(t, app.Status.History, 1)

	s.push(chart("2"))
	s.waitValue("provider", "2")
}

func TestUnrelatedCommitDoesNotClearAFailedHook(t *testing.T) {
	s := setup(t)
	s.app.Spec.SyncPolicy.Retry = &api.Retry{}
	s.deploy(files{"a.yaml": configMap("a", "1")})
	failedAt := func(revision string) {
		s.operation("a failure at "+revision, func(state *api.OperationState) bool {
			return !state.Active() && state.Phase != api.PhaseSucceeded && state.SyncResult.Revision == revision
		})
	}
	failedAt(s.push(files{"hook.yaml": configMap("Not_A_Name", "1", "argocd.argoproj.io/hook: PreSync")}))
	s.refresh()
	failedAt(s.push(files{"README.md": "mends nothing"}))
}

func TestObjectStandsInForAHookOfItsName(t *testing.T) {
	s := setup(t)
	revision := s.create(files{
		"a.yaml":   configMap("settings", "object"),
		"b.yaml":   configMap("settings", "hook", "helm.sh/hook: pre-install", "helm.sh/hook-delete-policy: hook-succeeded"),
		"job.yaml": hook("PreSync", "migrate"),
	})
	s.waitJob("migrate")
	assert.Equal(t, "object", s.value("settings"))
	s.markReady(stack.Jobs, "migrate")
	s.settled(revision)
	assert.Equal(t, "object", s.value("settings"))
}
