package queue

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"time"

	"github.com/hibiken/asynq"
)

type claimRequest struct {
	App    string `json:"app"`
	Ticket string `json:"ticket"`
	// Token names this attempt. It is the lease's epoch: random, so that no later claim has the
	// same one, even in a Redis that was rolled back.
	Token  string `json:"token"`
	ID     string `json:"id"`
	Worker string `json:"worker"`
}

type claimReply struct {
	header
	Claimed bool `json:"claimed"`
	// StepAside asks this worker to leave the lane to its peers for a moment.
	StepAside bool         `json:"stepAside"`
	Lane      Lane         `json:"lane"`
	Causes    storedCauses `json:"causes"`
	Memo      string       `json:"memo"`
	Failures  int          `json:"failures"`
	Crashes   int          `json:"crashes"`
	Waited    int64        `json:"waited"`
}

// serveTicket is asynq's handler. An error puts the ticket in the dashboard's archive, and has no
// other effect.
func (s *Server) serveTicket(work, ticketCtx context.Context, ticket *asynq.Task) error {
	s.inFlight.RLock()
	defer s.inFlight.RUnlock()
	id, _ := asynq.GetTaskID(ticketCtx)
	name, _ := asynq.GetQueueName(ticketCtx)
	lane, err := Lane(name).orDefault()
	defer s.dequeue.occupy(lane)()

	var payload struct {
		Application string `json:"application"`
	}
	if err != nil || id == "" || json.Unmarshal(ticket.Payload(), &payload) != nil || payload.Application == "" {
		return fmt.Errorf("not a ticket for an Application: %w", asynq.SkipRetry)
	}
	ctx, cancel := context.WithCancelCause(work)
	defer cancel(nil)
	defer context.AfterFunc(ticketCtx, func() { cancel(ErrCancelled) })()

	task, waited, err := s.claim(ctx, payload.Application, id, lane)
	if task == nil {
		return err
	}
	return s.execute(work, task, waited).err
}

// claim takes the lease on app. It returns no task if the ticket is out of date, or if the
// Application has been put back for later or for another worker.
func (s *Server) claim(ctx context.Context, app, ticket string, lane Lane) (*Task, time.Duration, error) {
	q := s.queue
	request := claimRequest{App: app, Ticket: ticket, Token: rand.Text(), ID: s.id, Worker: s.opts.Name}
	var answer claimReply
	sent := time.Now()
	if err := q.call(context.WithoutCancel(ctx), q.client, q.scripts.claim, request, &answer); err != nil {
		// Only the reply may have been lost.
		s.finish(ctx, finishRequest{App: app, Token: request.Token, Verdict: verdictNone})
		return nil, 0, fmt.Errorf("claiming %s: %w", app, err)
	}
	s.dequeue.hold(q.heldUntil())
	if answer.StepAside {
		s.dequeue.pauseLane(lane, q.periods.brief/2)
	}
	if !answer.Claimed {
		return nil, 0, nil
	}

	l := &lease{app: app, token: request.Token, generation: answer.Generation, periods: q.periods, redisTrouble: q.redisTrouble, report: s.watchdog.report}
	l.start(ctx, sent)
	s.mu.Lock()
	s.leases[l.token] = l
	s.mu.Unlock()

	memo, err := base64.StdEncoding.DecodeString(answer.Memo)
	if err != nil {
		memo = nil
	}
	task := &Task{
		App: app, Lane: answer.Lane, Causes: answer.Causes.list(), Memo: string(memo),
		Failures: answer.Failures, Crashes: answer.Crashes, lease: l, traceContexts: answer.Causes.traceContexts(),
	}
	return task, time.Duration(answer.Waited) * time.Millisecond, nil
}
