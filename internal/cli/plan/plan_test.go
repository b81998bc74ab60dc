package plan_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/oars-cd/oars/internal/cli/plan"
	"github.com/oars-cd/oars/internal/testbed/helmbed"
)

func TestRendersOnlyWhatAChangeCanAffect(t *testing.T) {
	r := newRepo(t, files{
		"apps.yaml": app("values", "path: chart, helm: {valueFiles: [../values/a.yaml]}") + app("overlay", "path: overlay") +
			app("linked", "path: linked") + app("umbrella", "path: umbrella") + app("pinned", "path: base, targetRevision: v1") +
			strings.Replace(app("ref", "ref: v}, {repoURL: '"+repoURL+"', path: chart, helm: {valueFiles: [$v/values/b.yaml]}"), "source: ", "sources: [", 1) + "    ]\n",
		"chart/Chart.yaml": chart("chart"), "chart/templates/cm.yaml": configMap("{{ .Values.v | quote }} "),
		"values/a.yaml": "v: a", "values/b.yaml": "v: b",
		"overlay/kustomization.yaml": "resources: [../base]", "base/kustomization.yaml": "resources: [cm.yaml]", "base/cm.yaml": configMap("a"),
		"umbrella/Chart.yaml": chart("umbrella") + "dependencies: [{name: sub, version: 1.0.0, repository: 'file://../sub'}]",
		"sub/Chart.yaml":      chart("sub"), "sub/templates/cm.yaml": configMap("a"),
		"shared/cm.yaml": configMap("a"), "linked/README": "",
	})
	require.NoError(t, os.Symlink("../shared/cm.yaml", filepath.Join(r.Dir, "linked/cm.yaml")))
	r.commit(nil)
	for file, want := range map[string]string{
		"values/a.yaml": "values", "values/b.yaml": "ref", "base/cm.yaml": "overlay", "shared/cm.yaml": "linked", "sub/templates/cm.yaml": "umbrella",
	} {
		content := configMap("new")
		if strings.HasPrefix(file, "values") {
			content = "v: new"
		}
		p := r.plan(1, files{file: content})
		assert.Equal(t, []string{want}, p.Changed, file)
		assert.Equal(t, 1, p.Rendered, file)
		assert.Equal(t, want == "overlay", len(p.Notes) == 1, "the pinned Application is named")
	}
	assert.Zero(t, r.plan(0, files{"README.md": "new"}).Rendered)
}

func TestGroupsChangesAndShowsStages(t *testing.T) {
	template := func(level string) string {
		return object("ConfigMap", "'{{ .Release.Name }}-web'", "data: {url: '"+level+".{{ .Release.Namespace }}.svc'}")
	}
	r := newRepo(t, files{
		"set.yaml": appSet("{git: {repoURL: '"+repoURL+"', revision: main, directories: [{path: envs/*}]}}", app("{{path.basename}}", "path: chart")),
		"policy.yaml": `{"apiVersion": "oars-cd.github.io/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": "shop"}, "spec": {"selector": {}, "stages": [
			{"name": "first", "selector": {"matchLabels": {"ring": "canary"}}, "soak": "10m"}, {"name": "rest", "approval": true}]}}`,
		"envs/canary/x": "", "envs/eu/x": "", "envs/us/x": "", "chart/Chart.yaml": chart("web"), "chart/templates/cm.yaml": template("old"),
	})
	p := r.plan(1, files{"chart/templates/cm.yaml": template("new")})
	assert.Equal(t, []string{"update ConfigMap canary/canary-web in 3 Applications: canary, eu, us"}, titles(p))
	assert.Equal(t, []plan.Stage{
		{Policy: "shop", Name: "first", Soak: "10m", Applications: []string{"canary"}},
		{Policy: "shop", Name: "rest", Approval: true, Applications: []string{"eu", "us"}},
	}, p.Stages)

	p = r.plan(1, files{"envs/asia/x": ""}, "envs/us")
	assert.Equal(t, [][]string{{"asia"}, {}, {"us"}}, [][]string{p.Added, p.Changed, p.Removed})
}

