package mirror

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/statecache/internal/protocol"
)

// tripCounter is a redis.Hook that counts round trips.
type tripCounter struct{ atomic.Int64 }

func (*tripCounter) DialHook(next redis.DialHook) redis.DialHook { return next }

func (c *tripCounter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error { c.Add(1); return next(ctx, cmd) }
}

func (c *tripCounter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error { c.Add(1); return next(ctx, cmds) }
}

func TestBorrowTakesOneRoundTrip(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	obj := b.create(b.marked(b.configMap("a")))
	b.mirror()
	var trips tripCounter
	client := b.redis.Client()
	client.AddHook(&trips)
	b.newReader(client, 3*time.Second)
	require.NoError(t, b.reader.Wrote(t.Context(), b.cluster.Server, b.app, byKey(obj)))
	request := b.request(api.KeyOf(obj), b.configMapKey("absent"))
	b.borrow(request, obj)

	before := trips.Load()
	require.True(t, b.load(request).Borrowed)
	assert.Equal(t, before+1, trips.Load())
}

func TestAMirrorAtRestLeavesOutEveryOtherHeartbeat(t *testing.T) {
	t.Parallel()
	g := newTreeBed(t)
	g.put("ConfigMap", "root", "}", false)
	w := &writer{Mirror: g.Mirror, endHeadStart: func() {}}
	writesInTenBeats := func(before func()) uint64 {
		began := w.fence.count
		for range 10 {
			before()
			g.now = g.now.Add(beatEvery)
			w.step(t.Context(), true, g.now)
			require.LessOrEqual(t, g.now.Sub(w.asOf), beatEvery)
		}
		return w.fence.count - began
	}
	w.step(t.Context(), true, g.now)
	writesInTenBeats(func() {}) // The first of these end the epoch's start.
	assert.EqualValues(t, 5, writesInTenBeats(func() {}))
	assert.EqualValues(t, 10, writesInTenBeats(func() { g.put("ConfigMap", "root", "}", false) }), "with a change that can wait")
}

// traffic counts the bytes of a client.
type traffic struct{ read, written atomic.Int64 }

func countedClient(b *bed) (*redis.Client, *traffic) {
	counts, options := new(traffic), *b.client.Options()
	options.Dialer = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return countedConn{conn, counts}, err
	}
	client := redis.NewClient(&options)
	b.t.Cleanup(func() { _ = client.Close() })
	return client, counts
}

type countedConn struct {
	net.Conn
	*traffic
}

func (c countedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.written.Add(int64(n))
	return n, err
}

func (c countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.read.Add(int64(n))
	return n, err
}

// The objects come ten to a write, as in a sync, so a write that grew with the slice would make the sum quadratic.
// The script runs only the commands that it is sent, so bytes stand for Redis' work.
func TestRedisWorkForOneApplicationIsLinear(t *testing.T) {
	t.Parallel()
	g := newTreeBed(t)
	client, counts := countedClient(g.bed)
	g.options.Redis = client
	w := &writer{Mirror: g.Mirror, endHeadStart: func() {}}
	g.put("ConfigMap", "root", "}", false)
	w.step(t.Context(), true, g.now)

	const objects = 2 * protocol.LargeSlice
	bytesFor := func(group string) int64 {
		before := counts.read.Load() + counts.written.Load()
		for i := range objects {
			name := fmt.Sprintf("%s-%04d", group, i)
			g.put("ConfigMap", name, fmt.Sprintf(`, "annotations": {%q: "%s:/ConfigMap:%[2]s/%s"}}`, api.AnnotationTrackingID, g.name, name), false)
			if i%10 == 9 {
				g.now = g.now.Add(beatEvery)
				w.step(t.Context(), true, g.now)
			}
		}
		return counts.read.Load() + counts.written.Load() - before
	}
	first, second := bytesFor("a"), bytesFor("b")
	t.Logf("%d bytes for each of the first objects, and %d for each of the next", first/objects, second/objects)
	require.Greater(t, g.client.HLen(t.Context(), g.bed.keys.Slice(g.app)).Val(), int64(2*objects))
	assert.Less(t, second, first*5/4)
}

