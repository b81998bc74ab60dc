package watch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// Decoder turns the JSON of an event's object into what the watcher delivers. It may keep the bytes.
type Decoder func(event kwatch.EventType, object []byte) (runtime.Object, error)

// Stream begins a watch in JSON. client-go's own reads each event seven times, which at thousands of
// Applications is most of a scheduler's work.
func Stream(ctx context.Context, request *rest.Request, decode Decoder) (kwatch.Interface, error) {
	body, err := request.Stream(ctx)
	if err != nil {
		return nil, err
	}
	return &events{body: body, json: jsontext.NewDecoder(body, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), decode: decode}, nil
}

// events is a watch.Interface, and also a source, which needs no goroutine.
type events struct {
	body   io.Closer
	json   *jsontext.Decoder
	decode Decoder

	mu      sync.Mutex
	watcher *kwatch.StreamWatcher // nil until someone asks for the channel
}

func decodingErrors() kwatch.Reporter {
	return apierrors.NewClientErrorReporter(http.StatusInternalServerError, "GET", "ClientWatchDecoding")
}

func (e *events) ResultChan() <-chan kwatch.Event {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.watcher == nil {
		e.watcher = kwatch.NewStreamWatcher(e, decodingErrors())
	}
	return e.watcher.ResultChan()
}

func (e *events) Stop() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.watcher != nil {
		e.watcher.Stop()
	}
	e.Close()
}

func (e *events) next() (kwatch.Event, bool) {
	// Waiting here, and not deep in the decoder, lets the stack of a quiet watch stay small.
	e.json.PeekKind()
	kind, object, err := e.Decode()
	if err != nil {
		return kwatch.Event{Type: kwatch.Error, Object: decodingErrors().AsObject(err)}, !errors.Is(err, io.EOF)
	}
	return kwatch.Event{Type: kind, Object: object}, true
}

func (e *events) Close() { _ = e.body.Close() }

func (e *events) Decode() (kwatch.EventType, runtime.Object, error) {
	// A field of type string would have each watch's decoder keep a 4 KiB cache of strings.
	var event struct {
		Type   jsontext.Value `json:"type"`
		Object jsontext.Value `json:"object"`
	}
	if err := json.UnmarshalDecode(e.json, &event); err != nil {
		if errors.As(err, new(*jsontext.SyntacticError)) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return "", nil, err
		}
		// A broken connection has lost nothing: the next watch resumes from the last event.
		return "", nil, io.EOF
	}
	var kind kwatch.EventType
	if err := json.Unmarshal(event.Type, &kind); err != nil {
		return "", nil, fmt.Errorf("reading the type of an event: %w", err)
	}
	if kind == kwatch.Error {
		status := new(metav1.Status)
		return kind, status, json.Unmarshal(event.Object, status)
	}
	object, err := e.decode(kind, event.Object)
	return kind, object, err
}
