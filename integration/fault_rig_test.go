package integration

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/testbed"
	"github.com/oars-cd/oars/internal/testbed/stack"
)

// faultStack is setupAlone for a test that is parallel already, with the lease of OARS_TEST_LEASE if that
// is set. The control plane is the shared one unless options has another.
func faultStack(t *testing.T, options stack.Options) *scenario {
	if text := os.Getenv("OARS_TEST_LEASE"); text != "" {
		var err error
		options.Lease, err = time.ParseDuration(text)
		require.NoError(t, err, "OARS_TEST_LEASE")
	}
	if options.Kube == nil {
		options.Kube = shared.Kube
	}
	return startOwn(t, options)
}

// timeRecovery starts a clock. The function that it returns logs the time, for the manual's figures.
func (s *scenario) timeRecovery() func(what string) {
	start := time.Now()
	return func(what string) {
		s.t.Helper()
		s.t.Logf("recovery: %s %s", what, time.Since(start).Round(100*time.Millisecond))
	}
}

func (s *scenario) addReady(role stack.Role, args ...string) *stack.Node {
	s.t.Helper()
	node, err := s.Add(s.ctx(), role, args...)
	s.must(err)
	return node
}

// addPair starts a scheduler and a worker with the same arguments, and returns the worker.
func (s *scenario) addPair(args ...string) *stack.Node {
	s.t.Helper()
	scheduler := s.launch(stack.Scheduler, args...)
	worker := s.addReady(stack.Worker, args...)
	s.must(scheduler.WaitReady(s.ctx()))
	return worker
}

func (s *scenario) metricOf(node *stack.Node, name string, labels ...string) float64 {
	s.t.Helper()
	value, err := node.Metric(s.ctx(), name, labels...)
	s.must(err)
	return value
}

func (s *scenario) waitMetricAbove(floor float64, node *stack.Node, name string, labels ...string) {
	s.t.Helper()
	s.poll(func(ctx context.Context) error {
		value, err := node.Metric(ctx, name, labels...)
		if err == nil && value <= floor {
			err = fmt.Errorf("%s%v of %s is %v, and should pass %v", name, labels, node.Name, value, floor)
		}
		return err
	})
}

// waitUnready waits for /readyz to fail, and returns why.
func (s *scenario) waitUnready(node *stack.Node) (reason string) {
	s.t.Helper()
	s.poll(func(ctx context.Context) error {
		if err := node.Ready(ctx); err != nil && ctx.Err() == nil {
			reason = err.Error()
			return nil
		}
		return fmt.Errorf("%s is still ready", node.Name)
	})
	return reason
}

// waitBlamed waits for a condition, of any type, that names the culprit.
func (s *scenario) waitBlamed(culprit string) *api.Application {
	s.t.Helper()
	return s.wait("a condition that names "+culprit, func(app *api.Application) bool {
		return slices.ContainsFunc(app.Status.Conditions, func(c api.Condition) bool { return strings.Contains(c.Message, culprit) })
	})
}

func (s *scenario) waitUntroubled() {
	s.t.Helper()
	s.wait("Synced with no condition", func(app *api.Application) bool {
		return stack.Settled("")(app) && len(app.Status.Conditions) == 0
	})
}

// carriesOn shows that a commit to this Application still reaches the cluster.
func (s *scenario) carriesOn() {
	s.t.Helper()
	value := fmt.Sprint(serial.Add(1))
	app := s.settled(s.push(files{"a.yaml": configMap("a", value)}))
	require.Equal(s.t, value, s.value("a"))
	require.Empty(s.t, app.Status.Conditions)
}

// routeGit makes the Application, which is yet to be created, reach its repository through a proxy.
func (s *scenario) routeGit() *testbed.Proxy {
	proxy := testbed.NewProxy(s.t, strings.TrimPrefix(s.Git.URL, "http://"))
	s.app.Spec.Source.RepoURL = strings.Replace(s.repo.URL, s.Git.URL, "http://"+proxy.Addr, 1)
	return proxy
}
