package scheduler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/store/reason"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/queue"
)

const (
	// batchDelay is how long a listing that was asked for waits for more such requests.
	batchDelay = time.Second
	// perHost bounds the polls under way on one server, which leaves its other slots to the workers.
	perHost = 8
	// askLimit bounds a listing and the wait for its turn at the host. It is less than stallLimit.
	askLimit = 2 * time.Minute
	// A failed listing is repeated after pollRetry, doubling. Only when failuresToReport have failed
	// in a row are the Applications told, so that a blip does not rewrite the status of thousands.
	pollRetry        = 5 * time.Second
	failuresToReport = 3
)

// poller lists each repository once an interval, whatever the number of its Applications, and
// triggers those whose revision the listing disagrees with.
type poller struct {
	*Scheduler
	ctx    context.Context // of the term: repositories come and go within it
	outbox *outbox

	mu    sync.Mutex
	repos map[string]*repo // by source.Ref.Listing
	hosts map[string]chan struct{}
}

type repo struct {
	listing string
	apps    map[string]bool
	stop    context.CancelFunc
	// asked wants a listing before the next poll: for all Applications if whole is set, else for some.
	asked wake.Signal
	whole bool
	some  map[string]bool
}

func newPoller(ctx context.Context, s *Scheduler, o *outbox) *poller {
	return &poller{Scheduler: s, ctx: ctx, outbox: o, repos: map[string]*repo{}, hosts: map[string]chan struct{}{}}
}

// move takes an Application off some listings and puts it on others.
func (p *poller) move(id string, from, to []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, listing := range to {
		if p.repos[listing] == nil {
			ctx, stop := context.WithCancel(p.ctx)
			p.repos[listing] = &repo{listing: listing, apps: map[string]bool{}, some: map[string]bool{}, asked: wake.New(), stop: stop}
			go p.follow(ctx, p.repos[listing])
		}
		p.repos[listing].apps[id] = true
	}
	for _, listing := range from {
		if r := p.repos[listing]; r != nil && !slices.Contains(to, listing) {
			if delete(r.apps, id); len(r.apps) == 0 {
				r.stop()
				delete(p.repos, listing)
			}
		}
	}
}

func (p *poller) listSoon(listings []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, listing := range listings {
		if r := p.repos[listing]; r != nil {
			r.whole = true
			r.asked.Raise()
		}
	}
}

// recheck asks for a listing on behalf of one Application. Others are left to their poll: after a
// webhook their own refresh is on its way, and a trigger now would cost each a second task.
func (p *poller) recheck(id string, listings []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, listing := range listings {
		if r := p.repos[listing]; r != nil {
			r.some[id] = true
			r.asked.Raise()
		}
	}
}

// takeRequests takes what has been asked for, and returns the Applications that the next listing is for.
func (p *poller) takeRequests(r *repo, due bool) (ids []string, whole bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r.asked.Clear()
	chosen := r.some
	if whole = due || r.whole; whole {
		chosen = r.apps
	}
	r.whole, r.some = false, map[string]bool{}
	return slices.Collect(maps.Keys(chosen)), whole
}

func (p *poller) listAll() {
	p.mu.Lock()
	listings := slices.Collect(maps.Keys(p.repos))
	p.mu.Unlock()
	p.listSoon(listings)
}

func (p *poller) interval() time.Duration {
	const never = 365 * 24 * time.Hour
	for _, interval := range []time.Duration{p.opts.PollInterval, p.opts.Settings.Current().PollInterval} {
		if interval > 0 {
			return interval
		}
	}
	return never
}

// follow polls one repository. The first poll comes at a random point, to spread them out.
func (p *poller) follow(ctx context.Context, r *repo) {
	due := time.Now().Add(p.interval()/2 + rand.N(p.interval()/2+1)) //nolint:gosec // Jitter needs no secrecy.
	for failures := 0; ; {
		if !wake.Sleep(ctx, time.Until(due), r.asked) || !wake.Sleep(ctx, min(batchDelay, time.Until(due)), nil) {
			return
		}
		ids, whole := p.takeRequests(r, failures > 0 || !time.Now().Before(due))
		err := p.poll(ctx, r, ids, failures+1 >= failuresToReport)
		if whole {
			due = time.Now().Add(p.interval() + rand.N(p.opts.Settings.Current().PollJitter+1)) //nolint:gosec // Likewise.
		}
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			p.metrics.polls.WithLabelValues("failed").Inc()
			p.log.Warn("a repository could not be listed", "error", err)
			due = time.Now().Add(min(p.interval(), pollRetry<<min(failures, 8)))
			failures++
		default:
			p.metrics.polls.WithLabelValues("listed").Inc()
			failures = 0
		}
	}
}

// poll checks Applications of a repository against a listing begun now. It returns an error if
// the server could not be asked, of which the Applications hear only if report is set.
func (p *poller) poll(ctx context.Context, r *repo, ids []string, report bool) (down error) {
	current, began := p.opts.Settings.Current(), p.opts.Sources.Now()
	answers := map[question]answer{}
	for _, id := range ids {
		app := p.apps.get(id)
		if app == nil {
			continue
		}
		for i, s := range app.Spec.Inputs() {
			ref := source.RefOf(s, current, app.Spec.ProjectName())
			if ref.Listing() != r.listing || !p.polls(app, i) {
				continue
			}
			q := question{ref.Chart, ref.Revision, ref.TagPrefix}
			a, known := answers[q]
			if !known {
				if a.err = down; down == nil {
					a = p.ask(ctx, ref, began)
				}
				answers[q] = a
			}
			if unavailable := new(source.Unavailable); errors.As(a.err, &unavailable) || ctx.Err() != nil {
				if down = a.err; !report {
					return down
				}
			}
			p.deliver(app, i, a)
		}
	}
	return down
}

type question struct{ chart, revision, tagPrefix string }

type answer struct {
	revision string
	err      error
}

func (p *poller) ask(ctx context.Context, ref source.Ref, notBefore time.Time) answer {
	p.mu.Lock()
	turns := p.hosts[ref.Host()]
	if turns == nil {
		turns = make(chan struct{}, perHost)
		p.hosts[ref.Host()] = turns
	}
	p.mu.Unlock()
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return answer{err: ctx.Err()}
	}
	defer p.watchdog.begin("listing a repository on " + ref.Host())()
	ctx, cancel := context.WithTimeoutCause(ctx, askLimit, &source.Unavailable{Err: fmt.Errorf("it took over %s", askLimit)})
	defer cancel()
	resolved, err := p.opts.Sources.Resolve(ctx, ref, notBefore)
	return answer{resolved.Revision, err}
}

// triggerIfStale returns the trigger for an Application whose status does not reflect what its source
// at the given position resolves to.
func triggerIfStale(app *api.Application, position int, a answer) (queue.Trigger, bool) {
	if app == nil {
		return queue.Trigger{}, false
	}
	if app.RefreshRequest() != "" {
		// A task is coming, and the repository is listed again after it.
		return queue.Trigger{}, false
	}
	compared := app.Status.Sync.AllRevisions()
	if a.err != nil {
		// With no revision in its status, the Application already shows that it cannot resolve one.
		return queue.Trigger{App: app.ID(), Reason: reason.SourceDown, Lane: queue.Refresh}, len(compared) > 0
	}
	same := position < len(compared) && compared[position] == a.revision
	return queue.Trigger{App: app.ID(), Reason: reason.Commit, Lane: queue.Refresh, Detail: fmt.Sprintf("%.12s", a.revision)}, !same
}
