package queue

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oars-cd/oars/internal/wake"
)

type beatRequest struct {
	ID      string            `json:"id"`
	Info    string            `json:"info,omitempty"` // none on leaving
	Willing bool              `json:"willing"`
	Leases  map[string]string `json:"leases"` // token to Application
}

type beatReply struct {
	header
	Renewed map[string]bool `json:"renewed"` // by token
	Waiting map[Lane]bool   `json:"waiting"`
	Peers   int             `json:"peers"`
}

// startHeartbeat renews leases and runs the watchdog, and calls onContact after each success. The
// returned function stops it and takes the worker off the list.
func (s *Server) startHeartbeat(ctx context.Context, onContact func()) (stop func()) {
	// A pool of its own, so that a flood of other calls cannot cost a lease.
	client := s.queue.connect()
	beating, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.queue.heartbeats.Add(1)
		defer s.queue.heartbeats.Add(-1)
		s.heartbeat(beating, client, onContact)
	}()
	return func() {
		cancel()
		<-done
		if s.queue.redisTrouble() == nil {
			// If this fails, the entry expires.
			_ = s.queue.call(ctx, client, s.queue.scripts.beat, beatRequest{ID: s.id}, nil)
		}
		_ = client.Close()
	}
}

func (s *Server) heartbeat(ctx context.Context, client *redis.Client, onContact func()) {
	p := s.queue.periods
	var nextRound time.Time
	for {
		began := time.Now()
		err := s.beat(ctx, client)
		if ctx.Err() != nil {
			return
		}
		s.queue.noteContact(err)
		if !began.Before(nextRound) {
			nextRound = wake.Next(began, p.beat)
			passes, due := s.dequeue.progress()
			s.watchdog.round(passes, due && err == nil)
		}
		if err == nil {
			onContact()
			s.beatNow.Await(ctx, nextRound)
		} else {
			wake.Sleep(ctx, p.retry, nil)
		}
	}
}

func (s *Server) beat(ctx context.Context, client *redis.Client) error {
	request, leases := s.report()
	var answer beatReply
	sent := time.Now()
	if err := s.queue.call(ctx, client, s.queue.scripts.beat, request, &answer); err != nil {
		return err
	}
	for _, l := range leases {
		if answer.Renewed[l.token] && answer.Generation == l.generation {
			l.renewed(sent)
		} else {
			l.end(ErrLeaseLost)
		}
	}
	s.dequeue.hold(s.queue.heldUntil())
	for lane := range answer.Waiting {
		s.dequeue.wake(lane)
	}
	s.streak.setPeers(answer.Peers)
	return nil
}

// report returns the next heartbeat and the leases that it renews: those whose fence is open.
func (s *Server) report() (beatRequest, []*lease) {
	unready := s.whyUnready()
	request := beatRequest{ID: s.id, Willing: unready == nil, Leases: map[string]string{}}
	var leases []*lease

	s.mu.Lock()
	info := s.info
	for token, l := range s.leases {
		if l.fence() == nil {
			request.Leases[token] = l.app
			leases = append(leases, l)
			info.Running = append(info.Running, l.app)
		}
	}
	s.mu.Unlock()

	slices.Sort(info.Running)
	if unready != nil {
		info.Unready = unready.Error()
	}
	text, _ := json.Marshal(info) // Nothing in it can fail to encode.
	request.Info = string(text)
	return request, leases
}
