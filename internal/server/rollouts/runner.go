package rollouts

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/events"
	"github.com/oars-cd/oars/internal/reconcile/rollout"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/queue"
)

const (
	writeLimit = 30 * time.Second
	listLimit  = 5 * time.Minute
	retryAfter = time.Second
	// lagGrace is how long a member may take to hear of a commit by itself. A webhook refreshes Applications
	// one by one, and a trigger ahead of it would cost each a second task.
	lagGrace = time.Second
)

// runner keeps the status of one policy.
type runner struct {
	*term
	rules   atomic.Pointer[rollout.Rules]
	changed wake.Signal
	stop    context.CancelFunc
	// stalled says that the last round found the rollout unattended, or could not write its status.
	stalled atomic.Bool
	// movedAt is when the number of updated Applications last changed.
	movedAt atomic.Pointer[time.Time]

	targets targets
	lagging reminders
}

// pace is the least time between two rounds. Each reads and writes all of a policy's Applications, so a
// larger policy has fewer, and takes no larger a share of a core.
func pace(members int) time.Duration {
	return max(100*time.Millisecond, time.Duration(members)*time.Millisecond)
}

func (r *runner) run(ctx context.Context) {
	for {
		again, wait := time.Now(), 100*time.Millisecond
		if r.Fleet.Fresh() == nil {
			rules := r.rules.Load()
			members := slices.DeleteFunc(r.Fleet.Members(), func(m *rollout.Member) bool { return !rules.Selects(m) })
			again, wait = r.round(ctx, rules, members), pace(len(members))
		}
		if !wake.Sleep(ctx, wait, nil) || !r.changed.Await(ctx, again) {
			return
		}
	}
}

// round writes the next status, and returns when another round is due though nothing changes.
func (r *runner) round(ctx context.Context, rules *rollout.Rules, members []*rollout.Member) time.Time {
	seen := rollout.Observation{Members: members, Policies: r.policies()}
	if rules.Invalid == nil {
		seen.Targets = r.targets.update(ctx, r.Controller, rules, members)
	}
	seen.Now = time.Now()
	status, again := rules.Next(seen)
	err := r.write(ctx, rules, status)
	refused := err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err)
	r.stalled.Store(refused || rules.Unattended(status, members))
	if err == nil && status.Updated != rules.Policy.Status.Updated {
		r.movedAt.Store(&seen.Now)
	}
	if refused {
		r.Logger.Error("a rollout stands still, since its status cannot be written", "policy", rules.Name, "error", err)
	}
	if err != nil {
		return time.Now().Add(retryAfter)
	}
	if rules.Invalid != nil {
		return time.Time{}
	}

	awaited := map[string]bool{}
	for _, entry := range status.Applications {
		awaited[entry.Name] = entry.State != rollout.Unchanged
	}
	lags := func(m *rollout.Member) (string, bool) {
		name := rules.NameOf(m)
		return "the change", (seen.Targets[name] == "" || m.Compared != seen.Targets[name]) && (awaited[name] || m.Error == "")
	}
	remindAt := r.lagging.send(time.Now(), members, lags, func(id string) {
		r.trigger(queue.Trigger{App: id, Reason: reason.Commit, Lane: queue.Refresh, Detail: rollout.Kind + " " + rules.Name})
	})
	return earliest(again, remindAt, r.targets.expireIf(!remindAt.IsZero()))
}

func (r *runner) write(ctx context.Context, rules *rollout.Rules, status rollout.Status) error {
	p := rules.Policy
	if api.Same(p.Status, status) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeLimit)
	defer cancel()
	if err := r.Policies.WriteStatus(ctx, p, status); err != nil {
		return err
	}
	if kind, why, message := announcement(p.Status, status); why != "" {
		r.Logger.Info("a rollout moved on", "policy", rules.Name, "phase", status.Phase, "message", message)
		r.Events.About(corev1.ObjectReference{APIVersion: rollout.GroupVersion.String(), Kind: rollout.Kind,
			Namespace: p.Namespace, Name: p.Name, UID: p.UID}, kind, why, message)
	}
	return nil
}

// announcement returns the Event for a change of status. Its reason is empty if none is due.
func announcement(old, next rollout.Status) (kind string, _ events.Reason, message string) {
	moved := old.Phase != next.Phase || old.Stage != next.Stage
	switch {
	case next.Phase == rollout.Halted && old.Halt != next.Halt:
		return corev1.EventTypeWarning, events.RolloutHalted, next.Message
	case next.Phase == rollout.Invalid && old.Message != next.Message:
		return corev1.EventTypeWarning, events.RolloutInvalid, next.Message
	case len(next.Problems) > 0 && len(old.Problems) == 0:
		return corev1.EventTypeWarning, events.RolloutInvalid, next.Problems[0]
	case moved && next.Underway():
		return corev1.EventTypeNormal, events.RolloutProgressed, next.Message
	case moved && next.Phase == rollout.Complete && old.Phase != "":
		return corev1.EventTypeNormal, events.RolloutCompleted, next.Message
	}
	return "", "", ""
}
