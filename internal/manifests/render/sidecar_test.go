package render

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/manifests/plugin"
	"github.com/oars-cd/oars/internal/manifests/reposerver"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/testbed/pluginbed"
	"github.com/oars-cd/oars/internal/testbed/repobed"
)

const generate, match = "GenerateManifest", "MatchRepository"

// claiming returns a plugin that gives a ConfigMap of its own name. With a file, it claims the folders that have it.
func claiming(name, file string) pluginbed.Plugin {
	p := pluginbed.Plugin{Name: name, Generate: func(context.Context, pluginbed.Call) ([]string, error) { return []string{configMap(name)}, nil }}
	if file != "" {
		p.Discover = pluginbed.Having(file)
	}
	return p
}

func (f *fleet) sidecars(o plugin.Options) *plugin.Sidecars {
	f.t.Helper()
	up, err := os.ReadDir(o.Sockets)
	require.NoError(f.t, err)
	o.Timeout, o.Count = cmp.Or(o.Timeout, time.Minute), cmp.Or(o.Count, len(up))
	sidecars, err := plugin.New(o, f.redis)
	require.NoError(f.t, err)
	return sidecars
}

func TestWhichSidecarRendersASource(t *testing.T) {
	t.Parallel()
	f := newFleet(t, files{
		"plain/a.yaml": configMap("plain"), "both/sops": "", "both/vault": "", "chart/Chart.yaml": chartFile("a", "1.0.0"), "chart/vault": "",
		"typed/a.yaml": configMap("typed"), "typed/vault": "", "named/.argocd-source.yaml": "plugin: {name: named-v1}",
		"declined/a.yaml": configMap("declined"), "declined/vault": "", "declined/.argocd-source-shop.yaml": "directory: {recurse: true}",
		"retyped/.argocd-source.yaml": "{directory: null, plugin: {name: named-v1}}",
	})
	folder := pluginbed.Folder(t)
	for _, p := range []pluginbed.Plugin{claiming("named-v1", ""), claiming("sops", "sops"), claiming("vault", "vault")} {
		pluginbed.Start(t, folder, p)
	}
	w := f.worker(Options{Plugins: f.sidecars(plugin.Options{Sockets: folder})})
	for spec, want := range map[string]string{
		"path: plain": "plain", "path: both": "sops", "path: chart": "vault", "path: named": "named-v1", "path: declined": "declined",
		"{path: both, plugin: {}}": "sops", "{path: both, plugin: {name: vault}}": "vault", "{path: plain, plugin: {name: named-v1}}": "named-v1",
		"{path: typed, directory: {recurse: true}}": "typed", "{path: retyped, directory: {recurse: true}}": "named-v1",
	} {
		assert.Equal(t, []string{want}, namesOf(w.render(f.request(spec))), spec)
	}
	for spec, want := range map[string]string{
		"{path: plain, plugin: {}}":                            "no sidecar claims it: the plugins are named-v1, sops, vault",
		"{path: plain, plugin: {name: ../named-v1}}":           "no sidecar claims it",
		"{path: plain, plugin: {name: sops}}":                  "the discovery rule of plugin sops does not match",
		"{path: both, plugin: {}, directory: {recurse: true}}": "has a plugin block and one of",
		"{path: missing, plugin: {name: named-v1}}":            "app path does not exist",
	} {
		assert.Contains(t, w.failure(f.request(spec)), want, spec)
	}
	claimedOnce := f.request("path: plain")
	claimedOnce.App.Status.SourceType = api.SourcePlugin
	assert.Contains(t, w.failure(claimedOnce), "the stored sourceType is Plugin")

	server := repobed.New(t, nil, steadyPlugin)
	client, err := reposerver.New(reposerver.Options{Address: server.Addr, Plaintext: true, Timeout: time.Minute, Sources: reposerver.PluginSources})
	require.NoError(t, err)
	halfMoved := f.worker(Options{Plugins: w.plugins, RepoServer: client})
	assert.Equal(t, []string{"sops", "handed-plain"}, namesOf(halfMoved.render(f.request("path: both", "{path: plain, plugin: {name: other}}"))))
}

