package hydrated

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/testbed/gitbed"
)

var (
	firstDry, secondDry = strings.Repeat("1", 40), strings.Repeat("2", 40)
	texts               = settings.Hydrator{AuthorName: "Robot", AuthorEmail: "robot@example.com"}
)

// rig is a real repository whose branch env is hydrated.
type rig struct {
	t      *testing.T
	server *gitbed.Git
	repo   *gitbed.Repo
	store  *source.Store
	place  Place
}

func setup(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, server: gitbed.New(t)}
	var err error
	r.repo, err = r.server.NewRepo("site")
	require.NoError(t, err)
	r.store, err = source.New(source.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(r.store.Close)
	git := r.reach(settings.Repository{URL: r.repo.URL})
	r.place = Place{Reader: git, Writer: git, URL: "https://user:token@git.example/site.git", Target: "env", Synced: []string{"env"}}
	return r
}

func (r *rig) reach(access settings.Repository) *source.Git {
	git, err := r.store.Git(access)
	require.NoError(r.t, err)
	return git
}

func (r *rig) git(args ...string) string {
	r.t.Helper()
	out, err := r.repo.Git(args...)
	require.NoError(r.t, err)
	return out
}

func (r *rig) open() *Branch {
	r.t.Helper()
	branch, err := Open(r.t.Context(), r.place)
	require.NoError(r.t, err)
	return branch
}

func (r *rig) hydrate(c Change) string {
	r.t.Helper()
	tip, err := r.open().Commit(r.t.Context(), c)
	require.NoError(r.t, err)
	require.NoError(r.t, r.place.Note(r.t.Context(), tip, c.Dry.SHA, texts))
	require.Equal(r.t, tip, r.git("rev-parse", r.place.Target))
	return tip
}

func (r *rig) noteOf(commit string) string {
	return r.git("notes", "--ref=hydrator.metadata", "show", commit)
}

// changeOf takes pairs of a path and the value of its ConfigMap.
func changeOf(drySHA string, pairs ...string) Change {
	c := Change{Texts: texts, Dry: DryCommit{SHA: drySHA, Author: "Ann <ann@example.com>", Date: time.Unix(1e9, 0), Message: "Raise the limit"}}
	for i := 0; i < len(pairs); i += 2 {
		object := map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "a"}, "data": map[string]any{"value": pairs[i+1]}}
		c.Paths = append(c.Paths, Path{Name: pairs[i], Objects: []*unstructured.Unstructured{{Object: object}}})
	}
	return c
}

// The modes and bytes here, but for README.md, are those that Argo CD 3.5 writes.
func TestTreeIsLaidOutAsArgoCDs(t *testing.T) {
	r := setup(t)
	_, err := r.repo.Commit(nil)
	require.NoError(t, err)
	r.git("commit", "--allow-empty", "--date=2024-05-06T09:00:00+02:00", "--author=Ann <ann@example.com>", "--message", "Raise the limit\n\nIt was <low>.\n\n"+
		"Argocd-reference-commit-sha: abc1234\nArgocd-reference-commit-author: Bo <bo@example.com>\nArgocd-reference-commit-date: never")
	sha := r.git("rev-parse", "HEAD")
	c := changeOf(sha, "apps/web", "on", "apps.old", "2")
	c.Dry, err = ReadDryCommit(t.Context(), r.place.Reader, r.repo.URL, sha)
	require.NoError(t, err)
	c.Paths[0].Commands = []string{"kustomize build ./web"}
	c.Paths[0].Objects = append(c.Paths[0].Objects, &unstructured.Unstructured{Object: map[string]any{"kind": "B", "list": []any{int64(1), 0.5, "a\nb\n"}}})
	c.Paths[1].Objects = nil
	tip := r.hydrate(c)

	assert.Equal(t, `100644 .gitattributes
100644 apps.old/README.md
100644 apps.old/hydrator.metadata
100755 apps.old/manifest.yaml
100644 apps/web/README.md
100644 apps/web/hydrator.metadata
100755 apps/web/manifest.yaml
100644 hydrator.metadata`, r.git("ls-tree", "-r", "--format=%(objectmode) %(path)", tip))
	assert.Equal(t, "apiVersion: v1\ndata:\n  value: \"on\"\nkind: ConfigMap\nmetadata:\n  name: a\n---\nkind: B\nlist:\n  - 1\n  - 0.5\n  - |\n    a\n    b",
		r.git("show", tip+":apps/web/manifest.yaml"))
	assert.Empty(t, r.git("show", tip+":apps.old/manifest.yaml"))
	assert.Equal(t, fmt.Sprintf(`{
  "repoURL": "https://git.example/site.git",
  "drySha": %q,
  "author": "Ann <ann@example.com>",
  "date": "2024-05-06T07:00:00Z",
  "subject": "Raise the limit",
  "body": "It was <low>.\n\nArgocd-reference-commit-date: never\n",
  "references": [
    {
      "commit": {
        "author": "\"Bo\" <bo@example.com>",
        "sha": "abc1234"
      }
    }
  ]
}`, sha), r.git("show", tip+":hydrator.metadata"))
	assert.JSONEq(t, fmt.Sprintf(`{"repoURL": "https://git.example/site.git", "drySha": %q, "commands": ["kustomize build ./web"]}`, sha),
		r.git("show", tip+":apps/web/hydrator.metadata"))
	assert.Equal(t, "Robot "+sha[:7]+": Raise the limit\n\nIt was <low>.\n\nArgocd-reference-commit-date: never\n\n"+
		"Co-authored-by: \"Bo\" <bo@example.com>\nCo-authored-by: Ann <ann@example.com>", r.git("show", "-s", "--format=%an %B", tip))
	assert.Equal(t, fmt.Sprintf(`{"drySha":%q}`, sha), r.noteOf(tip))
	r.git("fsck", "--strict")
}

