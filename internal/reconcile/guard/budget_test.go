package guard

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/plan"
	"github.com/oars-cd/oars/internal/testbed/redisbed"
)

func TestJudgeArrivals(t *testing.T) {
	const s, never = time.Second, 2 * window
	for name, c := range map[string]struct {
		arrivals
		over bool
		wait time.Duration
	}{
		"one, just now":          {arrivals{1, 0, 0, never}, false, s},
		"one, a second later":    {arrivals{1, s, s, never}, false, 0},
		"one, after others":      {arrivals{6, 0, 0, 20 * s}, false, s},
		"the first of several":   {arrivals{5, 2 * s, s, s}, false, 2 * s},
		"ten, and no more come":  {arrivals{10, 4 * s, 3 * s, 3 * s}, false, 0},
		"others keep coming":     {arrivals{10, 10 * s, 0, 2 * s}, false, 0},
		"the first of too many":  {arrivals{11, 2 * s, 0, 0}, true, 0},
		"the last of a slow run": {arrivals{11, 0, 0, 5 * s}, true, 0},
	} {
		over, wait := c.judge(10)
		assert.Equal(t, c.over, over, name)
		assert.Equal(t, c.wait, wait, name)
	}
}

func TestWorkersShareOneCount(t *testing.T) {
	server, err := redisbed.Start(t.Context())
	require.NoError(t, err)
	defer server.Stop()
	client := server.Client()
	over := func(apps ...types.UID) bool {
		over, _, err := NewBudget(client).count(t.Context(), apps, 3)
		require.NoError(t, err)
		return over
	}
	require.NoError(t, client.Set(t.Context(), budgetKey, "damaged", 0).Err())
	assert.False(t, over("a", "b"))
	assert.False(t, over("b", "c"), "an Application counts once")
	assert.True(t, over("d"))
	assert.True(t, over("a"), "the first are held with the rest")
	require.NoError(t, client.ZIncrBy(t.Context(), budgetKey, -float64(window.Milliseconds()), "b").Err())
	assert.False(t, over("d"), "one from over a minute ago no longer counts")
}

func TestTheBudgetGoesOnHoldingWhatIsNoLongerData(t *testing.T) {
	server, err := redisbed.Start(t.Context())
	require.NoError(t, err)
	defer server.Stop()
	inspector := Inspector{App: edited(nil), Settings: settings.Default("argocd"), Cluster: new(cluster.Cluster)}
	inspector.Settings.Guard.Budget = new(0)
	step := func() *Guard { return ForSync(inspector, NewBudget(server.Client()), api.Initiator{Automated: true}) }
	seen, live := statefulSet(0, 1, "Retain"), statefulSet(0, 1, "Retain")
	require.NoError(t, unstructured.SetNestedField(seen.Object, "Delete", "spec", "persistentVolumeClaimRetentionPolicy", whenDeleted))

	first := step()
	admission, err := first.AdmitPrune(t.Context(), []*unstructured.Unstructured{seen}, []compare.Item{{Key: api.KeyOf(seen), Live: seen, Prunable: true}})
	require.NoError(t, err)
	require.Len(t, admission.Holds, 1)
	SetHolds(inspector.App, admission.Holds, time.Time{})
	for name, g := range map[string]*Guard{"the same step": first, "a later sync": step()} {
		for obj, want := range map[*unstructured.Unstructured]Reason{seen: Data, live: OverBudget} {
			hold, held := g.Confirm(t.Context(), plan.Prune, obj)
			assert.True(t, held, name)
			assert.Equal(t, want, hold.Reason, name)
			assert.Contains(t, hold.Why, "more than 0 Applications", name)
		}
	}
}

func TestLosesAllWorkloads(t *testing.T) {
	object := func(version, kind, namespace, name string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"apiVersion": version, "kind": kind, "metadata": map[string]any{"namespace": namespace, "name": name}}}
	}
	objects := map[string]*unstructured.Unstructured{
		"web": object("apps/v1", "Deployment", "shop", "web"), "cron": object("batch/v1", "CronJob", "shop", "cron"), "hook": object("batch/v1", "Job", "shop", "hook"),
		"config": object("v1", "ConfigMap", "shop", "config"), "namespace": object("v1", "Namespace", "", "shop"),
	}
	for _, c := range []struct {
		doomed, others string
		want           bool
	}{
		{"web", "config", true}, {"web cron", "hook", true}, {"namespace", "web", true}, {"web", "cron", false}, {"config", "", false}, {"config", "web", false},
	} {
		var doomed []*unstructured.Unstructured
		var items []compare.Item
		for _, name := range strings.Fields(c.doomed) {
			doomed = append(doomed, objects[name])
		}
		for _, name := range strings.Fields(c.doomed + " " + c.others) {
			items = append(items, compare.Item{Key: api.KeyOf(objects[name]), Hook: name == "hook"})
		}
		assert.Equal(t, c.want, losesAllWorkloads(doomed, items), "%+v", c)
	}
}

func TestWorkloadWithACopiedMarkHidesNoLoss(t *testing.T) {
	closed := redis.NewClient(&redis.Options{})
	require.NoError(t, closed.Close())
	g := ForSync(Inspector{App: edited(nil), Settings: settings.Default("argocd")}, NewBudget(closed), api.Initiator{Automated: true})
	own, copied := statefulSet(0, 1, "Retain"), statefulSet(0, 1, "Retain")
	copied.SetName("copy")
	_, err := g.AdmitPrune(t.Context(), []*unstructured.Unstructured{own},
		[]compare.Item{{Key: api.KeyOf(own), Live: own, Prunable: true}, {Key: api.KeyOf(copied), Live: copied}})
	assert.ErrorContains(t, err, "counting against the deletion budget")
}