func TestWhatASidecarIsSent(t *testing.T) {
	t.Parallel()
	f := newFleet(t, files{"apps/shop/vault": "", "apps/run.sh": "true", "apps/a.md": "kept", "a.md": "", "docs/a": ""})
	require.NoError(t, os.Chmod(filepath.Join(f.repo.Dir, "apps/run.sh"), 0o755))
	require.NoError(t, os.Symlink("../run.sh", filepath.Join(f.repo.Dir, "apps/shop/link")))
	f.commit(nil)
	folder := pluginbed.Folder(t)
	server := pluginbed.Start(t, folder, claiming("vault", "vault"))
	w := f.worker(Options{Plugins: f.sidecars(plugin.Options{Sockets: folder, Exclusions: "docs; *.md;.git/*", UseGeneratePaths: true})})
	request := f.request(`{path: apps/shop, targetRevision: main, plugin: {env: [{name: A, value: "$ARGOCD_APP_NAME $$ $KUBE_VERSION$HOME"}],
		parameters: [{name: a-b, string: ""}, {name: list, array: [x, z]}, {name: map, map: {k.1: v}}, {name: none, array: []}]}}`)
	request.App.Annotations = map[string]string{AnnotationGeneratePaths: ".;../run.sh"}
	request.Discovery.Resources = []cluster.Resource{{Version: "v1", Kind: "Pod", Verbs: []string{"list", "watch"}}}
	assert.Equal(t, []api.SourceType{api.SourcePlugin}, w.render(request).Types)

	assert.Equal(t, map[string]string{"apps/shop/vault": "", "apps/shop/link": "-> ../run.sh", "apps/run.sh": "*true", "apps/a.md": "kept"}, server.Calls(match)[0].Files)
	assert.Equal(t, pluginbed.Call{
		Method: generate, Path: "shop", Files: map[string]string{"shop/vault": "", "shop/link": "-> ../run.sh", "run.sh": "*true"},
		Variables: map[string]string{
			"ARGOCD_APP_NAME": "shop", "ARGOCD_APP_NAMESPACE": "prod", "ARGOCD_APP_PROJECT_NAME": "default",
			"ARGOCD_APP_REVISION": f.head, "ARGOCD_APP_REVISION_SHORT": f.head[:7], "ARGOCD_APP_REVISION_SHORT_8": f.head[:8],
			"ARGOCD_APP_SOURCE_REPO_URL": f.repo.URL, "ARGOCD_APP_SOURCE_PATH": "apps/shop", "ARGOCD_APP_SOURCE_TARGET_REVISION": "main",
			"KUBE_VERSION": "1.34.3", "KUBE_API_VERSIONS": "v1,v1/Pod", "ARGOCD_ENV_A": "shop $ 1.34.3",
			"PARAM_A_B": "", "PARAM_LIST_0": "x", "PARAM_LIST_1": "z", "PARAM_MAP_K_1": "v",
			"ARGOCD_APP_PARAMETERS": `[{"name":"a-b","string":""},{"array":["x","z"],"name":"list"},{"map":{"k.1":"v"},"name":"map"},{"array":[],"name":"none"}]`,
		},
	}, server.Calls(generate)[0])

	whole := f.worker(Options{Plugins: f.sidecars(plugin.Options{Sockets: folder, Exclusions: ".git/config"})})
	whole.render(request)
	assert.NotContains(t, server.Calls(match)[1].Files, ".git/config")
	assert.Equal(t, f.head+"\n", server.Calls(match)[1].Files[".git/HEAD"])

	require.NoError(t, os.Symlink("../../etc", filepath.Join(f.repo.Dir, "apps/out")))
	f.commit(nil)
	assert.Contains(t, w.failure(f.request("path: apps/shop")), "the link apps/out leads out")
}

