package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/parallel"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/reconcile/plan"
)

// parallelism is how many of one Application's objects are worked on at once.
const parallelism = 8

// session is one step's dealings with a cluster. It is safe for concurrent use.
type session struct {
	Target
	// secrets are the Application's Secrets, whose values no message may show.
	secrets []*unstructured.Unstructured
	owner
	applier *Applier
	client  func() (*rest.RESTClient, error)
	// gate is nil in a session that deletes nothing.
	gate *gate
	// discovering lets one Rediscover answer all who missed a kind.
	discovering sync.Mutex
	// looked is set while nothing suggests that another discovery would find more than the last.
	looked atomic.Bool

	mu        sync.Mutex
	discovery *cluster.Discovery
	written   map[api.Key]*unstructured.Unstructured
	holds     []guard.Hold
	// void is the first failure to ask the API server or Redis. No request follows it.
	void error
}

func (a *Applier) newSession(target Target) *session {
	return &session{
		Target:    target,
		applier:   a,
		client:    sync.OnceValues(func() (*rest.RESTClient, error) { return newClient(target.Cluster) }),
		owner:     owner{target.Rules.Tracker, target.Instance},
		discovery: target.Discovery,
		written:   map[api.Key]*unstructured.Unstructured{},
	}
}

// read returns the live object, or nil if it surely does not exist.
func (s *session) read(ctx context.Context, ref objectRef) (*unstructured.Unstructured, error) {
	if err := s.voided(ctx); err != nil {
		return nil, err
	}
	live, err := s.Cluster.Get(ctx, ref.resource, ref.key.Namespace, ref.key.Name)
	if errors.Is(err, cluster.ErrUnserved) && s.kindWasRemoved(ctx, ref.resource) {
		return nil, nil
	}
	if err != nil {
		s.classify(err)
		return nil, fmt.Errorf("reading %s: %w", ref.key.Describe(), err)
	}
	return live, nil
}

// refresh is read for an object whose live state the caller of the step should learn too.
func (s *session) refresh(ctx context.Context, ref objectRef) (*unstructured.Unstructured, error) {
	live, err := s.read(ctx, ref)
	if err == nil {
		s.record(ref.key, live)
	}
	return live, err
}

func (s *session) kindWasRemoved(ctx context.Context, resource cluster.Resource) bool {
	s.invalidateDiscovery()
	discovery, err := s.rediscover(ctx, s.Discovery)
	if err != nil {
		return false
	}
	return errors.Is(missingKind(discovery, resource.GroupKind().WithVersion(resource.Version)), errNotServed)
}

// classify voids the step if an error is not an answer from the API server.
func (s *session) classify(err error) {
	if cluster.Transient(err) {
		s.setVoid(err)
	}
}

func (s *session) setVoid(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.void == nil {
		s.void = err
	}
}

func (s *session) voided(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.void != nil {
		return s.void
	}
	return context.Cause(ctx)
}

func (s *session) record(key api.Key, obj *unstructured.Unstructured) {
	if plan.IsCRD(key) {
		s.invalidateDiscovery()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written[key] = obj
}

func (s *session) recordHolds(holds ...guard.Hold) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds = append(s.holds, holds...)
}

// recordHeld records the hold that an error stands for, if it is one.
func (s *session) recordHeld(err error) {
	if held, ok := errors.AsType[heldError](err); ok {
		s.recordHolds(held.Hold)
	}
}

func (s *session) forget(key api.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.written, key)
}

func (s *session) recorded(key api.Key) (*unstructured.Unstructured, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	obj, ok := s.written[key]
	return obj, ok
}

func (s *session) writtenObjects() map[api.Key]*unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.written)
}

// recovering turns a panic into an error. The panic's value could quote a Secret, so only its type and
// the stack are shown.
func (s *session) recovering(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			s.applier.log.Error("Recovered from a panic", "app", s.App.ID(), "type", fmt.Sprintf("%T", value), "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error (%T): the worker's log has the stack", value)
		}
	}()
	return work()
}

// inParallel runs work for all items, parallelism at a time, and returns each one's error.
func inParallel[T any](s *session, items []T, work func(int, T) error) []error {
	return parallel.Map(parallelism, items, func(i int, item T) error {
		return s.recovering(func() error { return work(i, item) })
	})
}

// each is inParallel with the errors joined.
func each[T any](s *session, items []T, work func(int, T) error) error {
	return errors.Join(inParallel(s, items, work)...)
}
