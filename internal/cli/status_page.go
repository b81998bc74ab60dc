package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/oars-cd/oars/internal/config/pause"
	"github.com/oars-cd/oars/internal/server/report"
	"github.com/oars-cd/oars/internal/server/view"
	"github.com/oars-cd/oars/queue"
)

func (g *page) overview(o overview, now time.Time) {
	g.leader(o.Leader, now)
	g.stale(o.Stale)
	g.pauses("Paused", o.Pauses, now)
	g.rollouts(o.Rollouts)
	if t := o.Applications; t != nil {
		g.field(plain, "Applications", "%d, of which %d syncing and %d failing", t.Total, t.Syncing, len(t.Failing))
		if t.Total > 0 {
			g.field(plain, "Sync", "%s", counts(t.Sync))
			g.field(plain, "Health", "%s", counts(t.Health))
		}
		if len(t.Held) > 0 {
			g.field(yellow, "Held", "%s, which `oars held` lists", count(len(t.Held), "deletion"))
		}
	}
	if r := o.Report; r != nil {
		g.ownership(r.Ownership)
		g.queue(r.Queue)
		if problem := r.Redis.Problem(); problem != "" {
			g.field(red, "Memory", "%s", problem)
		}
		if r.Halted != "" {
			g.field(red, "Halted", "%s", oneLine(r.Halted))
		}
		if r.SettingsFallback != "" {
			g.field(red, "Settings", "the last good ones are in force: %s", oneLine(r.SettingsFallback))
		}
		if r.OlderDefaults != "" {
			g.field(plain, "Defaults", "%s", oneLine(r.OlderDefaults))
		}
		g.workers(r)
		g.mirrors(r.Mirrors)
		g.noise(r.Mirrors, o.Namespace)
	}
	if o.Applications != nil {
		var rows [][]string
		for _, group := range o.Applications.Groups {
			name := strings.TrimPrefix(group[0].App, o.Namespace+"/")
			if len(group) > 1 {
				name += fmt.Sprintf(" and %d more", len(group)-1)
			}
			if group[0].Failing() {
				rows = append(rows, []string{name, brief(group[0].Problem.String())})
			}
		}
		g.top([]string{"FAILING", "PROBLEM"}, rows)
	}
	if o.Warning != "" {
		g.gap()
		g.field(yellow, "Warning", "%s", oneLine(o.Warning))
	}
	g.missing(o.Missing)
}

func (g *page) leader(l *report.Leader, now time.Time) {
	switch {
	case l == nil:
	case l.Name == "":
		g.field(red, "Leader", "none")
	case l.Expired:
		g.field(red, "Leader", "none: %s last renewed its Lease %s", l.Name, ago(l.Renewed, now))
	default:
		g.field(plain, "Leader", "%s, for %s", l.Name, span(now.Sub(l.Since)))
	}
}

func (g *page) pauses(label string, set pause.Set, now time.Time) {
	for _, p := range set {
		text := p.Scope.String()
		if !p.Since.IsZero() {
			text += ", for " + span(now.Sub(p.Since))
		}
		if p.Reason != "" {
			text += ": " + oneLine(p.Reason)
		}
		g.field(yellow, label, "%s", text)
	}
}

func (g *page) ownership(o report.Ownership) {
	if o.Stock != "" && o.Held == 0 {
		g.field(plain, "Argo CD", "its controller runs (%s), so Oars runs only adopted Applications", oneLine(o.Stock))
	} else if o.Stock != "" {
		g.field(yellow, "Argo CD", "its controller runs (%s); Oars holds back %s", oneLine(o.Stock), count(o.Held, "Application"))
	}
	if len(o.Unowned) > 0 {
		g.field(yellow, "Unowned", "%s", counts(o.Unowned))
	}
}

// counts lists the largest first.
func counts[K ~string](by map[K]int) string {
	var parts []string
	for _, key := range slices.SortedFunc(maps.Keys(by), func(a, b K) int { return cmp.Or(cmp.Compare(by[b], by[a]), cmp.Compare(a, b)) }) {
		parts = append(parts, fmt.Sprintf("%d %s", by[key], key))
	}
	return strings.Join(parts, ", ")
}

func (g *page) queue(d *queue.Depth) {
	if d == nil {
		return
	}
	waiting := d.Total() - d.Running - d.Backlog
	text := fmt.Sprintf("%d running, %d parked, %d waiting", d.Running, d.Parked, waiting)
	if waiting > 0 {
		lanes := maps.Clone(d.Runnable)
		maps.DeleteFunc(lanes, func(_ queue.Lane, n int) bool { return n == 0 })
		text += fmt.Sprintf(" (%s), the oldest for %s", counts(lanes), span(d.OldestWait))
	}
	if d.Backlog > 0 {
		text += "; " + count(d.Backlog, "call") + " to plugins"
	}
	g.field(plain, "Queue", "%s", text)
}

func (g *page) workers(r *report.Status) {
	workers, now := r.Workers, r.Now
	switch {
	case workers == nil || len(workers) > 0:
	case r.Halted != "":
		g.field(red, "Workers", "not known, since they report through Redis")
	default:
		g.field(red, "Workers", "none")
	}
	var tasks int64
	for _, w := range workers {
		tasks += w.Tasks
	}
	var rows [][]string
	for _, w := range workers {
		rows = append(rows, []string{
			w.Name, span(now.Sub(w.Started)), fmt.Sprintf("%d/%d", len(w.Running), w.Slots), fmt.Sprint(w.Tasks),
			fmt.Sprintf("%.0f%%", 100*float64(w.Tasks)/float64(max(tasks, 1))), fmt.Sprint(w.Failed), cmp.Or(brief(w.Unready), "ready"),
		})
	}
	g.table([]string{"WORKER", "AGE", "SLOTS", "TASKS", "SHARE", "FAILED", "STATE"}, rows)
}

func (g *page) mirrors(mirrors []report.Mirror) {
	var rows, unknown [][]string
	for _, m := range mirrors {
		rows = append(rows, []string{m.Server, m.Scheduler, strconv.Itoa(m.Objects), strconv.Itoa(m.Kinds), mirrorState(m)})
		for _, k := range m.Unknown {
			kind := schema.GroupKind{Group: k.Group, Kind: k.Kind}.String()
			if k.Namespace != "" {
				kind += " in " + k.Namespace
			}
			unknown = append(unknown, []string{kind, m.Server, brief(k.Reason)})
		}
	}
	g.table([]string{"MIRROR", "SCHEDULER", "OBJECTS", "KINDS", "STATE"}, rows)
	g.top([]string{"UNLISTED KIND", "CLUSTER", "REASON"}, unknown)
}

func mirrorState(m report.Mirror) string {
	state := view.MirrorState(m)
	if m.Error != "" {
		state += ": " + brief(m.Error)
	}
	return state
}

func (g *page) noise(mirrors []report.Mirror, home string) {
	var all []report.Noise
	for _, m := range mirrors {
		all = append(all, m.Noisy...)
	}
	slices.SortStableFunc(all, func(a, b report.Noise) int { return cmp.Compare(b.Delay, a.Delay) })
	var rows [][]string
	for _, n := range all {
		rows = append(rows, []string{n.Object.Describe(), strings.TrimPrefix(n.App, home+"/"), span(n.Delay), cmp.Or(n.Field, "created and deleted")})
	}
	g.top([]string{"NOISY OBJECT", "APPLICATION", "DELAY", "CHANGE"}, rows)
}

func (g *page) stale(why string) {
	if why != "" {
		g.field(red, "Stale", "%s, so the statuses below may be out of date", why)
	}
}
