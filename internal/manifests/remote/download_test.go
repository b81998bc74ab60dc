package remote

import (
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/manifests/flight"
	"github.com/oars-cd/oars/internal/manifests/render/job"
	"github.com/oars-cd/oars/internal/testbed/webbed"
)

func TestCheckAddress(t *testing.T) {
	for address, allowed := range map[string]bool{
		"127.0.0.1:80": true, "192.0.2.1:443": true, "169.254.1.1:80": false, "[::ffff:169.254.1.1]:80": false, "[fe80::1]:80": false,
	} {
		require.Equal(t, allowed, checkAddress(address) == nil, address)
	}
}

func TestOnlyAFileHasAVersion(t *testing.T) {
	require.NotEmpty(t, FileVersion(job.Answer{Data: []byte("a: <b>")}, nil))
	require.Empty(t, FileVersion(job.Answer{Data: []byte("\n<!DOCTYPE html>\n<meta name=nonce content=1>")}, nil))
	require.Empty(t, FileVersion(job.Answer{Missing: true}, nil))
}

func TestDownloadsTrustTheHostsAuthorities(t *testing.T) {
	server, authorities := webbed.ServeTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write([]byte(r.RemoteAddr)) }), nil)
	d := NewDownloader(flight.Options{MaxWait: -1, Now: time.Now, Logger: slog.New(slog.DiscardHandler)}, nil)
	defer d.Close()
	answer, err := d.Get(t.Context(), server.URL, authorities, time.Time{})
	require.NoError(t, err)
	require.Contains(t, string(answer.Data), "127.0.0.1:")
	again, err := d.Get(t.Context(), server.URL+"/other", authorities, time.Time{})
	require.NoError(t, err)
	require.Equal(t, answer.Data, again.Data, "the connection is used again")

	_, err = d.Get(t.Context(), server.URL, map[string]string{"other.example": authorities["127.0.0.1"]}, time.Time{})
	require.ErrorContains(t, err, "unknown authority")
}
