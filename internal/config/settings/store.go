package settings

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/internal/watch"
)

const (
	// settle is how long a change waits for others of the same burst.
	settle    = 50 * time.Millisecond
	listLimit = 30 * time.Second
	// stallLimit is how long the OnChange functions may take over one change.
	stallLimit = 3 * time.Minute
)

// Store follows the settings of one namespace. It is safe for concurrent use.
type Store struct {
	namespace string
	logger    *slog.Logger
	core      rest.Interface
	listing   singleflight.Group

	// always begins with the ConfigMaps. referable is followed too once refers is closed.
	always    []*feed
	referable *feed
	refers    chan struct{}
	refer     func()

	current   atomic.Pointer[Settings]
	line      atomic.Pointer[Line]
	dirty     atomic.Bool
	wake      wake.Signal
	busySince atomic.Pointer[time.Time]

	building sync.Mutex
	// stored is LastGoodConfigMap as last seen.
	stored atomic.Pointer[corev1.ConfigMap]

	mu        sync.Mutex
	listeners []func(old, next *Settings)
}

// NewStore returns a store that has read nothing yet. Until it has, Current is Invalid.
func NewStore(config *rest.Config, httpClient *http.Client, namespace string, logger *slog.Logger) (*Store, error) {
	core, err := watch.CoreClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	projects, err := api.NewClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	selected := func(plural, labels, fields string) *cache.ListWatch {
		return cache.NewFilteredListWatchFromClient(core, plural, namespace, func(options *metav1.ListOptions) {
			options.LabelSelector, options.FieldSelector = labels, fields
		})
	}
	s := &Store{namespace: namespace, logger: logger, core: core, wake: wake.New(), refers: make(chan struct{})}
	s.refer = sync.OnceFunc(func() { close(s.refers) })
	s.line.Store(&Line{})
	named := func(name string) *feed {
		return newFeed("ConfigMap "+name, selected("configmaps", "", "metadata.name="+name), s.changed)
	}
	s.always = []*feed{
		newFeed("ConfigMaps", selected("configmaps", partOfArgoCD, "metadata.name!="+knownHostsConfigMap+",metadata.name!="+tlsCertsConfigMap), s.changed),
		named(knownHostsConfigMap), named(tlsCertsConfigMap), named(LastGoodConfigMap),
		newFeed("cluster and repository Secrets", selected("secrets", api.LabelSecretType+" in (cluster,repository,repo-creds,repository-write,repo-write-creds)", ""), s.changed),
		newFeed("Secret "+mainSecret, selected("secrets", "!"+api.LabelSecretType, "metadata.name="+mainSecret), s.changed),
		newFeed("AppProjects (CRD appprojects."+api.Group+")", projects.Projects(namespace), s.changed),
	}
	// Helm's records are large, and nothing refers to them.
	s.referable = newFeed("other Secrets", selected("secrets", "!"+api.LabelSecretType, "metadata.name!="+mainSecret+",type!=helm.sh/release.v1"), s.changed)
	unread := Default(namespace)
	unread.Invalid = errors.New("the settings have not been read yet")
	s.current.Store(unread)
	s.dirty.Store(true)
	return s, nil
}

// feeds returns those that count. The namespace's other Secrets do from when references are first allowed.
func (s *Store) feeds() []*feed {
	if s.always[0].has(referencesConfigMap) {
		s.refer()
	}
	select {
	case <-s.refers:
		return append(slices.Clip(s.always), s.referable)
	default:
		return s.always
	}
}

// Start returns once the settings are read and watched, and then follows them until ctx ends. If it
// returns an error, nothing is left running and it may be called again.
func (s *Store) Start(ctx context.Context) error {
	// The listing comes first because it fails with the cause where a reflector would try again.
	if _, err := s.Since(ctx, time.Now()); err != nil {
		return err
	}
	watching, stop := context.WithCancel(ctx)
	var reflectors sync.WaitGroup
	for _, f := range s.always {
		reflectors.Go(func() { f.follow(watching) })
	}
	reflectors.Go(func() {
		select {
		case <-s.refers:
			s.referable.follow(watching)
		case <-watching.Done():
		}
	})
	if err := s.awaitFresh(ctx); err != nil {
		stop()
		reflectors.Wait()
		return err
	}
	first := s.rebuild()
	go func() {
		defer stop()
		s.publish(watching, first)
	}()
	return nil
}

