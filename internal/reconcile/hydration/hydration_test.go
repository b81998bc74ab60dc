package hydration

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/manifests/render/job"
)

var now = time.Unix(1e9, 0)

func newApp(name string) *api.Application {
	app := &api.Application{Spec: api.Spec{SourceHydrator: &api.SourceHydrator{
		DrySource:  api.DrySource{RepoURL: "https://git.example/site.git", TargetRevision: "main", Path: name},
		SyncSource: api.SyncSource{TargetBranch: "env", Path: name},
	}}}
	app.Namespace, app.Name, app.Annotations = "argocd", name, map[string]string{}
	return app
}

func TestBranchHasOneNameWithNoCredentials(t *testing.T) {
	other := newApp("db")
	other.Spec.SourceHydrator.SyncSource = api.SyncSource{RepoURL: "https://me:token@Git.example/site/", TargetBranch: "live"}
	other.Spec.SourceHydrator.HydrateTo = &api.HydrateTo{TargetBranch: "refs/heads/env"}
	assert.Equal(t, "hydrate:https://git.example/site#env", BranchOf(other))
	assert.Equal(t, BranchOf(newApp("web")), BranchOf(other))
	assert.Empty(t, BranchOf(new(api.Application)))
}

func TestDue(t *testing.T) {
	for want, change := range map[string]func(*api.Application){
		"":                                    func(a *api.Application) { a.Spec.SourceHydrator.DrySource.Helm = new(api.Helm) },
		"it has never been hydrated":          func(a *api.Application) { a.Status.SourceHydrator = new(api.HydratorStatus) },
		"spec.sourceHydrator has changed":     func(a *api.Application) { a.Spec.SourceHydrator.SyncSource.Path = "other" },
		"the dry source has a new commit":     func(a *api.Application) { Succeed(a, "older", "tip", now) },
		"the last hydration failed":           func(a *api.Application) { Fail(a, "dry", errors.New("no"), now) },
		"the last hydration has not finished": func(a *api.Application) { Begin(a, "dry", now) },
	} {
		app := newApp("web")
		Succeed(app, "dry", "tip", now)
		change(app)
		assert.Equal(t, want, Due(app, "dry"))
	}
}

func TestRepeatedFailureChangesNothing(t *testing.T) {
	app := newApp("web")
	Succeed(app, "good", "tip", now)
	Fail(app, "bad", errors.New("no"), now)
	before := app.DeepCopy()
	Begin(app, "bad", now.Add(time.Hour))
	Fail(app, "bad", errors.New("no"), now.Add(time.Hour))
	assert.True(t, api.Same(before, app))
	assert.Equal(t, "good", app.Status.SourceHydrator.LastSuccessfulOperation.DrySHA)
}

func TestRenewedRequestStaysAndAHardOneOutlivesItsAnnotation(t *testing.T) {
	app := newApp("web")
	Succeed(app, "dry", "tip", now)
	app.Annotations = map[string]string{api.AnnotationHydrate: "hard", api.AnnotationHydrateTimestamp: "1"}
	first := RequestOf(app)
	app.Annotations[api.AnnotationHydrateTimestamp] = "2"
	Answer(app, first, now)
	assert.Len(t, app.Annotations, 2)
	Answer(app, RequestOf(app), now)
	assert.Empty(t, app.Annotations)
	assert.NotEmpty(t, Due(app, "dry"))
}

func TestDrySourceStaysAPlugins(t *testing.T) {
	app := newApp("web")
	app.Status.SourceType = api.SourcePlugin
	assert.Equal(t, api.SourcePlugin, AsDry(app).Status.SourceType, "as spec.source was")
	Succeed(app, "dry", "tip", now)
	NoteType(app, api.SourceHelm)
	assert.Empty(t, AsDry(app).Status.SourceType, "the stored type is now that of the branch")
	NoteType(app, api.SourcePlugin)
	assert.Empty(t, Due(app, "dry"))
	Fail(app, "next", errors.New("no"), now)
	assert.Equal(t, api.SourcePlugin, AsDry(app).Status.SourceType)
	assert.Nil(t, app.Spec.SourceHydrator.DrySource.Plugin)
}

func TestClash(t *testing.T) {
	web, db := newApp("web"), newApp("db")
	assert.NoError(t, Clash(web, []*api.Application{web, db}))
	db.Spec.SourceHydrator.SyncSource.Path = "./web/"
	assert.ErrorContains(t, Clash(web, []*api.Application{web, db}), "argocd/db")
}

