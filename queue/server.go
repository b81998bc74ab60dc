package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hibiken/asynq"

	"github.com/oars-cd/oars/internal/wake"
)

// ServerOptions configures a Server.
type ServerOptions struct {
	// Name is shown to operators. It defaults to the host's name, and need not be unique.
	Name string
	// Slots is how many tasks of any lane run at once; the default is 8. ReservedSlots are further
	// slots that only Sync may use.
	Slots, ReservedSlots int
	// Drain is how long running tasks may go on once Run's context has ended. The default is a lease.
	Drain time.Duration
	// OnStall, if set, is called for each stall, in a goroutine of its own.
	OnStall func(Stall)
}

const defaultSlots = 8

// Server runs tasks. Its process must also run Queue.Maintain.
type Server struct {
	queue    *Queue
	opts     ServerOptions
	handler  Handler
	id       string
	log      *slog.Logger
	dequeue  *dequeueHook
	watchdog *watchdog
	streak   *failureStreak
	beatNow  wake.Signal
	used     atomic.Bool
	// inFlight is read-locked by every task, so that Run can wait for those that asynq has given up on.
	inFlight sync.RWMutex

	mu      sync.Mutex
	leases  map[string]*lease // by token
	info    WorkerInfo
	unready error
}

var errNotStarted = errors.New("the worker has not started")

// NewServer returns a Server that hands tasks to handler. It does no I/O.
func (q *Queue) NewServer(opts ServerOptions, handler Handler) *Server {
	if opts.Name == "" {
		opts.Name, _ = os.Hostname() // A nameless worker works all the same.
	}
	if opts.Slots <= 0 {
		opts.Slots = defaultSlots
	}
	opts.ReservedSlots = max(opts.ReservedSlots, 0)
	if opts.Drain <= 0 {
		opts.Drain = q.periods.lease
	}
	s := &Server{
		queue: q, opts: opts, handler: handler, id: rand.Text(), log: q.log,
		dequeue: newDequeueHook(opts.Slots, opts.ReservedSlots, q.periods), streak: newFailureStreak(q.periods), beatNow: wake.New(),
		leases: map[string]*lease{}, unready: errNotStarted,
		info: WorkerInfo{Name: opts.Name, Started: time.Now(), Slots: opts.Slots, ReservedSlots: opts.ReservedSlots},
	}
	s.watchdog = newWatchdog(q, opts.OnStall)
	return s
}

// Ready returns nil while the server takes tasks: it is running and not draining, and the queue
// is ready.
func (s *Server) Ready() error {
	if err := s.queue.Ready(); err != nil {
		return err
	}
	return s.whyUnready()
}

func (s *Server) whyUnready() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unready
}

func (s *Server) setUnready(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unready = err
}

// Alive returns an error if only a restart will help: a handler has ignored the end of its context
// for half a minute, or the dispatch loop has left work lying for as long. A server that is busy,
// idle, without Redis or just woken from a freeze is alive.
func (s *Server) Alive() error { return s.watchdog.verdict() }

// Run serves until ctx ends, waiting for Redis whenever it is away. It then takes no more tasks,
// gives the running ones Drain to finish, releases the rest to other workers and returns nil. It
// can be called once.
func (s *Server) Run(ctx context.Context) error {
	if s.used.Swap(true) {
		return errors.New("this queue server has been run already")
	}
	defer s.queue.wakeups.listen(s.handleWakeup)()
	// Tasks and their renewals outlive ctx.
	work, endWork := context.WithCancelCause(context.WithoutCancel(ctx))
	defer endWork(ErrDrained)
	contact := make(chan struct{})
	defer s.startHeartbeat(context.WithoutCancel(ctx), sync.OnceFunc(func() { close(contact) }))()

	// Started without Redis, asynq would leak a connection for each attempt to subscribe.
	select {
	case <-contact:
	case <-ctx.Done():
		return nil
	}
	client := s.queue.connect()
	defer func() { _ = client.Close() }()
	client.AddHook(s.dequeue)
	client.AddHook(archiveHook{})
	dispatcher := asynq.NewServerFromRedisClient(client, s.asynqConfig())
	err := dispatcher.Start(asynq.HandlerFunc(func(ticketCtx context.Context, ticket *asynq.Task) error {
		return s.serveTicket(work, ticketCtx, ticket)
	}))
	if err != nil {
		return fmt.Errorf("starting asynq: %w", err)
	}
	s.setUnready(nil)
	s.beatNow.Raise()
	<-ctx.Done()

	s.setUnready(ErrDrained)
	s.dequeue.close()
	s.beatNow.Raise()
	defer time.AfterFunc(s.opts.Drain, func() { endWork(ErrDrained) }).Stop()
	dispatcher.Shutdown()
	s.inFlight.Lock()
	defer s.inFlight.Unlock()
	return nil
}

func (s *Server) handleWakeup(message string) {
	if message == wakeAll {
		s.beatNow.Raise()
		return
	}
	s.dequeue.wake(Lane(message))
}
