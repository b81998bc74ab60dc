package mirror

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/store/redisconn"
	"github.com/oars-cd/oars/internal/store/seal"
	"github.com/oars-cd/oars/queue"
	"github.com/oars-cd/oars/statecache"
	"github.com/oars-cd/oars/statecache/internal/protocol"
)

func TestHigherTermTakesOver(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	obj := b.create(b.marked(b.configMap("a")))
	config, proxy := behindProxy(t)
	deposed, _ := b.mirror(func(o *Options) { o.Cluster, o.Term = b.connect(config), 6 })
	request := b.request(api.KeyOf(obj))
	b.borrow(request, obj)
	b.drift()

	proxy.Hang()
	b.patch(obj, `{data: {color: blue}}`)
	obj = b.patch(obj, `{data: {color: green}}`)
	_, stop := b.mirror(func(o *Options) { o.Owner, o.Term = "second", 7 })
	assert.Equal(t, queue.Sync, b.triggered(statecache.ReasonDrift, "while the cluster had no mirror"))
	proxy.Resume()
	b.until("the first stands by", func() bool { return strings.Contains(deposed.Status().Error, "second, in term 7") })
	assert.False(t, deposed.Status().Fresh)
	assert.Equal(t, "second", b.heartbeat().Owner)
	b.borrow(request, obj)

	stop()
	b.until("the first is back", func() bool { return deposed.Status().Fresh })
	b.borrow(request, obj)
}

func TestFenceRefusesADeposedWriter(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	old, err := b.newMirror().claim(t.Context())
	require.NoError(t, err)
	_, err = b.newMirror(func(o *Options) { o.Term = 2 }).claim(t.Context())
	require.NoError(t, err)

	old.putUpdate(update{app: b.app})
	require.ErrorIs(t, old.flush(t.Context()), errFenced)
	assert.Zero(t, b.client.Exists(t.Context(), b.keys.Slice(b.app)).Val())
}

func TestForgedFenceDoesNotWedge(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	obj := b.create(b.marked(b.configMap("a")))
	ctx := t.Context()
	require.NoError(t, b.client.MSet(ctx, b.keys.Fence(), "9999999 x y 1", b.keys.Heartbeat(), "garbage", b.keys.Targets(), "garbage").Err())
	b.mirror()
	b.borrow(b.request(), obj)

	epoch := b.heartbeat().Epoch
	pipe := b.client.TxPipeline()
	pipe.Del(ctx, b.keys.Fence())
	pipe.HSet(ctx, b.keys.Fence(), "wrong", "type")
	_, err := pipe.Exec(ctx)
	require.NoError(t, err)
	b.until("a new epoch", func() bool { return b.heartbeat().Epoch != epoch })
	b.borrow(b.request(), obj)
}

func TestTamperedSliceIsAMissAndIsRepaired(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	one, two := b.create(b.marked(b.configMap("one"))), b.create(b.marked(b.configMap("two")))
	b.mirror()
	request := b.request(api.KeyOf(one), api.KeyOf(two))
	b.borrow(request, one, two)
	ctx, hash, field := t.Context(), b.keys.Slice(b.app), api.KeyOf(one).String()
	earlier := b.client.HGet(ctx, hash, field).Val()
	one = b.patch(one, `{data: {color: blue}}`)

	for name, tamper := range map[string]func() error{
		"deleted":     func() error { return b.client.HDel(ctx, hash, field).Err() },
		"rolled back": func() error { return b.client.HSet(ctx, hash, field, earlier).Err() },
		"swapped": func() error {
			return b.client.HSet(ctx, hash, field, b.client.HGet(ctx, hash, api.KeyOf(two).String()).Val()).Err()
		},
		"headless": func() error { return b.client.HDel(ctx, hash, protocol.HeadField).Err() },
		"another format": func() error {
			return b.client.HSet(ctx, hash, field, b.sealer.Seal(protocol.FieldOf(hash, field), []byte{protocol.Format + 1})).Err()
		},
	} {
		b.borrow(request, one, two)
		rejected := b.counted("oars_state_rejected_total", "slice")
		require.NoError(t, tamper())
		slice := b.load(request)
		assert.False(t, slice.Borrowed, name)
		assert.NotEmpty(t, slice.Incomplete, name)
		assert.Equal(t, byKey(one, two), slice.Live.Objects, name)
		assert.Equal(t, rejected+1, b.counted("oars_state_rejected_total", "slice"), name)
	}
	b.borrow(request, one, two)

	require.NoError(t, b.client.Set(ctx, hash, "not a hash", 0).Err())
	assert.Equal(t, byKey(one, two), b.load(request).Live.Objects)
	b.borrow(request, one, two)
}