func (s *Store) awaitFresh(ctx context.Context) error {
	limit := time.After(listLimit)
	for {
		err := s.Fresh()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-limit:
			return err
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Current returns the latest view, never nil. It can be out of date unless Fresh returns nil.
func (s *Store) Current() *Settings { return s.current.Load() }

// OnChange adds a function that is called after each change that follows Start, in order and one at
// a time. A burst of changes causes one call.
func (s *Store) OnChange(listener func(old, next *Settings)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, listener)
}

// Fresh returns nil while every watch is following changes, else the cause. A caller that is about
// to act on a view that is not fresh should get one from Since instead.
func (s *Store) Fresh() error { return s.check((*watch.Guarded).Fresh) }

// Alive returns an error if the store has stopped making progress. An API server that is down is
// not that.
func (s *Store) Alive() error {
	if since := s.busySince.Load(); since != nil && time.Since(*since) > stallLimit {
		return fmt.Errorf("a change of settings has been in hand for over %s", stallLimit)
	}
	return s.check((*watch.Guarded).Alive)
}

func (s *Store) check(test func(*watch.Guarded) error) error {
	for _, f := range s.feeds() {
		if err := test(f.guard); err != nil {
			return s.about(f, err)
		}
	}
	return nil
}

// Since returns a view that holds every change made before t, and makes it Current. It lists again
// unless a listing began at or after t, and callers share listings. A time to come counts as now.
func (s *Store) Since(ctx context.Context, t time.Time) (*Settings, error) {
	if now := time.Now(); t.After(now) {
		t = now
	}
	for slices.ContainsFunc(s.feeds(), func(f *feed) bool { return !f.listedSince(t) }) {
		shared := s.listing.DoChan("", func() (any, error) { return nil, s.list(context.WithoutCancel(ctx)) })
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("reading the settings: %w", ctx.Err())
		case result := <-shared:
			if result.Err != nil {
				return nil, result.Err
			}
		}
	}
	return s.rebuild(), nil
}

func (s *Store) list(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, listLimit)
	defer cancel()
	var lists errgroup.Group
	for _, f := range s.feeds() {
		lists.Go(func() error {
			if _, err := f.ListWithContext(ctx, metav1.ListOptions{}); err != nil {
				return s.about(f, err)
			}
			return nil
		})
	}
	return lists.Wait()
}

func (s *Store) about(f *feed, err error) error {
	return fmt.Errorf("reading %s in namespace %s: %w", f.name, s.namespace, err)
}

func (s *Store) changed() {
	s.dirty.Store(true)
	s.wake.Raise()
}

// rebuild brings Current up to the feeds, and leaves it alone if they have not changed.
func (s *Store) rebuild() *Settings {
	s.building.Lock()
	defer s.building.Unlock()
	old := s.Current()
	if !s.dirty.Swap(false) {
		return old
	}
	in := Inputs{Line: *s.line.Load()}
	for _, f := range s.feeds() {
		f.each(func(object metav1.Object) {
			switch object := object.(type) {
			case *corev1.ConfigMap:
				if object.Name == LastGoodConfigMap {
					in.LastGood = object
				} else {
					in.ConfigMaps = append(in.ConfigMaps, object)
				}
			case *corev1.Secret:
				in.Secrets = append(in.Secrets, object)
			case *api.AppProject:
				in.Projects = append(in.Projects, object)
			}
		})
	}
	in.LastGood = s.lastGood(in.LastGood)
	next := s.build(in)
	s.current.Store(next)
	s.report(old, next)
	return next
}

func (s *Store) build(in Inputs) (built *Settings) {
	defer func() {
		if cause := recover(); cause != nil {
			built = Default(s.namespace)
			built.Invalid = fmt.Errorf("the settings could not be read: %v", cause)
			built.Digest = digest(built.Invalid.Error())
		}
	}()
	return Build(s.namespace, in)
}

func (s *Store) report(old, next *Settings) {
	if next.Invalid != nil && (old.Invalid == nil || old.Invalid.Error() != next.Invalid.Error()) {
		s.logger.Error("Nothing is compared, applied or deleted until the settings are mended", "error", next.Invalid)
	}
	if next.Fallback != nil && fmt.Sprint(old.Fallback) != next.Fallback.Error() {
		s.logger.Error("The last good settings stay in force until argocd-cm is mended", "error", next.Fallback, "copy", LastGoodConfigMap)
	}
	for _, warning := range next.Warnings {
		if _, known := slices.BinarySearch(old.Warnings, warning); !known {
			s.logger.Warn("A setting is not used", "reason", warning)
		}
	}
}

func (s *Store) publish(ctx context.Context, last *Settings) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		}
		time.Sleep(settle)
		s.busySince.Store(new(time.Now()))
		if next := s.rebuild(); next != last {
			s.mu.Lock()
			listeners := s.listeners
			s.mu.Unlock()
			for _, listener := range listeners {
				listener(last, next)
			}
			last = next
		}
		s.busySince.Store(nil)
	}
}