func TestFollowsAppsOfApps(t *testing.T) {
	claim := object("PersistentVolumeClaim", "data", "")
	r := newRepo(t, files{
		"bootstrap/Chart.yaml": chart("bootstrap"), "bootstrap/templates/root.yaml": strings.Replace(app("root", "path: apps"), `namespace: "root"`, "namespace: argocd", 1),
		"apps/kustomization.yaml": "resources: [db.yaml, web.yaml]\nnamePrefix: prod-",
		"apps/db.yaml":            app("db", "path: db"), "apps/web.yaml": app("web", "path: web"),
		"db/claim.yaml": claim, "web/claim.yaml": claim, "web/cm.yaml": configMap("a"),
	})
	p := r.plan(1, nil, "web/claim.yaml")
	assert.Equal(t, 3, p.Applications)
	require.Len(t, p.Data, 1)
	assert.Equal(t, "prod-web PersistentVolumeClaim web/data true", fmt.Sprint(p.Data[0].Application, " ", p.Data[0].Object.Describe(), " ", p.Data[0].Held))

	p = r.plan(1, files{"apps/kustomization.yaml": "resources: [web.yaml]\nnamePrefix: prod-"})
	assert.Equal(t, [][]string{{}, {"root"}, {"prod-db"}}, [][]string{p.Added, p.Changed, p.Removed})
	require.Len(t, p.Data, 1)
	assert.True(t, p.Data[0].Held)

	p = r.plan(2, files{"apps/kustomization.yaml": "resources: [gone.yaml]"})
	require.Len(t, p.Broken, 1)
	assert.Equal(t, []string{"Application root"}, p.Broken[0].Subjects)
	assert.Empty(t, p.Removed, "what a broken parent hides is not removed")
}

func TestChecksProjectsAndClusters(t *testing.T) {
	project := func(namespace string) string {
		return "apiVersion: argoproj.io/v1alpha1\nkind: AppProject\nmetadata: {name: default}\n" +
			"spec: {sourceRepos: ['*'], destinations: [{server: 'https://127.0.0.1:1', namespace: '" + namespace + "'}]}"
	}
	cluster := func(name string) string {
		return object("Secret", name+", labels: {argocd.argoproj.io/secret-type: cluster, fleet: a}",
			"stringData: {name: "+name+", server: 'https://127.0.0.1:1', config: '{\"bearerToken\": \"t0ps3cr3t\"}'}")
	}
	r := newRepo(t, files{
		"set.yaml":   appSet("{clusters: {selector: {matchLabels: {fleet: a}}}}", strings.Replace(app("{{name}}", "path: web"), "in-cluster", "'{{name}}'", 1)),
		"other.yaml": strings.Replace(app("other", "path: web"), "in-cluster", "unknown", 1),
		"eu.yaml":    cluster("eu"), "project.yaml": project("*"), "web/cm.yaml": configMap("a"),
	})
	p := r.plan(1, files{"us.yaml": cluster("us")})
	assert.Equal(t, []string{"us"}, p.Added)
	assert.NotContains(t, fmt.Sprint(p), "t0ps3cr3t")

	p = r.plan(2, files{"project.yaml": project("[eo]*")})
	require.Len(t, p.Broken, 1)
	assert.Equal(t, []string{"Application us"}, p.Broken[0].Subjects)
}

func TestMasksSecretsAndIgnoresRandomValues(t *testing.T) {
	inline := func(password string) string {
		return app("web", "path: chart, helm: {values: 'db: {login: "+password+"}', parameters: [{name: other, value: "+password+"}]}")
	}
	r := newRepo(t, files{
		"app.yaml": inline("hunter2-one"), "chart/Chart.yaml": chart("web"), "chart/values.yaml": "level: info",
		"chart/templates/all.yaml": object("Secret", "drawn", "stringData: {a: '{{ randAlphaNum 20 }}', b: '{{ genPrivateKey \"ed25519\" | b64enc }}'}") +
			object("Secret", "given", "stringData: {login: '{{ .Values.db.login }}'}") +
			object("ConfigMap", "web", "data: {copy: 'as {{ .Values.db.login }}', file: '{{ now }} {{ uuidv4 }} {{ .Values.level }}'}"),
	})
	assert.Equal(t, 1, r.plan(0, files{"chart/values.yaml": "level: info # a comment"}).Rendered)
	assert.Equal(t, []string{"update ConfigMap web/web in web"}, titles(r.plan(1, files{"chart/values.yaml": "level: debug"})))

	assert.Len(t, r.plan(1, files{"app.yaml": inline("hunter2-two")}).Changes, 3)
	for _, format := range []string{"text", "markdown", "json"} {
		output, _ := r.run("-o", format)
		assert.Contains(t, output, "*** (after)")
		assert.NotContains(t, output, "hunter2")
	}
	p := r.plan(1, files{"chart/templates/all.yaml": configMap("a")})
	require.Len(t, p.Data, 1)
	assert.Equal(t, "it has generated values, or others that Git may not bring back", p.Data[0].Why)
	assert.NotContains(t, fmt.Sprint(r.plan(2, files{"app.yaml": inline("hunter2-two") + "  password: [hunter2-three"})), "hunter2")
}

