package apply

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
)

func TestPruneReadsFirstAndCarriesPreconditions(t *testing.T) {
	f := setup(t)
	f.sync(options(), configMap("a", "k: v"), configMap("old", "k: v"))
	require.Equal(t, "ignored (requires pruning)", resultOf(t, f.sync(options(), configMap("a", "k: v")), "old").Message)

	old := f.get("ConfigMap", "old")
	outcome := f.sync(pruning(), configMap("a", "k: v"))
	require.Equal(t, []string{"GET old", "DELETE old"}, f.requests())
	require.Contains(t, f.sent[1].body, `"preconditions":{"uid":"`+string(old.GetUID())+`","resourceVersion":"`+old.GetResourceVersion()+`"}`)
	require.Equal(t, "Pruned", resultOf(t, outcome, "old").Status)
	require.Contains(t, outcome.Written, api.KeyOf(old))
	require.Nil(t, outcome.Written[api.KeyOf(old)])
}

func TestPruneJudgesTheObjectAsItIsNow(t *testing.T) {
	for name, change := range map[string]string{
		"handed over": metadata("old", "tracking-id=other:/ConfigMap:$APP/old"),
		"protected":   metadata("old", "sync-options=Prune=false"),
		"adopted":     "metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Thing, name: t, uid: u}]}",
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t)
			f.sync(options(), configMap("old", "k: v"))
			f.start(pruning())
			comparison := f.compare()
			var once sync.Once
			f.intercept(func(r *http.Request) error {
				if r.Method == http.MethodDelete {
					once.Do(func() { f.patch("ConfigMap", "old", change) })
				}
				return nil
			})
			outcome := f.stepWith(comparison)
			require.Equal(t, api.PhaseSucceeded, outcome.Phase)
			require.Equal(t, "PruneSkipped", outcome.Resources[0].Status)
			require.Equal(t, []string{"GET old", "DELETE old", "GET old"}, f.requests())
			require.NotNil(t, f.get("ConfigMap", "old"))
		})
	}
}

func TestWhatIsNotPruned(t *testing.T) {
	f := setup(t)
	f.sync(options(), configMap("kept", "", "sync-options=Prune=false"), configMap("moved", ""), configMap("hook", "", "hook=PreSync"),
		configMap("undeletable", "", "sync-options=Delete=false"))
	f.create(configMap("copy", "", "tracking-id=$APP:/ConfigMap:$APP/original"))
	f.spare = map[api.Key]string{{Kind: "ConfigMap", Namespace: f.name, Name: "moved"}: "handed over to other"}
	outcome := f.sync(pruning())
	require.Equal(t, []string{"GET undeletable", "DELETE undeletable"}, f.requests())
	require.Len(t, outcome.Resources, 3)
	require.Equal(t, "ignored (no prune)", resultOf(t, outcome, "kept").Message)
	require.Equal(t, "handed over to other", resultOf(t, outcome, "moved").Message)
	require.Equal(t, "PruneSkipped", resultOf(t, outcome, "moved").Status)
}

func TestObjectsPruneOptionOverridesTheApplications(t *testing.T) {
	f := setup(t)
	f.sync(options(), configMap("plain", ""), configMap("own", "", "sync-options=Prune=true"))
	f.sync(pruning("Prune=false"))
	require.NotNil(t, f.get("ConfigMap", "plain"))
	require.Nil(t, f.get("ConfigMap", "own"))
}

func TestPruneWaitsForAFreshApproval(t *testing.T) {
	f := setup(t)
	f.sync(options(), configMap("old", ""))
	f.start(pruning())
	stale := f.compare()
	f.patch("ConfigMap", "old", metadata("old", "sync-options=Prune=confirm"))
	const waiting = "Waiting for pruning confirmation of v1/ConfigMap/old"
	require.Equal(t, waiting, f.stepWith(stale).Message)

	f.target.App.Annotations[api.AnnotationDeletionApproved] = f.state.StartedAt.Add(-time.Second).Format(time.RFC3339)
	outcome := f.step()
	require.Equal(t, waiting, outcome.Message)
	require.False(t, outcome.Again || outcome.WaveEnded)
	require.Empty(t, f.requests())

	f.target.App.Annotations[api.AnnotationDeletionApproved] = f.state.StartedAt.Format(time.RFC3339)
	f.finish(api.PhaseSucceeded)
	require.Nil(t, f.get("ConfigMap", "old"))
}

func TestASecretIsPrunedOnlyWithTheValuesThatWereCompared(t *testing.T) {
	f := setup(t)
	f.sync(options(), "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: from-git}}")
	f.start(pruning())
	stale := f.compare()
	f.patch("Secret", "db", "stringData: {password: by-hand}")
	outcome := f.stepWith(stale)
	require.Contains(t, outcome.Message, "a new comparison")
	require.True(t, outcome.Again)
	require.NotNil(t, f.get("Secret", "db"))

	stale = f.compare()
	f.patch("Secret", "db", "metadata: {labels: {a: b}}")
	require.Equal(t, api.PhaseSucceeded, f.stepWith(stale).Phase)
	require.Nil(t, f.get("Secret", "db"))
}

func TestPruneOrder(t *testing.T) {
	f := setup(t)
	f.sync(options(), configMap("first", ""), configMap("second", "", "sync-wave=1"))
	f.patch("ConfigMap", "second", "metadata: {finalizers: [example.com/hold]}")
	f.start(pruning())
	outcome := f.step()
	require.True(t, terminating(outcome.Written[outcome.Resources[0].Key()]))
	require.Equal(t, "waiting for deletion of /ConfigMap/second", f.step().Message)
	require.NotNil(t, f.get("ConfigMap", "first"))
	f.patch("ConfigMap", "second", "metadata: {finalizers: null}")
	f.finish(api.PhaseSucceeded)
	require.Nil(t, f.get("ConfigMap", "first"))
}

func TestPruneLastInTheForeground(t *testing.T) {
	f := setup(t)
	f.sync(options(), configMap("old", ""))
	f.start(api.SyncOperation{Prune: true, SyncOptions: []string{"PruneLast=true"}}, deployment("web", "web", "image: web"))
	f.step()
	f.step()
	require.False(t, terminating(f.get("ConfigMap", "old")))
	f.rollOut("web")
	f.finish(api.PhaseSucceeded)
	require.Contains(t, f.sent[1].body, `"propagationPolicy":"Foreground"`)
	f.gone("ConfigMap", "old")
}
