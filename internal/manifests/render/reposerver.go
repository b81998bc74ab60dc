package render

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/manifests/render/job"
	"github.com/oars-cd/oars/internal/manifests/reposerver"
)

// AnnotationGeneratePaths lists the paths that an Application's plugin reads, with semicolons between them.
const AnnotationGeneratePaths = "argocd.argoproj.io/manifest-generate-paths"

// byRepoServer returns the repo-server's output for a source that no sidecar has claimed, and whether the cache had it.
func (r *Renderer) byRepoServer(ctx context.Context, in *inputs, why string) (*job.Output, bool, error) {
	switch {
	case r.repoServer == nil && r.plugins != nil:
		return nil, false, fmt.Errorf("%s, and no sidecar claims it: the plugins are %s", why, r.plugins.List())
	case r.repoServer == nil:
		return nil, false, fmt.Errorf("%s: %w", why, ErrPlugin)
	case len(in.request.Local) > 0:
		return nil, false, fmt.Errorf("%s, and the repo-server cannot render local files", why)
	}
	request := in.repoServerRequest()
	encoded, err := identifying(request).Encode()
	if err != nil {
		return nil, false, fmt.Errorf("encoding the request to %s: %w", r.repoServer, err)
	}
	in.id = r.sealer.Digest("repo-server", string(encoded))
	request.NoCache = in.request.NoCache && in.request.Hard
	return handoff{inputs: in, to: repoServerCall{r.repoServer, request}, hard: request.NoCache}.output(ctx)
}

// repoServerCall renders a source in Argo CD's repo-server.
type repoServerCall struct {
	*reposerver.Client
	request reposerver.Request
}

func (repoServerCall) prepare(context.Context) error { return nil }

func (c repoServerCall) ask(ctx context.Context, again bool) (*job.Output, error) {
	if again {
		// NoCache would pass the repo-server's cache too, but replaces the answer that Argo CD's own programs
		// see. A source's ref is in the key of that cache, and reaches no plugin.
		c.request.NoCache, c.request.Source.Ref = false, "oars-"+rand.Text()
	}
	response, err := c.Generate(ctx, c.request)
	if err != nil {
		return nil, err
	}
	objects, err := objectsFrom(c, response.Manifests)
	for _, object := range objects {
		if c.request.Tracking.Method != settings.TrackByLabel && object["kind"] != "CustomResourceDefinition" {
			// Oars marks objects itself. This mark repeats the name, which may be random.
			unstructured.RemoveNestedField(object, "metadata", "annotations", api.AnnotationTrackingID)
		}
	}
	return &job.Output{Type: response.Type, Objects: objects}, err
}

// repoServerRequest asks as Argo CD's controller does. A plugin then sees the same variables, and the
// repo-server answers both from one entry of its cache.
func (in *inputs) repoServerRequest() reposerver.Request {
	app, current := in.request.App, in.request.Settings
	request := reposerver.Request{
		Source: in.source().Normalized(), Repository: in.refOf(in.index).Repository, Revision: in.revision(),
		Instance: in.job.Instance, Namespace: in.job.Namespace, GeneratePaths: app.Annotations[AnnotationGeneratePaths],
		Project:     app.Spec.ProjectName(),
		MultiSource: app.Spec.MultiSource() || len(in.request.Sources) > 1, Refs: map[string]reposerver.Ref{},
		Tracking: current.Tracking, Tools: current.Tools,
	}
	if project, ok := current.Project(request.Project); ok {
		request.SourceRepos = project.Spec.SourceRepos
	}
	for name, i := range in.refs {
		request.Refs[name] = reposerver.Ref{Repository: in.refOf(i).Repository, Revision: in.request.Revisions[i], Chart: in.request.Sources[i].Chart}
	}
	withheld := func(r settings.Repository) bool {
		forCharts := r.Type == "helm" || r.Type == "oci" && hasScheme(in.source().RepoURL, "oci")
		return !forCharts || !in.permits(r.URL)
	}
	request.ChartRepositories = slices.DeleteFunc(current.Repositories(request.Project), withheld)
	request.ChartCredentials = slices.DeleteFunc(current.CredentialTemplates(), withheld)
	if discovery := in.request.Discovery; discovery != nil {
		request.KubeVersion, request.APIVersions = capabilities(discovery)
	}
	return request
}

// capabilities gives the version without a vendor's suffix, and the kinds that can be watched.
func capabilities(discovery *cluster.Discovery) (kubeVersion string, apiVersions []string) {
	kubeVersion = discovery.Version
	if numbers, err := version.ParseGeneric(kubeVersion); err == nil {
		kubeVersion = "v" + numbers.String()
	}
	watchable := slices.DeleteFunc(slices.Clone(discovery.Resources), func(r cluster.Resource) bool { return !r.Watchable() })
	return kubeVersion, (&cluster.Discovery{Resources: watchable}).APIVersions()
}

// identifying returns what stays the same from one commit to the next, without the options of a tool
// that the source does not use.
func identifying(request reposerver.Request) reposerver.Request {
	if s := request.Source; s.Plugin != nil || s.Helm != nil || s.Chart != "" || s.Directory != nil {
		request.Tools.KustomizeBuildOptions, request.Tools.KustomizePaths = nil, nil
	}
	request.Revision, request.Refs = "", maps.Clone(request.Refs)
	for name, ref := range request.Refs {
		ref.Revision = ""
		request.Refs[name] = ref
	}
	return request
}