func TestMasksThePasswordOfARepositoryWhereItRecurs(t *testing.T) {
	objects := func(token string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: git, labels: {argocd.argoproj.io/secret-type: repository}}, " +
			"stringData: {url: 'https://git.example/1.git', password: " + token + "}}\n---\n" +
			object("ConfigMap", "web", "data: {from: 'https://git.example/1.git', with: "+token+"}")
	}
	r := newRepo(t, files{"app.yaml": app("web", "path: web"), "web/all.yaml": objects("hunter2-one")})
	changes := fmt.Sprint(r.plan(1, files{"web/all.yaml": objects("hunter2-two")}).Changes)
	assert.NotContains(t, changes, "hunter2")
	assert.Contains(t, changes, "from: https://git.example/1.git")
}

func TestNamesWhatItCannotPlan(t *testing.T) {
	r := newRepo(t, files{
		"set.yaml": appSet("{pullRequest: {}}", app("pr-{{number}}", "path: preview")), "app.yaml": app("web", "path: web"),
		"preview/cm.yaml": configMap("a"), "web/cm.yaml": configMap("a"),
	})
	assert.Len(t, r.plan(1, files{"web/cm.yaml": configMap("b")}).Unaffected, 1)
	p := r.plan(2, files{"preview/cm.yaml": configMap("b")})
	require.Len(t, p.NotPlanned, 1)
	assert.Contains(t, p.NotPlanned[0].Message, "pullRequest")
	assert.NotContains(t, r.planWith(0, "--skip", "set").Headline(), "No changes")

	assert.Len(t, r.plan(2, files{"app.yaml": app("web", "path: web, plugin: {name: sops}")}).NotPlanned, 1)

	r.git("remote", "set-url", "origin", "git@127.0.0.1:someone/fork")
	output, code := r.run()
	assert.Equal(t, 2, code)
	assert.Contains(t, output, "--repo-url")
}

func TestADetachedHeadDoesNotHideAChange(t *testing.T) {
	r := newRepo(t, files{"app.yaml": app("web", "path: web, targetRevision: develop"), "web/cm.yaml": configMap("a")})
	r.commit(files{"web/cm.yaml": configMap("b")})
	r.git("checkout", "--quiet", "--detach")
	assert.Contains(t, fmt.Sprint(r.planWith(2).NotPlanned), "give --branch")
	assert.Equal(t, []string{"web"}, r.planWith(1, "--branch", "refs/heads/develop").Changed)
	assert.Len(t, r.planWith(0, "--branch", "main").Notes, 1)
	r.git("tag", "develop", "HEAD~1")
	assert.Len(t, r.planWith(0).Notes, 1, "no change reaches a tag")
}

func TestNamesAnotherURLWhosePathChanges(t *testing.T) {
	const mirror = "https://127.0.0.1:1/mirror/fleet.git"
	r := newRepo(t, files{
		"apps.yaml":   app("web", "path: web") + strings.Replace(app("db", "path: db"), repoURL, mirror, 1),
		"web/cm.yaml": configMap("a"), "db/cm.yaml": configMap("a"),
	})
	assert.Empty(t, r.plan(1, files{"web/cm.yaml": configMap("b")}).Notes)
	assert.Contains(t, fmt.Sprint(r.plan(0, files{"db/cm.yaml": configMap("b")}).Notes), "--repo-url")
	assert.Equal(t, []string{"db"}, r.planWith(1, "--repo-url", mirror).Changed)
}

func TestUnknownClustersDoNotHideAChange(t *testing.T) {
	r := newRepo(t, files{
		"set.yaml":                appSet("{clusters: {}}", app("{{name}}", "path: 'envs/{{name}}'")),
		"envs/in-cluster/cm.yaml": configMap("a"), "envs/prod/cm.yaml": configMap("a"),
	})
	assert.Len(t, r.plan(0, files{"README.md": ""}).Notes, 1)
	assert.Len(t, r.plan(1, files{"envs/in-cluster/cm.yaml": configMap("b")}).Notes, 1)
	assert.Len(t, r.plan(2, files{"envs/prod/cm.yaml": configMap("b")}).NotPlanned, 1)
}

