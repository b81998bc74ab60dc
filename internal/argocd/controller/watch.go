package controller

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/oars-cd/oars/internal/manifests/reposerver"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/internal/watch"
)

const (
	kindPod = "Pod"
	// blindLimit is how long a watch may fail before Oars assumes the worst. It outlasts a restart of
	// the API server, during which no controller could start either.
	blindLimit = 2 * time.Minute
	checkEvery = 4 * time.Second
)

// Watch follows the controller's workloads. It is safe for concurrent use.
type Watch struct {
	log     *slog.Logger
	running atomic.Pointer[Running]

	mu       sync.Mutex
	kinds    []*kind
	listener func(Running)
	// lastRun is the last controller that was seen running.
	lastRun   Release
	onRelease func(Release)
}

// kind is the cache.ReflectorStore of one resource. It keeps no objects.
type kind struct {
	*Watch
	name     string
	resource schema.GroupVersionResource
	guard    *watch.Guarded
	signs    map[string]Running
	// repoServers holds, by name, what each workload or Pod of the repo-server must be given.
	repoServers map[string]reposerver.Need
	// failing is since when the watch has failed, and blind is set once that is too long.
	failing time.Time
	blind   Running
}

// Start returns a Watch that knows whether the controller runs now, and follows that until lifetime ends.
func Start(ctx, lifetime context.Context, client dynamic.Interface, namespace string, log *slog.Logger) (*Watch, error) {
	w := &Watch{log: log}
	w.running.Store(new(Running))
	w.kinds = []*kind{
		{Watch: w, name: "StatefulSet", resource: appsv1.SchemeGroupVersion.WithResource("statefulsets")},
		{Watch: w, name: "Deployment", resource: appsv1.SchemeGroupVersion.WithResource("deployments")},
		{Watch: w, name: kindPod, resource: corev1.SchemeGroupVersion.WithResource("pods")},
	}
	for _, k := range w.kinds {
		objects := client.Resource(k.resource).Namespace(namespace)
		list, err := objects.List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, fmt.Errorf("looking for Argo CD's own controller, which must not run beside Oars: %w", err)
		}
		k.signs, k.repoServers = map[string]Running{}, map[string]reposerver.Need{}
		for _, obj := range list.Items {
			k.note(&obj)
		}
		k.guard = watch.Guard(&cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return objects.List(ctx, options)
			},
			WatchFuncWithContext: objects.Watch,
		}, 0)
	}
	w.change(func() {})
	for _, k := range w.kinds {
		go cache.NewNamedReflector(k.resource.Resource, k.guard, new(unstructured.Unstructured), k, 0).RunWithContext(lifetime)
	}
	go w.check(lifetime)
	return w, nil
}

// Running returns "" if the controller does not run.
func (w *Watch) Running() Running { return *w.running.Load() }

// RepoServers says what each workload and Pod of the repo-server must be given. It returns none while they
// cannot be watched.
func (w *Watch) RepoServers() (needs []reposerver.Need) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, k := range w.kinds {
		if k.blind != "" {
			return nil
		}
		needs = slices.AppendSeq(needs, maps.Values(k.repoServers))
	}
	return needs
}

// OnChange sets the one function that is called, in order, after each change.
func (w *Watch) OnChange(listener func(Running)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listener = listener
}

func (w *Watch) check(ctx context.Context) {
	for wake.Tick(ctx, checkEvery, nil) {
		w.change(func() {
			for _, k := range w.kinds {
				k.judge(k.guard.Fresh(), time.Now())
			}
		})
	}
}

func (k *kind) judge(failure error, now time.Time) {
	switch {
	case failure == nil:
		k.failing, k.blind = time.Time{}, ""
	case k.failing.IsZero():
		k.failing = now
	case k.blind == "" && now.Sub(k.failing) > blindLimit:
		k.blind = Running(fmt.Sprintf("it may be running, since %s cannot be watched: %v", k.resource.Resource, failure))
	}
}

// change alters the signs, and publishes the first that is left.
func (w *Watch) change(alter func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	alter()
	var next Running
	for _, k := range slices.Backward(w.kinds) {
		if len(k.signs) > 0 {
			next = slices.Min(slices.Collect(maps.Values(k.signs)))
		} else if k.blind != "" {
			next = k.blind
		}
	}
	switch was := *w.running.Swap(&next); next {
	case was:
		return
	case "":
		w.log.Info("Argo CD's own controller has stopped, so Oars holds back no longer")
	default:
		w.log.Warn("Argo CD's own controller runs, so Oars writes nothing for the Applications that it takes. Scale it to zero, in Git if Argo CD manages itself", "cause", string(next))
	}
	if w.listener != nil {
		w.listener(next)
	}
}

func (k *kind) note(obj any) {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		k.forget(u.GetName())
		if s := sign(k.name, u); s != "" {
			k.signs[u.GetName()] = s
			k.noteRelease(u)
		}
		if need, ok := inspectObject(k.name, u); ok {
			k.repoServers[u.GetName()] = need
		}
	}
}

func (k *kind) forget(name string) {
	delete(k.signs, name)
	delete(k.repoServers, name)
}

func (k *kind) Add(obj any) error { return k.Update(obj) }
func (k *kind) Resync() error     { return nil }

func (k *kind) Update(obj any) error {
	k.change(func() { k.note(obj) })
	return nil
}

func (k *kind) Delete(obj any) error {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		k.change(func() { k.forget(u.GetName()) })
	}
	return nil
}

func (k *kind) Replace(objects []any, _ string) error {
	k.change(func() {
		clear(k.signs)
		clear(k.repoServers)
		for _, obj := range objects {
			k.note(obj)
		}
	})
	return nil
}
