package scheduler

import (
	"context"
	"sync"
	"time"

	"github.com/oars-cd/oars/internal/manifests/flight"
	"github.com/oars-cd/oars/internal/manifests/remote"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/queue"
)

const maxRemoteRounds = 8

// pollRemotes checks, once an interval, the remote bases and URLs that Applications were rendered from.
func (p *poller) pollRemotes(ctx context.Context) {
	downloads := remote.NewDownloader(flight.Options{MaxWait: -1, Now: p.opts.Sources.Now, Logger: p.log}, p.opts.Sources)
	defer downloads.Close()
	var rounds sync.WaitGroup
	defer rounds.Wait()
	// A round that waits for a server that hangs does not hold up the next, but there are only so many.
	slots := make(chan struct{}, maxRemoteRounds)
	for last := time.Now(); wake.Tick(ctx, time.Second, nil); {
		if time.Since(last) < p.interval() || len(slots) == cap(slots) {
			continue
		}
		last = time.Now()
		slots <- struct{}{}
		rounds.Go(func() {
			defer func() { <-slots }()
			if err := p.checkRemotes(ctx, remote.Poller{Sources: p.opts.Sources, Downloads: downloads}); err != nil && ctx.Err() == nil {
				p.metrics.polls.WithLabelValues("failed").Inc()
				p.log.Warn("a remote base or URL could not be checked", "error", err)
			}
		})
	}
}

func (p *poller) checkRemotes(ctx context.Context, remotes remote.Poller) error {
	index, current := remote.Index{Redis: p.opts.Redis, Sealer: p.opts.Sealer}, p.opts.Settings.Current()
	records, err := index.All(ctx)
	if err != nil {
		return err
	}
	for id, record := range records {
		exists := p.apps.get(id) != nil
		if exists && record.Secrets == current.RepositoriesDigest() {
			continue
		}
		delete(records, id)
		if err := index.Delete(ctx, id); err != nil {
			return err
		}
		if exists {
			// Its credentials may be outdated. A refresh records it again.
			p.outbox.trigger(queue.Trigger{App: id, Reason: reason.Settings, Lane: queue.Resync})
		}
	}
	return remotes.Poll(ctx, current, records, func(change remote.Change) {
		// The render records it again. An Application that no longer renders would be triggered at every poll.
		_ = index.Delete(ctx, change.App)
		p.outbox.trigger(queue.Trigger{App: change.App, Reason: reason.HardRefresh, Lane: queue.Refresh, Detail: change.Remote.String() + " has changed"})
	})
}
