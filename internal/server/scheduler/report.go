package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/server/report"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/statecache/mirror"
)

// Each replica leaves the state of its mirrors in Redis, so that any replica can answer for all.
const (
	reportEvery = 5 * time.Second
	reportLife  = 3 * reportEvery
)

// reportKey ends in the version of the format.
func reportKey(replica string) string { return "oars:1:report:" + replica + ":1" }

// Report returns what package report reads.
func (s *Scheduler) Report() report.Options {
	return report.Options{Scheduler: s.opts.Name, Queue: s.opts.Queue, Mirrors: s.allMirrors, Unhealthy: s.unhealthy,
		Ownership: s.countUnowned, NotRun: s.whyNotRun, Settings: s.opts.Settings.Current, Redis: s.opts.RedisMemory}
}

// Applications returns those of Oars' namespaces, without their objects and history. The caller must not change them.
func (s *Scheduler) Applications() []*api.Application {
	return slices.DeleteFunc(s.apps.all(), func(app *api.Application) bool { return !s.opts.Fleet.Covers(app.Namespace) })
}

// Application returns one of Applications, or nil.
func (s *Scheduler) Application(namespace, name string) *api.Application {
	if !s.opts.Fleet.Covers(namespace) {
		return nil
	}
	return s.apps.get(namespace + "/" + name)
}

// Fresh returns an error while Applications may be out of date.
func (s *Scheduler) Fresh() error {
	if !s.apps.listed() {
		return errors.New("the Applications are not listed yet")
	}
	return s.apps.watch.Fresh()
}

// Leader returns the name of the scheduler that was last seen to lead, or "".
func (s *Scheduler) Leader() string { return ptr.Deref(s.leader.Load(), "") }

// publishMirrors costs one SET each time, and nothing on a replica that has no mirror.
func (s *Scheduler) publishMirrors(ctx context.Context) {
	for key := reportKey(s.opts.Name); wake.Tick(ctx, reportEvery, nil); {
		own := s.ownMirrors()
		if len(own) == 0 {
			continue
		}
		text, err := json.Marshal(own)
		if err == nil {
			limited, cancel := context.WithTimeout(ctx, requestLimit)
			err = s.opts.Redis.Set(limited, key, s.opts.Sealer.Seal(key, text), reportLife).Err()
			cancel()
		}
		if err != nil {
			s.log.Debug("the state of the mirrors was not published", "error", err)
		}
	}
}

// ownMirrors returns the mirrors that run here, by server.
func (s *Scheduler) ownMirrors() map[string]report.Mirror {
	own := map[string]report.Mirror{}
	for server, running := range s.mirrors.snapshot() {
		own[server] = describeMirror(running.Status())
	}
	return own
}

func describeMirror(status mirror.Status) report.Mirror {
	m := report.Mirror{Fresh: status.Fresh, Error: status.Error, Objects: status.Objects, Kinds: status.Kinds}
	if !status.AsOf.IsZero() {
		m.Lag = time.Since(status.AsOf)
	}
	for _, kind := range status.Unknown {
		m.Unknown = append(m.Unknown, report.UnknownKind(kind))
	}
	for _, noise := range status.Noisy {
		m.Noisy = append(m.Noisy, report.Noise(noise))
	}
	return m
}

// allMirrors goes by the assignments on the Leases, so a mirror that has gone silent is listed too.
func (s *Scheduler) allMirrors(ctx context.Context) ([]report.Mirror, error) {
	assigned := s.replicas.assignments()
	heard, err := s.publishedMirrors(ctx, slices.Collect(maps.Keys(assigned)))
	heard[s.opts.Name] = s.ownMirrors()
	all := []report.Mirror{}
	for replica, clusters := range assigned {
		for server := range clusters {
			m, ok := heard[replica][server]
			if !ok {
				m.Error = "its scheduler has not reported on it"
			}
			m.Server, m.Scheduler = server, replica
			all = append(all, m)
		}
	}
	slices.SortFunc(all, func(a, b report.Mirror) int {
		return cmp.Or(cmp.Compare(a.Server, b.Server), cmp.Compare(a.Scheduler, b.Scheduler))
	})
	return all, err
}

// publishedMirrors returns, by replica and server, what Redis holds. The map is never nil.
func (s *Scheduler) publishedMirrors(ctx context.Context, replicas []string) (map[string]map[string]report.Mirror, error) {
	heard := map[string]map[string]report.Mirror{}
	if len(replicas) == 0 {
		return heard, nil
	}
	keys := make([]string, len(replicas))
	for i, replica := range replicas {
		keys[i] = reportKey(replica)
	}
	values, err := s.opts.Redis.MGet(ctx, keys...).Result()
	if err != nil {
		return heard, fmt.Errorf("reading the state of other schedulers' mirrors: %w", err)
	}
	var rejected error
	for i, value := range values {
		sealed, ok := value.(string)
		if !ok {
			continue
		}
		var mirrors map[string]report.Mirror
		text, err := s.opts.Sealer.Open(keys[i], []byte(sealed))
		if err == nil {
			err = json.Unmarshal(text, &mirrors)
		}
		if err != nil {
			rejected = fmt.Errorf("ignoring the Redis key %s: %w", keys[i], err)
			continue
		}
		heard[replicas[i]] = mirrors
	}
	return heard, rejected
}

// assignments returns the clusters of each replica, by its Options.Name.
func (r *replicas) assignments() map[string]assignment {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make(map[string]assignment, len(r.known))
	for lease, known := range r.known {
		all[strings.TrimPrefix(lease, leaderLease+"-")] = known.clusters
	}
	return all
}
