package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/pause"
	"github.com/oars-cd/oars/internal/server/report"
	"github.com/oars-cd/oars/internal/server/view"
	"github.com/oars-cd/oars/internal/testbed/appbed"
	"github.com/oars-cd/oars/queue"
)

var now = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"plain, é and 船":    "plain, é and 船",
		"\x1b[2Jgone":       `\x1b[2Jgone`,
		"a\r\nb\tc":         `a\r\nb\tc`,
		"\x7f\u009b31m":     `\x7f\u009b31m`,
		"left\u202eright":   `left\u202eright`,
		"not \x9b UTF-8":    "not \ufffd UTF-8",
		`100%d and a \ too`: `100%d and a \ too`,
	} {
		g := new(page)
		g.line(red, "%s", text)
		assert.Equal(t, want+"\n", g.String())
	}
}

func TestColourWrapsOnlyWholeLines(t *testing.T) {
	g := &page{colour: true}
	g.table([]string{"A", "B"}, [][]string{{"\x1b", "é"}, {"long one", ""}})
	assert.Equal(t, "\x1b[1mA          B\x1b[0m\n\\x1b       é\nlong one\n", g.String())
	assert.False(t, newPage(new(strings.Builder)).colour)
}

func TestEncodingsEscapeWithoutLoss(t *testing.T) {
	value := map[string]string{"text": "a\x1b\x7f\u009b\u202e\r\n<é>", "plain\u202e": "a\u2028b\u2066"}
	for f, decode := range map[format]func([]byte, any) error{
		formatJSON: json.Unmarshal,
		formatYAML: func(data []byte, into any) error { return yaml.Unmarshal(data, into) },
	} {
		data, err := encode(f, value)
		require.NoError(t, err)
		assert.False(t, strings.ContainsFunc(string(data), func(r rune) bool { return r != '\n' && steers(r) }), "%q", data)
		var back map[string]string
		require.NoError(t, decode(data, &back))
		assert.Equal(t, value, back)
	}
}

func TestSpan(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0s", time.Microsecond: "<1ms", 12345 * time.Microsecond: "12ms",
		2345 * time.Millisecond: "2.3s", 200 * time.Second: "3m20s", 50 * time.Hour: "2d2h",
	} {
		assert.Equal(t, want, span(d))
	}
}

