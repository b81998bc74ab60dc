package mirror

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/queue"
	"github.com/oars-cd/oars/statecache/internal/protocol"
)

const (
	// beatEvery is also the longest that a change which cannot matter waits to be written.
	beatEvery = time.Second
	// restFor lets a mirror that has nothing to write leave out every other heartbeat.
	restFor    = beatEvery * 3 / 2
	sweepEvery = time.Minute
	renewEvery = protocol.KeyTTL / 4
	// After a burst of writes, the next are spaced out, so that a rollout's changes share round trips.
	writeBurst = 25
	writeGap   = 100 * time.Millisecond
	// serveDelay is how long the triggers of a mirror that has begun to serve wait for some other task to take
	// them along. It is the default pause between waves, since a new cluster's Applications are mostly in a sync.
	serveDelay = 2 * time.Second
)

// writer is the one goroutine of a mirror that writes to Redis. It sends whatever has piled up
// since its last write, and waits for more only while changes keep coming.
type writer struct {
	*Mirror
	fence *fence // nil while the mirror cannot write
	stage stage
	// endHeadStart lets the process go on to the kinds that no Application targets.
	endHeadStart func()
	// asOf is when all that waited was last written.
	asOf      time.Time
	discovery string // the digest of what this epoch has published

	// previousDigests holds each Head.Watched of the mirror before, until the kinds in use are listed.
	previousDigests map[string]uint64

	claimAt, claimed time.Time
	claimPause       time.Duration
	triggerAt        time.Time
	ticked           time.Time
	swept, renewed   time.Time
	noisy            []Noise // as the metrics show them
}

func (w *writer) run(ctx context.Context) {
	defer w.stepDown(ctx)
	untilBeat := func() time.Duration { return time.Until(wake.Next(time.Now(), beatEvery)) }
	beat := time.NewTimer(untilBeat())
	pace := rate.NewLimiter(rate.Every(writeGap), writeBurst)
	for tick := true; pace.Wait(ctx) == nil; {
		w.step(ctx, tick, time.Now())
		select {
		case <-ctx.Done():
			return
		case <-beat.C:
			tick = true
			beat.Reset(untilBeat())
		case <-w.store.wake:
			tick = false
		}
	}
}

func (w *writer) step(ctx context.Context, tick bool, now time.Time) {
	w.stepped.Store(&now)
	// A process that was frozen has events waiting in its sockets. It vouches again a beat later.
	resumed := now.Sub(w.ticked) > protocol.StaleAfter
	if tick {
		w.ticked = now
	}
	if tick = tick && !w.mayRest(now); tick {
		w.store.checkStreams(now)
		w.measure()
	}
	if !w.listed.Load() {
		p := w.store.progress(now)
		if w.listed.Store(p.listed); p.usedListed || w.discoveryErr.Load() != nil {
			w.endHeadStart()
		}
	}
	if reset := w.reset.Swap(false); w.fence != nil && (reset || w.fence.keyID != w.options.Sealer.KeyID()) {
		w.claimPause = 0
		w.endEpoch(errors.New("Redis or the sealing key was replaced"), now)
	}
	if w.fence == nil && !w.acquire(ctx, now) {
		return
	}
	if err := w.write(ctx, tick && !resumed, now); err != nil && ctx.Err() == nil {
		w.endEpoch(err, now)
	}
}

// mayRest reports whether a heartbeat would only repeat one that is still young.
func (w *writer) mayRest(now time.Time) bool {
	return w.fence != nil && now.Sub(w.asOfAt(serving)) < restFor && w.discovery == w.discovered.Load().digest && !w.store.hasLazyWork()
}

func (w *writer) acquire(ctx context.Context, now time.Time) bool {
	if now.Before(w.claimAt) {
		return false
	}
	f, err := w.claim(ctx)
	if err == nil {
		err = w.loadTargets(ctx)
	}
	if err != nil {
		w.claimAt = now.Add(beatEvery / 2)
		w.setWriterState(time.Time{}, err)
		if ctx.Err() == nil {
			w.warnings.Warn("The mirror cannot write to Redis", "error", err)
		}
		return false
	}
	if w.claimed.IsZero() {
		w.previousDigests = w.loadDigests(ctx)
	}
	w.fence, w.claimed, w.renewed, w.stage, w.asOf, w.discovery = f, now, now, starting, time.Time{}, ""
	w.setWriterState(time.Time{}, nil)
	w.store.setWriting(true)
	return true
}

// endEpoch ends the epoch. Each new one fetches all bodies again, so epochs that fail in quick
// succession, as when Redis is out of memory, are spaced out.
func (w *writer) endEpoch(cause error, now time.Time) {
	w.log.Warn("The mirror will write all slices again", "cause", cause)
	w.fence = nil
	w.store.setWriting(false)
	w.setWriterState(time.Time{}, cause)
	if now.Sub(w.claimed) > 2*lastRetry {
		w.claimPause = 0
	}
	w.claimAt = now.Add(w.claimPause)
	w.claimPause = min(max(2*w.claimPause, firstRetry), lastRetry)
	w.store.wake.Raise()
}

