package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/testbed/stack"
)

func TestStandbyTakesOver(t *testing.T) {
	s := setupAlone(t, stack.Options{Kube: shared.Kube, Schedulers: 2, Workers: 1, SchedulerArgs: []string{"--poll-interval=2s"}})
	holder := func() string {
		lease, err := s.Kube.Client.CoordinationV1().Leases(s.Namespace).Get(s.ctx(), "oars-scheduler", metav1.GetOptions{})
		s.must(err)
		require.NotNil(t, lease.Spec.HolderIdentity)
		return *lease.Spec.HolderIdentity
	}
	s.deploy(files{"a.yaml": configMap("a", "1"), "b.yaml": configMap("b", "1")})
	leader, err := s.Leader(s.ctx())
	s.must(err)
	before := holder()

	// Nobody sees these two changes happen.
	leader.Kill()
	s.patchConfigMap("b", `{"data": {"value": "edited"}}`)
	revision := s.commit(files{"a.yaml": configMap("a", "2")})

	_, err = s.Leader(s.ctx())
	s.must(err)
	assert.NotEqual(t, before, holder())
	s.settled(revision)
	assert.Equal(t, "2", s.value("a"))
	s.waitValue("b", "1")

	s.patchConfigMap("b", `{"data": {"value": "edited again"}}`)
	s.waitValue("b", "1")
}

func TestARestartDoesNotWaitOutTheLease(t *testing.T) {
	s := setupAlone(t, stack.Options{Kube: shared.Kube, Schedulers: 1, Workers: 1})
	s.deploy(files{"a.yaml": configMap("a", "1")})
	s.Nodes(stack.Scheduler)[0].Kill()
	_, err := s.Kube.Client.CoordinationV1().Leases(s.Namespace).Patch(s.ctx(), "oars-scheduler", types.MergePatchType,
		[]byte(`{"spec": {"leaseDurationSeconds": 86400}}`), metav1.PatchOptions{})
	s.must(err)

	s.patchConfigMap("a", `{"data": {"value": "edited"}}`)
	s.addReady(stack.Scheduler)
	s.waitValue("a", "1")
	assert.EqualValues(t, 1, s.reading(stack.Worker, "oars_renders_total"))
}
