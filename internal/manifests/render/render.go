// Package render turns an Application's sources into objects: plain directories, Jsonnet, Kustomize
// and Helm charts, read straight from a source.Tree with no checkout and no other program. A source
// that needs a plugin is handed to a sidecar or to Argo CD's repo-server, or else refused: it is never
// rendered here.
//
// Users' files are parsed and run only in child processes, which have limits on time and memory. A
// render gives every object of every source or an error, never a part. Results, and failures that
// the inputs determine, are shared through Redis: by revision, and by all that the render asked for,
// so that a commit which touches none of it gives the same bytes again.
package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/manifests/appset"
	"github.com/oars-cd/oars/internal/manifests/flight"
	"github.com/oars-cd/oars/internal/manifests/plugin"
	"github.com/oars-cd/oars/internal/manifests/remote"
	"github.com/oars-cd/oars/internal/manifests/render/build"
	"github.com/oars-cd/oars/internal/manifests/render/generated"
	"github.com/oars-cd/oars/internal/manifests/render/job"
	"github.com/oars-cd/oars/internal/manifests/render/manifest"
	"github.com/oars-cd/oars/internal/manifests/render/placeholder"
	"github.com/oars-cd/oars/internal/manifests/render/sandbox"
	"github.com/oars-cd/oars/internal/manifests/reposerver"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/store/seal"
)

// The limits on rendering, unless Options has others.
const (
	DefaultTimeout     = 90 * time.Second
	DefaultMemoryLimit = 1 << 30
)

const (
	childIdle = time.Minute
	// maxWait is how long a task waits for a download or a plugin, and resultKept how long it
	// has to come back for the result.
	maxWait    = time.Second
	resultKept = 2 * time.Minute
)

// Options configures a Renderer.
type Options struct {
	Sources *source.Store
	// Redis holds the shared cache, sealed by Sealer. Without it nothing is cached, and a download
	// by URL is waited for instead of giving a *source.Pending.
	Redis  *redis.Client
	Sealer *seal.Sealer
	// Plugins come before RepoServer, and either may be nil. With Redis, a call that takes over a second
	// gives a *source.Pending.
	Plugins    *plugin.Sidecars
	RepoServer *reposerver.Client
	// Backlog, which may be nil, is told of the calls to Plugins.
	Backlog Backlog
	// Children is how many renders run at once, not counting up to five that are slow or large.
	// The default is 1, or 2 with more than two CPUs.
	Children int
	// Timeout bounds the render of one source, and MemoryLimit the bytes of all that run at once. A
	// context that ends before Timeout stops the render too, but that failure is not remembered.
	Timeout     time.Duration
	MemoryLimit int64
	Logger      *slog.Logger
	Registerer  prometheus.Registerer
}

// Request is one Application to render.
type Request struct {
	App      *api.Application
	Settings *settings.Settings
	Sources  []api.Source
	// Revisions holds the resolved revision of each source.
	Revisions []string
	// Discovery gives charts their capabilities. Without it they get Helm's defaults.
	Discovery *cluster.Discovery
	// PermitsRepository says whether a chart dependency or a remote base may use the credentials of
	// its repository. Those that may not are fetched without any. Nil permits none.
	PermitsRepository func(url string) bool
	// NoCache renders again, and replaces what the cache holds.
	NoCache bool
	// Hard, with NoCache, also downloads charts again, and replaces what the repo-server has cached.
	Hard bool
	// Asked is when the new render was asked for, on the clock of Sources. A render that a plugin has
	// begun since then is taken, so that a task which comes back for one does not start another.
	Asked time.Time
	// Local holds, by index into Sources, trees to read in place of the repositories. Nothing is
	// then cached.
	Local map[int]source.Tree
	// Preview, if not nil, says that the objects are only to be compared with those of another render.
	Preview *Preview
}

// Preview is for a render that is never applied, of files that are not trusted. Random values and the
// clock get stand-ins that are the same each time. It needs a Renderer without Redis.
type Preview struct {
	// MayFetch refuses the URL of a chart dependency, a remote base or a file by returning an error.
	MayFetch func(url string) error
}