// advance reports whether the epoch has reached a later stage.
func (w *writer) advance(now time.Time) bool {
	if w.stage == serving {
		return false
	}
	before, p := w.stage, w.store.progress(now)
	if p.usedListed && w.previousDigests != nil {
		w.store.raiseDrifted(w.previousDigests)
		w.previousDigests = nil
	}
	switch {
	case p.fetched:
		w.stage = serving
		w.store.raiseAll("the cluster's mirror began to serve", serveDelay)
	case p.discovered:
		w.stage = partial
	}
	return w.stage != before
}

// write sends one batch. With all it sends all that waits, and says so in the heartbeat.
func (w *writer) write(ctx context.Context, all bool, now time.Time) error {
	f := w.fence
	all = w.advance(now) || all
	if all {
		w.cleanUp(now)
	}
	b := w.store.takeBatch(all, w.stage, !now.Before(w.triggerAt), now)
	w.notify(b.notices)
	for _, app := range b.dropped {
		f.removeSlice(app)
	}
	for nonce, orphans := range b.orphans {
		f.putReply(nonce, protocol.SealJSON(f.sealer, f.keys.Reply(nonce), orphans))
	}
	f.putHosts(b.hosts)
	for _, u := range b.updates {
		if f.putUpdate(u); f.full() {
			if err := f.flush(ctx); err != nil {
				w.store.putBack(b.triggers)
				return err
			}
		}
	}
	if all {
		w.asOf = now
	}
	if b.unknown != nil {
		w.putBeat(b.unknown)
	}
	if err := f.flush(ctx); err != nil {
		w.store.putBack(b.triggers)
		return err
	}
	w.setWriterState(w.asOfAt(serving), nil)
	w.trigger(ctx, b.triggers)
	return nil
}

// asOfAt is zero at any other stage.
func (w *writer) asOfAt(stage stage) time.Time {
	if w.stage != stage {
		return time.Time{}
	}
	return w.asOf
}

func (w *writer) putBeat(unknown map[api.Key]string) {
	f, found := w.fence, w.discovered.Load()
	if found.digest != w.discovery {
		w.discovery = found.digest
		sealed := protocol.SealJSON(f.sealer, protocol.FieldOf(f.keys.Discovery(), found.digest), found.discovery)
		f.command("SET", f.keys.Discovery(), sealed, "EX", int(protocol.KeyTTL.Seconds()))
	}
	beat := w.heartbeat(f, unknown)
	beat.AsOf, beat.PartialAsOf = w.asOfAt(serving), w.asOfAt(partial)
	beat.Discovery, beat.DiscoveredAt = found.digest, found.at
	f.putHeartbeat(beat)
}

// trigger sends triggers, or keeps them for the next heartbeat.
func (w *writer) trigger(ctx context.Context, triggers []queue.Trigger) {
	triggers = slices.DeleteFunc(triggers, func(t queue.Trigger) bool { return !w.options.Apps(t.App) })
	if len(triggers) == 0 {
		return
	}
	attempt, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := w.options.Queue.Trigger(attempt, triggers...); err != nil {
		w.store.putBack(triggers)
		w.triggerAt = time.Now().Add(firstRetry)
		if ctx.Err() == nil {
			w.warnings.Warn("Could not trigger Applications, and will try again", "error", err)
		}
		return
	}
	for _, t := range triggers {
		w.options.Metrics.triggers.WithLabelValues(string(t.Reason)).Inc()
	}
}

func (w *writer) notify(notices []Noise) {
	for _, n := range notices {
		w.log.Warn("Backing off an object that keeps changing", "app", n.App, "object", n.Object.Describe(), "field", n.Field, "delay", n.Delay)
		if w.options.OnNoise != nil {
			w.options.OnNoise(n)
		}
	}
}

// cleanUp removes the keys of Applications that are gone, and renews the others.
func (w *writer) cleanUp(now time.Time) {
	f := w.fence
	if now.Sub(w.swept) > w.sweepEvery {
		w.swept = now
		w.discovery = "" // in case it was removed or changed
		for _, app := range w.store.sweep() {
			f.command("HDEL", f.keys.Targets(), app)
		}
	}
	if now.Sub(w.renewed) > renewEvery {
		w.renewed = now
		f.expire(f.keys.Targets())
		f.expire(f.keys.Hosts())
		for _, app := range w.store.apps() {
			f.expire(f.keys.Slice(app))
			f.expire(f.keys.Tree(app))
		}
	}
}

// stepDown tells readers at once that the slices are no longer kept, and makes way for any mirror.
func (w *writer) stepDown(ctx context.Context) {
	w.setWriterState(time.Time{}, errors.New("the mirror has stopped"))
	if w.fence == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	w.fence.words = nil
	w.fence.command("DEL", w.keys.Heartbeat())
	if err := w.fence.flush(ctx); err != nil {
		w.log.Debug("The heartbeat is left to go stale", "error", err)
	}
}
