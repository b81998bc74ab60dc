package integration

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oars-cd/oars/crds"
	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/testbed"
	"github.com/oars-cd/oars/internal/testbed/stack"
)

// cost is what the workers have done since some moment.
type cost struct{ statusWrites, objectWrites, renders int }

// meteredFleet is a few Applications of one repository, whose worker is watched.
type meteredFleet struct {
	*scenario
	front *apiFront
	names []string
}

const fleetSize, fleetObjects = 4, 3

func setupMeteredFleet(t *testing.T, schedulerArgs []string) *meteredFleet {
	f := &meteredFleet{scenario: setupAlone(t, stack.Options{Kube: shared.Kube, Schedulers: 1, SchedulerArgs: schedulerArgs})}
	f.populate()
	return f
}

// populate starts the worker, and deploys the Applications.
func (f *meteredFleet) populate() {
	f.front = f.newFront()
	f.addReady(stack.Worker, f.front.flag)
	content := files{}
	for i := range fleetSize {
		f.names = append(f.names, fmt.Sprintf("%s-%d", f.name, i))
		for n := range fleetObjects {
			maps.Copy(content, f.object(i, n, "1"))
		}
	}
	revision := f.commit(content)
	for _, name := range f.names {
		app := stack.NewApp(name, f.repo.URL)
		app.Spec.Source.Path, app.Spec.Destination.Namespace = name, f.name
		f.must(f.CreateApp(f.ctx(), app))
	}
	f.allSettled(revision)
}

func (f *meteredFleet) object(app, n int, value string) files {
	return files{fmt.Sprintf("%s/%d.yaml", f.names[app], n): configMap(fmt.Sprintf("app%d-%d", app, n), value)}
}

func (f *meteredFleet) allSettled(revision string) {
	for _, name := range f.names {
		_, err := f.WaitApp(f.ctx(), name, stack.Settled(revision))
		f.must(err)
	}
}

func (f *meteredFleet) spentSince(before cost) cost {
	writes := func(path string) int {
		return len(f.front.seen(func(r *frontRequest) bool { return r.writes(path) && r.status.Load() != http.StatusConflict }))
	}
	renders, err := f.Metric(f.ctx(), stack.Worker, "oars_renders_total")
	f.must(err)
	return cost{writes("/applications") - before.statusWrites, writes("/configmaps") - before.objectWrites, int(renders) - before.renders}
}

// requestsForSyncs counts all that the worker has asked about Applications and their objects, Events included.
func (f *meteredFleet) requestsForSyncs() int {
	return len(f.front.seen(func(r *frontRequest) bool {
		return strings.Contains(r.path, "/applications/") || strings.HasSuffix(r.path, "/events") || strings.Contains(r.path, "/namespaces/"+f.name+"/")
	}))
}

// awaitListings returns once the leader has finished some more listings.
func (f *meteredFleet) awaitListings(more float64) {
	leader := f.Nodes(stack.Scheduler)[0]
	f.waitMetricAbove(f.metricOf(leader, "oars_repository_polls_total")+more-1, leader, "oars_repository_polls_total")
}

func TestCostFollowsChange(t *testing.T) {
	f := setupMeteredFleet(t, []string{"--poll-interval=1s"})
	created := f.spentSince(cost{})
	assert.Equal(t, cost{statusWrites: 2 * fleetSize, objectWrites: fleetSize * fleetObjects, renders: fleetSize}, created)

	// Besides the writes: a read of the Application, four Events and a little to spare for a second task.
	const otherRequests = 7
	assert.LessOrEqual(t, f.requestsForSyncs(), fleetSize*(2+fleetObjects+otherRequests), "requests to create the fleet")

	f.allSettled(f.commit(f.object(0, 0, "2")))
	assert.Equal(t, cost{statusWrites: fleetSize + 1, objectWrites: 1, renders: 1}, f.spentSince(created), "a commit to one object")

	changed := f.spentSince(cost{})
	f.awaitListings(3)
	assert.Zero(t, f.spentSince(changed), "at rest")
	tasks := f.reading(stack.Worker, "oars_queue_tasks_total", "lane=refresh")
	f.awaitListings(2)
	assert.Less(t, f.reading(stack.Worker, "oars_queue_tasks_total", "lane=refresh"), tasks+fleetSize, "polls that find nothing cause tasks")

	// A sync reads its Application, and takes the objects from Redis.
	reads := func() int {
		return len(f.front.seen(func(r *frontRequest) bool {
			return r.method == http.MethodGet && strings.Contains(r.path, f.pathOf("configmaps"))
		}))
	}
	before := reads()
	f.allSettled(f.commit(f.object(1, 0, "2")))
	assert.LessOrEqual(t, reads()-before, fleetObjects, "reads of objects")
}

