package render

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/manifests/plugin"
	"github.com/oars-cd/oars/internal/manifests/render/job"
	"github.com/oars-cd/oars/internal/manifests/source"
)

// bySidecar returns what a plugin beside this process makes of a source, or nil if all have declined it.
// Discovery is a call of its own, so that a slow plugin does not keep the sources of no plugin waiting.
func (r *Renderer) bySidecar(ctx context.Context, own *inputs) (_ *job.Output, cached bool, _ error) {
	if r.plugins == nil {
		return nil, false, nil
	}
	set := r.plugins.List()
	handOff := func(in *inputs, to delegate) (*job.Output, bool, error) {
		h := handoff{inputs: in, to: to, beside: true}
		if !set.Changed.IsZero() {
			h.changed = r.now().Add(-max(0, time.Since(set.Changed)))
		}
		return h.output(ctx)
	}

	in := own.forSidecars(set, "", own.source().Plugin)
	found, _, err := handOff(in, &discovery{inputs: in, set: set})
	if err != nil || found.Plugin == "" {
		return nil, false, err
	}
	block := cmp.Or(found.Source, new(own.source())).Plugin
	in = own.forSidecars(set, found.Plugin, block)
	return handOff(in, &sidecar{inputs: in, name: found.Plugin, variables: in.pluginVariables(block)})
}

// forSidecars returns the inputs of a call to a plugin or, with no name, of discovery. Their id covers all
// that the call is sent, but for the revision.
func (in *inputs) forSidecars(set plugin.Set, name string, block *api.Plugin) *inputs {
	next := newInputs(in.Renderer, in.request, in.index)
	next.discovers = name == ""
	parts := []string{next.id, set.Version, name, in.request.App.Annotations[AnnotationGeneratePaths], in.source().TargetRevision}
	// The discovery of a source with no plugin block is told nothing about the cluster.
	if !next.discovers || block != nil {
		for _, v := range plugin.WithBlock(in.clusterVariables(), block) {
			parts = append(parts, v.Name, v.Value)
		}
	}
	next.id = in.sealer.Digest(parts...)
	return next
}

// discovery finds the plugin that claims a source.
type discovery struct {
	*inputs
	set plugin.Set

	// prepare sets these. merged is nil if the source has no override files.
	tree   source.Tree
	merged *api.Source
}

func (d *discovery) String() string { return "plugin discovery" }

func (d *discovery) effective() api.Source { return *cmp.Or(d.merged, new(d.source())) }

func (d *discovery) prepare(ctx context.Context) (err error) {
	if d.tree, err = d.openOwn(ctx); err != nil {
		return err
	}
	if d.merged, err = d.withOverrides(ctx); err != nil {
		return err
	}
	switch s := d.effective(); {
	case s.Plugin != nil && !IsUntyped(s):
		return errors.New("the source, with its .argocd-source files, has a plugin block and one of helm, kustomize and directory")
	case s.Plugin != nil:
		return d.plugins.Ready(ctx, d.set, s.Plugin.Name)
	case IsUntyped(s):
		return d.plugins.Ready(ctx, d.set, "")
	}
	return nil
}

// withOverrides returns the source with its override files merged in, or nil if it plainly has none. A child
// parses them, and also follows a path that is a link or says what is wrong with it.
func (d *discovery) withOverrides(ctx context.Context) (*api.Source, error) {
	entries, err := d.tree.ReadDir(d.job.Folder())
	if !isAnswer(ctx, err) {
		return nil, cmp.Or(err, ctx.Err())
	}
	if err == nil && !slices.ContainsFunc(entries, func(e source.Entry) bool { return strings.HasPrefix(e.Name, ".argocd-source") }) {
		return nil, nil
	}
	in := newInputs(d.Renderer, d.request, d.index)
	in.id, in.job.OnlySource, in.trees[job.Tree{}] = d.id, true, d.tree
	made, err := d.make(ctx, in)
	if err != nil {
		return nil, err
	}
	output, err := made.decode()
	if err != nil {
		return nil, err
	}
	return output.Source, nil
}

func (d *discovery) ask(ctx context.Context, _ bool) (_ *job.Output, err error) {
	found := &job.Output{Type: job.Discovery, Source: d.merged}
	switch s := d.effective(); {
	case s.Plugin != nil:
		found.Plugin, err = d.plugins.Find(ctx, d.set, s.Plugin.Name, d.pluginSource(d.tree, d.pluginVariables(s.Plugin)))
	case IsUntyped(s):
		found.Plugin, err = d.plugins.Find(ctx, d.set, "", d.pluginSource(d.tree, d.buildVariables()))
	}
	return found, err
}

// sidecar renders a source with the plugin that claimed it.
type sidecar struct {
	*inputs
	name      string
	variables []plugin.Variable
	tree      source.Tree
}

func (s *sidecar) String() string { return "plugin " + s.name }

func (s *sidecar) prepare(ctx context.Context) (err error) {
	s.tree, err = s.openOwn(ctx)
	return err
}

func (s *sidecar) ask(ctx context.Context, _ bool) (*job.Output, error) {
	documents, err := s.plugins.Generate(ctx, s.name, s.pluginSource(s.tree, s.variables))
	if err != nil {
		return nil, err
	}
	objects, err := objectsFrom(s, documents)
	return &job.Output{Type: api.SourcePlugin, Objects: objects}, err
}

func (in *inputs) openOwn(ctx context.Context) (source.Tree, error) {
	var began time.Time
	if asked := in.request.Asked; asked.Before(in.now()) {
		began = asked
	}
	return in.open(ctx, job.Tree{}, began)
}

func (in *inputs) pluginSource(tree source.Tree, variables []plugin.Variable) plugin.Source {
	ref := in.refOf(in.index)
	src := plugin.Source{
		Tree: tree, TreeID: in.sealer.Digest(in.request.App.Spec.ProjectName(), accessOf(ref.Repository), in.source().Chart, in.revision()),
		Path: in.job.Folder(), GeneratePaths: in.request.App.Annotations[AnnotationGeneratePaths],
		Variables: variables,
	}
	if in.request.Hard {
		src.NotBefore = in.request.Asked
	}
	if in.sources != nil && hasCredentials(ref.Repository) {
		src.Login = func(ctx context.Context) (source.Login, error) { return in.sources.Login(ctx, ref) }
	}
	return src
}

func (in *inputs) pluginVariables(block *api.Plugin) []plugin.Variable {
	return plugin.WithBlock(append(in.buildVariables(), in.clusterVariables()...), block)
}

func (in *inputs) buildVariables() (all []plugin.Variable) {
	for _, name := range []string{
		"NAME", "NAMESPACE", "PROJECT_NAME", "REVISION", "REVISION_SHORT", "REVISION_SHORT_8", "SOURCE_REPO_URL", "SOURCE_PATH", "SOURCE_TARGET_REVISION",
	} {
		all = append(all, plugin.Variable{Name: "ARGOCD_APP_" + name, Value: in.variable("ARGOCD_APP_" + name)})
	}
	return all
}

func (in *inputs) clusterVariables() []plugin.Variable {
	var version string
	var apis []string
	if in.request.Discovery != nil {
		version, apis = capabilities(in.request.Discovery)
	}
	return []plugin.Variable{{Name: "KUBE_VERSION", Value: strings.TrimPrefix(version, "v")}, {Name: "KUBE_API_VERSIONS", Value: strings.Join(apis, ",")}}
}