func TestTellsApartHooksWithOneGenerateName(t *testing.T) {
	hook := func(phase, value string) string {
		return "---\napiVersion: v1\nkind: ConfigMap\ndata: {value: " + value + "}\n" +
			"metadata: {generateName: step-, annotations: {argocd.argoproj.io/hook: " + phase + "}}\n"
	}
	r := newRepo(t, files{"app.yaml": app("web", "path: web"), "web/hooks.yaml": hook("PreSync", "a") + hook("PostSync", "a")})
	assert.Len(t, r.plan(1, files{"web/hooks.yaml": hook("PreSync", "b") + hook("PostSync", "a")}).Changes, 1)
}

func TestKeepsTheNamespaceOfAnotherGroupsNode(t *testing.T) {
	node := func(namespace string) string {
		return strings.Replace(object("Node", "a, namespace: "+namespace, ""), "v1", "longhorn.io/v1beta2", 1)
	}
	r := newRepo(t, files{"app.yaml": app("web", "path: web"), "web/nodes.yaml": node("one") + node("two")})
	assert.Len(t, r.plan(1, files{"web/nodes.yaml": node("two")}).Changes, 1)
}

func TestASlipInADefinitionIsNoRemoval(t *testing.T) {
	set := appSet("{list: {elements: [{id: a}]}}", app("{{id}}", "path: web"))
	r := newRepo(t, files{"set.yaml": set, "web/cm.yaml": configMap("a")})
	for right, wrong := range map[string]string{"generators:": "generator:", "kind: ApplicationSet": "kind: [Applicati"} {
		r.commit(files{"set.yaml": set})
		p := r.plan(2, files{"set.yaml": strings.Replace(set, right, wrong, 1)})
		assert.Len(t, p.Broken, 1, wrong)
		assert.Empty(t, p.Removed, wrong)
	}
}

func TestFetchesAChartOnlyIfItsValuesChange(t *testing.T) {
	charts := helmbed.New(t, "1.0.0")
	charts.Helm("repo", "index", ".")
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		charts.Handler().ServeHTTP(w, r)
	}))
	defer server.Close()
	sources := "ref: v}, {repoURL: '" + server.URL + "', chart: web, targetRevision: 1.0.0, helm: {valueFiles: [$v/values.yaml]}"
	r := newRepo(t, files{"app.yaml": strings.Replace(app("web", sources), "source: ", "sources: [", 1) + "    ]\n", "values.yaml": "v: a"})
	r.plan(0, files{"README.md": ""})
	assert.Zero(t, requests.Load())
	assert.Equal(t, []string{"web"}, r.plan(1, files{"values.yaml": "v: b"}).Changed)
	server.Close()
	assert.Len(t, r.planWith(2).NotPlanned, 1)
}

func TestReadsNothingOutsideTheCheckout(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, configMap("fetched"))
	}))
	defer server.Close()
	outside := filepath.Join(t.TempDir(), "cm.yaml")
	require.NoError(t, os.WriteFile(outside, []byte(configMap("outside")), 0o600))
	r := newRepo(t, files{"app.yaml": app("web", "path: web"), "web/cm.yaml": configMap("a"), "link/README": ""})
	require.NoError(t, os.Symlink(outside, filepath.Join(r.Dir, "link/cm.yaml")))
	p := r.plan(2, files{
		"more.yaml": app("link", "path: link") + app("url", "path: url") + strings.Replace(app("file", "path: ."), repoURL, "file://"+filepath.Dir(outside), 1) +
			strings.Replace(app("git", "path: ."), repoURL, server.URL+"/r.git", 1),
		"url/kustomization.yaml": "resources: ['" + server.URL + "/cm.yaml']",
	})
	assert.Contains(t, fmt.Sprint(p.Broken), "local paths are refused")
	assert.Contains(t, p.Headline(), "2 broken")
	assert.Contains(t, p.Headline(), "2 could not be planned")
	assert.NotContains(t, fmt.Sprint(p.Changes), "value:")
	assert.Zero(t, requests.Load())
	assert.Contains(t, fmt.Sprint(r.planWith(2, "--allow-host", "127.0.0.1").Changes), "value: fetched")
}