func TestCostOfARolloutPolicy(t *testing.T) {
	f := &meteredFleet{scenario: setupAlone(t, stack.Options{Kube: shared.Kube})}
	f.must(f.Kube.Apply(f.ctx(), crds.RolloutPolicy+fmt.Sprintf(`---
{apiVersion: oars-cd.github.io/v1alpha1, kind: RolloutPolicy, metadata: {name: %s, namespace: %s}, spec: {
  selector: {}, stages: [{name: all, maxInFlight: 2}]}}`, f.name, f.Namespace)))
	leader := f.newFront()
	f.addReady(stack.Scheduler, leader.flag, "--poll-interval=1s")
	f.populate()

	before, change := f.spentSince(cost{}), files{}
	for i := range fleetSize {
		maps.Copy(change, f.object(i, 0, "2"))
	}
	f.allSettled(f.commit(change))
	assert.Equal(t, cost{statusWrites: 3 * fleetSize, objectWrites: fleetSize, renders: fleetSize}, f.spentSince(before),
		"one write more than with no policy, and no render")
	assert.Len(t, leader.seen(func(r *frontRequest) bool {
		return strings.HasSuffix(r.path, f.Namespace+"/applications") && r.query.Has("sendInitialEvents")
	}), 1, "informers of Applications")
}

// A webhook refreshes the Applications of a repository one after another.
func TestRefreshOfOneApplicationCostsTheOthersNothing(t *testing.T) {
	f := setupMeteredFleet(t, neverPoll)
	leader := f.Nodes(stack.Scheduler)[0]
	before := f.spentSince(cost{})
	revision := f.commit(files{"README.md": "changes no Application"})
	for _, name := range f.names[:2] {
		polls := f.metricOf(leader, "oars_repository_polls_total")
		app, err := f.Refresh(f.ctx(), name)
		f.must(err)
		assert.Equal(t, revision, app.Status.Sync.Revision)
		f.waitMetricAbove(polls, leader, "oars_repository_polls_total")
	}
	assert.Equal(t, cost{statusWrites: 2}, f.spentSince(before))
}

func TestNewWorkerFetchesNothingThatIsRendered(t *testing.T) {
	f := setupMeteredFleet(t, neverPoll)
	fetched := func(node *stack.Node) bool {
		metrics, err := testbed.Get(f.ctx(), node.URL+"/metrics")
		f.must(err)
		return strings.Contains(metrics, `operation="fetch"`)
	}
	first := f.Nodes(stack.Worker)[0]
	assert.True(t, fetched(first))
	f.must(first.Terminate(f.ctx()))

	second := f.addReady(stack.Worker, "--cache-dir="+t.TempDir())
	for _, name := range f.names {
		_, err := f.Refresh(f.ctx(), name)
		f.must(err)
	}
	assert.False(t, fetched(second))
	assert.Zero(t, f.metricOf(second, "oars_renders_total"))
}

// ServerSideApply=true implies server-side diff, whose verdicts outlive the worker that made the dry runs.
func TestRepairUnderServerSideDiffAsksAboutOneObject(t *testing.T) {
	s := setupAlone(t, stack.Options{Kube: shared.Kube})
	first := s.addPair()
	content := files{}
	for n := range 20 {
		content[fmt.Sprintf("%d.yaml", n)] = configMap(fmt.Sprint("a", n), "git")
	}
	s.app.Spec.SyncPolicy.SyncOptions = api.SyncOptions{"ServerSideApply=true"}
	s.deploy(content)
	s.must(first.Terminate(s.ctx()))

	front := s.newFront()
	s.addReady(stack.Worker, front.flag)
	s.patchConfigMap("a7", `{"data": {"value": "edited"}}`)
	s.operation("the repair", func(state *api.OperationState) bool {
		return state.Phase == api.PhaseSucceeded && len(state.Operation.Sync.Resources) > 0
	})
	assert.Equal(t, "git", s.value("a7"))
	patches := front.seen(func(r *frontRequest) bool {
		return r.method == http.MethodPatch && strings.Contains(r.path, "/namespaces/"+s.name+"/configmaps/")
	})
	assert.LessOrEqual(t, len(patches), 5)
	assert.True(t, patches[0].query.Has("dryRun"))
}
