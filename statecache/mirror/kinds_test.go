package mirror

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/statecache"
	"github.com/oars-cd/oars/statecache/internal/protocol"
)

// defineWidgets stores v1 and prefers v2. Tests that call it are not parallel, since a new kind
// triggers the Applications of every mirror.
func (b *bed) defineWidgets() *unstructured.Unstructured {
	const schema = `schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`
	manifest := fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.%[1]s.example.com},
  spec: {group: %[1]s.example.com, scope: Namespaced, names: {plural: widgets, kind: Widget},
  versions: [{name: v1, served: true, storage: true, %[2]s}, {name: v2, served: true, storage: false, %[2]s}]}}`, b.name, schema)
	require.NoError(b.t, plane.Apply(b.t.Context(), manifest))
	crd := b.parse("%s", manifest)
	crd.SetNamespace("")
	return crd
}

func (b *bed) widget() *unstructured.Unstructured {
	return b.marked(b.parse(`{apiVersion: %s.example.com/v2, kind: Widget, metadata: {name: w}}`, b.name))
}

func failing(m *Mirror, kind string) bool {
	return slices.ContainsFunc(m.Status().Unknown, func(u UnknownKind) bool { return u.Kind == kind && u.Reason != protocol.BeingListed })
}

func TestKindsComeAndGo(t *testing.T) {
	b := newBed(t)
	b.mirror()
	widget := b.widget()
	key := api.KeyOf(widget)
	before := b.request(key)
	b.borrow(before)
	assert.Same(t, before.Discovery, b.request().Discovery)

	crd := b.defineWidgets()
	rediscovered, err := b.reader.Rediscover(t.Context(), b.cluster)
	require.NoError(t, err)
	_, served := rediscovered.Preferred(key.GroupKind())
	assert.True(t, served)
	assert.Same(t, rediscovered, b.request().Discovery, "the mirror's older Discovery must not come back")

	widget = b.create(widget)
	request := b.request(key)
	request.Targets[0].Version = "v2"
	b.borrow(request, widget)
	b.triggered(statecache.ReasonMirror, "API changed")

	other := statecache.NewReader(statecache.ReaderOptions{Redis: b.client, Sealer: b.sealer, Logger: b.log})
	config, proxy := behindProxy(t)
	unreachable := b.connect(config)
	proxy.Stop()
	published, err := other.Discovery(t.Context(), unreachable)
	require.NoError(t, err, "it comes from Redis")
	assert.Equal(t, rediscovered.Resources, published.Resources)

	b.remove(crd)
	b.until("the kind is gone", func() bool { _, served := b.request().Discovery.Preferred(key.GroupKind()); return !served })
	b.borrow(b.request(key))
}

func TestFieldThatACRDGainsIsMirrored(t *testing.T) {
	b := newBed(t)
	crd := b.defineWidgets()
	widget := b.create(b.widget())
	withField := func(field string) {
		schema := fmt.Sprintf(`schema: {openAPIV3Schema: {type: object, properties: {%s: {type: string}}}}`, field)
		b.patch(crd, fmt.Sprintf(`spec: {versions: [{name: v1, served: true, storage: true, %s}, {name: v2, served: true, storage: false, %[1]s}]}`, schema))
		b.until("the server has the new schema", func() bool {
			widget = b.patch(widget, field+": x")
			return widget.Object[field] == "x"
		})
	}
	withField("first")
	b.mirror()
	b.borrow(b.request(), widget)

	withField("second")
	b.until("the slice has the field", func() bool {
		return b.borrow(b.request(), widget).Live.Objects[api.KeyOf(widget)].Object["second"] == "x"
	})
}

func TestIdleKindIsPolledAndNeverTakenForEmpty(t *testing.T) {
	b := newBed(t)
	b.defineWidgets()
	config := b.create(b.marked(b.configMap("config")))
	widget := b.widget()
	start := func(every time.Duration) (stop func()) {
		c, log := b.connectLogged(b.cluster.Digest)
		m := b.newMirror(func(o *Options) { o.Cluster, o.SpareWatches = c, make(SpareWatches) })
		m.pollEvery = every
		stop = b.run(m)
		b.until("the kind is polled, and has no goroutine meanwhile", func() bool {
			m.store.mu.Lock()
			defer m.store.mu.Unlock()
			s := m.store.objects.streamOf(api.KeyOf(widget))
			return s != nil && s.polled && m.store.objects.running[s] == nil
		})
		b.borrow(b.request(), config)
		assert.NotContains(t, strings.Join(log.all(), " "), "widgets")
		return stop
	}

	stop := start(50 * time.Millisecond)
	created := b.create(widget)
	b.triggered(statecache.ReasonDrift, "w was created")
	b.borrow(b.request(), config, created)
	stop()
	b.remove(created)

	start(time.Hour)
	created = b.create(widget)
	request := b.request(api.KeyOf(widget))
	request.Targets[0].Version = "v2"
	assert.Equal(t, byKey(config, created), b.load(request).Live.Objects)
	b.borrow(request, config, b.patch(created, `{spec: {watched: true}}`))
}

func TestDeadConversionWebhookIsContained(t *testing.T) {
	b := newBed(t)
	crd := b.defineWidgets()
	widget, config := b.create(b.widget()), b.create(b.marked(b.configMap("config")))
	bystander := b.create(b.markedFor(b.name+"-bystander", b.configMap("bystander")))
	m, _ := b.mirror()
	request := b.request()
	b.borrow(request, widget, config)

	// The API server does not trust this server's certificate, so no conversion succeeds.
	dead := httptest.NewUnstartedServer(http.NotFoundHandler())
	dead.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	dead.StartTLS()
	defer dead.Close()
	b.patch(crd, fmt.Sprintf(`{spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: %q}}}}}`, dead.URL))
	b.until("the kind fails", func() bool { return failing(m, "Widget") })
	b.triggered(statecache.ReasonMirror, "cannot be watched")

	slice := b.load(request)
	assert.Contains(t, slice.Incomplete, "Widget")
	assert.Contains(t, slice.Live.Unknown, api.KeyOf(widget))
	assert.Equal(t, byKey(config), slice.Live.Objects)
	other := request
	other.App, other.Instance = b.app+"-bystander", b.name+"-bystander"
	b.borrow(other, bystander)

	b.patch(crd, `{spec: {conversion: {strategy: None, webhook: null}}}`)
	b.triggered(statecache.ReasonMirror, "")
	b.borrow(request, widget, config)
}

func TestForbiddenKind(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	read := func(group string, resources ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: []string{"get", "list", "watch"}}
	}
	config, err := plane.ConfigFor(t.Context(), b.name, read("", "configmaps"))
	require.NoError(t, err)
	b.cluster = b.connect(config)
	allowed := b.create(b.marked(b.configMap("allowed")))
	secret := b.create(b.marked(b.parse(`{apiVersion: v1, kind: Secret, metadata: {name: s}}`)))
	m := b.newMirror()
	b.run(m)
	b.until("the mirror is ready", func() bool { return m.Ready() == nil && failing(m, "Secret") })
	b.borrow(b.request(api.KeyOf(allowed)), allowed)

	request := b.request(api.KeyOf(allowed), b.key("Secret", "target"))
	request.Inventory = []api.Key{api.KeyOf(secret)}
	slice := b.load(request)
	assert.Contains(t, slice.Incomplete, "forbidden")
	assert.ErrorContains(t, slice.Live.Unknown[b.key("Secret", "target")], "forbidden")
	assert.ErrorContains(t, slice.Live.Unknown[api.KeyOf(secret)], "forbidden")
	assert.False(t, cluster.Transient(slice.Live.Unknown[api.KeyOf(secret)]))
	assert.Equal(t, byKey(allowed), slice.Live.Objects)
	assert.NoError(t, m.Alive())

	cutOff := request
	proxied, proxy := behindProxy(t)
	cutOff.Cluster = b.connect(proxied)
	proxy.Stop()
	assert.True(t, cluster.Transient(b.load(cutOff).Live.Unknown[api.KeyOf(secret)]), "no answer is transient, whatever the mirror was told")

	_, err = plane.ConfigFor(t.Context(), b.name, read("", "configmaps", "secrets"))
	require.NoError(t, err)
	b.triggered(statecache.ReasonMirror, "Secret is watched")
	b.borrow(request, allowed, secret)
}

func TestKindsInUseAreServedFirst(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	config, secret := b.create(b.marked(b.configMap("config"))), b.create(b.marked(b.parse(`{apiVersion: v1, kind: Secret, metadata: {name: s}}`)))
	request := b.request(api.KeyOf(config))
	b.load(request)

	// While the test holds these turns, no kind that is not in use can be listed.
	m := b.newMirror()
	m.store.maxWait = limit
	for range otherPages {
		m.turns.other <- struct{}{}
	}
	b.run(m)
	var slice *statecache.Slice
	b.until("Redis alone answers", func() bool { before := b.reads(); slice = b.load(request); return b.reads() == before })
	assert.Equal(t, byKey(config), slice.Live.Objects)
	assert.Contains(t, slice.Incomplete, "still listing", "a kind that is not listed can hide an object")
	assert.Zero(t, b.heartbeat().AsOf, "readers of the last release go by this alone")
	config = b.patch(config, `{data: {color: blue}}`)
	b.triggered(statecache.ReasonDrift, "config changed")

	<-m.turns.other
	b.borrow(request, config, secret)
}

func TestOtherKindsWaitForTheKindsInUseOfOtherClusters(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	config, secret := b.create(b.marked(b.configMap("config"))), b.create(b.marked(b.parse(`{apiVersion: v1, kind: Secret, metadata: {name: s}}`)))
	request := b.request(api.KeyOf(config))
	b.load(request)

	headStart := NewHeadStart(limit)
	otherIsListed := headStart.begin()
	c, log := b.connectLogged(b.cluster.Digest)
	m := b.newMirror(func(o *Options) { o.Cluster, o.HeadStart = c, headStart })
	m.store.maxWait = 0
	b.run(m)
	var slice *statecache.Slice
	b.until("Redis alone answers", func() bool { before := b.reads(); slice = b.load(request); return b.reads() == before })
	assert.Contains(t, slice.Incomplete, "still listing", "a kind that waits has not hung")
	assert.NotContains(t, log.reads(), "/api/v1/secrets")

	otherIsListed()
	b.borrow(request, config, secret)
}

func TestCRDIsReadWholeOnlyForASlice(t *testing.T) {
	b := newBed(t)
	b.settings.Resources.Inclusions = []settings.KindFilter{{APIGroups: []string{kindCRD.Group}}}
	b.settings.Tracking.Method = settings.TrackByLabel
	crd := b.patch(b.defineWidgets(), fmt.Sprintf(`{metadata: {labels: {%s: %s}}}`, b.settings.Tracking.LabelKey, b.name))
	var wholeLists atomic.Int64
	config := rest.CopyConfig(plane.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if strings.HasSuffix(r.URL.Path, "/customresourcedefinitions") && !r.URL.Query().Has("watch") && r.Header.Get("Accept") != string(metadataOnly) {
				wholeLists.Add(1)
			}
			return next.RoundTrip(r)
		})
	})
	b.mirror(func(o *Options) { o.Cluster = b.connect(config) })
	assert.Equal(t, crd.Object["spec"], b.borrow(b.request(), crd).Live.Objects[api.KeyOf(crd)].Object["spec"])
	assert.Zero(t, wholeLists.Load())
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestCutWatchLeavesNoGhosts(t *testing.T) {
	t.Parallel()
	for _, expired := range []bool{false, true} {
		t.Run(fmt.Sprint("expired=", expired), func(t *testing.T) {
			t.Parallel()
			b := newBed(t)
			ghost, edited := b.create(b.marked(b.configMap("ghost"))), b.create(b.marked(b.configMap("edited")))
			config, proxy := behindProxy(t)
			// The server compacts too seldom for a test, so its answer to an expired version is put in here.
			var expire atomic.Bool
			var lists atomic.Int64
			config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				return roundTripper(func(r *http.Request) (*http.Response, error) {
					if query := r.URL.Query(); r.URL.Path == "/api/v1/configmaps" && !query.Has("watch") {
						lists.Add(1)
						expire.Store(false)
					} else if r.URL.Path == "/api/v1/configmaps" && expire.Load() {
						const event = `{"type": "ERROR", "object": {"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}`
						return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(event)), Request: r}, nil
					}
					return next.RoundTrip(r)
				})
			})
			m, _ := b.mirror(func(o *Options) { o.Cluster = b.connect(config) })
			request := b.request()
			b.borrow(request, ghost, edited)
			listed := lists.Load()

			proxy.Cut()
			b.until("the cut is noticed", func() bool { return failing(m, "ConfigMap") })
			b.remove(ghost)
			edited = b.patch(edited, `{data: {color: blue}}`)
			b.until("readers turn to the API server", func() bool { return b.load(request).Incomplete != "" })
			assert.Equal(t, byKey(edited), b.load(request).Live.Objects)

			expire.Store(expired)
			proxy.Resume()
			b.triggered(statecache.ReasonDrift, "")
			b.borrow(request, edited)
			assert.Equal(t, expired, lists.Load() > listed)
		})
	}
}