func TestStartsFromTheCluster(t *testing.T) {
	deployed, err := yaml.YAMLToJSON([]byte(strings.Replace(app("web", "path: web"), "metadata: {", "metadata: {namespace: argocd, ", 1)))
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NotContains(t, r.URL.Path, "secrets")
		if w.Header().Set("Content-Type", "application/json"); !strings.HasSuffix(r.URL.Path, "/applications") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, `{"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationList", "items": [%s]}`, deployed)
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(kubeconfig, []byte("{current-context: c, contexts: [{name: c, context: {cluster: c}}], "+
		"clusters: [{name: c, cluster: {server: '"+server.URL+"'}}], apiVersion: v1, kind: Config}\n"), 0o600))
	r := newRepo(t, files{"web/cm.yaml": configMap("a")})
	r.commit(files{"web/cm.yaml": configMap("b")})
	p := r.planWith(1, "--kubeconfig", kubeconfig)
	assert.Equal(t, []string{"web"}, p.Changed)
	assert.Contains(t, fmt.Sprint(p.Notes), "applicationsets")

	output, code := r.run()
	assert.Equal(t, 2, code)
	assert.Contains(t, output, "found no Application")
}

func TestMarkdownFitsAndKeepsTextAsText(t *testing.T) {
	hostile := "@team <img> ``` " + strings.Repeat("`", 600)
	p := &plan.Plan{Added: []string{hostile}, Broken: []plan.Problem{{Subjects: []string{hostile}, Message: strings.Repeat(hostile+"\n", 99)}}}
	for range 500 {
		p.Changes = append(p.Changes, plan.Change{Applications: []string{hostile}, Diff: strings.Repeat(" ```\n+"+hostile+"\n", 9)})
	}
	text := p.Markdown(func(text string) string { return text })
	assert.Less(t, len(text), 65_536)
	assert.Contains(t, text, "more changes do not fit")
	fence := ""
	for line := range strings.Lines(text) {
		switch line = strings.TrimSpace(line); {
		case fence == "" && strings.HasPrefix(line, "```"):
			fence = strings.TrimRightFunc(line, unicode.IsLetter)
			assert.Less(t, len(fence), 255)
		case fence == "":
			assert.NotRegexp(t, "[@<`]", line)
		case strings.HasPrefix(line, fence) && strings.Trim(line, "`") == "":
			fence = ""
		}
	}
	assert.Empty(t, fence)
}

func TestADefinitionThatLeavesItsParentsFolderIsRemoved(t *testing.T) {
	root := strings.Replace(app("root", "path: apps"), `namespace: "root"`, "namespace: argocd", 1)
	db := app("db", "path: db")
	r := newRepo(t, files{"apps/root.yaml": root, "apps/db.yaml": db, "db/claim.yaml": object("PersistentVolumeClaim", "data", "")})
	assert.Empty(t, r.plan(0, files{"a-copy/db.yaml": db}).Notes)
	r.commit(nil, "a-copy")

	p := r.plan(1, files{"apps/old/db.yaml": db, "app/new.yaml": app("new", "path: db")}, "apps/db.yaml")
	assert.Equal(t, [][]string{{"new"}, {"root"}, {"db"}}, [][]string{p.Added, p.Changed, p.Removed})
	assert.Len(t, p.Data, 1)
	assert.Regexp(t, `Application db\] it has moved.*Application new\] no Application renders it`, fmt.Sprint(p.Notes))

	p = r.plan(1, files{"fleet/root.yaml": strings.Replace(root, "path: apps", "path: fleet", 1)}, "apps/root.yaml")
	assert.Equal(t, [][]string{{}, {"root"}, {}}, [][]string{p.Added, p.Changed, p.Removed}, "a root that renders itself can move")
}

func TestARenamedSetDeletesItsApplications(t *testing.T) {
	set := appSet("{list: {elements: [{id: db}]}}", app("{{id}}", "path: db"))
	r := newRepo(t, files{"set.yaml": set, "db/claim.yaml": object("PersistentVolumeClaim", "data", "")})
	p := r.plan(1, files{"set.yaml": strings.Replace(set, "name: set", "name: renamed", 1)})
	assert.Equal(t, [][]string{{"db"}, {}, {"db"}}, [][]string{p.Added, p.Changed, p.Removed})
	assert.Len(t, p.Data, 1)
	assert.Contains(t, fmt.Sprint(p.Notes), "it leaves ApplicationSet set")
}

func TestNamesTheFileOfARunawayTemplate(t *testing.T) {
	set := appSet("{list: {elements: [{id: a}]}}", app("{{ range until 90000 }}{{ range until 90000 }}{{ end }}{{ end }}", "path: web"))
	r := newRepo(t, files{"root.yaml": app("root", "path: apps"), "apps/web.yaml": app("web", "path: web"), "web/cm.yaml": configMap("a")})
	p := r.plan(2, files{"apps/set.yaml": strings.Replace(set, "spec:", "spec:\n  goTemplate: true", 1)})
	assert.Regexp(t, "in apps/set.yaml: .* more than a million times", fmt.Sprint(p.Broken))
}

