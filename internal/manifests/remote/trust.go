package remote

import (
	"crypto/tls"
	"net/http"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/oars-cd/oars/internal/manifests/source"
)

const maxTransports = 64

// transports keeps connections apart by the entry of argocd-tls-certs-cm that they were checked against, so
// an authority that is withdrawn counts no longer.
type transports struct {
	plain   *http.Transport
	byEntry *lru.Cache[string, *http.Transport]
}

func newTransports(plain *http.Transport) transports {
	byEntry, _ := lru.New[string, *http.Transport](maxTransports) // It fails only for a size of zero.
	return transports{plain: plain, byEntry: byEntry}
}

// trusting is a transport that adds, for each host, its authorities in argocd-tls-certs-cm to the system's.
type trusting struct {
	transports
	cas map[string]string
}

func (t trusting) RoundTrip(request *http.Request) (*http.Response, error) {
	host := request.URL.Hostname()
	entry := t.cas[host]
	if entry == "" || request.URL.Scheme != "https" {
		return t.plain.RoundTrip(request)
	}
	own, known := t.byEntry.Get(entry)
	if !known {
		roots, err := source.RootCAs(host, entry)
		if err != nil {
			return nil, err
		}
		own = t.plain.Clone()
		own.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
		t.byEntry.Add(entry, own)
	}
	return own.RoundTrip(request)
}
