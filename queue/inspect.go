package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// Depth counts Applications. Each is in at most one of the counts.
type Depth struct {
	// Runnable has an entry for every lane.
	Runnable map[Lane]int `json:"runnable"`
	Running  int          `json:"running"`
	// Parked Applications wait for a timer: a delayed trigger, a back-off or a quarantine.
	Parked int `json:"parked"`
	// Backlog counts the renders that parked Applications wait for, and that more workers would do sooner.
	Backlog int `json:"backlog,omitempty"`
	// OldestWait is the longest time for which an Application has been runnable.
	OldestWait time.Duration `json:"oldestWait"`
}

// Total is runnable plus running plus the backlog: the number to scale workers on.
func (d Depth) Total() int {
	total := d.Running + d.Backlog
	for _, n := range d.Runnable {
		total += n
	}
	return total
}

// Depth reads the counts, in one round trip whose cost does not grow with them.
func (q *Queue) Depth(ctx context.Context) (Depth, error) {
	ctx, cancel := context.WithTimeout(ctx, q.periods.timeout)
	defer cancel()
	pipe := q.client.TxPipeline()
	now, running, parked := pipe.Time(ctx), pipe.ZCard(ctx, leasesKey), pipe.ZCard(ctx, timersKey)
	backlog := pipe.ZCount(ctx, backlogKey, backlogScore(0), "+inf")
	counts, heads := map[Lane]*redis.IntCmd{}, map[Lane]*redis.ZSliceCmd{}
	for _, lane := range Lanes() {
		counts[lane], heads[lane] = pipe.ZCard(ctx, runnableKey(lane)), pipe.ZRangeWithScores(ctx, runnableKey(lane), 0, 0)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return Depth{}, fmt.Errorf("reading the queue's depth: %w", err)
	}
	depth := Depth{Runnable: map[Lane]int{}, Running: int(running.Val()), Parked: int(parked.Val()), Backlog: int(backlog.Val())}
	for lane, count := range counts {
		depth.Runnable[lane] = int(count.Val())
		for _, head := range heads[lane].Val() {
			depth.OldestWait = max(depth.OldestWait, now.Val().Sub(time.UnixMilli(int64(head.Score))))
		}
	}
	return depth, nil
}

// State is where an Application stands in the queue.
type State string

// The states. An Application that the queue does not know is idle.
const (
	StateIdle        State = "idle"
	StateRunnable    State = "runnable"
	StateRunning     State = "running"
	StateParked      State = "parked"
	StateQuarantined State = "quarantined"
)

// Outcome is how a task ended.
type Outcome string

// The outcomes, which also label oars_queue_tasks_total.
const (
	OutcomeDone     Outcome = "done"
	OutcomeParked   Outcome = "parked"   // it succeeded and set Next
	OutcomeFailed   Outcome = "failed"   // it returned an error or panicked
	OutcomeStalled  Outcome = "stalled"  // a step overran
	OutcomeReleased Outcome = "released" // it was interrupted by a drain or a cancellation
	OutcomeLost     Outcome = "lost"     // its lease was lost
)

// Record is what the queue knows of an Application.
type Record struct {
	App   string `json:"app"`
	State State  `json:"state"`
	// Lane and Since are set while it is runnable or running, Owner while it is running.
	Lane  Lane      `json:"lane,omitempty"`
	Since time.Time `json:"since,omitzero"`
	Owner string    `json:"owner,omitempty"`
	// Causes are for the next task, and Taken those of the running one.
	Causes []Cause `json:"causes,omitempty"`
	Taken  []Cause `json:"taken,omitempty"`
	// WaitingFor is the last task's Next.For, and NextRun the earliest timer.
	WaitingFor string    `json:"waitingFor,omitempty"`
	NextRun    time.Time `json:"nextRun,omitzero"`
	Failures   int       `json:"failures,omitempty"`
	Crashes    int       `json:"crashes,omitempty"`
	// Last is the last task that was heard to end, if any.
	Last *Run `json:"last,omitempty"`
}

// Run describes a task that has ended.
type Run struct {
	Worker  string        `json:"worker"`
	Lane    Lane          `json:"lane"`
	Causes  []Cause       `json:"causes"`
	Started time.Time     `json:"started"`
	Waited  time.Duration `json:"waited"`
	Took    time.Duration `json:"took"`
	Steps   []StepTime    `json:"steps,omitempty"`
	Outcome Outcome       `json:"outcome"`
	Error   string        `json:"error,omitempty"`
}

// StepTime is the time that a task spent in all steps of one name.
type StepTime struct {
	Name string        `json:"name"`
	Took time.Duration `json:"took"`
}

// storedRecord is the part that Go reads of the record described in lua/record.lua.
type storedRecord struct {
	Causes     storedCauses `json:"causes"`
	Taken      storedCauses `json:"taken"`
	Token      string       `json:"token"`
	Ticket     string       `json:"ticket"`
	Worker     string       `json:"worker"`
	Lane       Lane         `json:"lane"`
	Since      int64        `json:"since"`
	Timer      int64        `json:"timer"`
	Quarantine int64        `json:"quarantine"`
	Waiting    string       `json:"waiting"`
	Failures   int          `json:"failures"`
	Crashes    int          `json:"crashes"`
	Last       string       `json:"last"`
}

