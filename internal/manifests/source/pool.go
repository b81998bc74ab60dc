package source

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	connectLimit = 15 * time.Second
	maxRoutes    = 1024
	// maxIdle is how many unused connections a route keeps, for idleLimit.
	maxIdle   = 16
	idleLimit = 90 * time.Second
)

// route is all that a connection depends on. Repositories with equal routes share connections: a
// password belongs to one request, but a client certificate or a waived check to the connection.
type route struct {
	scheme, host string
	// proxy has its own password in it.
	proxy            string
	authorities      string
	insecure         bool
	certificate, key string
}

// pool keeps the connections of all repositories.
type pool struct {
	routes *sizedLRU[route, *http.Transport]
}

func (p pool) transport(to route) (*http.Transport, error) {
	if transport, ok := p.routes.get(to); ok {
		return transport, nil
	}
	config, err := to.tlsConfig()
	if err != nil {
		return nil, refusedError{err}
	}
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectLimit}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: connectLimit,
		MaxIdleConnsPerHost: maxIdle,
		IdleConnTimeout:     idleLimit,
	}
	if to.proxy != "" {
		transport.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(to.proxy) }
	}
	return p.routes.putUnless(to, transport, 1, func(*http.Transport) bool { return true }), nil
}

func (p pool) close() {
	for _, transport := range p.routes.values() {
		transport.CloseIdleConnections()
	}
}

func (to route) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: to.insecure}
	if to.certificate != "" || to.key != "" {
		pair, err := tls.X509KeyPair([]byte(to.certificate), []byte(to.key))
		if err != nil {
			return nil, fmt.Errorf("reading tlsClientCertData and tlsClientCertKey: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if to.authorities != "" {
		name, _, _ := net.SplitHostPort(to.host)
		roots, err := RootCAs(name, to.authorities)
		if err != nil {
			return nil, err
		}
		config.RootCAs = roots
	}
	return config, nil
}

// RootCAs returns the system's authorities with those in a host's entry of argocd-tls-certs-cm.
func RootCAs(host, entry string) (*x509.CertPool, error) {
	roots, _ := x509.SystemCertPool()
	if roots == nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM([]byte(entry)) {
		return nil, fmt.Errorf("the entry %s of argocd-tls-certs-cm holds no PEM certificate", host)
	}
	return roots, nil
}
