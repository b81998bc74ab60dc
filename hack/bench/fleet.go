package main

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/testbed/gitbed"
	"github.com/oars-cd/oars/internal/testbed/stack"
)

const (
	namespaces = 20
	// clients is how many requests the benchmark itself has under way.
	clients = 4
)

// workload is the five objects of an Application.
const workload = `kind: ServiceAccount
apiVersion: v1
metadata:
  name: "NAME"
---
kind: ConfigMap
apiVersion: v1
metadata:
  name: "NAME"
data:
  release: "RELEASE"
  mode: steady
---
kind: Secret
apiVersion: v1
metadata:
  name: "NAME"
data:
  password: b2Fycw==
---
kind: Deployment
apiVersion: apps/v1
metadata:
  name: "NAME"
spec:
  replicas: 2
  selector:
    matchLabels: {name: "NAME"}
  template:
    metadata:
      labels: {name: "NAME"}
    spec:
      serviceAccountName: "NAME"
      containers:
        - name: server
          image: "server:RELEASE"
          envFrom:
            - configMapRef: {name: "NAME"}
          ports:
            - containerPort: 9000
          resources:
            requests: {cpu: 50m, memory: 32Mi}
          readinessProbe:
            httpGet: {path: /healthz, port: 9000}
---
kind: Service
apiVersion: v1
metadata:
  name: "NAME"
spec:
  selector: {name: "NAME"}
  ports:
    - {name: web, port: 80, targetPort: 9000}
`

// member is one Application, whose source is as a rule the folder of its name.
type member struct{ name, namespace string }

// layout gives the files of the member at some position in its fleet.
type layout func(position int, name string, release int) map[string]string

// fleet is Applications that share a repository.
type fleet struct {
	*rig
	repo    *gitbed.Repo
	members []member
	layout  layout
	// place, if not nil, changes a member's source and destination.
	place func(*api.Spec, member)
	// labels holds those of some members, by name.
	labels  map[string]map[string]string
	release int
	// extra is how many more workloads each member has, named after it with -1, -2 and so on.
	extra    int
	revision string
}

func workloadOf(name, release string) string {
	return strings.NewReplacer("NAME", name, "RELEASE", release).Replace(workload)
}

func chartOf(name, template string, release int) map[string]string {
	return map[string]string{
		name + "/Chart.yaml":            fmt.Sprintf("{apiVersion: v2, name: %s, version: 0.1.0}\n", name),
		name + "/values.yaml":           fmt.Sprintf("release: '%d'\n", release),
		name + "/templates/bundle.yaml": template + workloadOf("{{ .Release.Name }}", "{{ .Values.release }}"),
	}
}

// mixed is a third each plain YAML, Kustomize and Helm.
func mixed(position int, name string, release int) map[string]string {
	files := map[string]string{name + "/bundle.yaml": workloadOf(name, strconv.Itoa(release))}
	switch position % 3 {
	case 1:
		files[name+"/kustomization.yaml"] = "resources:\n  - bundle.yaml\nlabels:\n  - pairs: {layer: front}\n"
	case 2:
		return chartOf(name, "", release)
	}
	return files
}

// newFleet commits the first release. The Applications are yet to be created.
func (r *rig) newFleet(name string, size int, l layout) (*fleet, error) {
	repo, err := r.Git.NewRepo(name)
	if err != nil {
		return nil, err
	}
	f := &fleet{rig: r, repo: repo, layout: l}
	for i := range size {
		f.members = append(f.members, member{fmt.Sprintf("%s-%d", name, i), namespaceOf(i)})
	}
	return f, f.commit(size)
}

func namespaceOf(position int) string { return fmt.Sprint("tenant-", position%namespaces) }

// commit makes a new release of the first few members.
func (f *fleet) commit(few int) (err error) {
	f.release++
	files := map[string]string{}
	for i, m := range f.members[:few] {
		maps.Copy(files, f.layout(i, m.name, f.release))
	}
	f.revision, err = f.repo.Commit(files)
	return err
}

func (f *fleet) create(ctx context.Context) error {
	err := each(f.members, func(m member) error {
		app := stack.NewApp(m.name, f.repo.URL)
		app.Spec.Source.Path, app.Spec.Destination.Namespace, app.Labels = m.name, m.namespace, f.labels[m.name]
		if f.place != nil {
			f.place(&app.Spec, m)
		}
		return f.CreateApp(ctx, app)
	})
	if err != nil {
		return err
	}
	return f.converge(ctx)
}

// roll asks every member for a refresh, as argocd-server does on a webhook, and waits for the last commit.
func (f *fleet) roll(ctx context.Context) error {
	if err := each(f.members, func(m member) error { return f.RequestRefresh(ctx, m.name) }); err != nil {
		return err
	}
	return f.converge(ctx)
}

// refresh has some members refreshed with no new commit, so only their versions show that it is done.
func (f *fleet) refresh(ctx context.Context, members []member) error {
	before := f.apps.snapshot()
	if err := each(members, func(m member) error { return f.RequestRefresh(ctx, m.name) }); err != nil {
		return err
	}
	return f.apps.await(ctx, members, func(app *appState) bool {
		return app.answered() && app.Metadata.ResourceVersion != before[app.Metadata.Name].Metadata.ResourceVersion
	})
}

func (f *fleet) converge(ctx context.Context) error {
	return f.apps.await(ctx, f.members, func(app *appState) bool { return app.settledAt(f.revision) })
}

// deploy measures the creation of the fleet.
func (f *fleet) deploy(ctx context.Context, name string) error {
	if err := f.record(ctx, name, func(*row) error { return f.create(ctx) }); err != nil {
		return err
	}
	return f.check(ctx, len(f.members))
}

// push measures the rollout of a commit that changes the first few members.
func (f *fleet) push(ctx context.Context, name string, few int) error {
	if err := f.recordCommit(ctx, name, few, func(*row) error { return f.roll(ctx) }); err != nil {
		return err
	}
	return f.check(ctx, few)
}

// recordCommit measures what follows a commit. It waits for rest first, or a poll could do the work unmeasured.
func (f *fleet) recordCommit(ctx context.Context, name string, few int, act func(*row) error) error {
	if err := f.calm(ctx); err != nil {
		return err
	}
	if err := f.commit(few); err != nil {
		return err
	}
	return f.recordAtOnce(ctx, name, act)
}

func each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(clients)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
