package mirror

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/queue"
	"github.com/oars-cd/oars/statecache"
	"github.com/oars-cd/oars/statecache/internal/protocol"
	"github.com/oars-cd/oars/statecache/tree"
)

// treeBed feeds a store that keeps trees, with no server and a clock of its own.
type treeBed struct {
	*bed
	*Mirror
	streams map[string]*stream
	now     time.Time
	version int
}

func newTreeBed(t *testing.T) *treeBed {
	g := &treeBed{bed: newBed(t), streams: map[string]*stream{}, now: time.Now()}
	g.settings.Resources.Inclusions, g.settings.Labels.Node = nil, []string{"zone"}
	m, discovery := g.newMirror(func(o *Options) { o.Trees = true }), new(cluster.Discovery)
	for _, kind := range []string{"ConfigMap", "Node", "Pod"} {
		discovery.Resources = append(discovery.Resources, cluster.Resource{Version: "v1", Kind: kind, Namespaced: kind != "Node", Verbs: []string{"list", "watch"}})
	}
	g.Mirror = m
	for _, s := range g.store.setDiscovery(discovery, m.streamsFor(discovery)) {
		g.streams[s.scope.Kind] = s
		g.store.endListing(s, "0")
	}
	g.store.setWriting(true)
	g.store.handleRequest(&protocol.Request{App: g.app, At: g.now, Targets: []api.Key{g.configMapKey("root")}}, false, g.now)
	g.beat()
	return g
}

// put takes in an object. Its body follows the metadata's own fields.
func (g *treeBed) put(kind, name, body string, gone bool) {
	g.version++
	namespace := g.name
	if kind == "Node" {
		namespace = ""
	}
	obj, err := g.streams[kind].endpoint.parse(fmt.Appendf(nil,
		`{"metadata": {"name": %q, "uid": %[1]q, "namespace": %q, "resourceVersion": "%d"%s}`, name, namespace, g.version, body))
	require.NoError(g.t, err)
	obj.gone = gone
	g.store.observe(g.streams[kind], obj, watched)
}

// beat is one heartbeat. It returns the reasons of its triggers, and the hosts that it writes.
func (g *treeBed) beat() (reasons []queue.Reason, hosts map[string]*tree.Host) {
	g.now = g.now.Add(beatEvery)
	b := g.store.takeBatch(true, serving, true, g.now)
	for _, trigger := range b.triggers {
		reasons = append(reasons, trigger.Reason)
	}
	return reasons, b.hosts
}

const underRoot = `, "ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "root", "uid": "root"}]`

func TestTreeCostsATaskOnlyForWhatNoOtherTaskSees(t *testing.T) {
	g := newTreeBed(t)
	g.put("ConfigMap", "root", "}", false)
	reasons, _ := g.beat()
	assert.Equal(t, []queue.Reason{statecache.ReasonDrift}, reasons)

	const changes = 300
	tasks := 0
	for restarts := range changes {
		g.put("Pod", "noisy", fmt.Sprintf(underRoot+`}, "status": {"containerStatuses": [{"restartCount": %d}]}`, restarts), false)
		reasons, _ = g.beat()
		assert.Subset(t, []queue.Reason{statecache.ReasonTree}, reasons)
		tasks += len(reasons)
	}
	assert.Less(t, tasks, changes/5, "a noisy child is backed off")

	g.put("Pod", "noisy", underRoot+"}", false)
	g.now = g.now.Add(lastDelay)
	reasons, _ = g.beat()
	assert.Equal(t, []queue.Reason{statecache.ReasonTree}, reasons, "its last change is not dropped")
}

func TestTreeHostsFollowPodsAndNodes(t *testing.T) {
	g := newTreeBed(t)
	pod := func(cpu, phase string) string {
		return `}, "spec": {"nodeName": "n", "containers": [{"resources": {"requests": {"cpu": "` + cpu + `"}}}]}, "status": {"phase": "` + phase + `"}`
	}
	g.put("ConfigMap", "root", "}", false)
	g.put("Pod", "own", underRoot+pod("100m", "Running"), false)
	g.beat()

	g.put("Node", "n", `, "labels": {"zone": "a", "other": "b"}}, "status": {"capacity": {"cpu": "2"}}`, false)
	reasons, hosts := g.beat()
	assert.Equal(t, []queue.Reason{statecache.ReasonTree}, reasons, "a host that comes after its Pod")
	assert.Equal(t, &tree.Host{Labels: map[string]string{"zone": "a"}, Capacity: tree.Amounts{CPU: 2000}, Others: tree.Amounts{CPU: 100}}, hosts["n"])

	for _, step := range []struct {
		phase string
		want  int64
	}{{"Running", 1100}, {"Succeeded", 100}} {
		g.put("Pod", "neighbour", pod("1", step.phase), false)
		reasons, hosts = g.beat()
		assert.Empty(t, reasons, "a neighbour costs no task")
		assert.Equal(t, step.want, hosts["n"].Others.CPU)
	}

	g.put("Node", "n", "}", true)
	g.put("Pod", "own", "}", true)
	g.put("Pod", "neighbour", "}", true)
	_, hosts = g.beat()
	assert.Equal(t, map[string]*tree.Host{"n": nil}, hosts)
	g.store.setWriting(true)
	_, hosts = g.beat()
	assert.Empty(t, hosts, "nothing is kept of it")
}
