package integration

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/testbed"
	"github.com/oars-cd/oars/internal/testbed/helmbed"
	"github.com/oars-cd/oars/internal/testbed/stack"
	"github.com/oars-cd/oars/internal/testbed/webbed"
)

const repoPassword = "correct-horse"

var login = map[string]string{"username": "oars", "password": repoPassword}

// Each Application fails until its Secret appears, and that alone sets it going.
func TestEachKindOfCredentialOpensItsRepository(t *testing.T) {
	s := setupAlone(t, stack.Options{Kube: shared.Kube, Schedulers: 1, Workers: 1})
	git, github, ssh := s.Git.Handler, webbed.NewGitHub(t), s.Git.ServeSSH(t)
	certificate, key, trusted := webbed.ClientCertificate(t, "oars")
	mutual, authorities := webbed.ServeTLS(t, git, &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: trusted})
	bearer := webbed.Guard(git, func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer "+repoPassword })
	proxied := webbed.Serve(t, webbed.Guard(git, func(r *http.Request) bool { return r.Header.Get("Via") != "" }))
	proxy := webbed.Serve(t, &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL, _ = url.Parse(proxied.URL + r.In.URL.RequestURI())
		r.Out.Header.Set("Via", "proxy")
	}})
	s.configure("argocd-tls-certs-cm", authorities)
	s.configure("argocd-ssh-known-hosts-cm", map[string]string{"ssh_known_hosts": ssh.KnownHost})

	cases := map[string]struct {
		base, secretType string
		secret           map[string]string
	}{
		"password":    {webbed.Serve(t, webbed.BehindPassword("oars", repoPassword, git)).URL, "repository", login},
		"template":    {webbed.Serve(t, webbed.BehindPassword("oars", repoPassword, git)).URL, "repo-creds", login},
		"token":       {webbed.Serve(t, bearer).URL, "repository", map[string]string{"bearerToken": repoPassword}},
		"ssh":         {ssh.URL, "repository", map[string]string{"sshPrivateKey": ssh.PrivateKey}},
		"certificate": {mutual.URL, "repository", map[string]string{"tlsClientCertData": certificate, "tlsClientCertKey": key}},
		"proxy":       {proxied.URL, "repository", map[string]string{"proxy": proxy.URL}},
		"github-app": {webbed.Serve(t, webbed.Guard(git, github.Accepts)).URL, "repository", map[string]string{
			"githubAppID": strconv.Itoa(webbed.GitHubAppID), "githubAppInstallationID": strconv.Itoa(webbed.GitHubInstallationID),
			"githubAppPrivateKey": github.PrivateKey, "githubAppEnterpriseBaseUrl": github.BaseURL}},
	}
	apps := map[string]*scenario{}
	for name, c := range cases {
		app := s.sibling(name)
		app.app.Spec.Source.RepoURL = strings.Replace(app.repo.URL, s.Git.URL, c.base, 1)
		app.create(files{"a.yaml": configMap("a", name)})
		apps[name] = app
	}
	for name, c := range cases {
		app, secret := apps[name], maps.Clone(c.secret)
		app.condition(api.ComparisonError)
		if secret["url"] = app.app.Spec.Source.RepoURL; c.secretType == "repo-creds" {
			secret["url"] = c.base
		}
		app.declare(c.secretType, secret)
	}
	for name, app := range apps {
		app.waitUntroubled()
		assert.Equal(t, name, app.value("a"))
	}
	assert.NotContains(t, s.Logs("", 1<<20), repoPassword)
}

func TestChartsAndArtifactsBehindAPassword(t *testing.T) {
	s := setup(t)
	charts := helmbed.New(t, "1.0.0", "1.1.0", "2.0.0")
	charts.Helm("repo", "index", ".")
	registry, open := helmbed.NewRegistry(t)
	charts.Helm("push", "--plain-http", "web-1.1.0.tgz", "oci://"+open+"/charts")
	digest := helmbed.PushArtifact(t, open, "v1", map[string][]byte{"application/vnd.oci.image.layer.v1.tar": helmbed.Tar(t, files{"web.yaml": configMap("web", "artifact")})})
	index := webbed.Serve(t, webbed.BehindPassword("oars", repoPassword, charts.Handler())).URL
	host := webbed.Serve(t, webbed.BehindPassword("oars", repoPassword, registry)).Listener.Addr().String()

	for name, c := range map[string]struct {
		source          api.Source
		secret          map[string]string
		revision, value string
	}{
		"index":    {api.Source{RepoURL: index, Chart: "web", TargetRevision: "1.x"}, map[string]string{"type": "helm"}, "1.1.0", "1.1.0"},
		"registry": {api.Source{RepoURL: host + "/charts", Chart: "web", TargetRevision: ">=1"}, map[string]string{"type": "helm", "enableOCI": "true", "insecureOCIForceHttp": "true"}, "1.1.0", "1.1.0"},
		"artifact": {api.Source{RepoURL: "oci://" + host + "/team/config", Path: ".", TargetRevision: "v1"}, map[string]string{"type": "oci", "insecureOCIForceHttp": "true"}, digest, "artifact"},
	} {
		app := s.sibling(name)
		maps.Copy(c.secret, login)
		c.secret["url"], app.app.Spec.Source = c.source.RepoURL, &c.source
		app.declare("repository", c.secret)
		t.Cleanup(func() {
			_ = s.Kube.Client.CoreV1().Secrets(s.Namespace).Delete(context.Background(), app.name, metav1.DeleteOptions{})
		})
		app.create(nil)
		app.settled(c.revision)
		assert.Equal(t, c.value, app.value("web"))
	}
}

