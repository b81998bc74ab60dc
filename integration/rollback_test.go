package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/testbed/stack"
)

func TestRollbackStaysUntilANewerCommit(t *testing.T) {
	s := setup(t)
	good := s.deploy(files{"a.yaml": configMap("a", "good")}).Status.Sync.Revision
	s.oars(2, "rollback APP", "no earlier revision")
	bad := s.push(files{"a.yaml": configMap("a", "bad"), "b.yaml": configMap("b", "bad"), "data.yaml": claim("data", "ReadWriteOnce", "")})
	uid := s.bind("data")
	s.settled(bad)

	s.oars(0, "rollback APP --wait", good[:7], "Succeeded")
	assert.Equal(t, "good", s.value("a"))
	s.waitPruned("b")
	s.waitHolds(1)
	app := s.refresh()
	assert.Equal(t, api.OutOfSync, app.Status.Sync.Status)
	assert.Equal(t, bad, app.Status.Sync.Revision)
	assert.Equal(t, uid, s.claimUID("data"))
	s.oars(0, "history APP", good[:7], bad[:7], "rolled back", "rollback by ")
	s.oars(0, "why APP"+s.serverFlag(), "rollback --release")

	s.patchConfigMap("a", `{"data": {"value": "edited"}}`)
	s.waitValue("a", "good")

	s.oars(0, "rollback APP --release")
	s.waitValue("a", "bad")
	s.settled(bad)
	s.waitHolds(0)

	// The latest commit need not render.
	s.push(files{"a.yaml": "{"})
	s.condition(api.ComparisonError)
	s.oars(0, "rollback APP --to 0 --wait")
	assert.Equal(t, "good", s.value("a"))
	mended := s.settled(s.push(files{"a.yaml": configMap("a", "mended")}))
	assert.Empty(t, mended.Status.Condition(api.RollbackWarning))
}

func TestRollbackEndsASyncThatIsStuck(t *testing.T) {
	s := setup(t)
	s.deploy(files{"a.yaml": configMap("a", "good")})
	s.push(files{"a.yaml": configMap("a", "bad"), "web.yaml": deployment("web"), "late.yaml": configMap("late", "1", "argocd.argoproj.io/sync-wave: '1'")})
	s.waitValue("a", "bad")
	s.oars(0, "rollback APP --wait")
	s.waitValue("a", "good")
	assert.Nil(t, s.configMap("late"))
}

func TestDeletionRunsTheHooksOfTheHeldVersion(t *testing.T) {
	t.Parallel()
	change := files{"a.yaml": configMap("a", "2"), "job.yaml": hook("PostDelete", "unapproved")}
	for name, holdBack := range map[string]func(*scenario){
		"waiting": func(s *scenario) {
			_, err := s.Apps().Patch(s.ctx(), s.name, types.MergePatchType,
				[]byte(`{"metadata": {"annotations": {"`+api.AnnotationDependsOn+`": "nothing"}}}`), metav1.PatchOptions{})
			s.must(err)
			s.push(change)
			s.condition(api.SyncError)
		},
		"rolled back": func(s *scenario) {
			s.settled(s.push(change))
			s.oars(0, "rollback APP --wait")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := setup(t)
			s.deploy(files{"a.yaml": configMap("a", "1"), "job.yaml": hook("PreDelete", "backup")})
			holdBack(s)
			s.delete()
			s.waitJob("backup")
			s.markReady(stack.Jobs, "backup")
			s.must(s.WaitAppGone(s.ctx(), s.name))
		})
	}
}
