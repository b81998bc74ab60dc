package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/apply"
	"github.com/oars-cd/oars/internal/reconcile/autosync"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/reconcile/hold"
	"github.com/oars-cd/oars/internal/reconcile/operation"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/queue"
	"github.com/oars-cd/oars/statecache"
)

// attempt is an operation's pinned version, ready for a step.
type attempt struct {
	*evaluate.Evaluation
	operation.Attempt
	holds []operation.Hold
	// spare holds what an automated prune must leave, with the reasons.
	spare map[api.Key]string
	// marked says that markGenerated has been through the comparison.
	marked bool
}

// prepare is the effect Evaluate.
func (t *task) prepare(ctx context.Context) (*attempt, error) {
	state, begins := t.state(), !t.writer.Stored.Status.OperationState.Active()
	if state.Operation.Sync == nil {
		return nil, failure.Invalid(api.InvalidSpecError, errors.New("operation.sync is missing, and sync is the only operation"))
	}
	if err := t.subject.Scope.PermitsOperation(t.app, state.Operation.Sync); err != nil {
		return nil, failure.Invalid(api.InvalidSpecError, err)
	}
	if state.SyncResult == nil {
		notBefore := t.askedAt
		if begins {
			notBefore = t.listingNeeded()
		}
		wanted, overrides := evaluate.Requested(t.app, state)
		version, err := t.evaluator.Resolve(ctx, t.subject, wanted, overrides, notBefore)
		if err != nil {
			return nil, err
		}
		state.SyncResult = version.Pin(t.app)
	}
	pinned := evaluate.Pinned(state)
	regenerate, err := evaluate.RegenerateOf(state)
	if err != nil {
		return nil, err
	}
	pinned.Regenerate = regenerate
	e, err := t.evaluator.Evaluate(ctx, t.subject, pinned)
	if err == nil {
		err = failure.FromComparison(ctx, e.Result)
	}
	if err != nil {
		return nil, err
	}

	a := &attempt{Evaluation: e}
	a.Unapproved = autosync.NeedsNewDecision(t.app, e.Result, t.opts.Holders.Govern(t.app))
	switch {
	case a.Unapproved:
	case begins && len(e.Result.Hooks) > 0 && t.awaitNextSecond(lastOperationStart(&t.writer.Stored.Status)):
		a.holds = []operation.Hold{{Reason: nextSecond, Brief: true}}
	case operation.PrunesUnattended(state):
		// The wait before an automated sync does not cover one that another controller began, a retry
		// at a newer commit, or a Redis that has lost the claims since.
		verdict, err := t.checkHandover(ctx, e, state.Operation)
		if a.spare = verdict.Spare; verdict.Hold {
			a.holds = []operation.Hold{{Reason: "waiting for " + verdict.Reason}}
		}
		return a, err
	}
	return a, nil
}

// checkSource is the effect CheckSource.
func (t *task) checkSource(ctx context.Context) (*operation.Source, error) {
	state, notBefore := t.state(), t.listingNeeded()
	chosen, ok := evaluate.Chosen(t.app, state)
	if !ok {
		return &operation.Source{}, nil
	}
	if due, _ := operation.RetryAt(state); !due.After(t.now()) {
		notBefore = later(notBefore, due)
	}
	latest, err := t.evaluator.Resolve(ctx, t.subject, evaluate.FromSpec(t.app), nil, notBefore)
	if err != nil {
		return nil, err
	}
	if latest.Equal(chosen) {
		return &operation.Source{}, nil
	}
	if hold.IsHeld(state.Operation) {
		if verdict, err := t.askHolders(ctx, hold.Question{Change: latest, Pending: true}); err != nil {
			return nil, err
		} else if verdict.Holds() {
			return &operation.Source{}, nil
		}
	}
	// The refresh that follows must compare with the newer commit, whatever caused this task.
	t.causes = append(t.causes, queue.Cause{Reason: reason.Commit, At: t.askedAt})
	return t.supersededBy(ctx, latest.Describe(chosen))
}

func (t *task) supersededBy(ctx context.Context, what string) (*operation.Source, error) {
	newer := &operation.Source{Newer: what}
	if operation.InAttempt(t.state()) {
		slice, err := t.evaluator.Load(ctx, t.subject, nil)
		if err != nil {
			return nil, err
		}
		newer.HookRunning = t.subject.HookRunning(slice.Live)
	}
	return newer, nil
}

// stopHooks is the effect StopHooks. The hooks that the state lists can be stopped with no source, so
// one that is down cannot hold up a termination.
func (t *task) stopHooks(ctx context.Context) (*operation.WaveResult, error) {
	e, err := t.evaluator.Evaluate(ctx, t.subject, evaluate.Pinned(t.state()))
	if err != nil {
		if err := t.evaluator.Discover(ctx, t.subject); err != nil {
			return nil, err
		}
		e = &evaluate.Evaluation{Live: new(statecache.Slice)}
	}
	return t.runWave(ctx, &attempt{Evaluation: e})
}

