package queue

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// What the scripts publish, besides the name of a lane that is no longer empty. Messages are hints:
// heartbeats and sweeps make up for lost ones.
const (
	wakeTimer = "timer" // the earliest timer has moved closer
	wakeAll   = "all"   // a new generation, or a subscription that may have missed something
)

// wakeups shares one subscription, opened on first use, among the loops of a process.
type wakeups struct {
	client *redis.Client
	ping   time.Duration

	mu        sync.Mutex
	listeners map[*func(string)]struct{}
	stop      context.CancelFunc
}

func newWakeups(client *redis.Client, ping time.Duration) *wakeups {
	return &wakeups{client: client, ping: ping, listeners: map[*func(string)]struct{}{}}
}

// listen calls handle, which must not block, with each message until the returned function is called.
func (w *wakeups) listen(handle func(message string)) (stop func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listeners[&handle] = struct{}{}
	if w.stop == nil {
		var ctx context.Context
		ctx, w.stop = context.WithCancel(context.Background())
		go w.receive(ctx)
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.listeners, &handle)
	}
}

func (w *wakeups) receive(ctx context.Context) {
	subscription := w.client.Subscribe(ctx, wakeChannel)
	context.AfterFunc(ctx, func() { _ = subscription.Close() }) // This ends the loop.
	for event := range subscription.ChannelWithSubscriptions(redis.WithChannelHealthCheckInterval(w.ping)) {
		message := wakeAll
		if m, ok := event.(*redis.Message); ok {
			message = m.Payload
		}
		w.mu.Lock()
		for handle := range w.listeners {
			(*handle)(message)
		}
		w.mu.Unlock()
	}
}

func (w *wakeups) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stop != nil {
		w.stop()
	}
}
