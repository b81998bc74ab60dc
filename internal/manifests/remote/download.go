package remote

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/manifests/flight"
	"github.com/oars-cd/oars/internal/manifests/hostlimit"
	"github.com/oars-cd/oars/internal/manifests/render/job"
	"github.com/oars-cd/oars/internal/manifests/render/manifest"
	"github.com/oars-cd/oars/internal/manifests/source"
)

const downloadTimeout = 30 * time.Second

// Downloader fetches values files, schemas and Kustomize resources by URL, with no credentials.
type Downloader struct {
	transports transports
	group      *flight.Group[job.Answer]
	// hosts gives the turns. A host can limit anonymous downloads apart from the rest, so the pauses
	// that it asks of these are kept in own.
	hosts, own *hostlimit.Limiter
}

// NewDownloader returns a Downloader, which must be closed. It takes turns at hosts with the Store, which may be nil.
func NewDownloader(o flight.Options, sources *source.Store) *Downloader {
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error { return checkAddress(address) }}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, IdleConnTimeout: time.Minute}
	own := hostlimit.New(hostlimit.Options{Logger: o.Logger})
	d := &Downloader{transports: newTransports(transport), group: flight.NewGroup[job.Answer](o), hosts: own, own: own}
	if sources != nil {
		d.hosts = sources.Hosts()
	}
	return d
}

// Close ends the downloads under way.
func (d *Downloader) Close() { d.group.Close() }

// FileVersion returns the Remote.Version of what Get returned. A web page has none: it is no
// manifest, and can differ at each request.
func FileVersion(answer job.Answer, err error) string {
	if err != nil || answer.Missing || strings.HasPrefix(http.DetectContentType(answer.Data), "text/html") {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(answer.Data))
}

// checkAddress keeps a URL in a repository away from a cloud's metadata service.
func checkAddress(address string) error {
	peer, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	if ip := peer.Addr().Unmap(); ip.IsLinkLocalUnicast() || netip.MustParsePrefix("fd00:ec2::/32").Contains(ip) {
		return errors.New("link-local and metadata addresses are refused")
	}
	return nil
}

// Get returns the content of a URL from a download that began at or after notBefore. cas is as in
// settings.Repository.
func (d *Downloader) Get(ctx context.Context, address string, cas map[string]string, notBefore time.Time) (job.Answer, error) {
	key := fmt.Sprintf("%s %x", address, sha256.Sum256(fmt.Append(nil, cas)))
	call := flight.Call{Key: key, Host: address, What: "the download of " + redact.URL(address), NotBefore: notBefore}
	return d.group.Do(ctx, call, func(ctx context.Context) (answer job.Answer, err error) {
		target, err := url.Parse(address)
		if err != nil {
			return answer, fmt.Errorf("downloading %s: the URL is not valid", redact.URL(address))
		}
		err = d.hosts.Do(ctx, hostlimit.Host(target), func() (err error) {
			answer, err = d.fetch(ctx, address, cas)
			return err
		})
		return answer, err
	})
}

func (d *Downloader) fetch(ctx context.Context, address string, cas map[string]string) (job.Answer, error) {
	failed := func(err error) error {
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err // the wrapper quotes the whole URL
		}
		return fmt.Errorf("downloading %s: %w", redact.URL(address), err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return job.Answer{}, failed(err)
	}
	client := http.Client{Transport: d.own.Transport(trusting{d.transports, cas}, hostlimit.Host), Timeout: downloadTimeout}
	response, err := client.Do(request)
	if err != nil {
		return job.Answer{}, &source.Unavailable{Err: failed(err)}
	}
	defer response.Body.Close()
	if status := response.StatusCode; status >= 500 || status == http.StatusTooManyRequests {
		return job.Answer{}, &source.Unavailable{Err: failed(errors.New(response.Status))}
	} else if status != http.StatusOK {
		return job.Answer{Missing: true, Text: failed(errors.New(response.Status)).Error()}, nil
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, manifest.MaxSize+1))
	if err != nil {
		return job.Answer{}, &source.Unavailable{Err: failed(err)}
	}
	if len(data) > manifest.MaxSize {
		return job.Answer{}, failed(fmt.Errorf("it is larger than the limit of %d MiB", manifest.MaxSize>>20))
	}
	return job.Answer{Data: data}, nil
}