func TestChecksAChangeToAPolicy(t *testing.T) {
	policy := func(stage string) string {
		return "apiVersion: oars-cd.github.io/v1alpha1\nkind: RolloutPolicy\nmetadata: {name: shop}\nspec: {selector: {}, stages: [{name: all, " + stage + "}]}"
	}
	r := newRepo(t, files{"policy.yaml": policy(""), "app.yaml": app("web", "path: web"), "web/cm.yaml": configMap("a")})
	assert.Contains(t, fmt.Sprint(r.plan(2, files{"policy.yaml": policy("approvals: true")}).Broken), `unknown field "spec.stages[0].approvals"`)
	assert.Contains(t, fmt.Sprint(r.plan(1, files{"policy.yaml": policy("selector: {matchLabels: {ring: other}}")}).Notes), "Application web] it would take no later change")

	r = newRepo(t, files{"policy.yaml": policy("approvals: true"), "app.yaml": app("web", "path: web"), "web/cm.yaml": configMap("a")})
	assert.Contains(t, fmt.Sprint(r.plan(2, files{"policy.yaml": policy("approved: true")}).Broken), "approved")
}

func TestAPluginReadsThePathsThatItDeclares(t *testing.T) {
	declared := "metadata: {annotations: {argocd.argoproj.io/manifest-generate-paths: '.; /shared/*.yaml'}, "
	r := newRepo(t, files{"app.yaml": strings.Replace(app("web", "path: web, plugin: {name: sops}"), "metadata: {", declared, 1), "web/a": "", "shared/a.yaml": ""})
	r.plan(0, files{"README.md": ""})
	assert.Len(t, r.plan(2, files{"shared/a.yaml": "a: b"}).NotPlanned, 1)
}

func TestFindsTheApplicationsOfTheAppsChart(t *testing.T) {
	charts := httptest.NewServer(http.NotFoundHandler())
	charts.Close()
	r := newRepo(t, files{
		"argocd/Chart.yaml": chart("argocd") + "dependencies:\n- name: argocd-apps\n  version: 2.0.0\n  repository: " + charts.URL,
		"app.yaml":          app("web", "path: web"), "web/cm.yaml": configMap("a"),
	})
	assert.Contains(t, fmt.Sprint(r.plan(2, files{"argocd/values.yaml": "argocd-apps: {applications: {}}"}).NotPlanned), "argocd/Chart.yaml")
}

func TestHeadMeansTheDefaultBranch(t *testing.T) {
	r := newRepo(t, files{"app.yaml": app("web", "path: web, targetRevision: HEAD"), "web/cm.yaml": configMap("a")})
	r.commit(files{"web/cm.yaml": configMap("b")})
	assert.Len(t, r.planWith(0, "--branch", "release", "--default-branch", "main").Notes, 1)
	assert.Equal(t, []string{"web"}, r.planWith(1, "--branch", "main", "--default-branch", "main").Changed)

	output, code := r.run("--base", "nothing", "-o", "markdown")
	assert.Equal(t, 2, code)
	assert.Contains(t, output, "**No plan could be made.**\n\n```text\n--base: the revision nothing")
}

func TestPlansASubmoduleThatIsCheckedOut(t *testing.T) {
	shared := newRepo(t, files{"web/cm.yaml": configMap("a"), "example.yaml": app("example", "path: nowhere")})
	shared.commit(files{"web/cm.yaml": configMap("b")})
	r := newRepo(t, files{"app.yaml": app("web", "path: shared/web")})
	r.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", shared.Dir, "shared")
	r.commit(nil)
	r.git("-C", "shared", "checkout", "--quiet", "HEAD~1")
	p := r.planWith(1, "--base", "HEAD")
	assert.Equal(t, 1, p.Applications, "another repository's Applications are not the fleet's")
	require.Len(t, p.Changes, 1)
	assert.Contains(t, p.Changes[0].Diff, "-  value: b\n+  value: a")

	r.commit(nil)
	assert.Zero(t, r.planWith(0, "--base", "HEAD").Rendered)
	r.git("submodule", "deinit", "--quiet", "--force", "shared")
	assert.Contains(t, fmt.Sprint(r.planWith(2).NotPlanned), "check out submodules")
}
