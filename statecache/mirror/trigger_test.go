package mirror

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/queue"
	"github.com/oars-cd/oars/statecache"
	"github.com/oars-cd/oars/statecache/tree"
)

func TestWhatTriggers(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	config, web := b.create(b.marked(b.configMap("config"))), b.create(b.marked(b.deployment("web")))
	b.mirror()
	assert.Empty(t, b.drift())

	config = b.patch(config, `{metadata: {annotations: {example.com/beat: "1"}}}`)
	assert.Empty(t, b.drift(), "another's annotation cannot matter")
	b.borrow(b.request(), config, web)

	config = b.patch(config, `{data: {color: hush-hush}}`)
	assert.Equal(t, []string{"ConfigMap " + b.name + "/config changed in /data/color"}, b.drift())

	b.patch(web, `{status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}}`, "status")
	assert.Equal(t, queue.Refresh, b.triggered(statecache.ReasonHealth, "web became Healthy"))

	b.remove(web)
	assert.Equal(t, queue.Sync, b.triggered(statecache.ReasonDrift, "web was deleted"))

	b.patch(config, fmt.Sprintf(`{metadata: {annotations: {%s: "other:/ConfigMap:%s/config"}}}`, api.AnnotationTrackingID, b.name))
	b.triggered(statecache.ReasonDrift, "config changed owner")
	b.borrow(b.request())
}

func TestEchoCostsNoTask(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.mirror()
	config, web := b.marked(b.configMap("config")), b.marked(b.deployment("web"))
	b.borrow(b.request(api.KeyOf(config), api.KeyOf(web)))

	running, seen := make(chan struct{}), make(chan map[string]string)
	b.mu.Lock()
	b.handlers[b.app] = func() queue.Result {
		close(running)
		return queue.Result{Seen: <-seen}
	}
	b.mu.Unlock()
	require.NoError(t, b.queue.Trigger(t.Context(), queue.Trigger{App: b.app, Reason: "commit"}))
	<-running
	seen <- statecache.Seen(byKey(b.create(web), b.create(config)))
	assert.Empty(t, b.drift())

	b.patch(web, `{status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}}`, "status")
	b.triggered(statecache.ReasonHealth, "web became Healthy")
}

func TestNoisyObjectIsBackedOffAlone(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	noisy, calm := b.create(b.marked(b.configMap("noisy"))), b.create(b.marked(b.configMap("calm")))
	noticed := make(chan Noise, 1)
	m, _ := b.mirror(func(o *Options) { o.OnNoise = func(n Noise) { noticed <- n } })
	request := b.request(api.KeyOf(noisy), api.KeyOf(calm))
	b.borrow(request, noisy, calm)

	events := func(outcome string) int { return count(t, m.options.Metrics.events.WithLabelValues(outcome)) }
	writes := 0
	rewrite := func() {
		writes++
		noisy = b.patch(noisy, fmt.Sprintf(`{data: {color: "%d"}}`, writes))
	}
	b.until("the object is backed off for long", func() bool {
		rewrite()
		status := m.Status()
		return len(status.Noisy) == 1 && status.Noisy[0].Delay >= 2*time.Second
	})
	notice := <-noticed
	assert.Equal(t, Noise{App: b.app, Object: api.KeyOf(noisy), Field: "/data/color", Delay: notice.Delay}, notice)

	b.drift()
	rewrite()
	b.until("a load sees the last change", func() bool {
		return versionOf(b.load(request).Live.Objects[api.KeyOf(noisy)]) == noisy.GetResourceVersion()
	})
	assert.Positive(t, events("held"))
	assert.Less(t, events("triggered"), writes)
	b.triggered(statecache.ReasonDrift, "noisy changed")

	b.patch(calm, `{data: {color: blue}}`)
	b.triggered(statecache.ReasonDrift, "calm changed")
	assert.Len(t, m.Status().Noisy, 1)
	assert.Empty(t, noticed)
}

func TestTheWritesOfSyncsAreNoNoise(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	obj := b.create(b.marked(b.configMap("busy")))
	m, _ := b.mirror()
	b.borrow(b.request(api.KeyOf(obj)), obj)
	applyOften := func(manager string) {
		for i := range 2 * burst {
			data := fmt.Sprintf(`"data": {"color": "%s-%d"}`, manager, i)
			patch := fmt.Sprintf(`{%s, "metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": %q}}}`, data, `{"apiVersion": "v1", `+data+"}")
			_, err := b.resource(obj).Patch(t.Context(), obj.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: manager})
			require.NoError(t, err)
		}
	}
	applyOften(api.FieldManager)
	b.drift()
	assert.Empty(t, m.Status().Noisy)
	assert.Zero(t, count(t, m.options.Metrics.events.WithLabelValues("held")))

	b.until("the same writes by someone else are noise", func() bool {
		applyOften("kubectl-client-side-apply")
		return len(m.Status().Noisy) == 1
	})
}

