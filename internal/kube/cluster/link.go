package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/oars-cd/oars/internal/config/settings"
)

const (
	userAgent   = "oars"
	dialTimeout = 10 * time.Second
	// pingAfter is both the quiet after which a connection is pinged and the wait for the answer.
	pingAfter = 15 * time.Second
)

// link is the transport of one cluster.
type link struct {
	server   string
	host     string
	origin   *url.URL
	sockets  *http.Transport
	next     http.RoundTripper
	timeout  time.Duration
	requests *prometheus.CounterVec
	monitor  *monitor
}

func (p *Pool) newLink(destination settings.Cluster) (*link, error) {
	config, err := restConfig(p.config, destination, &p.tokens)
	if err != nil {
		return nil, err
	}
	origin, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	l := &link{
		server: destination.Server, host: strings.TrimRight(origin.String(), "/"), origin: origin, timeout: p.options.Timeout,
		requests: p.requests.MustCurryWith(prometheus.Labels{"server": destination.Server}),
	}
	if l.sockets, l.next, err = transports(config); err != nil {
		return nil, err
	}
	l.monitor = newMonitor(destination.Server, l.probe, p.options.Logger)
	return l, nil
}

// transports builds the connections, and the chain that adds credentials to a request. client-go's
// own are cached for the life of the process, which would leak one for each change of a Secret.
func transports(config *rest.Config) (*http.Transport, http.RoundTripper, error) {
	options, err := config.TransportConfig()
	if err != nil {
		return nil, nil, err
	}
	tlsConfig, err := transport.TLSConfigFor(options)
	if err != nil {
		return nil, nil, err
	}
	sockets := &http.Transport{
		Proxy:               utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment),
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: dialTimeout,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter},
		MaxIdleConnsPerHost: 32,
		IdleConnTimeout:     90 * time.Second,
		DisableCompression:  options.DisableCompression,
	}
	if options.Proxy != nil {
		sockets.Proxy = options.Proxy
	}
	if options.DialHolder != nil {
		sockets.DialContext = options.DialHolder.Dial
	}
	gate := fenced{next: sockets}
	if options.Transport != nil {
		gate.next = options.Transport
	}
	chain, err := transport.HTTPWrappersForConfig(options, &sharedDial{next: gate})
	if config.ExecProvider != nil {
		chain = detached{chain}
	}
	return sockets, chain, err
}

// RoundTrip implements http.RoundTripper.
func (l *link) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host != l.origin.Host || request.URL.Scheme != l.origin.Scheme {
		return nil, fmt.Errorf("the credentials for %s are not sent to %s://%s", l.host, request.URL.Scheme, request.URL.Host)
	}
	if isWatch(request) {
		// Hundreds of watches would each knock on a server that is down. The probe does it for them.
		if err := l.monitor.unreachable(); err != nil {
			return nil, err
		}
		return l.send(request.Context(), request, "WATCH")
	}
	ctx, cancel := context.WithTimeout(request.Context(), l.timeout)
	response, err := l.send(ctx, request, request.Method)
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = body{response.Body, cancel}
	return response, nil
}

func (l *link) send(ctx context.Context, request *http.Request, verb string) (*http.Response, error) {
	request = request.WithContext(ctx)
	if user, _ := ctx.Value(impersonationKey{}).(string); user != "" {
		request = utilnet.CloneRequest(request)
		request.Header.Set(transport.ImpersonateUserHeader, user)
	}
	slow := time.AfterFunc(slowRequest, l.monitor.suspect)
	response, err := l.next.RoundTrip(request)
	slow.Stop()

	switch {
	case err == nil:
		l.requests.WithLabelValues(verb, strconv.Itoa(response.StatusCode)).Inc()
		l.monitor.answered(response.StatusCode)
		if observe, ok := ctx.Value(observerKey{}).(Observer); ok {
			relative := &url.URL{Path: strings.TrimPrefix(request.URL.Path, strings.TrimRight(l.origin.Path, "/")), RawQuery: request.URL.RawQuery}
			observe(l.server, &http.Request{Method: request.Method, URL: relative}, response.StatusCode)
		}
	case errors.Is(err, ErrFenced), errors.Is(err, context.Canceled):
	default:
		l.requests.WithLabelValues(verb, "error").Inc()
		l.monitor.suspect()
	}
	return response, err
}

// probe asks for something that no webhook, aggregated API or storage can slow down.
func (l *link) probe(ctx context.Context) (code int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.host+"/version", nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("User-Agent", userAgent)
	response, err := l.next.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	_, _ = io.CopyN(io.Discard, response.Body, 4096)
	_ = response.Body.Close()
	return response.StatusCode, nil
}

func (l *link) close() {
	l.monitor.stop()
	l.sockets.CloseIdleConnections()
}

func isWatch(request *http.Request) bool {
	return strings.Contains(request.URL.RawQuery, "watch=") && request.URL.Query().Get("watch") == "true"
}

// body holds a request's deadline until the answer has been read.
type body struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = &net.OpError{Op: "read", Net: "tcp", Err: err}
	}
	return n, err
}

func (b body) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