func (p *Preview) mayFetch(url string) error {
	if p == nil {
		return nil
	}
	return p.MayFetch(url)
}

// Result is the objects of all sources, in order.
type Result struct {
	// Objects are the caller's to modify. Lists are flattened, namespaces are as written, and
	// there are no tracking marks.
	Objects []*unstructured.Unstructured
	// Types has one entry per source, which is empty for a source that is only a ref.
	Types []api.SourceType
	// Counts says how many objects each source gave. Only Render sets it.
	Counts []int
	// Generated describes, by index into Objects, those that have generated fields. Only WithLive sets it.
	Generated map[int]generated.Object
	// Cached says that no source was rendered anew.
	Cached bool

	sources []rendered
}

// Renderer renders Applications. It is safe for concurrent use.
type Renderer struct {
	sources    *source.Store
	sealer     *seal.Sealer
	pool       *sandbox.Pool
	cache      *renderCache // nil without Redis
	downloads  *remote.Downloader
	attempts   *attempts
	plugins    *plugin.Sidecars // may be nil, as may the next two
	repoServer *reposerver.Client
	backlog    Backlog
	calls      *flight.Group[*render]
	turns      *turns
	metrics    *metrics
	// version and limits are part of what a cached render, or a cached failure, depends on.
	version, limits string
}

// ServeIfChild must come first in main and in TestMain. In a render child it serves and exits.
func ServeIfChild() {
	if sandbox.IsChild() {
		sandbox.Serve(func(j job.Job, ask job.Ask) job.Outcome {
			if j.Expand {
				return appset.Run(ask)
			}
			return build.Run(j, ask)
		})
	}
}

// New returns a Renderer. It starts no child until one is needed.
func New(o Options) (*Renderer, error) {
	if o.Redis != nil && o.Sealer == nil {
		return nil, errors.New("the render cache needs a sealing key")
	}
	if o.Children < 0 || o.Timeout < 0 || o.MemoryLimit < 0 {
		return nil, errors.New("the number of render processes and their limits cannot be negative")
	}
	limits := sandbox.Options{
		Children:    cmp.Or(o.Children, min(2, (runtime.GOMAXPROCS(0)+1)/2)),
		Timeout:     cmp.Or(o.Timeout, DefaultTimeout),
		MemoryLimit: cmp.Or(o.MemoryLimit, DefaultMemoryLimit),
		Idle:        childIdle,
	}
	pool, err := sandbox.NewPool(limits)
	if err != nil {
		return nil, err
	}
	r := &Renderer{
		sources:    o.Sources,
		sealer:     cmp.Or(o.Sealer, seal.NewRandom()),
		pool:       pool,
		attempts:   newAttempts(),
		repoServer: o.RepoServer,
		plugins:    o.Plugins,
		backlog:    o.Backlog,
		turns:      &turns{redis: o.Redis},
		metrics:    newMetrics(o.Registerer, pool),
		version:    rendererVersion(),
		limits:     fmt.Sprint(limits.Timeout, limits.MemoryLimit),
	}
	if o.Sources != nil {
		r.version += " " + o.Sources.Version()
	}
	// With no Redis there is no queue for a task to wait in.
	background := flight.Options{MaxWait: -1, Keep: resultKept, Now: r.now, Logger: o.Logger}
	if o.Redis != nil {
		r.cache, background.MaxWait = newCache(o.Redis, o.Sealer, o.Logger, r.metrics), maxWait
	}
	r.downloads, r.calls = remote.NewDownloader(background, o.Sources), flight.NewGroup[*render](background)
	return r, nil
}

// now is on the clock that all workers share.
func (r *Renderer) now() time.Time {
	if r.sources == nil {
		return time.Now()
	}
	return r.sources.Now()
}

