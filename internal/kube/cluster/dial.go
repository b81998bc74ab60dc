package cluster

import (
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

// dialWait is the longest that a request waits for another's connection before it opens its own.
const dialWait = time.Second

// sharedDial holds back requests while an earlier one is getting a connection, which under HTTP/2 serves them
// all. Without it each request of a burst has a TLS handshake of its own, and all but one are thrown away.
type sharedDial struct {
	next http.RoundTripper
	// dialing is nil unless a request is getting a connection, and is closed when that is over.
	dialing atomic.Pointer[chan struct{}]
}

func (s *sharedDial) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, over := request.Context(), make(chan struct{})
	if s.dialing.CompareAndSwap(nil, &over) {
		end := sync.OnceFunc(func() { s.dialing.Store(nil); close(over) })
		defer end()
		trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { end() }}
		return s.next.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	}
	if other := s.dialing.Load(); other != nil {
		select {
		case <-*other:
		case <-ctx.Done():
		case <-time.After(dialWait):
		}
	}
	return s.next.RoundTrip(request)
}