func TestOnlyAPluginThatAsksGetsThePasswordAndOnlyDuringItsCall(t *testing.T) {
	t.Parallel()
	f := newFleet(t, files{"app/vault": ""})
	folder := pluginbed.Folder(t)
	other := pluginbed.Start(t, folder, claiming("other", ""))
	asker := pluginbed.Start(t, folder, pluginbed.Plugin{Name: "asker", ProvideGitCreds: true, Discover: pluginbed.Having("vault"),
		Generate: func(ctx context.Context, call pluginbed.Call) ([]string, error) {
			_, err := pluginbed.AskPass(ctx, call.Variables["ARGOCD_ASK_PASS_SOCK"], "another nonce")
			assert.ErrorContains(t, err, "nonce")
			login, err := pluginbed.AskPass(ctx, call.Variables["ARGOCD_ASK_PASS_SOCK"], call.Variables["ARGOCD_GIT_ASKPASS_NONCE"])
			assert.NoError(t, err)
			assert.Equal(t, []string{"ann", "sesame"}, []string{login.GetUsername(), login.GetPassword()})
			return nil, errors.New("git was refused with " + login.GetPassword())
		}})
	w := f.worker(Options{Plugins: f.sidecars(plugin.Options{Sockets: folder})})
	request := func(spec string) Request {
		request := f.request(spec)
		request.Settings = withRepositories(map[string]string{"url": f.repo.URL, "username": "ann", "password": "sesame"})
		return request
	}
	w.render(request("plugin: {name: other}"))
	failure := w.failure(request(""))
	assert.Contains(t, failure, "git was refused with")
	assert.NotContains(t, failure, "sesame")
	assert.NotContains(t, fmt.Sprint(other.Calls(generate)[0].Variables, asker.Calls(match)[0].Variables), "ASK")
	variables := asker.Calls(generate)[0].Variables
	assert.NotContains(t, fmt.Sprint(variables), "sesame")
	assert.NoFileExists(t, variables["ARGOCD_ASK_PASS_SOCK"])
}

func TestSidecarThatIsNotUpNeverGivesAPlainRender(t *testing.T) {
	t.Parallel()
	f := newFleet(t, files{"app/a.yaml": configMap("placeholder"), "app/vault": ""})
	require.Equal(t, []string{"placeholder"}, namesOf(f.worker(Options{}).render(f.request(""))), "the cache has a plain render")

	folder := pluginbed.Folder(t)
	w := f.worker(Options{Plugins: f.sidecars(plugin.Options{Sockets: folder, Count: 2})})
	for _, next := range []pluginbed.Plugin{claiming("sops", "sops"), claiming("vault", "vault")} {
		_, err := w.Render(t.Context(), f.request(""))
		require.Contains(t, pendingIn(t, err).What, "sidecars to start")
		if next.Name == "sops" {
			pluginbed.Start(t, folder, next)
		}
	}
	server := pluginbed.Start(t, folder, claiming("vault", "vault"))
	require.Equal(t, []string{"vault"}, namesOf(w.render(f.request(""))))

	server.Stop()
	require.True(t, w.render(f.request("")).Cached, "self-heal goes on")
	f.commit(files{"a": "1"})
	for _, spec := range []string{"", "plugin: {name: vault}"} {
		_, err := w.try(f.request(spec))
		require.ErrorAs(t, err, new(*source.Unavailable))
		require.ErrorContains(t, err, "is down")
	}

	broken := claiming("vault", "vault")
	broken.Discover = func(pluginbed.Call) (bool, error) { return false, errors.New("the disk is full") }
	pluginbed.Start(t, folder, broken)
	require.Contains(t, w.failure(f.request("")), "plugin vault failed: the disk is full")
}

func TestChangedPluginRendersAnew(t *testing.T) {
	t.Parallel()
	f := newFleet(t, files{"app/a.yaml": configMap("plain"), "app/vault": ""})
	start := func(revision, file string) (*worker, *pluginbed.Server) {
		folder := pluginbed.Folder(t)
		server := pluginbed.Start(t, folder, claiming("vault", file))
		return f.worker(Options{Plugins: f.sidecars(plugin.Options{Sockets: folder, Revision: revision})}), server
	}
	for _, revisions := range [][2]string{{"", ""}, {"1", "2"}} {
		before, _ := start(revisions[0], "other")
		require.Equal(t, []string{"plain"}, namesOf(before.render(f.request(""))))
		after, _ := start(revisions[1], "vault")
		require.Equal(t, []string{"vault"}, namesOf(after.render(f.request(""))))
	}
	added, server := start("2", "vault")
	require.True(t, added.render(f.request("")).Cached, "a worker that an autoscaler adds uses the cache")
	require.Empty(t, server.Calls(match))
	added.render(hardRefresh(f.request(""), added.now()))
	require.Len(t, server.Calls(generate), 1)
}

// backlog is the set of ids that count.
type backlog struct{ sync.Map }