// runWave is the effect RunWave. For a state that is Terminating, the step stops hooks instead.
func (t *task) runWave(ctx context.Context, a *attempt) (*operation.WaveResult, error) {
	state, server := t.state(), t.subject.Cluster.Server
	// Terminating only stops hooks, which is what one pauses in order to do.
	obeyPause := state.Phase != api.PhaseTerminating
	stepCtx, err := t.writing(ctx, obeyPause)
	if err != nil {
		return nil, err
	}
	objects := 0
	if a.Result != nil {
		objects = len(a.Result.Items)
	}
	if state.Phase == api.PhaseRunning && a.Result != nil {
		if err := t.markGenerated(ctx, &state.Operation, a); err != nil {
			return nil, err
		}
	}
	t.step("apply", server, objects)
	outcome, err := t.opts.Applier.Step(stepCtx, apply.Sync{
		Target: t.evaluator.Target(t.subject), State: state, Comparison: a.Result, SelfHeal: operation.IsSelfHeal(state.Operation), Spare: a.spare,
		Retried: t.claim.Failures+t.claim.Crashes > 0,
	})
	if err != nil && obeyPause && t.pausedNow() != nil {
		err = failure.ErrConflict // The next task finds the pause, and says so.
	}
	if err := errors.Join(err, t.recordWrites(ctx, a.Live, outcome.Written)); err != nil {
		return nil, fmt.Errorf("syncing to cluster %s: %w", server, err)
	}
	t.recordHolds(outcome.Holds)
	if sync := &t.app.Status.Sync; sync.Status == api.Synced && len(outcome.Written) > 0 && hold.IsHeld(state.Operation) {
		sync.Status = api.OutOfSync // It was compared with the version that this step has left.
	}
	maps.Copy(t.seen, statecache.Seen(outcome.Written))
	t.subject.Discovery = cmp.Or(outcome.Discovery, t.subject.Discovery)
	if outcome.WaveEnded {
		t.memo.WaveEnded, t.endedWave = t.now(), true
	}
	return waveResult(outcome, a.Live.Borrowed), nil
}

// waveResult gives a step's outcome to the state machine. mirrored says that a change will cause a trigger.
func waveResult(outcome apply.Outcome, mirrored bool) *operation.WaveResult {
	wave := &operation.WaveResult{Phase: outcome.Phase, Message: outcome.Message, Resources: outcome.Resources, Applied: outcome.WaveEnded}
	switch {
	case outcome.Again:
		wave.RecheckAfter = outcome.After
	case mirrored:
		wave.RecheckAfter = stepEvery
	default:
		wave.RecheckAfter = stepEveryUnmirrored
	}
	return wave
}

// releaseLeftoverHooks frees the hooks of an attempt that ended while they could not be reached.
func (t *task) releaseLeftoverHooks(ctx context.Context, slice *statecache.Slice) {
	if !operation.InAttempt(t.state()) {
		t.releaseHooks(ctx, nil, slice)
	}
}

// releaseHooks is the effect ReleaseHooks. What it cannot do is left to a later refresh.
func (t *task) releaseHooks(ctx context.Context, results []api.ResourceResult, slice *statecache.Slice) {
	if t.locate(ctx) != nil || t.subject.Cluster.Trouble() != nil || t.evaluator.Discover(ctx, t.subject) != nil {
		return
	}
	releaseCtx, err := t.writing(ctx, false)
	if err != nil {
		return // With no account to sync as, no hook was started.
	}
	written, err := t.opts.Applier.ReleaseHooks(releaseCtx, t.evaluator.Target(t.subject), results, slice.Live)
	if err := errors.Join(err, t.recordWrites(ctx, slice, written)); err != nil {
		t.log.Warn("a hook keeps its finalizer for now", "error", err)
		t.next.recheck("another try at releasing a hook")
	}
}

// recordWrites takes the API server's replies into the live state, here and for later tasks.
func (t *task) recordWrites(ctx context.Context, slice *statecache.Slice, written map[api.Key]*unstructured.Unstructured) error {
	if slice.Live.Objects == nil {
		slice.Live.Objects = map[api.Key]*unstructured.Unstructured{}
	}
	for key, obj := range written {
		if obj == nil {
			delete(slice.Live.Objects, key)
		} else {
			slice.Live.Objects[key] = obj
		}
	}
	if err := t.opts.State.Wrote(ctx, t.subject.Cluster.Server, t.claim.App, written); err != nil {
		return fmt.Errorf("recording what was applied: %w", err)
	}
	return nil
}