type storedCauses map[Reason]struct {
	Detail string `json:"detail"`
	At     int64  `json:"at,string"` // microseconds
	Traces string `json:"traces"`
}

func (stored storedCauses) list() []Cause {
	var causes []Cause
	for reason, c := range stored {
		causes = append(causes, Cause{Reason: reason, Detail: c.Detail, At: time.UnixMicro(c.At)})
	}
	slices.SortFunc(causes, func(a, b Cause) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Reason, b.Reason)) })
	return causes
}

// Inspect reads an Application's record.
func (q *Queue) Inspect(ctx context.Context, app string) (Record, error) {
	ctx, cancel := context.WithTimeout(ctx, q.periods.timeout)
	defer cancel()
	text, err := q.client.Get(ctx, recordKey(app)).Bytes()
	if errors.Is(err, redis.Nil) {
		return Record{App: app, State: StateIdle}, nil
	}
	if err != nil {
		return Record{}, fmt.Errorf("reading the queue's record of %s: %w", app, err)
	}
	var stored storedRecord
	if err := json.Unmarshal(text, &stored); err != nil {
		return Record{}, fmt.Errorf("the queue's record of %s is damaged, and its next trigger will replace it: %w", app, err)
	}
	return stored.public(app), nil
}

// Parked returns the records of the parked Applications that are due first.
func (q *Queue) Parked(ctx context.Context, limit int) ([]Record, error) {
	return q.firstRecords(ctx, timersKey, limit)
}

// Quarantined names the Applications that are in quarantine, up to a limit.
func (q *Queue) Quarantined(ctx context.Context, limit int) (apps []string, _ error) {
	records, err := q.firstRecords(ctx, quarantinedKey, limit)
	for _, r := range records {
		if r.State == StateQuarantined {
			apps = append(apps, r.App)
		}
	}
	return apps, err
}

func (q *Queue) firstRecords(ctx context.Context, index string, limit int) ([]Record, error) {
	ctx, cancel := context.WithTimeout(ctx, q.periods.timeout)
	defer cancel()
	apps, err := q.client.ZRange(ctx, index, 0, int64(limit-1)).Result()
	if err != nil {
		return nil, fmt.Errorf("listing the Applications in %s: %w", index, err)
	}
	records := make([]Record, len(apps))
	for i, app := range apps {
		if records[i], err = q.Inspect(ctx, app); err != nil {
			return nil, err
		}
	}
	return records, nil
}

func (s storedRecord) public(app string) Record {
	r := Record{
		App: app, State: StateIdle, Causes: s.Causes.list(), Taken: s.Taken.list(),
		WaitingFor: s.Waiting, Failures: s.Failures, Crashes: s.Crashes,
	}
	switch {
	case s.Token != "":
		r.State, r.Lane, r.Since, r.Owner = StateRunning, s.Lane, time.UnixMilli(s.Since), s.Worker
	case s.Ticket != "":
		r.State, r.Lane, r.Since = StateRunnable, s.Lane, time.UnixMilli(s.Since)
	case s.Timer != 0 && s.Quarantine != 0:
		r.State, r.NextRun = StateQuarantined, time.UnixMilli(s.Timer)
	case s.Timer != 0:
		r.State, r.NextRun = StateParked, time.UnixMilli(s.Timer)
	}
	if json.Unmarshal([]byte(s.Last), &r.Last) != nil {
		r.Last = nil
	}
	return r
}

// WorkerInfo is what a Server last said of itself.
type WorkerInfo struct {
	Name          string    `json:"name"`
	Started       time.Time `json:"started"`
	Slots         int       `json:"slots"`
	ReservedSlots int       `json:"reservedSlots"`
	// Running names the Applications in hand.
	Running []string `json:"running,omitempty"`
	// Tasks, Failed and Busy add up the tasks that have ended since Started.
	Tasks  int64         `json:"tasks"`
	Failed int64         `json:"failed"`
	Busy   time.Duration `json:"busy"`
	// Unready says why it takes no tasks, if it takes none.
	Unready string `json:"unready,omitempty"`
}

// Workers lists, by name, the servers heard from within about a lease.
func (q *Queue) Workers(ctx context.Context) ([]WorkerInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, q.periods.timeout)
	defer cancel()
	pipe := q.client.Pipeline()
	now, listed, expiries := pipe.Time(ctx), pipe.HGetAll(ctx, workersKey), pipe.ZRangeWithScores(ctx, presentKey, 0, -1)
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("listing workers: %w", err)
	}
	// A full Redis refuses the heartbeats, and also the sweep that would remove these.
	texts := listed.Val()
	for _, expiry := range expiries.Val() {
		if int64(expiry.Score) < now.Val().UnixMilli() {
			delete(texts, fmt.Sprint(expiry.Member))
		}
	}
	workers := make([]WorkerInfo, 0, len(texts))
	for _, text := range texts {
		var w WorkerInfo
		if json.Unmarshal([]byte(text), &w) == nil { // Its next heartbeat mends a damaged entry.
			workers = append(workers, w)
		}
	}
	slices.SortFunc(workers, func(a, b WorkerInfo) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.Started.Compare(b.Started)) })
	return workers, nil
}
