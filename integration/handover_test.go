package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/testbed/stack"
)

func TestHandoverAcrossRepositories(t *testing.T) {
	giver := setup(t)
	giver.deploy(files{"own.yaml": configMap("own", "1"), "near.yaml": configMap("near", "1"), "far.yaml": configMap("far", "1")})
	nearUID, farUID := giver.configMap("near").UID, giver.configMap("far").UID

	// A taker in the same namespace is found though nobody has told it of its commit.
	near := giver.sibling("near")
	near.app.Spec.Destination = giver.app.Spec.Destination
	near.deploy(files{"a.yaml": configMap("a", "1")})
	taken := near.commit(files{"near.yaml": configMap("near", "1")})
	giver.settled(giver.push(nil, "near.yaml"))
	near.settled(taken)
	assert.Equal(t, nearUID, giver.configMap("near").UID)

	// Any other is known by its status.
	far := giver.sibling("far")
	far.app.Spec.SyncPolicy = nil
	far.create(files{"far.yaml": configMap("far, namespace: "+giver.name, "1")})
	far.condition(api.SharedResourceWarning)
	giver.requireSpared(giver.push(nil, "far.yaml"), "far", far)
	assert.Equal(t, farUID, giver.configMap("far").UID)
}

func TestTwoInstallationsKeepEachOthersObjects(t *testing.T) {
	second := setupAlone(t, stack.Options{Kube: shared.Kube, Schedulers: 1, Workers: 1})
	first := newScenario(t, shared, second.name+"-first")
	second.app.Name, second.name = first.name, first.name
	second.app.Spec.Destination = first.app.Spec.Destination

	first.deploy(files{"a.yaml": configMap("a", "1"), "old.yaml": configMap("old", "1")})
	uid := first.configMap("a").UID
	require.Len(t, second.deploy(files{"b.yaml": configMap("b", "1")}).Status.Resources, 1)
	assert.Contains(t, second.condition(api.ExcludedResourceWarning), "installationID")

	assert.Len(t, first.settled(first.push(nil, "old.yaml")).Status.Resources, 1, "it still prunes its own")
	assert.Equal(t, uid, first.configMap("a").UID)
	assert.Equal(t, "1", first.configMap("b").Data["value"])
}

func TestTwoApplicationsDoNotFightOverAnObject(t *testing.T) {
	first := setup(t)
	first.deploy(files{"a.yaml": configMap("a", "first"), "own.yaml": configMap("own", "1")})
	uid := first.configMap("a").UID
	leaves := func(s, taker *scenario) {
		s.wait("the warning that "+taker.name+" has the object", func(app *api.Application) bool {
			return app.Operation == nil && strings.Contains(app.Status.Condition(api.SharedResourceWarning), "/"+taker.name+" took it over")
		})
	}
	holds := func(name, value string) {
		waitObject(first, configMaps, name, "hold "+value, func(m *corev1.ConfigMap) bool { return m.Data["value"] == value })
	}

	second := first.sibling("second")
	second.app.Spec.Destination = first.app.Spec.Destination
	second.deploy(files{"a.yaml": configMap("a", "second"), "b.yaml": configMap("b", "1")})
	leaves(first, second)

	// Neither a commit nor the repair of another object takes it back.
	revision := first.push(files{"own.yaml": configMap("own", "2")})
	first.operation("the sync", func(state *api.OperationState) bool { return !state.Active() && state.SyncResult.Revision == revision })
	first.patchConfigMap("own", `{"data": {"value": "edited"}}`)
	holds("own", "2")
	leaves(first, second)
	assert.Equal(t, "second", first.value("a"))

	// A person does, and then it is the other that leaves it.
	first.sync(api.SyncOperation{})
	leaves(second, first)
	assert.Equal(t, "first", first.value("a"))

	first.push(nil, "a.yaml")
	holds("a", "second")
	assert.Equal(t, uid, first.configMap("a").UID)
}
