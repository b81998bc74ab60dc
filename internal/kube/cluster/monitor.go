package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/oars-cd/oars/internal/config/cloud"
	"github.com/oars-cd/oars/internal/wake"
)

const (
	// slowRequest is how long a request may be out before the cluster is probed.
	slowRequest = 2 * time.Second
	probeLimit  = 3 * time.Second
	probePause  = time.Second
	// lateTimer is the delay of a timer which shows that this process, not the server, was held up.
	lateTimer = 500 * time.Millisecond
)

// troubleError holds nothing that differs between attempts or processes, such as a port or a time:
// it ends up in conditions, where each new text would cost a write for every Application.
type troubleError struct {
	server, cause string
	unreachable   bool
}

func (e *troubleError) Error() string { return "cluster " + e.server + " " + e.cause }

// monitor decides whether a cluster is in trouble. A request that fails or is slow only raises a
// suspicion, since one webhook can cause that. A probe confirms it, and repeats until it passes.
type monitor struct {
	server string
	probe  func(context.Context) (code int, err error)
	logger *slog.Logger

	verdict   atomic.Pointer[troubleError]
	answers   atomic.Uint64
	suspicion wake.Signal
	start     func()
	stop      context.CancelFunc
}

func newMonitor(server string, probe func(context.Context) (int, error), logger *slog.Logger) *monitor {
	ctx, cancel := context.WithCancel(context.Background())
	m := &monitor{server: server, probe: probe, logger: logger, suspicion: wake.New(), stop: cancel}
	m.start = sync.OnceFunc(func() { go m.run(ctx) })
	return m
}

func (m *monitor) trouble() error {
	if verdict := m.verdict.Load(); verdict != nil {
		return verdict
	}
	return nil
}

func (m *monitor) unreachable() error {
	if verdict := m.verdict.Load(); verdict != nil && verdict.unreachable {
		return verdict
	}
	return nil
}

func (m *monitor) answered(code int) {
	if overloaded(code) {
		m.suspect()
	} else {
		m.answers.Add(1)
	}
}

func (m *monitor) suspect() {
	m.start()
	m.suspicion.Raise()
}

func (m *monitor) run(ctx context.Context) {
	// Nothing would ever lift a verdict that outlived the probe.
	defer m.verdict.Store(nil)
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.suspicion:
		}
		if !m.examine(ctx) {
			m.suspect()
		}
		select {
		case <-ctx.Done():
		case <-time.After(probePause):
		}
	}
}

// examine probes once, and reports whether the cluster is known to be well.
func (m *monitor) examine(ctx context.Context) bool {
	began, answers := time.Now(), m.answers.Load()
	limited, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	code, err := m.probe(limited)

	var verdict *troubleError
	switch timedOut := err != nil && limited.Err() != nil; {
	case ctx.Err() != nil, timedOut && time.Since(began) > probeLimit+lateTimer:
		return false
	case err != nil && m.answers.Load() != answers:
		// Other requests were answered meanwhile.
	case timedOut:
		verdict = &troubleError{server: m.server, cause: fmt.Sprintf("is slow or unreachable: no answer in %s", probeLimit)}
	case err != nil:
		verdict = &troubleError{server: m.server, cause: "is unreachable: " + classify(err), unreachable: true}
	case code == http.StatusTooManyRequests:
		verdict = &troubleError{server: m.server, cause: "is throttling requests"}
	case overloaded(code):
		verdict = &troubleError{server: m.server, cause: "is unavailable: " + http.StatusText(code), unreachable: true}
	}

	switch before := m.verdict.Swap(verdict); {
	case verdict != nil && (before == nil || *before != *verdict):
		m.logger.Warn("Cluster in trouble", "server", m.server, "trouble", verdict.cause, "error", err)
	case verdict == nil && before != nil:
		m.logger.Info("Cluster recovered", "server", m.server)
	}
	return verdict == nil
}

// classify names a failure in fixed words.
func classify(err error) string {
	var dns *net.DNSError
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection refused"
	case errors.As(err, &dns):
		return "the name " + dns.Name + " does not resolve"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "its TLS certificate is not trusted, has expired or is for another name"
	case errors.As(err, new(*cloud.Error)):
		return err.Error()
	case strings.HasPrefix(err.Error(), "getting credentials"):
		return "getting credentials failed (the log says why)"
	}
	return "the connection failed (the log says why)"
}
