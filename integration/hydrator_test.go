package integration

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/testbed/stack"
)

// hydrates makes the Application render a folder of a repository into the same folder of its branch env.
func (s *scenario) hydrates(url, folder string) {
	s.app.Spec.Source, s.app.Spec.SourceHydrator = nil, &api.SourceHydrator{
		DrySource:  api.DrySource{RepoURL: url, TargetRevision: "main", Path: folder},
		SyncSource: api.SyncSource{TargetBranch: "env", Path: folder},
	}
}

func (s *scenario) hydration(phase api.HydrationPhase, drySHA string) *api.Hydration {
	s.t.Helper()
	return s.wait(fmt.Sprintf("%s at %s", phase, drySHA), func(app *api.Application) bool {
		current := app.Status.SourceHydrator.Current()
		return current != nil && current.Phase == phase && current.DrySHA == drySHA
	}).Status.SourceHydrator.Current()
}

// hydratedAndSynced returns the hydrated commit.
func (s *scenario) hydratedAndSynced(drySHA string) string {
	s.t.Helper()
	return s.settled(s.hydration(api.Hydrated, drySHA).HydratedSHA).Status.Sync.Revision
}

func (s *scenario) gitOutput(args ...string) string {
	s.t.Helper()
	out, err := s.repo.Git(args...)
	s.must(err)
	return out
}

func TestHydratedGroupMovesTogether(t *testing.T) {
	web := setup(t)
	db := web.sibling("db")
	web.hydrates(web.repo.URL, "web")
	db.hydrates(web.repo.URL, "db")
	dry := web.create(files{"web/a.yaml": configMap("a", "1"), "db/a.yaml": configMap("a", "1")})
	web.hydratedAndSynced(dry)
	assert.Equal(t, "1", web.value("a"))
	assert.Equal(t, web.app.Spec, web.current().Spec)

	// A new member does not wait for the next dry commit.
	db.must(db.CreateApp(db.ctx(), db.app))
	joined := db.hydratedAndSynced(dry)
	assert.Equal(t, "1", db.value("a"))

	// The poll finds a commit, and one member's failure holds back both.
	dry = web.commit(files{"web/a.yaml": configMap("a", "2"), "db/a.yaml": "kind: ["})
	assert.Contains(t, db.hydration(api.HydrationFailed, dry).Message, "a.yaml")
	assert.Contains(t, web.hydration(api.HydrationFailed, dry).Message, db.name)
	assert.Equal(t, joined, web.gitOutput("rev-parse", "env"))
	web.oars(0, "why APP"+web.serverFlag(), "Failed to hydrate")

	dry = web.commit(files{"db/a.yaml": configMap("a", "2")})
	web.must(web.PatchApp(web.ctx(), web.name, fmt.Sprintf(`{"metadata": {"annotations": {%q: "normal"}}}`, api.AnnotationHydrate)))
	tip := web.hydratedAndSynced(dry)
	assert.Equal(t, tip, db.hydratedAndSynced(dry))
	assert.Equal(t, joined, web.gitOutput("rev-parse", tip+"^"))
	assert.Equal(t, []string{"2", "2"}, []string{web.value("a"), db.value("a")})
	web.wait("the request to be taken off", func(app *api.Application) bool { return app.Annotations[api.AnnotationHydrate] == "" })
}

func TestPathThatIsNotHydratedIsNotEmpty(t *testing.T) {
	s := setup(t)
	s.hydrates(s.repo.URL, "apps/web")
	s.app.Spec.SyncPolicy.Automated.AllowEmpty = true
	s.hydratedAndSynced(s.create(files{"apps/web/a.yaml": configMap("a", "1")}))

	// The new path is a folder of the synced branch, and is written only to another.
	s.must(s.PatchApp(s.ctx(), s.name, `{"spec": {"sourceHydrator": {"syncSource": {"path": "apps"}, "hydrateTo": {"targetBranch": "next"}}}}`))
	assert.Contains(t, s.condition(api.ComparisonError), "not hydrated yet")
	app := s.wait("the other branch", func(app *api.Application) bool {
		return app.Status.SourceHydrator.LastSuccessfulOperation.SourceHydrator.HydrateTo != nil
	})
	assert.Equal(t, "1", s.value("a"))
	s.git("update-ref", "refs/heads/env", "next")
	s.settled(app.Status.SourceHydrator.LastSuccessfulOperation.HydratedSHA)
}