func TestIntoOwnSource(t *testing.T) {
	const itself, within = "is the dry source itself", "is within the dry source"
	recurse := &api.Directory{Recurse: true}
	for name, c := range map[string]struct {
		change func(*api.SourceHydrator)
		want   string
	}{
		"the same names":     {func(*api.SourceHydrator) {}, itself},
		"HEAD":               {func(h *api.SourceHydrator) { h.DrySource.TargetRevision = "HEAD" }, itself},
		"no revision":        {func(h *api.SourceHydrator) { h.DrySource.TargetRevision = "" }, itself},
		"a longer name":      {func(h *api.SourceHydrator) { h.DrySource.TargetRevision = "heads/main" }, itself},
		"by SSH":             {func(h *api.SourceHydrator) { h.SyncSource.RepoURL = "git@git.example:site" }, itself},
		"by a merge":         {func(h *api.SourceHydrator) { h.HydrateTo = &api.HydrateTo{TargetBranch: "next"} }, itself},
		"below":              {func(h *api.SourceHydrator) { h.SyncSource.Path = "web/out" }, ""},
		"below, and read":    {func(h *api.SourceHydrator) { h.SyncSource.Path, h.DrySource.Directory = "web/out", recurse }, within},
		"below the root":     {func(h *api.SourceHydrator) { h.DrySource.Path, h.DrySource.Directory = "./", recurse }, within},
		"beside":             {func(h *api.SourceHydrator) { h.SyncSource.Path, h.DrySource.Directory = "web-out", recurse }, ""},
		"another branch":     {func(h *api.SourceHydrator) { h.DrySource.TargetRevision, h.SyncSource.TargetBranch = "HEAD", "env" }, ""},
		"another repository": {func(h *api.SourceHydrator) { h.SyncSource.RepoURL = "https://git.example/other" }, ""},
	} {
		app := newApp("web")
		app.Spec.SourceHydrator.SyncSource.TargetBranch = "main"
		c.change(app.Spec.SourceHydrator)
		if err := IntoOwnSource(app, "main"); c.want == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.want, name)
		}
	}
}

func TestOnlyMoved(t *testing.T) {
	app := newApp("web")
	assert.False(t, OnlyMoved(app, "next"))
	Succeed(app, "dry", "tip", now)
	NoteType(app, api.SourcePlugin)
	assert.True(t, OnlyMoved(app, "next"))
	assert.Equal(t, api.SourcePlugin, AsDry(app).Status.SourceType, "the status is as it was")
	assert.False(t, OnlyMoved(app, "dry"))
	app.Spec.SourceHydrator.DrySource.Path = "other"
	assert.False(t, OnlyMoved(app, "next"))
}

func TestHardRequestIsOwedUntilARender(t *testing.T) {
	app := newApp("web")
	app.Annotations[api.AnnotationHydrate] = "hard"
	Answer(app, RequestOf(app), now)
	Begin(app, "dry", now)
	Fail(app, "dry", errors.New("the sidecar is down"), now)
	failed := app.DeepCopy()
	Fail(app, "dry", errors.New("the sidecar is down"), now.Add(time.Hour))
	assert.True(t, api.Same(failed, app))
	Begin(app, "next", now)
	assert.True(t, OwesHard(app))

	Succeed(app, "next", "tip", now)
	assert.Empty(t, app.Status.SourceHydrator.Current().Message)
	Rendered(failed)
	Fail(failed, "dry", errors.New("the push is refused"), now)
	assert.False(t, OwesHard(failed))
}

func TestProjectsSecretIsOnlyForItsOwnGroup(t *testing.T) {
	web, db := newApp("web"), newApp("db")
	assert.Equal(t, api.DefaultProject, WriteProject([]*api.Application{web, db}))
	db.Spec.Project = "other"
	assert.Empty(t, WriteProject([]*api.Application{web, db}))
}

func TestCheckGenerated(t *testing.T) {
	app, objects := newApp("web"), []*unstructured.Unstructured{{Object: map[string]any{"kind": "Secret"}}}
	check := func(hydrated bool, path ...string) error {
		return CheckGenerated(app, objects, []job.Field{{Path: path}}, hydrated)
	}
	assert.NoError(t, check(false, "metadata", "name"))
	assert.NoError(t, check(false, "spec", "template", "metadata", "annotations", "restart"))
	assert.ErrorContains(t, check(false, "data", "metadata"), api.AnnotationHydrateGenerated)
	assert.Error(t, check(false, "spec", "metadata", "0", "value"))
	assert.Error(t, check(false, "spec", "triggers", "0", "metadata", "password"))
	app.Annotations[api.AnnotationHydrateGenerated] = "true"
	assert.NoError(t, check(false, "data", "password"))
	app.Status.History = make([]api.HistoryEntry, 1)
	assert.ErrorContains(t, check(false, "data", "password"), "would replace the one that is deployed")
	assert.NoError(t, check(true, "data", "password"))
}

func TestUnmark(t *testing.T) {
	const label = "app.kubernetes.io/instance"
	for method, labels := range map[settings.TrackingMethod]int{settings.TrackByAnnotation: 1, settings.TrackByAnnotationAndLabel: 0} {
		object := new(unstructured.Unstructured)
		object.SetLabels(map[string]string{label: "web"})
		object.SetAnnotations(map[string]string{api.AnnotationTrackingID: "web"})
		Unmark(object, settings.Tracking{Method: method, LabelKey: label})
		assert.Len(t, object.Object["metadata"], labels)
		assert.Len(t, object.GetLabels(), labels)
	}
}