func TestHeldChangeIsReadFromTheServerAndNeverDropped(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	obj := b.create(b.marked(b.configMap("noisy")))
	key := api.KeyOf(obj)
	m, _ := b.mirror()
	request := b.request(key)
	b.borrow(request, obj)
	m.store.mu.Lock()
	m.store.triggers.noises[key] = &noise{holding: true, timer: time.NewTimer(time.Hour)}
	source := m.store.objects.streamOf(key)
	m.store.mu.Unlock()

	// A worker may have seen the first of these, so the second matters though it undoes it.
	b.patch(obj, `{data: {color: blue}}`)
	obj = b.patch(obj, `{data: {color: red}}`)
	assert.Empty(t, b.drift())
	before := b.reads()
	assert.Equal(t, byKey(obj), b.load(request).Live.Objects)
	assert.Equal(t, before+1, b.reads())

	m.store.release(source, key)
	assert.Len(t, b.drift(), 1)
	b.borrow(request, obj)
}

func TestSummaryAndNodes(t *testing.T) {
	t.Parallel()
	for _, trees := range []bool{false, true} {
		t.Run(fmt.Sprint("trees=", trees), func(t *testing.T) {
			t.Parallel()
			b := newBed(t)
			web := b.create(b.marked(b.deployment("web")))
			ingress := b.create(b.marked(b.parse(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {rules: [
  {host: shop.example, http: {paths: [{path: /a, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}}`)))
			b.mirror(func(o *Options) { o.Trees = trees })
			request := b.request()
			request.Nodes = true
			assert.Equal(t, &api.Summary{ExternalURLs: []string{"http://shop.example/a"}}, b.borrow(request, web, ingress).Summary)
			b.drift()

			middle := b.create(ownedBy(web, b.configMap("middle")))
			require.NoError(t, plane.Apply(t.Context(), "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: "+b.name+"}}"))
			const manifest = `{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: web, image: %s}]}}`
			b.create(b.parse(manifest, "stranger", "other"))
			pod := b.create(ownedBy(middle, b.parse(manifest, "pod", "web")))
			var slice *statecache.Slice
			b.until("the image is known", func() bool { slice = b.borrow(request, web, ingress); return len(slice.Summary.Images) > 0 })
			b.triggered(statecache.ReasonTree, "")
			assert.Equal(t, []string{"web"}, slice.Summary.Images)
			if trees {
				b.until("all nodes are known", func() bool { slice = b.borrow(request, web, ingress); return len(slice.Nodes) == 4 })
				node := slice.Nodes[1]
				assert.Equal(t, api.KeyOf(pod), node.Key)
				assert.Equal(t, []tree.Parent{{Key: api.KeyOf(middle), Version: "v1", UID: string(middle.GetUID())}}, node.Parents)
				assert.Equal(t, api.Progressing, node.Health.Status)
				assert.Contains(t, node.Info, tree.Info{Name: "Containers", Value: "0/1"})
			} else {
				assert.Nil(t, slice.Nodes)
			}

			b.remove(middle)
			b.until("the image is gone", func() bool { return len(b.borrow(request, web, ingress).Summary.Images) == 0 })
		})
	}
}

func TestOrphans(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	managed, targeted := b.create(b.marked(b.configMap("managed"))), b.create(b.configMap("targeted"))
	b.create(ownedBy(managed, b.configMap("owned")))
	b.create(b.configMap("kube-root-ca.crt"))
	b.create(b.configMap("stray"))
	b.create(b.markedFor("deleted-app", b.configMap("left")))
	_, stop := b.mirror()
	b.borrow(b.request(api.KeyOf(targeted)), managed, targeted)
	orphans := func() (names []string) {
		nodes, err := b.reader.Orphans(t.Context(), b.cluster.Server, b.app, b.name)
		require.NoError(t, err)
		for _, node := range nodes {
			names = append(names, node.Key.Name)
		}
		return names
	}
	assert.Equal(t, []string{"left", "stray", "targeted"}, orphans(), "its own targets are the caller's to leave out")

	b.create(b.configMap("new"))
	b.triggered(statecache.ReasonTree, "orphans in "+b.name)
	assert.Equal(t, []string{"left", "new", "stray", "targeted"}, orphans())

	stop()
	b.newReader(b.client, time.Millisecond)
	_, err := b.reader.Orphans(t.Context(), b.cluster.Server, b.app, b.name)
	require.ErrorContains(t, err, "did not answer")
}

func TestClaimsBelongToTheirStatefulSet(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	const spec = `{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
	claim := func(name string) api.Key {
		return api.KeyOf(b.create(b.parse(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: %s}`, name, spec)))
	}
	stray := claim("other-my-db-0")
	db := b.create(b.marked(b.parse(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: my-db}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: db, image: db}]}},
  volumeClaimTemplates: [{metadata: {name: the-data}, spec: %s}]}}`, spec)))
	b.mirror(func(o *Options) { o.Trees = true })
	request := b.request()
	request.Nodes = true
	b.borrow(request, db)

	data := claim("the-data-my-db-0")
	var nodes []tree.Node
	b.until("the claim is in the tree", func() bool { nodes = b.borrow(request, db).Nodes; return len(nodes) == 2 })
	assert.Equal(t, data, nodes[0].Key)
	assert.Equal(t, []tree.Parent{{Key: api.KeyOf(db), Version: "v1", UID: string(db.GetUID())}}, nodes[0].Parents)
	orphans, err := b.reader.Orphans(t.Context(), b.cluster.Server, b.app, b.name)
	require.NoError(t, err)
	require.Len(t, orphans, 1)
	assert.Equal(t, stray, orphans[0].Key)
}