func TestOnlyAChangedManifestMakesACommit(t *testing.T) {
	r := setup(t)
	first := r.hydrate(changeOf(firstDry, "a", "1", "b", "1"))
	notes := r.git("rev-parse", notesRef)
	assert.Equal(t, first, r.hydrate(changeOf(firstDry, "a", "1", "b", "1")))
	assert.Equal(t, notes, r.git("rev-parse", notesRef))

	// Git writes a note at another depth, which must be replaced and not doubled.
	r.git("notes", "--ref=hydrator.metadata", "add", "--force", "--message=not JSON", first)
	assert.Equal(t, first, r.hydrate(changeOf(secondDry, "a", "1", "b", "1")))
	assert.Equal(t, `{"drySha":"`+secondDry+`"}`, r.noteOf(first))

	joined := r.hydrate(changeOf(secondDry, "a", "1", "c", "1"))
	assert.Equal(t, "c/README.md\nc/hydrator.metadata\nc/manifest.yaml\nhydrator.metadata", r.git("diff", "--name-only", first, joined))
}

func TestStagingBranchSharesItsStartWithTheSyncedOne(t *testing.T) {
	r := setup(t)
	r.place.Target = "env-next"
	tip := r.hydrate(changeOf(firstDry, "a", "1"))
	assert.Equal(t, r.git("rev-parse", "env"), r.git("rev-parse", tip+"^"))
	assert.Empty(t, r.git("ls-tree", "env"))

	r.git("update-ref", "refs/heads/env", tip)
	r.git("update-ref", "-d", "refs/heads/env-next")
	assert.Equal(t, tip, r.hydrate(changeOf(firstDry, "a", "1")))
}

func TestLatePushLosesToANewerOne(t *testing.T) {
	r := setup(t)
	r.hydrate(changeOf(firstDry, "a", "1"))
	late := r.open()
	newer := r.hydrate(changeOf(secondDry, "a", "3"))
	_, err := late.Commit(t.Context(), changeOf(firstDry, "a", "2"))
	require.ErrorIs(t, err, ErrMoved)
	assert.Equal(t, newer, r.git("rev-parse", "env"))
}

func TestPushWhoseAnswerIsLostCounts(t *testing.T) {
	r := setup(t)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, password, _ := request.BasicAuth(); password != "may-write" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if request.Method == http.MethodPost {
			r.server.Handler.ServeHTTP(httptest.NewRecorder(), request)
			w.WriteHeader(http.StatusBadGateway)
		} else {
			r.server.Handler.ServeHTTP(w, request)
		}
	}))
	defer front.Close()
	r.place.Writer = r.reach(settings.Repository{URL: front.URL + "/site.git", Password: "wrong"})
	_, err := r.open().Commit(t.Context(), changeOf(firstDry, "a", "1"))
	require.ErrorContains(t, err, "401")

	r.place.Writer = r.reach(settings.Repository{URL: front.URL + "/site.git", Password: "may-write"})
	r.hydrate(changeOf(firstDry, "a", "1"))
}

func TestPushOverSSH(t *testing.T) {
	r := setup(t)
	ssh := r.server.ServeSSH(t)
	r.place.Writer = r.reach(settings.Repository{URL: ssh.URL + "/site.git", SSHPrivateKey: ssh.PrivateKey, KnownHosts: ssh.KnownHost})
	assert.Contains(t, r.noteOf(r.hydrate(changeOf(firstDry, "a", "1"))), firstDry)
}

