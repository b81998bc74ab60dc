package integration

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/testbed"
	"github.com/oars-cd/oars/internal/testbed/gitbed"
	"github.com/oars-cd/oars/internal/testbed/stack"
)

// waitLimit bounds each wait. It is long because it only matters when a test fails, or the machine is swamped.
const waitLimit = 90 * time.Second

// scenario is one Application with a repository and a namespace of the same name. Its methods fail the test.
type scenario struct {
	*stack.Stack
	t    *testing.T
	name string
	repo *gitbed.Repo
	// app is what create sends. A test changes it first.
	app *api.Application
}

// setup makes the test parallel and gives it a scenario on the shared stack.
func setup(t *testing.T) *scenario {
	t.Parallel()
	return newScenario(t, shared, nameOf(t))
}

// setupAlone gives the test its own Redis, schedulers and workers. Unless options.Kube is nil, they share
// that control plane.
func setupAlone(t *testing.T, options stack.Options) *scenario {
	t.Parallel()
	return startOwn(t, options)
}

func startOwn(t *testing.T, options stack.Options) *scenario {
	name := nameOf(t)
	options.Bin, options.Namespace = bin, name+"-oars"
	own, err := stack.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(own.Logs("", 25))
		}
		own.Stop()
	})
	return newScenario(t, own, name)
}

func newScenario(t *testing.T, on *stack.Stack, name string) *scenario {
	repo, err := on.Git.NewRepo(name)
	require.NoError(t, err)
	require.NoError(t, on.Kube.CreateNamespace(t.Context(), name))
	t.Cleanup(func() {
		if t.Failed() && on == shared {
			t.Log(on.Logs(name, 15))
		}
		// Spare later tests the polling of this repository.
		_ = on.Apps().Delete(context.Background(), name, metav1.DeleteOptions{})
	})
	return &scenario{Stack: on, t: t, name: name, repo: repo, app: stack.NewApp(name, repo.URL)}
}

var (
	wordStart = regexp.MustCompile(`([a-z])([A-Z])|[^A-Za-z0-9]+`)
	serial    atomic.Int64
)

// nameOf makes a Kubernetes name from the test's. The number keeps it new under -count.
func nameOf(t *testing.T) string {
	words := strings.ToLower(wordStart.ReplaceAllString(strings.TrimPrefix(t.Name(), "Test"), "$1-$2"))
	return fmt.Sprintf("%s-%d", strings.TrimRight(words[:min(len(words), 32)], "-"), serial.Add(1))
}

// sibling is another scenario in the same test and on the same stack.
func (s *scenario) sibling(suffix string) *scenario {
	return newScenario(s.t, s.Stack, s.name+"-"+suffix)
}

// ctx is for one request or one wait.
func (s *scenario) ctx() context.Context {
	ctx, cancel := context.WithTimeout(s.t.Context(), waitLimit)
	s.t.Cleanup(cancel)
	return ctx
}

func (s *scenario) must(err error) {
	s.t.Helper()
	require.NoError(s.t, err)
}

func (s *scenario) commit(content files, remove ...string) string {
	s.t.Helper()
	revision, err := s.repo.Commit(content, remove...)
	s.must(err)
	return revision
}

func (s *scenario) git(args ...string) {
	s.t.Helper()
	_, err := s.repo.Git(args...)
	s.must(err)
}

// create commits and creates the Application.
func (s *scenario) create(content files) string {
	s.t.Helper()
	revision := s.commit(content)
	s.must(s.CreateApp(s.ctx(), s.app))
	return revision
}

// deploy is create, and a wait for the sync.
func (s *scenario) deploy(content files) *api.Application {
	s.t.Helper()
	return s.settled(s.create(content))
}

// push commits and asks for a refresh, as a webhook would.
func (s *scenario) push(content files, remove ...string) string {
	s.t.Helper()
	revision := s.commit(content, remove...)
	s.must(s.RequestRefresh(s.ctx(), s.name))
	return revision
}

// refresh returns after a whole task has run, so whatever that task would do has been done.
func (s *scenario) refresh() *api.Application {
	s.t.Helper()
	app, err := s.Refresh(s.ctx(), s.name)
	s.must(err)
	return app
}

func (s *scenario) wait(what string, met func(*api.Application) bool) *api.Application {
	s.t.Helper()
	app, err := s.WaitApp(s.ctx(), s.name, met)
	require.NoError(s.t, err, "waiting for %s", what)
	return app
}

func (s *scenario) current() *api.Application {
	s.t.Helper()
	return s.wait("the Application", func(*api.Application) bool { return true })
}

func (s *scenario) settled(revision string) *api.Application {
	s.t.Helper()
	return s.wait("a finished sync to "+revision, stack.Settled(revision))
}

// condition waits for a condition and returns its message.
func (s *scenario) condition(kind api.ConditionType) string {
	s.t.Helper()
	app := s.wait(string(kind), func(app *api.Application) bool { return app.Status.Condition(kind) != "" })
	return app.Status.Condition(kind)
}

func (s *scenario) operation(what string, met func(*api.OperationState) bool) *api.Application {
	s.t.Helper()
	return s.wait(what, func(app *api.Application) bool {
		return app.Status.OperationState != nil && met(app.Status.OperationState)
	})
}

func (s *scenario) phase(phase api.Phase) *api.Application {
	s.t.Helper()
	return s.operation("phase "+string(phase), func(state *api.OperationState) bool { return state.Phase == phase })
}

// poll is for what cannot be watched: metrics, probes and logs.
func (s *scenario) poll(check func(context.Context) error) {
	s.t.Helper()
	s.must(testbed.Poll(s.ctx(), check))
}

// launch starts a process and does not wait for it.
func (s *scenario) launch(role stack.Role, args ...string) *stack.Node {
	s.t.Helper()
	node, err := s.Launch(role, args...)
	s.must(err)
	return node
}

func (s *scenario) waitLog(node *stack.Node, text string) {
	s.t.Helper()
	s.poll(func(context.Context) error {
		if !strings.Contains(node.Log(), text) {
			return fmt.Errorf("%s did not say %q", node.Name, text)
		}
		return nil
	})
}
