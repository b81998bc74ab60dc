package cluster_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apidiscovery "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/oars-cd/oars/internal/kube/cluster"
)

var (
	autoscaler = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	deployment = schema.GroupKind{Group: "apps", Kind: "Deployment"}
)

func discover(t *testing.T, c *cluster.Cluster, previous *cluster.Discovery) *cluster.Discovery {
	t.Helper()
	discovery, err := c.Discover(t.Context(), previous)
	require.NoError(t, err)
	return discovery
}

func TestDiscoverTakesThreeRequests(t *testing.T) {
	var requests atomic.Int64
	f := newFront(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/version" {
			requests.Add(1)
		}
		return false
	})
	c := connect(t, f.Cluster, cluster.Options{})
	discovery := discover(t, c, nil)
	assert.EqualValues(t, 2, requests.Load(), "besides /version")
	assert.Regexp(t, `^v1\.\d+`, discovery.Version)
	assert.Empty(t, discovery.Failed)

	preferred, _ := discovery.Preferred(autoscaler)
	assert.Equal(t, "v2", preferred.Version)
	assert.True(t, preferred.Namespaced && preferred.Watchable())
	_, ok := discovery.Exact(autoscaler.WithVersion("v1"))
	assert.True(t, ok)
	namespace, _ := discovery.Preferred(namespaces.GroupKind())
	assert.False(t, namespace.Namespaced)
	assert.Subset(t, discovery.APIVersions(), []string{"v1", "v1/Pod", "apps/v1/Deployment"})
	assert.NotContains(t, discovery.APIVersions(), "autoscaling/v1/Scale")

	var stored cluster.Discovery
	data, err := json.Marshal(discovery)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &stored))
	assert.Same(t, &stored, discover(t, c, &stored))
}

func TestDiscoverReadsOnlyWhatHasChanged(t *testing.T) {
	var whole atomic.Int64
	var changed atomic.Bool
	f := newFront(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/apis" && changed.Load() {
			r.Header.Del("If-None-Match")
		}
		if r.URL.Path != "/version" && r.Header.Get("If-None-Match") == "" {
			whole.Add(1)
		}
		return false
	})
	c := connect(t, f.Cluster, cluster.Options{})
	first := discover(t, c, nil)
	assert.Same(t, first, discover(t, c, first))
	assert.EqualValues(t, 2, whole.Load(), "the first discovery alone")

	changed.Store(true)
	assert.Equal(t, first.Resources, discover(t, c, first).Resources, "the core group stays, though only the others have changed")
}

func TestDiscoverWithoutAggregation(t *testing.T) {
	var appsDown atomic.Bool
	f := newFront(t, func(w http.ResponseWriter, r *http.Request) bool {
		r.Header.Set("Accept", "application/json")
		down := appsDown.Load() && r.URL.Path == "/apis/apps/v1"
		if down {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return down
	})
	c := connect(t, f.Cluster, cluster.Options{})
	whole := discover(t, connect(t, direct(), cluster.Options{}), nil)
	assert.Equal(t, whole.Resources, discover(t, c, nil).Resources)

	appsDown.Store(true)
	checkAppsFailed(t, c, whole)
}

func TestDiscoverWithAStaleGroup(t *testing.T) {
	f := newFront(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/apis" {
			return false
		}
		var groups apidiscovery.APIGroupDiscoveryList
		data, err := plane.Client.Discovery().RESTClient().Get().AbsPath("/apis").SetHeader("Accept", r.Header.Get("Accept")).DoRaw(r.Context())
		assert.NoError(t, err)
		assert.NoError(t, json.Unmarshal(data, &groups))
		for _, group := range groups.Items {
			if group.Name == "apps" {
				group.Versions[0].Freshness, group.Versions[0].Resources = apidiscovery.DiscoveryFreshnessStale, nil
			}
		}
		assert.NoError(t, json.NewEncoder(w).Encode(groups))
		return true
	})
	checkAppsFailed(t, connect(t, f.Cluster, cluster.Options{}), discover(t, connect(t, direct(), cluster.Options{}), nil))
}

func checkAppsFailed(t *testing.T, c *cluster.Cluster, whole *cluster.Discovery) {
	t.Helper()
	failed := map[string]string{"apps": "the API apps/v1 is registered but does not answer"}
	kept := discover(t, c, whole)
	assert.Equal(t, failed, kept.Failed)
	assert.Equal(t, whole.Resources, kept.Resources)

	partial := discover(t, c, nil)
	assert.Equal(t, failed, partial.Failed)
	_, ok := partial.Preferred(deployment)
	assert.False(t, ok)
}

func TestDiscoverRefusesWhatIsNoAPIServer(t *testing.T) {
	f := newFront(t, func(w http.ResponseWriter, _ *http.Request) bool { _, _ = w.Write([]byte("{}")); return true })
	_, err := connect(t, f.Cluster, cluster.Options{}).Discover(t.Context(), nil)
	assert.ErrorContains(t, err, "no Kubernetes API server")
}

func TestCredentialsStayWithTheirServer(t *testing.T) {
	var strayed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Store(true) }))
	defer elsewhere.Close()
	f := newFront(t, func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, elsewhere.URL+r.URL.Path, http.StatusTemporaryRedirect)
		return true
	})
	c := connect(t, f.Cluster, cluster.Options{})
	assert.Error(t, ping(t.Context(), c))

	following := &http.Client{Transport: c.Config.Transport}
	_, err := following.Post(f.Server, "text/plain", strings.NewReader("")) //nolint:bodyclose // There is no response.
	assert.ErrorContains(t, err, "are not sent to")
	assert.False(t, strayed.Load())
}