func TestFailureNamesItsCauseAndPushesNothing(t *testing.T) {
	r := setup(t)
	r.place.Target = "env-next"
	refuse := func(c Change, want string) {
		t.Helper()
		_, err := r.open().Commit(t.Context(), c)
		require.ErrorContains(t, err, want)
		assert.NotErrorIs(t, err, ErrMoved)
		assert.Empty(t, r.git("for-each-ref"))
	}
	refuse(changeOf(firstDry, "a", "1", "a/manifest.yaml", "1"), "a/manifest.yaml is a file")
	refuse(changeOf(firstDry, "hydrator.metadata", "1"), "hydrator.metadata is a folder")
	c := changeOf(firstDry, "a", "1")
	c.Texts.MessageTemplate = `{{ env "HOME" }}`
	refuse(c, messageKey)

	hook := filepath.Join(r.repo.Dir, ".git", "hooks", "pre-receive")
	require.NoError(t, os.MkdirAll(filepath.Dir(hook), 0o755))
	require.NoError(t, os.Symlink("/bin/false", hook))
	refuse(changeOf(firstDry, "a", "1"), "pre-receive hook declined")

	r.place.Target = "env..next"
	_, err := Open(t.Context(), r.place)
	assert.ErrorContains(t, err, "is not the name of a branch")
}

func TestTemplatesOfTheSite(t *testing.T) {
	r := setup(t)
	c := changeOf(firstDry, "a", "1")
	c.Texts.MessageTemplate, c.Texts.ReadmeTemplate = "{{ .metadata.drySha | trunc 3 }} {{ .metadata.subject }}  \n\n\n", "From {{ .DrySHA }}"
	tip := r.hydrate(c)
	assert.Equal(t, "111 Raise the limit", r.git("show", "-s", "--format=%B", tip))
	assert.Equal(t, "From "+firstDry, r.git("show", tip+":a/README.md"))
}

func TestCommands(t *testing.T) {
	commands := func(kind api.SourceType, s api.Source) []string {
		app := &api.Application{Spec: api.Spec{Source: &s, Destination: api.Destination{Namespace: "shop"}}}
		app.Name = "web"
		return Commands(app, kind, settings.Tools{})
	}
	assert.Empty(t, commands(api.SourceDirectory, api.Source{Path: "web"}))
	assert.Equal(t, []string{`helm template . --name-template web --namespace shop --set "note=a b" --values ./web/prod.yaml --include-crds`},
		commands(api.SourceHelm, api.Source{Path: "web", Helm: &api.Helm{ValueFiles: []string{"prod.yaml"}, Parameters: []api.HelmParameter{{Name: "note", Value: "a b"}}}}))
	assert.Equal(t, []string{"kustomize edit set nameprefix -- p-", "kustomize edit add label team:a", "kustomize build ./web"},
		commands(api.SourceKustomize, api.Source{Path: "web", Kustomize: &api.Kustomize{NamePrefix: "p-", CommonLabels: map[string]string{"team": "a"}}}))
}

func TestDepthCountsHydrationsOfHydratedCommits(t *testing.T) {
	r := setup(t)
	dry, err := r.repo.Commit(map[string]string{"a": "1"})
	require.NoError(t, err)
	depthOf := func(drySHA string) int {
		depth, err := r.open().Depth(t.Context(), r.place.Reader, drySHA)
		require.NoError(t, err)
		return depth
	}
	for want := range 3 {
		c := changeOf(dry, "web", dry)
		c.Depth = depthOf(dry)
		require.Equal(t, want, c.Depth)
		dry = r.hydrate(c)
	}
	merged := r.git("commit-tree", "env^{tree}", "-p", "HEAD", "-m", "Promote")
	r.git("branch", "promoted", merged)
	assert.Equal(t, 3, depthOf(merged))

	byHand := r.git("commit-tree", "env^{tree}", "-p", "env", "-m", "By hand")
	r.git("update-ref", "refs/heads/env", byHand)
	assert.Zero(t, depthOf(byHand))
	assert.Zero(t, depthOf(dry), "somebody has pushed since")
}

func TestOwnAttributesStay(t *testing.T) {
	const own = "secrets/** filter=git-crypt\r\n*.bin filter=lfs"
	r := setup(t)
	hasOwn := func() bool {
		has, err := r.open().HasOwnAttributes()
		require.NoError(t, err)
		return has
	}
	_, err := r.repo.Commit(map[string]string{".gitattributes": own})
	require.NoError(t, err)
	assert.False(t, hasOwn())
	r.hydrate(changeOf(firstDry, "web", "1"))
	assert.False(t, hasOwn())

	r.git("branch", "--force", "env", "HEAD")
	for _, value := range []string{"1", "2"} {
		assert.True(t, hasOwn())
		r.hydrate(changeOf(secondDry, "web", value))
		assert.Equal(t, own+"\n**/README.md linguist-generated=true\n**/hydrator.metadata linguist-generated=true", r.git("show", "env:.gitattributes"))
	}
}