func TestPathThatIsNotHydratedIsNotSyncedForItsOtherFiles(t *testing.T) {
	s := setup(t)
	s.hydrates(s.repo.URL, "web")
	h := s.app.Spec.SourceHydrator
	h.SyncSource, h.HydrateTo = api.SyncSource{TargetBranch: "main", Path: "old"}, &api.HydrateTo{TargetBranch: "next"}
	s.create(files{"web/a.yaml": configMap("a", "1"), "old/stray.yaml": configMap("stray", "1")})
	assert.Contains(t, s.condition(api.ComparisonError), "not hydrated yet")
	assert.Nil(t, s.configMap("stray"))
}

func TestGeneratedValueIsHydratedOnlyWithConsentAndOnce(t *testing.T) {
	s := setup(t)
	s.hydrates(s.repo.URL, "web")
	dry := s.create(files{"web/Chart.yaml": "{apiVersion: v2, name: web, version: 0.1.0}", "web/values.yaml": "note: 1", "web/templates/a.yaml": `
apiVersion: v1
kind: ConfigMap
metadata: {name: a, annotations: {drawn: {{ randAlpha 8 }} }}
data: {value: {{ randAlpha 24 }}, note: {{ quote .Values.note }} }`})
	assert.Contains(t, s.hydration(api.HydrationFailed, dry).Message, "data.value")
	assert.Empty(t, s.gitOutput("branch", "--list", "env"))

	s.must(s.PatchApp(s.ctx(), s.name, fmt.Sprintf(`{"metadata": {"annotations": {%q: "true"}}}`, api.AnnotationHydrateGenerated)))
	first := s.hydratedAndSynced(dry)
	password := s.value("a")
	require.Len(t, password, 24)

	dry = s.commit(files{"unrelated.txt": ""})
	s.must(s.PatchApp(s.ctx(), s.name, fmt.Sprintf(`{"metadata": {"annotations": {%q: "hard"}}}`, api.AnnotationHydrate)))
	assert.Equal(t, first, s.hydratedAndSynced(dry))
	s.hydratedAndSynced(s.commit(files{"web/values.yaml": "note: 2"}))
	assert.Equal(t, map[string]string{"value": password, "note": "2"}, s.data("a"))
}

func TestHydratedPasswordReplacesALiveOneOnlyInAManualSync(t *testing.T) {
	s := setup(t)
	s.hydrates(s.repo.URL, "web")
	s.app.Annotations = map[string]string{api.AnnotationHydrateGenerated: "true"}
	s.app.Spec.SyncPolicy.Automated.Prune = false
	s.hydratedAndSynced(s.create(files{
		"web/Chart.yaml": "{apiVersion: v2, name: web, version: 0.1.0}", "web/values.yaml": "enabled: true", "web/templates/b.yaml": configMap("b", "1"),
		"web/templates/a.yaml": "{{ if .Values.enabled }}\n" + configMap("a", "{{ randAlpha 24 }}") + "\n{{ end }}"}))
	password := s.value("a")

	// The object leaves the branch and stays in the cluster, and then the commit is reverted.
	s.hydration(api.Hydrated, s.commit(files{"web/values.yaml": "enabled: false"}))
	s.hydration(api.Hydrated, s.commit(files{"web/values.yaml": "enabled: true", "web/templates/b.yaml": configMap("b", "2")}))
	s.waitValue("b", "2")
	s.wait("the sync to end", func(app *api.Application) bool { return app.Operation == nil })
	assert.Contains(t, s.condition(api.VolatileFieldsWarning), "would replace the live ones")
	assert.Equal(t, password, s.value("a"))

	s.oars(0, "sync APP --wait")
	assert.NotEqual(t, password, s.value("a"))
	s.settled(s.gitOutput("rev-parse", "env"))
}

