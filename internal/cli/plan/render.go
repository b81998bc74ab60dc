package plan

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/manifests/appset"
	"github.com/oars-cd/oars/internal/manifests/checkout"
	"github.com/oars-cd/oars/internal/manifests/render"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/parallel"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
)

// rendering is the outcome of one render. It is shared, and must not be modified.
type rendering struct {
	objects []*unstructured.Unstructured
	// reads are the files of the checkout that it read.
	reads []string
	err   error
}

// render renders each set of inputs once, whichever side asks.
func (f *fleet) render(ctx context.Context, m *member) rendering {
	once, _ := f.renders.LoadOrStore(m.inputs, sync.OnceValue(func() rendering {
		own := &recorder{Tree: f.Tree}
		objects, err := f.manifests(ctx, m.app, own)
		return rendering{objects, own.reads, err}
	}))
	return once.(func() rendering)()
}

func (f *fleet) manifests(ctx context.Context, app *api.Application, own source.Tree) ([]*unstructured.Unstructured, error) {
	version := evaluate.FromSpec(app)
	version.Folders = map[int]source.Tree{}
	for i, s := range version.Sources {
		if f.follows(s) {
			version.Folders[i] = own
		} else if tree := f.treeOf(s); tree != nil {
			version.Folders[i] = tree
		} else if err := f.mayFetch(s.RepoURL); err != nil {
			return nil, err
		}
	}
	subject := &evaluate.Subject{
		App: app, Settings: f.settings, Discovery: f.Discovery, Scope: policy.Scope{Project: api.NewDefaultProject()},
		Preview: &render.Preview{MayFetch: f.mayFetch},
	}
	version, err := f.Evaluator.Resolve(ctx, subject, version, nil, time.Time{})
	if err != nil {
		return nil, notFetched{redact.Error(err)}
	}
	result, err := f.Evaluator.Manifests(ctx, subject, version)
	if errors.Is(err, render.ErrPlugin) {
		return nil, notFetched{errors.New("it needs a config management plugin, and a plan runs no program (see --skip, and the annotation manifest-generate-paths)")}
	} else if err != nil {
		return nil, err
	}
	return result.Objects, nil
}

// treeOf returns the files of a source if the checkout has them, and otherwise nil.
func (s *side) treeOf(src api.Source) source.Tree {
	if s.follows(src) {
		return s.Tree
	}
	if src.Chart != "" || !s.isOwn(src.RepoURL) {
		return nil
	}
	if revision, err := s.Checkout.Published(src.TargetRevision); err == nil {
		if tree, err := s.Checkout.Tree(revision); err == nil {
			return tree
		}
	}
	return nil
}

// recorder notes which files one render reads.
type recorder struct {
	source.Tree
	mutex sync.Mutex
	reads []string
}

func (r *recorder) ReadFile(name string) ([]byte, error) {
	r.mutex.Lock()
	r.reads = append(r.reads, name)
	r.mutex.Unlock()
	return r.Tree.ReadFile(name)
}

// mayFetch keeps a change from having this machine ask servers of the change's own choice.
func (s *side) mayFetch(url string) error {
	if s.trusted {
		s.trust(url)
	}
	address := checkout.ParseAddress(url)
	_, known := s.servers.Load(address.Server())
	if address.Host == "" {
		return fmt.Errorf("%s is not the URL of a server, and local paths are refused", redact.URL(url))
	}
	if known || slices.ContainsFunc(s.Hosts, func(host string) bool { return host == "*" || host == address.Host || host == address.Server() }) {
		return nil
	}
	return notFetched{fmt.Errorf("the base does not use the server %s, so nothing is fetched from it without --allow-host", address.Server())}
}

func (p *planner) trust(url string) { p.servers.Store(checkout.ParseAddress(url).Server(), true) }

func (p *planner) trustSources(app *api.Application) {
	for _, s := range app.Spec.AllSources() {
		p.trust(s.RepoURL)
		for _, name := range namedFiles(s) {
			if strings.Contains(name, "://") {
				p.trust(name)
			}
		}
	}
}

// notFetched is an error that may be no fault of the change.
type notFetched struct{ error }

// isUnknown reports whether an error says only that the plan cannot tell.
func isUnknown(err error) bool {
	return errors.As(err, new(notFetched)) || errors.As(err, new(*source.Unavailable)) || errors.Is(err, appset.ErrUnsupported) || isAbsent(err)
}

func isAbsent(err error) bool  { return errors.Is(err, checkout.ErrAbsent) }
func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// hiding takes an object's secret values out of an error about it.
func hiding(obj *unstructured.Unstructured, err error) error { return redact.Objects(obj).Error(err) }

// inParallel returns the results in order. It runs more than the cores can, since some wait for the network.
func inParallel[T, R any](items []T, work func(T) R) []R {
	return parallel.Map(4*parallel.Cores(), items, func(_ int, item T) R { return work(item) })
}