func TestStatusPage(t *testing.T) {
	broken := appbed.New(func(app *api.Application) {
		app.Status.Sync.Status = api.SyncUnknown
		app.Status.Conditions = []api.Condition{{Type: api.ComparisonError, Message: "a.yaml,\n  line 2"}}
	})
	apps := []*api.Application{appbed.New(), appbed.New(), broken, broken}
	busy := overview{
		Namespace: "argocd", Leader: &report.Leader{Name: "s1", Since: now.Add(-time.Hour)},
		Pauses:       pause.Set{{Scope: pause.Scope{Project: "shop"}, Reason: "bad\x1b commit", Since: now.Add(-time.Minute)}},
		Applications: tallyOf(apps, view.RowsOf(apps, nil, now)),
		Report: &report.Status{
			Now:   now,
			Queue: &queue.Depth{Runnable: map[queue.Lane]int{queue.Sync: 0, queue.Refresh: 7}, Running: 1, Parked: 2, OldestWait: 1500 * time.Millisecond},
			Workers: []queue.WorkerInfo{
				{Name: "w1", Started: now.Add(-time.Hour), Slots: 8, Running: []string{"argocd/web"}, Tasks: 30, Failed: 1},
				{Name: "w2", Started: now.Add(-time.Minute), Slots: 8, Tasks: 10, Unready: "draining"},
			},
			Mirrors: []report.Mirror{
				{Server: "https://a", Scheduler: "s1", Fresh: true, Objects: 120, Kinds: 60, Noisy: []report.Noise{
					{App: "argocd/web", Object: api.Key{Kind: "ConfigMap", Namespace: "shop", Name: "lock"}, Field: "/data/at", Delay: 32 * time.Second}}},
				{Server: "https://b", Scheduler: "s2", Lag: 95 * time.Second, Error: "refused", Unknown: []report.UnknownKind{{Kind: "Secret", Namespace: "x", Reason: "forbidden"}}},
			},
		},
	}
	for name, c := range map[string]struct {
		overview overview
		want     string
	}{
		"busy": {busy, `
Leader:       s1, for 60m
Paused:       project shop, for 60s: bad\x1b commit
Applications: 4, of which 0 syncing and 2 failing
Sync:         2 Synced, 2 Unknown
Health:       4 Healthy
Queue:        1 running, 2 parked, 7 waiting (7 refresh), the oldest for 1.5s

WORKER   AGE   SLOTS   TASKS   SHARE   FAILED   STATE
w1       60m   1/8     30      75%     1        ready
w2       60s   0/8     10      25%     0        draining

MIRROR      SCHEDULER   OBJECTS   KINDS   STATE
https://a   s1          120       60      fresh
https://b   s2          0         0       95s behind: refused

UNLISTED KIND   CLUSTER     REASON
Secret in x     https://b   forbidden

NOISY OBJECT          APPLICATION   DELAY   CHANGE
ConfigMap shop/lock   web           32s     /data/at

FAILING          PROBLEM
web and 1 more   ComparisonError: a.yaml, line 2
`},
		"no scheduler": {overview{Leader: &report.Leader{Name: "s1", Renewed: now.Add(-time.Minute), Expired: true}, Applications: tallyOf(nil, nil), Missing: []string{"the queue"}}, `
Leader:       none: s1 last renewed its Lease 60s ago
Applications: 0, of which 0 syncing and 0 failing

Not shown:    the queue
`},
		"no workers": {overview{Leader: new(report.Leader), Report: &report.Status{Queue: new(queue.Depth), Workers: []queue.WorkerInfo{}}}, `
Leader:       none
Queue:        0 running, 0 parked, 0 waiting
Workers:      none
`},
		"Redis is full": {overview{Report: &report.Status{Halted: "Redis is full", Workers: []queue.WorkerInfo{}}}, `
Halted:       Redis is full
Workers:      not known, since they report through Redis
`},
	} {
		g := new(page)
		g.overview(c.overview, now)
		assert.Equal(t, c.want[1:], g.String(), name)
	}
}

func TestWhyPage(t *testing.T) {
	app := appbed.New(appbed.OutOfSync, func(app *api.Application) { app.Spec.SyncPolicy = nil })
	place := &report.Application{Now: now, ReadyWorkers: 1, Record: queue.Record{
		State: queue.StateParked, WaitingFor: "retry 1", NextRun: now.Add(4 * time.Second),
		Causes: []queue.Cause{{Reason: "step", Detail: "retry 1"}},
		Last: &queue.Run{
			Worker: "w1", Lane: queue.Sync, Started: now.Add(-time.Second), Waited: 2 * time.Millisecond, Took: 30 * time.Millisecond, Outcome: queue.OutcomeParked,
			Causes: []queue.Cause{{Reason: "drift", Detail: "ConfigMap shop/a at /data/x", At: now.Add(-2 * time.Second)}, {Reason: "timer", At: now.Add(-time.Second)}},
			Steps:  []queue.StepTime{{Name: "render", Took: 20 * time.Millisecond}, {Name: "compare", Took: time.Millisecond}},
		},
	}}
	g := new(page)
	g.account(view.AccountOf(app, nil, place, nil))
	assert.Equal(t, "argocd/web is OutOfSync at 0123456 and Healthy\n  Automated sync is off: `oars diff` shows the changes, and `oars sync` applies them.\n"+`
OBJECT             SYNC        HEALTH
ConfigMap shop/a   OutOfSync

Last task:    1s ago on worker w1, lane sync: parked
Triggered by: drift: ConfigMap shop/a at /data/x (2s ago)
              timer (1s ago)
Time:         2ms in the queue, then 30ms: render 20ms, compare 1ms
Waiting for:  retry 1
Next task:    in 4s
`, g.String())
}
