// Package evaluate is the one path from an Application to a comparison: resolve its revisions, render
// its sources, load its live state and compare. Workers take it, and so do `oars diff`, `oars render`
// and `oars verify`, which differ only in where live state comes from.
//
// It changes nothing. Its errors are classified as package failure describes.
package evaluate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/manifests/render"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/reconcile/apply"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/store/cache"
	"github.com/oars-cd/oars/statecache"
)

// Evaluator evaluates any number of Applications at once.
type Evaluator struct {
	Sources  *source.Store
	Renderer *render.Renderer
	// Live may be nil for a caller that only resolves and asks for Manifests.
	Live LiveState
	// Cache, if not nil, lets workers share the verdicts of dry runs.
	Cache *cache.Cache
	// DiffCaches, if not nil, spares the diffs of the objects that have not changed.
	DiffCaches *DiffCaches
	// Impersonate makes dry runs as the service account of the Application's syncs, if it has one.
	Impersonate bool
}

// LiveState says what a cluster serves and holds: from the state cache, or by direct reads.
type LiveState interface {
	Discovery(context.Context, *cluster.Cluster) (*cluster.Discovery, error)
	Rediscover(context.Context, *cluster.Cluster) (*cluster.Discovery, error)
	Load(context.Context, statecache.Request) (*statecache.Slice, error)
}

// Subject is an Application with all that evaluating it depends on.
type Subject struct {
	App      *api.Application
	Settings *settings.Settings
	Scope    policy.Scope
	Cluster  *cluster.Cluster
	Rules    *compare.Rules
	// Discovery is filled in when it is first needed.
	Discovery *cluster.Discovery
	// Rerender says when a cached render will not do.
	Rerender Rerender
	// Preview is as in a render.Request.
	Preview *render.Preview
	// Nodes asks for the descendants of the objects too, for a resource tree.
	Nodes bool
	// WantedBy is as in a compare.Subject.
	WantedBy func(ctx context.Context, id string, key api.Key) bool
	// OnStep, if not nil, is told of each step as it begins: the server that it talks to, and how many
	// objects it handles.
	OnStep func(name, server string, objects int)

	// passive leaves the keys that the mirror follows as they are.
	passive bool
	// verdictsRenewed says that a hard refresh has saved verdicts of its own.
	verdictsRenewed bool
	diffs           *compare.DiffCache
}

// Rerender has the fields of a render.Request that bypass its caches.
type Rerender struct {
	Hard  bool
	Asked time.Time
}

// StepRender is the name of the step that may take as long as a render.
const StepRender = "render"

func (s *Subject) step(name, server string, objects int) {
	if s.OnStep != nil {
		s.OnStep(name, server, objects)
	}
}

// Instance is the Application's name in tracking marks.
func (s *Subject) Instance() string { return s.App.InstanceName(s.Settings.Namespace) }

// Permits reports whether the project permits an object.
func (s *Subject) Permits(key api.Key) bool { return s.Scope.Permits(key) == nil }

// Ref says where one of the Application's sources is, with its credentials.
func (s *Subject) Ref(of api.Source) source.Ref {
	return source.RefOf(of, s.Settings, s.App.Spec.ProjectName())
}

// Managed returns the live objects that the Application owns and may touch, with no render.
func (s *Subject) Managed(live compare.Live) []compare.Item {
	return s.Rules.Managed(s.compared(), live)
}

func (s *Subject) compared() compare.Subject {
	return compare.Subject{App: s.App, Cluster: s.Scope.Cluster, Discovery: s.Discovery, Permits: s.Scope.Permits, WantedBy: s.WantedBy}
}

// Evaluation is one version of an Application, rendered and set against its cluster.
type Evaluation struct {
	Version Version
	Rendered
	Live   *statecache.Slice
	Result *compare.Result
}

// Rendered is a version's objects, as targets.
type Rendered struct {
	Types   []api.SourceType
	Desired *compare.Desired
}

// Evaluate renders a resolved version, loads the live state and compares the two. A comparison that
// comes out Unknown is no error here: its Result says why.
func (e *Evaluator) Evaluate(ctx context.Context, s *Subject, v Version) (_ *Evaluation, err error) {
	defer func() {
		if failed, ok := errors.AsType[*failure.Error](err); ok {
			failed.Revisions = v.Revisions
		}
	}()
	rendered, live, err := e.render(ctx, s, v)
	if err == nil && live == nil {
		live, err = e.Load(ctx, s, rendered.Desired)
	}
	if err != nil {
		return nil, err
	}
	return &Evaluation{Version: v, Rendered: rendered, Live: live, Result: e.Compare(ctx, s, rendered.Desired, live)}, nil
}

// EvaluateEarlier is Evaluate for a version other than the one that the status is compared with. The
// mirror goes on following the targets of that one.
func (e *Evaluator) EvaluateEarlier(ctx context.Context, s *Subject, v Version) (*Evaluation, error) {
	return e.Evaluate(ctx, s.forEarlier(), v)
}