// Close stops the children. Renders that are running fail.
func (r *Renderer) Close() {
	r.pool.Close()
	r.downloads.Close()
	r.calls.Close()
}

// Alive fails when a render that was stopped has not let go of its entry.
func (r *Renderer) Alive() error { return r.pool.Alive() }

// Render returns the objects of all sources. A *source.Pending or *source.Unavailable, of a source
// or of something that it needs, is found in the error by errors.As.
func (r *Renderer) Render(ctx context.Context, request Request) (_ *Result, err error) {
	if len(request.Sources) == 0 || len(request.Revisions) != len(request.Sources) {
		return nil, fmt.Errorf("there are %d sources and %d revisions to render", len(request.Sources), len(request.Revisions))
	}
	if r.plugins != nil || r.repoServer != nil {
		// Their calls outlive this one, and the caller goes on to change its Application.
		app := *request.App
		app.Annotations = maps.Clone(app.Annotations)
		request.App = &app
	}
	var remotes []remote.Remote
	defer func() {
		if isAnswer(ctx, err) {
			r.recordRemotes(ctx, request, remotes)
		}
		err = redact.Error(err)
	}()
	var pending error
	stored := typesBefore(request.App, request.Sources)
	result := &Result{Types: make([]api.SourceType, len(request.Sources)), Counts: make([]int, len(request.Sources)), Cached: true}
	for i, s := range request.Sources {
		if isOnlyRef(s) {
			continue
		}
		in := newInputs(r, request, i)
		output, cached, err := r.renderOrHandOff(ctx, in, stored[i])
		remotes = append(remotes, in.remotes()...)
		if isPending(err) {
			// The other sources are still asked for, so that slow ones are rendered side by side.
			pending = cmp.Or(pending, err)
			continue
		}
		if err != nil && len(request.Sources) > 1 {
			err = fmt.Errorf("source %d of %d: %w", i+1, len(request.Sources), err)
		}
		if err != nil {
			return nil, err
		}
		result.sources = append(result.sources, rendered{in, output})
		result.Types[i], result.Counts[i], result.Cached = output.Type, len(output.Objects), result.Cached && cached
	}
	if pending != nil {
		return nil, pending
	}
	result.Objects = result.firstObjects()
	if err := placeholder.Check(result.Objects, request.App.Spec.Destination.Namespace); err != nil {
		return nil, err
	}
	return result, nil
}

// renderOrHandOff offers a source to the sidecars, then to the repo-server, and else renders it here.
func (r *Renderer) renderOrHandOff(ctx context.Context, in *inputs, stored api.SourceType) (*job.Output, bool, error) {
	if s := in.source(); s.Plugin != nil || IsUntyped(s) {
		if output, cached, err := r.bySidecar(ctx, in); output != nil || err != nil {
			return output, cached, err
		}
	}
	var handed reposerver.Need
	if r.repoServer != nil {
		handed = r.repoServer.Sources()
	}
	if why := whyHandedOff(in.source(), stored, handed); why != "" {
		return r.byRepoServer(ctx, in, why)
	}
	output, cached, err := r.renderSource(ctx, in)
	if !errors.Is(err, errOverridden) {
		return output, cached, err
	}
	if output, cached, err := r.bySidecar(ctx, in); output != nil || err != nil {
		return output, cached, err
	}
	return r.byRepoServer(ctx, in, errOverridden.Error())
}

// ParseManifests reads the manifests that an operation carries in place of a source.
func ParseManifests(docs []string) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for i, doc := range docs {
		objects, err := manifest.Parse(fmt.Sprint("manifest ", i+1), []byte(doc))
		if err != nil {
			return nil, err
		}
		all = appendUnstructured(all, objects)
	}
	if err := placeholder.Check(all, ""); err != nil {
		return nil, err
	}
	return all, nil
}

func appendUnstructured(all []*unstructured.Unstructured, objects []manifest.Object) []*unstructured.Unstructured {
	for _, object := range objects {
		all = append(all, &unstructured.Unstructured{Object: object})
	}
	return all
}
