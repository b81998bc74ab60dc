package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/crds"
	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/rollout"
	"github.com/oars-cd/oars/internal/testbed/stack"
)

func (s *scenario) waitRollout(phase rollout.Phase) rollout.Status {
	s.t.Helper()
	status, err := s.WaitRollout(s.ctx(), s.name, phase)
	s.must(err)
	return status
}

func TestRolloutGoesInStagesAndBack(t *testing.T) {
	canary := setup(t)
	prod := canary.sibling("prod")
	prod.repo, prod.app.Spec.Source.RepoURL = canary.repo, canary.repo.URL
	canary.app.Labels, prod.app.Labels = map[string]string{"test": canary.name, "ring": "canary"}, map[string]string{"test": canary.name}
	first := canary.deploy(files{"a.yaml": configMap("a", "1")}).Status.Sync.Revision
	prod.must(prod.CreateApp(prod.ctx(), prod.app))
	prod.settled(first)

	// The CRD comes only now, to processes that already run.
	canary.must(canary.Kube.Apply(canary.ctx(), crds.RolloutPolicy+fmt.Sprintf(`---
{apiVersion: oars-cd.github.io/v1alpha1, kind: RolloutPolicy, metadata: {name: %[1]s, namespace: %[2]s}, spec: {
  selector: {matchLabels: {test: %[1]s}}, onHalt: RollBack,
  stages: [{name: canary, selector: {matchLabels: {ring: canary}}}, {name: prod, approval: true}]}}`, canary.name, canary.Namespace)))
	canary.waitRollout(rollout.Complete)
	for _, worker := range canary.Nodes(stack.Worker) {
		canary.waitLog(worker, "following RolloutPolicies")
	}

	// A commit that does not render halts it, and does not keep the last stage from healing.
	prod.push(files{"a.yaml": "{"})
	canary.waitRollout(rollout.Halted)
	prod.condition(api.ComparisonError)
	prod.patchConfigMap("a", `{"data": {"value": "by hand"}}`)
	prod.waitValue("a", "1")
	canary.oars(0, "status"+canary.serverFlag(), canary.name+" is Halted: "+canary.name+" cannot be compared")

	// Only the last stage is told of the commit.
	second := prod.push(files{"a.yaml": configMap("a", "2")})
	canary.waitRollout(rollout.AwaitingApproval)
	assert.Equal(t, []string{"2", "1"}, []string{canary.value("a"), prod.value("a")})
	prod.wait("its turn to be named", func(app *api.Application) bool {
		return strings.Contains(app.Status.Condition(api.SyncHeldWarning), "waiting for its turn in RolloutPolicy "+canary.name)
	})
	prod.patchConfigMap("a", `{"data": {"value": "by hand"}}`)
	prod.waitValue("a", "1")
	canary.oars(0, "rollout status APP", "AwaitingApproval", prod.name)
	canary.oars(0, "rollout promote APP --watch", "approved stage prod", "Complete")
	prod.settled(second)

	canary.patchApp(`{"spec": {"syncPolicy": {"automated": {"enabled": false}}}}`)
	canary.push(files{"a.yaml": configMap("a", "3"), "job.yaml": hook("PostSync", "check")})
	canary.wait("the change to be seen", func(app *api.Application) bool { return app.Status.Sync.Status == api.OutOfSync })
	canary.waitReading(stack.Scheduler, 1, "oars_rollout_stalled_since_seconds", "policy="+canary.name)
	canary.patchApp(`{"spec": {"syncPolicy": {"automated": {"enabled": true}}}}`)
	canary.waitValue("a", "3")
	canary.waitRollout(rollout.Progressing)
	canary.oars(1, "rollout abort APP --watch", "a person aborted it")
	canary.waitValue("a", "2")
	assert.Equal(t, "2", prod.value("a"))

	_, err := canary.RolloutPolicies().Patch(canary.ctx(), canary.name, types.JSONPatchType,
		[]byte(`[{"op": "move", "from": "/spec/stages/1/approval", "path": "/spec/stages/1/approvals"}]`), metav1.PatchOptions{})
	canary.must(err)
	assert.Contains(t, canary.waitRollout(rollout.Invalid).Message, `unknown field "spec.stages[1].approvals"`)

	canary.must(canary.RolloutPolicies().Delete(canary.ctx(), canary.name, metav1.DeleteOptions{}))
	prod.waitValue("a", "3")
}