func (b *backlog) AddBacklog(_ context.Context, id string)    { b.Store(id, true) }
func (b *backlog) RemoveBacklog(_ context.Context, id string) { b.Delete(id) }

func (b *backlog) size() (n int) {
	for range b.Range {
		n++
	}
	return n
}

func TestSlowPluginHoldsNoCallerAndItsBacklogSpreads(t *testing.T) {
	t.Parallel()
	f := newFleet(t, files{"app/a.yaml": configMap("plain")})
	release, counted := make(chan struct{}), new(backlog)
	start := func() (*worker, *pluginbed.Server) {
		folder := pluginbed.Folder(t)
		pluginbed.Start(t, folder, claiming("quick", "other"))
		server := pluginbed.Start(t, folder, pluginbed.Plugin{Name: "slow", Generate: func(ctx context.Context, _ pluginbed.Call) ([]string, error) {
			select {
			case <-release:
			case <-ctx.Done():
			}
			return []string{configMap("slow") + "data: {drawn: " + rand.Text() + "}"}, nil
		}})
		return f.worker(Options{Plugins: f.sidecars(plugin.Options{Sockets: folder, Revision: "1"}), Backlog: counted}), server
	}
	const apps = callsAtOnce + 2
	request := func(i int) Request { return named(fmt.Sprint("app-", i), f.request("plugin: {name: slow}")) }
	var waits []*source.Pending
	askAll := func(w *worker) {
		for i := 0; i < apps; {
			_, err := w.Render(t.Context(), request(i))
			if wait := pendingIn(t, err); wait.What == "plugin slow" {
				waits, i = append(waits, wait), i+1
			} else {
				<-wait.Done
			}
		}
	}
	first, busy := start()
	askAll(first)
	eventually(t, func() bool { return len(busy.Calls(generate)) == callsAtOnce })
	require.Equal(t, apps, counted.size())
	require.Equal(t, []string{"plain"}, namesOf(first.render(f.request(""))), "discovery does not wait for it")

	second, added := start()
	askAll(second)
	eventually(t, func() bool { return len(added.Calls(generate)) == apps-callsAtOnce })
	close(release)
	for _, wait := range waits {
		<-wait.Done
	}
	require.Equal(t, 3*apps, len(busy.Calls(generate))+len(added.Calls(generate)), "one worker renders each, three times for its random value")
	require.True(t, second.render(request(0)).NeedsLive())
	require.Zero(t, counted.size())
}

func TestCallThatOutlivesItsTaskDoesNotReadTheApplication(t *testing.T) {
	t.Parallel()
	f, folder, release := newFleet(t, files{"app/a.yaml": configMap("plain")}), pluginbed.Folder(t), make(chan struct{})
	server := pluginbed.Start(t, folder, pluginbed.Plugin{Name: "slow", Generate: func(ctx context.Context, _ pluginbed.Call) ([]string, error) {
		select {
		case <-release:
		case <-ctx.Done():
		}
		return []string{configMap("slow")}, nil
	}})
	w := f.worker(Options{Plugins: f.sidecars(plugin.Options{Sockets: folder, UseGeneratePaths: true})})
	request := f.request("plugin: {name: slow}")
	request.App.Annotations = map[string]string{AnnotationGeneratePaths: "."}
	for {
		_, err := w.Render(t.Context(), request)
		wait := pendingIn(t, err)
		if wait.What == "plugin slow" {
			clear(request.App.Annotations)
			close(release)
			<-wait.Done
			break
		}
		<-wait.Done
	}
	calls := server.Calls(generate)
	require.Len(t, calls, 2)
	assert.Equal(t, ".", calls[1].Path)
}

func TestPluginTimeout(t *testing.T) {
	t.Parallel()
	f, folder := newFleet(t, files{"app/a.yaml": configMap("plain")}), pluginbed.Folder(t)
	pluginbed.Start(t, folder, pluginbed.Plugin{Name: "hung", Generate: func(ctx context.Context, _ pluginbed.Call) ([]string, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}})
	w := f.worker(Options{Plugins: f.sidecars(plugin.Options{Sockets: folder, Timeout: time.Second})})
	require.Contains(t, w.failure(f.request("plugin: {name: hung}")), "plugin hung gave no answer in 1s")
}