func TestReplayedHeartbeatGoesStale(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	obj := b.create(b.marked(b.configMap("a")))
	_, stop := b.mirror()
	request := b.request(api.KeyOf(obj))
	b.borrow(request, obj)
	recorded := b.client.Get(t.Context(), b.keys.Heartbeat()).Val()
	stop()
	assert.False(t, b.load(request).Borrowed, "a mirror that stops says so")

	require.NoError(t, b.client.Set(t.Context(), b.keys.Heartbeat(), recorded, 0).Err())
	b.until("readers refuse it", func() bool { return strings.Contains(b.load(request).Incomplete, "behind") })
}

func TestRedisHoldsNoSecretAndSurvivesANewKey(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	const password = "correct-horse-battery"
	secret := b.create(b.marked(b.parse(`{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: %s}}`, password)))
	b.mirror(func(o *Options) { o.Trees = true })
	request := b.request(api.KeyOf(secret))
	assert.Equal(t, byKey(secret), b.borrow(request, secret).Live.Objects)
	require.NoError(t, b.reader.Wrote(t.Context(), b.cluster.Server, b.app, byKey(secret)))

	ctx := t.Context()
	keys := b.client.Keys(ctx, string(b.keys)+"*").Val()
	assert.Subset(t, keys, []string{b.keys.Slice(b.app), b.keys.Tree(b.app), b.keys.Wrote(b.app), b.keys.Targets(), b.keys.Discovery()})
	for _, key := range keys {
		content := b.client.Get(ctx, key).Val() + strings.Join(b.client.HVals(ctx, key).Val(), "")
		for _, text := range []string{password, base64.StdEncoding.EncodeToString([]byte(password)), string(secret.GetUID())} {
			assert.NotContains(t, content, text, key)
		}
		assert.NotEqual(t, time.Duration(-1), b.client.TTL(ctx, key).Val(), "%s has no TTL", key)
	}

	b.drift()
	require.NoError(t, b.sealer.SetKey(bytes.Repeat([]byte{7}, seal.KeySize)))
	assert.Equal(t, byKey(secret), b.load(request).Live.Objects)
	b.triggered(statecache.ReasonMirror, "began to serve")
	b.borrow(request, secret)
}

func TestFullRedisIsNamedUntilItHasRoom(t *testing.T) {
	t.Parallel()
	b := newPrivateBed(t)
	obj := b.create(b.marked(b.configMap("a")))
	m, _ := b.mirror()

	require.NoError(t, b.client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	var status Status
	b.until("the mirror has given up", func() bool { status = m.Status(); return status.Error != "" })
	assert.Equal(t, redisconn.ErrFull.Error(), status.Error)
	assert.False(t, status.Fresh)

	obj = b.patch(obj, `{data: {color: blue}}`)
	require.NoError(t, b.client.ConfigSet(t.Context(), "maxmemory", "0").Err())
	b.borrow(b.request(), obj)
	b.until("the error has ended", func() bool { return m.Status().Error == "" })
}

func TestRedisIsLost(t *testing.T) {
	t.Parallel()
	b := newPrivateBed(t)
	marked, targeted := b.create(b.marked(b.configMap("marked"))), b.create(b.configMap("targeted"))
	m, _ := b.mirror()
	request := b.request(api.KeyOf(marked), api.KeyOf(targeted))
	b.borrow(request, marked, targeted)
	ctx := t.Context()

	epoch := b.heartbeat().Epoch
	require.NoError(t, b.client.FlushAll(ctx).Err())
	assert.Equal(t, byKey(marked, targeted), b.load(request).Live.Objects)
	b.borrow(request, marked, targeted)
	assert.NotEqual(t, epoch, b.heartbeat().Epoch)

	// Redis comes back from a dump that lacks one change, and has missed another.
	b.drift()
	require.NoError(t, b.client.Save(ctx).Err())
	marked = b.patch(marked, `{metadata: {labels: {extra: label}}}`)
	b.borrow(request, marked, targeted)
	b.redis.Kill()
	targeted = b.patch(targeted, `{data: {color: blue}}`)
	slice := b.load(request)
	assert.Equal(t, "Redis does not answer", slice.Incomplete)
	assert.Equal(t, byKey(marked, targeted), slice.Live.Objects)
	b.until("the mirror has given up", func() bool { return m.Status().Error != "" })
	assert.NoError(t, m.Alive())

	require.NoError(t, b.redis.Restart(ctx))
	assert.Equal(t, queue.Sync, b.triggered(statecache.ReasonDrift, "targeted changed"))
	b.borrow(request, marked, targeted)
}