func TestChangeToALargeSliceCostsThatObject(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	client, counts := countedClient(b)
	b.newReader(client, 3*time.Second)
	request := b.request()
	request.Nodes = true
	var objects []*unstructured.Unstructured
	for i := range protocol.LargeSlice + 2 {
		objects = append(objects, b.create(b.marked(b.configMap(fmt.Sprint("c", i)))))
		request.Inventory = append(request.Inventory, api.KeyOf(objects[i]))
	}
	require.NoError(t, b.reader.Wrote(t.Context(), b.cluster.Server, b.app, byKey(objects...)))
	m, stop := b.mirror(func(o *Options) { o.Trees, o.Term = true, 2 })
	inTree := func() bool { return len(b.borrow(request, objects...).Nodes) == len(objects) }
	b.until("the tree is written", inTree)

	ctx, hash := t.Context(), b.keys.Slice(b.app)
	head := func() string { return b.client.HGet(ctx, hash, protocol.HeadField).Val() }
	change := func(color string) {
		before := head()
		objects[0] = b.patch(objects[0], `{data: {color: `+color+`}}`)
		b.until("the change is written", func() bool { return head() != before })
	}
	untouched := api.KeyOf(objects[1])
	decoded := b.load(request).Live.Objects[untouched]
	change("blue")
	before := counts.read.Load()
	loaded := b.load(request).Live.Objects
	assert.Equal(t, byKey(objects...), loaded)
	assert.Same(t, decoded, loaded[untouched], "it was decoded again")
	assert.Less(t, counts.read.Load()-before, int64(4000), "of about 100 KB")

	b.remove(objects[1])
	objects, request.Inventory = slices.Delete(objects, 1, 2), slices.Delete(request.Inventory, 1, 2)
	b.until("the tree has lost it too", inTree)

	change("green")
	require.NoError(t, b.client.Del(ctx, protocol.ChangesOf(hash)).Err())
	b.borrow(request, objects...)
	epoch := b.heartbeat().Epoch
	m.Reset()
	b.until("a new epoch", func() bool { return b.heartbeat().Epoch != epoch })
	b.borrow(request, objects...)
	assert.Zero(t, b.counted("oars_state_rejected_total", "slice"))

	stop()
	b.mirror()
	assert.False(t, b.load(request).Borrowed, "a mirror of an earlier term may not have seen the writes that were forgotten")
}

func TestObjectsAreCompressedAndSecretsAreNot(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	const manifest = `{apiVersion: v1, kind: %s, metadata: {name: big}, data: {text: "%020000d"}}`
	config, secret := b.create(b.marked(b.parse(manifest, "ConfigMap", 0))), b.create(b.marked(b.parse(manifest, "Secret", 0)))
	b.mirror()
	assert.Equal(t, byKey(config, secret), b.borrow(b.request(), config, secret).Live.Objects)
	stored := func(obj *unstructured.Unstructured) int {
		return len(b.client.HGet(t.Context(), b.keys.Slice(b.app), api.KeyOf(obj).String()).Val())
	}
	assert.Less(t, stored(config), 1000)
	assert.Greater(t, stored(secret), 40_000)
}

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Not parallel, since it weighs the heap.
func TestKindsWithoutAWatchAreCheap(t *testing.T) {
	const kinds = 10_000
	discovery := new(cluster.Discovery)
	for i := range kinds {
		discovery.Resources = append(discovery.Resources, cluster.Resource{Group: "apps", Version: "v1", Kind: fmt.Sprint("Kind", i), Verbs: []string{"list", "watch"}})
	}
	m := newBed(t).newMirror()
	before := heap()
	m.store.setDiscovery(discovery, m.streamsFor(discovery))
	each := (heap() - before) / kinds
	t.Logf("%d bytes for each kind", each)
	assert.Less(t, each, int64(900))
	assert.Equal(t, kinds, m.Status().Kinds)
}

// Not parallel, since it weighs the heap.
func TestUnrelatedObjectsAreCheap(t *testing.T) {
	b := newBed(t)
	const objects = 10_000
	for kind, c := range map[string]struct {
		rest  string
		bytes int64
	}{
		"ConfigMap": {`"labels": {"n": "%d"}}, "data": {"text": "%02000[2]d"}`, 400},
		"Pod": {`"ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-%d", "uid": "%036[2]d"}]},
			"spec": {"containers": [{"image": "registry.example/shop/web:1.2.3", "args": ["%02000[2]d"]}]}`, 900},
	} {
		m := b.newMirror()
		discovery := &cluster.Discovery{Resources: []cluster.Resource{{Version: "v1", Kind: kind, Namespaced: true, Verbs: []string{"list", "watch"}}}}
		s := m.store.setDiscovery(discovery, m.streamsFor(discovery))[0]
		m.store.setWriting(true)
		before := heap()
		for i := range objects {
			meta := fmt.Sprintf(`"name": "object-%020d", "namespace": "shop", "uid": "%036d", "resourceVersion": "%d"`, i, i, i)
			obj, err := s.endpoint.parse(fmt.Appendf(nil, `{"metadata": {%s, `+c.rest+`}`, meta, i/5))
			require.NoError(t, err)
			m.store.observe(s, obj, watched)
		}
		each := (heap() - before) / objects
		t.Logf("%d bytes for each %s", each, kind)
		assert.Less(t, each, c.bytes, kind)
		assert.Equal(t, objects, m.Status().Objects)
		assert.Empty(t, m.store.takeBatch(true, serving, true, m.started).updates)
	}
}