func TestHydrationOutlivesItsWorkerAndRedis(t *testing.T) {
	s := setupAlone(t, stack.Options{Kube: shared.Kube, Schedulers: 1, Workers: 1, WorkerArgs: []string{"--slots=1", "--reserved-slots=0"}})
	// The server wants a password for pushes, and takes the first without ever answering.
	var pushed atomic.Bool
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch push := strings.Contains(r.URL.String(), "git-receive-pack"); {
		case push != (password == "may-write"):
			w.WriteHeader(http.StatusUnauthorized)
		case push && r.Method == http.MethodPost && !pushed.Load():
			s.Git.Handler.ServeHTTP(httptest.NewRecorder(), r)
			pushed.Store(true)
			<-r.Context().Done()
		default:
			s.Git.Handler.ServeHTTP(w, r)
		}
	}))
	defer front.Close()
	defer front.CloseClientConnections()
	s.hydrates(front.URL+"/"+s.name+".git", "web")
	dry := s.create(files{"web/a.yaml": configMap("a", "1")})
	assert.Contains(t, s.hydration(api.HydrationFailed, dry).Message, "repository-write")
	s.must(s.Kube.Apply(s.ctx(), fmt.Sprintf(`{apiVersion: v1, kind: Secret, stringData: {url: %q, password: may-write},
  metadata: {name: writer, namespace: %s, labels: {%s: repo-write-creds}}}`, front.URL, s.Namespace, api.LabelSecretType)))
	s.poll(func(context.Context) error {
		if !pushed.Load() {
			return fmt.Errorf("nothing is pushed: %+v", s.current().Status.SourceHydrator.Current())
		}
		return nil
	})
	tip := s.gitOutput("rev-parse", "env")
	// The one slot is free while the push hangs.
	s.refresh()

	s.Nodes(stack.Worker)[0].Kill()
	s.must(s.Redis.Restart(s.ctx()))
	s.addReady(stack.Worker)
	assert.Equal(t, tip, s.hydratedAndSynced(dry))
	assert.Contains(t, s.gitOutput("notes", "--ref=hydrator.metadata", "show", "env"), dry)
}

func TestBranchThatIsHydratedFromItselfComesToRest(t *testing.T) {
	s := setup(t)
	s.hydrates(s.repo.URL, "web")
	s.git("config", "receive.denyCurrentBranch", "ignore")
	h := s.app.Spec.SourceHydrator
	h.DrySource.TargetRevision, h.SyncSource.TargetBranch, h.DrySource.Helm = "HEAD", "main", &api.Helm{
		Parameters: []api.HelmParameter{{Name: "revision", Value: "at-$ARGOCD_APP_REVISION"}}}
	dry := s.create(files{"web/Chart.yaml": "{apiVersion: v2, name: web, version: 0.1.0}", "web/templates/a.yaml": configMap("a", "{{ .Values.revision }}")})
	assert.Contains(t, s.hydration(api.HydrationFailed, dry).Message, "is the dry source itself")
	s.oars(1, "verify APP", "is the dry source itself")

	// In another folder each commit would still change the render.
	s.must(s.PatchApp(s.ctx(), s.name, `{"spec": {"sourceHydrator": {"syncSource": {"path": "out"}}}}`))
	s.wait("the loop to be refused", func(app *api.Application) bool {
		return strings.Contains(app.Status.SourceHydrator.Current().Message, "hydrated from its own output")
	})
	assert.Equal(t, "3", s.gitOutput("rev-list", "--count", dry+"..main"))
}
