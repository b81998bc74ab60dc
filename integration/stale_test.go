package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oars-cd/oars/internal/testbed/stack"
)

func TestSurvivorsSayThatStatusesAreStale(t *testing.T) {
	s := setupAlone(t, stack.Options{Kube: shared.Kube, Schedulers: 1, Workers: 1})
	s.deploy(files{"a.yaml": configMap("a", "1")})
	scheduler := s.Nodes(stack.Scheduler)[0]
	assert.Zero(t, s.metricOf(scheduler, "oars_statuses_stale"))
	assert.NotContains(t, s.oars(0, "status"+s.serverFlag()), "Stale")

	s.must(s.Nodes(stack.Worker)[0].Terminate(s.ctx()))
	s.waitMetricAbove(0, scheduler, "oars_statuses_stale", "reason=no-worker")
	s.oars(0, "status"+s.serverFlag(), "Stale", "no worker is ready")
	s.oars(0, "why APP"+s.serverFlag(), "No worker is ready")
	s.oars(0, "list"+s.serverFlag(), "may be out of date, since no worker is ready")

	worker, gone := s.addReady(stack.Worker), s.serverFlag()
	s.must(scheduler.Terminate(s.ctx()))
	s.waitMetricAbove(0, worker, "oars_statuses_stale", "reason=no-scheduler")
	s.oars(4, "status"+gone, "Stale", "no scheduler leads")
	s.oars(4, "why APP"+gone, "No scheduler leads")
	s.oars(0, "list"+gone, "may be out of date, since no scheduler leads")
	s.oars(0, "list -n APP"+gone, "may be out of date, since no scheduler has run")
}