func TestCredentialsStayWithTheirHostAndProject(t *testing.T) {
	s := setupAlone(t, stack.Options{Kube: shared.Kube, Schedulers: 1, Workers: 1})
	private := webbed.Serve(t, webbed.BehindPassword("oars", repoPassword, s.Git.Handler)).URL
	var leaked atomic.Bool
	elsewhere := webbed.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		leaked.Store(leaked.Load() || r.Header.Get("Authorization") != "")
		s.Git.Handler.ServeHTTP(w, r)
	})).URL

	library := s.sibling("library")
	pinned := library.commit(files{"lib.yaml": configMap("lib", "1")})
	s.commit(files{"a.yaml": configMap("a", "private")})
	revision, err := s.repo.Graft(pinned, "url = "+strings.Replace(library.repo.URL, s.Git.URL, elsewhere, 1))
	s.must(err)
	source := s.app.Spec.Source
	source.RepoURL, source.Directory = strings.Replace(s.repo.URL, s.Git.URL, private, 1), &api.Directory{Recurse: true}
	s.inProject(func(*api.ProjectSpec) {})
	s.declare("repository", map[string]string{"url": source.RepoURL, "username": "oars", "password": repoPassword, "project": s.name})
	s.must(s.CreateApp(s.ctx(), s.app))
	s.settled(revision)
	assert.Equal(t, "1", s.value("lib"))
	assert.False(t, leaked.Load(), "the submodule's server got the password")

	// A submodule on the parent's server would get its password, but for the project.
	s.patchProject(fmt.Sprintf(`{"spec": {"sourceRepos": ["*", "!**/%s"]}}`, library.name))
	_, err = s.repo.Graft(library.commit(files{"lib.yaml": configMap("lib", "2")}), "url = ../"+library.name+".git")
	s.must(err)
	s.addReady(stack.Worker)
	s.must(s.Nodes(stack.Worker)[0].Terminate(s.ctx()))
	s.must(s.RequestRefresh(s.ctx(), s.name))
	s.waitBlamed(library.name)
	assert.Equal(t, "1", s.value("lib"))

	// The commit is fetched and rendered by now, and another tenant must still get none of it.
	tenant := s.sibling("tenant")
	tenant.inProject(func(*api.ProjectSpec) {})
	tenant.app.Spec.Source = &api.Source{RepoURL: source.RepoURL, Path: ".", TargetRevision: revision, Directory: source.Directory}
	tenant.create(nil)
	tenant.condition(api.ComparisonError)
	assert.Nil(t, tenant.configMap("a"))
}

// The status repeats the spec for Argo CD's sake. Nothing else may.
func TestAPasswordInARepoURLIsShownNowhere(t *testing.T) {
	port, err := testbed.ReservePort()
	require.NoError(t, err)
	t.Cleanup(port.Release)
	s := setupAlone(t, stack.Options{Kube: shared.Kube, Schedulers: 1, Workers: 1, SchedulerArgs: []string{"--dashboard-listen=" + port.Addr()}})
	private := webbed.Serve(t, webbed.BehindPassword("oars", repoPassword, s.Git.Handler)).URL
	address := strings.Replace(s.repo.URL, s.Git.URL, strings.Replace(private, "://", "://oars:"+repoPassword+"@", 1), 1)
	s.app.Spec.Source.RepoURL = address
	s.deploy(files{"a.yaml": configMap("a", "1")})
	s.must(s.PatchApp(s.ctx(), s.name, `{"spec": {"syncPolicy": null}}`))
	s.push(files{"a.yaml": configMap("a", address)})
	s.wait("the change", func(app *api.Application) bool { return app.Status.Sync.Status == api.OutOfSync })

	shown := map[string]string{"diff": s.oars(1, "diff APP", "***@"), "history": s.oars(0, "history APP -o json", private)}
	s.must(s.PatchApp(s.ctx(), s.name, fmt.Sprintf(`{"spec": {"source": {"repoURL": %q}}}`, address+"-gone")))
	s.condition(api.ComparisonError)
	for _, line := range []string{"why APP -o json", "status -o json"} {
		shown[line] = s.oars(0, line+s.serverFlag())
	}
	scheduler, page := s.Nodes(stack.Scheduler)[0].URL, "http://"+port.Addr()
	app := page + "/applications/" + s.Namespace + "/" + s.name
	for _, address := range []string{page, page + "/system", app, app + "/history", app + "/events", scheduler + "/metrics", s.Nodes(stack.Worker)[0].URL + "/metrics"} {
		shown[address], err = testbed.Get(s.ctx(), address)
		s.must(err)
	}
	events, err := s.Kube.Client.CoreV1().Events(s.Namespace).List(s.ctx(), metav1.ListOptions{})
	s.must(err)
	shown["Events"], shown["logs"] = events.String(), s.Logs("", 1<<20)
	client := s.Redis.Client()
	defer client.Close()
	s.must(client.ConfigSet(s.ctx(), "rdbcompression", "no").Err())
	for _, key := range client.Keys(s.ctx(), "*").Val() {
		shown["Redis key "+key] = key + client.Dump(s.ctx(), key).Val()
	}
	for where, text := range shown {
		assert.False(t, strings.Contains(text, repoPassword), "%s shows the password", where)
	}
}