// RenderEarlier is to Render what EvaluateEarlier is to Evaluate.
func (e *Evaluator) RenderEarlier(ctx context.Context, s *Subject, v Version) (Rendered, error) {
	return e.Render(ctx, s.forEarlier(), v)
}

func (s *Subject) forEarlier() *Subject {
	earlier := *s
	earlier.passive, earlier.Nodes, earlier.Rerender = true, false, Rerender{}
	earlier.diffs = new(compare.DiffCache)
	return &earlier
}

// Render returns the targets of a resolved version.
func (e *Evaluator) Render(ctx context.Context, s *Subject, v Version) (Rendered, error) {
	rendered, _, err := e.render(ctx, s, v)
	return rendered, err
}

// render also returns the live state, if the render needed that.
func (e *Evaluator) render(ctx context.Context, s *Subject, v Version) (Rendered, *statecache.Slice, error) {
	if err := e.Discover(ctx, s); err != nil {
		return Rendered{}, nil, err
	}
	first, err := e.Manifests(ctx, s, v)
	if err != nil {
		return Rendered{}, nil, err
	}
	rendered := Rendered{Types: first.Types}
	if rendered.Desired, err = s.prepare(first); err != nil || !first.NeedsLive() && v.Regenerate == nil {
		return rendered, nil, err
	}
	var live *statecache.Slice
	rendered.Desired, live, err = e.withLive(ctx, s, v, first, rendered.Desired)
	return rendered, live, err
}

// Manifests returns the objects of a resolved version as its sources have them. It needs no cluster.
func (e *Evaluator) Manifests(ctx context.Context, s *Subject, v Version) (*render.Result, error) {
	if v.Manifests != nil {
		objects, err := render.ParseManifests(v.Manifests)
		return &render.Result{Objects: objects}, failure.FromSource(ctx, err)
	}
	if err := e.checkSources(ctx, s, v); err != nil {
		return nil, failure.FromSource(ctx, err)
	}
	s.step(StepRender, "", 0)
	again := s.Rerender
	if v.Regenerate.draws() {
		again = Rerender{Hard: true, Asked: v.Regenerate.Asked}
	}
	rendered, err := e.Renderer.Render(ctx, render.Request{
		App: s.App, Settings: s.Settings, Sources: v.Sources, Revisions: v.Revisions, Local: v.Folders, Discovery: s.Discovery,
		PermitsRepository: s.Scope.PermitsRepository, NoCache: again.Hard, Hard: again.Hard, Asked: again.Asked, Preview: s.Preview,
	})
	if err == nil && s.Preview == nil {
		err = checkFolders(v, rendered)
	}
	if err == nil {
		err = e.checkHydrated(ctx, s, v, rendered)
	}
	return rendered, failure.FromSource(ctx, err)
}

// checkFolders refuses a local folder that shows no sign of being the source. Any folder is a plain directory.
func checkFolders(v Version, rendered *render.Result) error {
	for i, src := range v.Sources {
		if v.Folders[i] != nil && rendered.Types[i] == api.SourceDirectory && rendered.Counts[i] == 0 {
			return fmt.Errorf("the local folder has no manifest, chart or kustomization at the path %q; it must be the root of a checkout", src.Path)
		}
	}
	return nil
}

// checkSources applies the project's rules on repositories and signatures. Whoever can edit the
// Application can write its status, and so the sources that an operation pins.
func (e *Evaluator) checkSources(ctx context.Context, s *Subject, v Version) error {
	if len(v.Revisions) != len(v.Sources) {
		return fmt.Errorf("the status pins %d revisions for %d sources", len(v.Revisions), len(v.Sources))
	}
	for i, src := range v.Sources {
		if v.Folders[i] != nil {
			continue
		}
		if err := s.Scope.PermitsSource(src); err != nil {
			return err
		}
		if required, ok := s.Scope.Signatures(src.RepoURL); ok {
			ref := s.Ref(src)
			s.step("verify", ref.Host(), 0)
			if err := e.Sources.Verify(ctx, ref, v.Revisions[i], required, s.Settings.GPGKeys()); err != nil {
				return err
			}
		}
	}
	return nil
}

// Compare sets targets beside live state.
func (e *Evaluator) Compare(ctx context.Context, s *Subject, desired *compare.Desired, live *statecache.Slice) *compare.Result {
	s.step("compare", s.Cluster.Server, len(live.Live.Objects))
	known := live.Live
	known.Verdicts, known.Diffs = e.verdictStore(s), e.diffCacheOf(s, max(len(known.Objects), len(desired.Keys())))
	return s.Rules.Compare(ctx, desired, known, e.DryRunner(ctx, s))
}

// Target returns the subject as package apply takes it.
func (e *Evaluator) Target(s *Subject) apply.Target {
	return apply.Target{
		App: s.App, Project: s.Scope.Project, Settings: s.Settings, Instance: s.Instance(),
		Cluster: s.Cluster, Discovery: s.Discovery, Rules: s.Rules, Permits: s.Scope.Permits,
		Rediscover: func(ctx context.Context) (*cluster.Discovery, error) { return e.Live.Rediscover(ctx, s.Cluster) },
	}
}
