package queue

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/wake"
)

const (
	maxMemo  = 4096
	maxError = 2048
)

// verdict is what a task's end says about its causes.
type verdict string

const (
	verdictDone   verdict = "done"   // dealt with
	verdictKept   verdict = "kept"   // put off
	verdictFailed verdict = "failed" // to be retried with back-off
	verdictNone   verdict = "none"   // interrupted: to be run again at once
)

// ending is a task's end, judged.
type ending struct {
	outcome Outcome
	verdict verdict
	err     error
	// result is the handler's, or nil if it does not count.
	result *Result
}

type finishRequest struct {
	App     string            `json:"app"`
	Token   string            `json:"token"`
	Verdict verdict           `json:"verdict"`
	BackOff int64             `json:"backOff,omitempty"`
	Next    *wireNext         `json:"next,omitempty"`
	Seen    map[string]string `json:"seen,omitempty"`
	Memo    *string           `json:"memo,omitempty"`
	Forget  bool              `json:"forget,omitempty"`
	Last    string            `json:"last,omitempty"`
}

type wireNext struct {
	After  int64  `json:"after"`
	Lane   Lane   `json:"lane"`
	Reason Reason `json:"reason,omitempty"`
	For    string `json:"waiting,omitempty"`
	Trace  string `json:"trace,omitempty"`
}

// execute runs a claimed task and gives the lease back. The fence is closed before it does.
func (s *Server) execute(work context.Context, task *Task, waited time.Duration) ending {
	l, lane, failures := task.lease, task.Lane, task.Failures // The handler may change the task.
	run := Run{Worker: s.opts.Name, Lane: lane, Causes: slices.Clone(task.Causes), Started: time.Now(), Waited: waited}
	s.queue.metrics.wait.WithLabelValues(string(lane)).Observe(waited.Seconds())
	l.trace = s.queue.tracer.StartTask(l.app, run, task.traceContexts)

	result := s.await(task)
	steps, cause := l.close()
	end := judge(result, cause)
	run.Took, run.Steps, run.Outcome = time.Since(run.Started), steps, end.outcome
	if end.err != nil {
		run.Error = clip(redact.URLs(end.err.Error()), maxError)
		end.err = errors.New(run.Error) // asynq cannot archive a ticket whose error is not UTF-8.
		s.log.Warn("Task did not succeed", "app", l.app, "outcome", end.outcome, "error", run.Error)
	}
	s.recordEnd(l, run, end.verdict)

	request := end.request(l.app, l.token, run)
	if traceContext := l.trace.End(run); request.Next != nil {
		request.Next.Trace = traceContext
	}
	if end.verdict == verdictFailed {
		request.BackOff = milliseconds(jitter(s.queue.periods.backOff(failures + 1)))
	}
	s.finish(work, request)
	return end
}

// await runs the handler until it returns, or until shortly after its context has ended.
func (s *Server) await(task *Task) Result {
	l := task.lease
	if l.fence() != nil {
		return Result{}
	}
	var result Result
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		result = Result{Err: errors.New("the handler ended its goroutine without returning")}
		defer func() {
			if value := recover(); value != nil {
				s.log.Error("Task panicked", "app", l.app, "panic", value, "stack", string(debug.Stack()))
				result = Result{Err: fmt.Errorf("panic: %v", value)}
			}
		}()
		result = s.handler(l.ctx, task)
	}()

	select {
	case <-returned:
	case <-l.ctx.Done():
	}
	if l.fence() == nil {
		return result
	}
	select {
	case <-returned:
	case <-time.After(s.queue.periods.linger):
		s.watchdog.abandon(l.position(), returned)
	}
	return Result{}
}

// judge decides what a task's end means, given why its fence closed.
func judge(result Result, cause error) ending {
	if _, ok := errors.AsType[Stall](cause); ok {
		return ending{outcome: OutcomeStalled, verdict: verdictFailed, err: cause}
	}
	if errors.Is(cause, ErrLeaseLost) {
		return ending{outcome: OutcomeLost, verdict: verdictNone, err: cause}
	}
	if !errors.Is(cause, ErrFinished) {
		return ending{outcome: OutcomeReleased, verdict: verdictNone, err: cause}
	}
	if err := result.validate(); err != nil {
		return ending{outcome: OutcomeFailed, verdict: verdictFailed, err: errors.Join(result.Err, err)}
	}
	switch {
	case result.Err != nil:
		return ending{outcome: OutcomeFailed, verdict: verdictFailed, err: result.Err, result: &result}
	case result.Next == nil || result.Forget:
		return ending{outcome: OutcomeDone, verdict: verdictDone, result: &result}
	case result.Next.Keep:
		return ending{outcome: OutcomeParked, verdict: verdictKept, result: &result}
	}
	return ending{outcome: OutcomeParked, verdict: verdictDone, result: &result}
}

func (r Result) validate() error {
	if len(r.Memo) > maxMemo {
		return fmt.Errorf("the task's memo has %d bytes, and the limit is %d", len(r.Memo), maxMemo)
	}
	if r.Next != nil {
		if _, err := r.Next.Lane.orDefault(); err != nil {
			return fmt.Errorf("scheduling the next task: %w", err)
		}
	}
	return nil
}

func (e ending) request(app, token string, run Run) finishRequest {
	last, _ := json.Marshal(run) // Only a time beyond the year 9999 fails, and leaves it out.
	request := finishRequest{App: app, Token: token, Verdict: e.verdict, Last: string(last)}
	if e.result == nil {
		return request
	}
	request.Memo = new(base64.StdEncoding.EncodeToString([]byte(e.result.Memo)))
	if e.verdict != verdictFailed {
		request.Seen, request.Forget = e.result.Seen, e.result.Forget
	}
	if next := e.result.Next; next != nil {
		lane, _ := next.Lane.orDefault() // judge has checked it.
		request.Next = &wireNext{
			After: milliseconds(next.After), Lane: lane,
			Reason: Reason(clip(string(next.Reason), maxReason)), For: clip(next.For, maxDetail),
		}
	}
	return request
}

// recordEnd counts an ended task and forgets its lease.
func (s *Server) recordEnd(l *lease, run Run, v verdict) {
	s.queue.metrics.tasks.WithLabelValues(string(run.Lane), string(run.Outcome)).Inc()
	s.queue.metrics.run.WithLabelValues(string(run.Lane)).Observe(run.Took.Seconds())
	if s.streak.record(v, time.Now()) {
		s.dequeue.pause(s.queue.periods.brief)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.leases, l.token)
	s.info.Tasks++
	s.info.Busy += run.Took
	if v == verdictFailed {
		s.info.Failed++
	}
}

// finish reports a task's end, and tries again until ctx ends or a grace period has passed. It is
// worth it even after the lease has expired: it tells the queue that the worker did not crash.
func (s *Server) finish(ctx context.Context, request finishRequest) {
	q := s.queue
	for giveUp := time.Now().Add(q.periods.grace); ; {
		err := q.call(context.WithoutCancel(ctx), q.client, q.scripts.finish, request, nil)
		if err == nil {
			return
		}
		if time.Now().After(giveUp) || !wake.Sleep(ctx, q.periods.retry, nil) {
			s.log.Warn("Could not release an Application; its lease will expire", "app", request.App, "error", err)
			return
		}
	}
}
