package statecache

import (
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/statecache/internal/protocol"
)

func TestCovers(t *testing.T) {
	for name, c := range map[string]struct {
		rec     protocol.Record
		version string
		want    bool
	}{
		"same":                  {protocol.Record{Answer: protocol.Present, RV: "10"}, "10", true},
		"later":                 {protocol.Record{Answer: protocol.Present, RV: "100"}, "99", true},
		"earlier":               {protocol.Record{Answer: protocol.Present, RV: "99"}, "100", false},
		"opaque":                {protocol.Record{Answer: protocol.Present, RV: "b"}, "a", false},
		"unreadable":            {protocol.Record{Answer: protocol.Present, RV: "1"}, unreadable, false},
		"creation not seen":     {protocol.Record{Answer: protocol.Absent}, "1", false},
		"deletion seen":         {protocol.Record{Answer: protocol.Absent}, "", true},
		"deletion of unwanted":  {protocol.Record{}, "", true},
		"deletion not seen":     {protocol.Record{Answer: protocol.Present, RV: "1"}, "", false},
		"deletion while behind": {protocol.Record{Answer: protocol.Behind}, "", false},
	} {
		assert.Equal(t, c.want, covers(c.rec, protocol.Write{Version: c.version}), name)
	}
}

func TestPlanTakesEachKeyOnce(t *testing.T) {
	key := func(name string) api.Key { return api.Key{Kind: "Namespace", Name: name} }
	request := Request{
		Cluster: &cluster.Cluster{}, Discovery: &cluster.Discovery{},
		Targets:   []Target{{Key: key("target")}, {Key: key("target")}},
		Inventory: []api.Key{key("target"), key("listed")},
	}
	snap := &snapshot{
		records: map[api.Key]protocol.Record{key("target"): {}, key("listed"): {}, key("marked"): {}},
		writes:  map[api.Key]protocol.Write{key("target"): {}, key("marked"): {}, key("written"): {}},
	}
	assert.Equal(t, []read{{key: key("target")}, {key: key("listed")}, {key: key("marked")}, {key: key("written")}}, planLoad(request, snap).reads)
}

func TestPlanDoesNotCollectTheKeysOfTargets(t *testing.T) {
	request := Request{Cluster: &cluster.Cluster{}, Discovery: &cluster.Discovery{}}
	snap := &snapshot{head: &protocol.Head{}, records: map[api.Key]protocol.Record{}}
	for i := range 5000 {
		key := api.Key{Kind: "Namespace", Name: strconv.Itoa(i)}
		request.Targets, request.Inventory = append(request.Targets, Target{Key: key}), append(request.Inventory, key)
		snap.records[key] = protocol.Record{Answer: protocol.Absent}
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	planLoad(request, snap)
	runtime.ReadMemStats(&after)
	assert.Less(t, int(after.TotalAlloc-before.TotalAlloc)/len(request.Targets), 350, "bytes for each target, which the plan's two maps take")
}

func TestFailedDiscoveryIsNotAbsence(t *testing.T) {
	down, none := api.Key{Group: "down.example", Kind: "A", Name: "a"}, api.Key{Group: "none.example", Kind: "A", Name: "a"}
	got := &fetched{objects: map[api.Key]*unstructured.Unstructured{}, unknown: map[api.Key]error{}}
	groups := groupReads(&cluster.Discovery{Failed: map[string]string{"down.example": "503"}}, []read{{key: down}, {key: none}}, got)
	assert.Empty(t, groups)
	assert.ErrorContains(t, got.unknown[down], "503")
	assert.True(t, cluster.Transient(got.unknown[down]))
	assert.NotContains(t, got.objects, down)
	assert.Contains(t, got.objects, none)
}

func TestUsable(t *testing.T) {
	now := time.Unix(1e9, 0)
	request := Request{Cluster: &cluster.Cluster{}, Rules: compare.NewRules(settings.Default("argocd"))}
	for want, change := range map[string]func(*protocol.Heartbeat){
		"^$":             func(*protocol.Heartbeat) {},
		"behind":         func(h *protocol.Heartbeat) { h.AsOf = now.Add(-protocol.StaleAfter) },
		"starting":       func(h *protocol.Heartbeat) { h.AsOf = time.Time{} },
		"^()$":           func(h *protocol.Heartbeat) { h.AsOf, h.PartialAsOf = time.Time{}, now },
		"or behind":      func(h *protocol.Heartbeat) { h.Term = -1 },
		"other settings": func(h *protocol.Heartbeat) { h.Tracking.InstallationID = "other" },
		"has other":      func(h *protocol.Heartbeat) { h.Cluster = "other" },
	} {
		beat := &protocol.Heartbeat{AsOf: now.Add(-time.Second), Tracking: request.Rules.Tracker.Tracking}
		change(beat)
		found, miss := usable(beat, request, 0, now)
		assert.Regexp(t, want, miss)
		assert.Equal(t, miss == "", found != nil, want)
	}
}
