package rollout

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/pause"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/reconcile/autosync"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/hold"
)

// world is a fleet under one policy, in which a test decides the order of all events. An Application's
// name starts with its stage, and its content is a word: "bad…" degrades, "slow…" stays Progressing,
// "refused…" fails to sync and "garbled…" to render.
type world struct {
	t      *testing.T
	policy *Policy
	others Set
	now    time.Time
	// commits holds each Application's content, by revision.
	commits []map[string]string
	apps    map[string]*api.Application
	live    map[string]string
	// unresolved names an Application whose source the scheduler cannot list.
	unresolved string
	// blocked holds what else keeps an Application from its sync: "pause", "window" or "dependency".
	blocked map[string]string
	// onSync, if set, is told of each sync of a change.
	onSync func(name string, revision int)
}

const twoStages = `
selector: {}
stages:
  - {name: canary, selector: {matchLabels: {ring: canary}}, soak: 1m}
  - {name: prod, maxInFlight: 1}
`

func parsePolicy(t *testing.T, name, spec string) *Policy {
	p := &Policy{ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: name, Annotations: map[string]string{}}}
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &p.Spec))
	return p
}

func newWorld(t *testing.T, spec string, names ...string) *world {
	w := &world{t: t, policy: parsePolicy(t, "shop", spec), now: time.Unix(1e9, 0), commits: []map[string]string{{}},
		apps: map[string]*api.Application{}, live: map[string]string{}, blocked: map[string]string{}}
	for _, name := range names {
		w.commits[0][name] = "first"
		w.add(name)
	}
	w.run()
	return w
}

func (w *world) add(name string) {
	ring, _, _ := strings.Cut(name, "-")
	w.apps[name] = &api.Application{
		ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: name, Labels: map[string]string{"ring": ring}},
		Spec:       api.Spec{Source: &api.Source{Path: name}, SyncPolicy: &api.SyncPolicy{Automated: &api.Automated{}}},
		Status:     api.Status{Health: api.AppHealth{Status: api.Missing}},
	}
}

func (w *world) names() []string { return slices.Sorted(maps.Keys(w.apps)) }
func (w *world) rules() *Rules   { return Parse(w.policy, "argocd") }
func (w *world) set() Set        { return append(Set{w.rules()}, w.others...) }

// commit gives content to the Applications whose names start with a prefix.
func (w *world) commit(prefix, content string) {
	next := maps.Clone(w.commits[len(w.commits)-1])
	for name := range w.apps {
		if strings.HasPrefix(name, prefix) {
			next[name] = content
		}
	}
	w.commits = append(w.commits, next)
}

func (w *world) head(name string) evaluate.Version {
	return evaluate.Version{Sources: w.apps[name].Spec.AllSources(), Revisions: []string{fmt.Sprint(len(w.commits) - 1)}}
}

func revisionOf(v evaluate.Version) (revision int) {
	_, _ = fmt.Sscan(v.Revisions[0], &revision)
	return revision
}

// content is what a version renders. A Helm release name in the spec stands for a rewritten spec.
func (w *world) content(name string, v evaluate.Version) string {
	if helm := v.Sources[0].Helm; helm != nil {
		return helm.ReleaseName
	}
	return w.commits[revisionOf(v)][name]
}

// refresh is a worker's task.
func (w *world) refresh(name string) {
	app, change := w.apps[name], w.head(name)
	if app.Operation != nil {
		return
	}
	w.compare(name, change)
	pending := app.Status.Sync.Status != api.Synced && !hold.HasTaken(app, change) && app.Spec.Automation() != nil
	verdict := verdictOf(w.set().Rule(app, hold.Digest(change)), app)
	switch blocker := w.blocked[name]; {
	case pending && blocker != "":
		d := autosync.Decision{}.NoteWindow(policy.WindowVerdict{Open: blocker != "window", Reason: "a window is closed"}, w.now)
		if blocker == "pause" {
			d.Warning = pause.Pause{}.Error()
		} else if blocker == "dependency" {
			verdict = hold.Verdict{Reason: "waiting for db"}
		}
		app.Status.Conditions = append(app.Status.Conditions, api.Condition{Type: api.SyncHeldWarning, Message: d.Explain(app, verdict).Warning})
	case verdict.Holds() && (pending || verdict.Back != nil):
		kind := map[bool]api.ConditionType{false: api.SyncHeldWarning, true: api.SyncError}[verdict.Invalid]
		app.Status.Conditions = append(app.Status.Conditions, api.Condition{Type: kind, Message: verdict.Reason})
		if verdict.Back != nil && !hold.HasTaken(app, *verdict.Back) {
			w.begin(name, *verdict.Back, api.Initiator{Automated: true})
		}
	case pending && app.Status.Sync.Status == api.OutOfSync:
		if w.onSync != nil {
			w.onSync(name, revisionOf(change))
		}
		w.begin(name, change, api.Initiator{Automated: true})
	}
}

func (w *world) compare(name string, v evaluate.Version) {
	app, code := w.apps[name], api.OutOfSync
	app.Status.Conditions = nil
	if content := w.content(name, v); content == w.live[name] {
		code = api.Synced
	} else if strings.HasPrefix(content, "garbled") {
		code, app.Status.Conditions = api.SyncUnknown, []api.Condition{{Type: api.ComparisonError, Message: "line 3 is not YAML"}}
	}
	app.Status.Sync = v.SyncStatus(app, code)
}

func (w *world) begin(name string, v evaluate.Version, by api.Initiator) {
	app := w.apps[name]
	app.Operation = &api.Operation{Sync: &api.SyncOperation{}, InitiatedBy: by}
	app.Status.OperationState = &api.OperationState{Operation: *app.Operation, Phase: api.PhaseRunning, SyncResult: v.Pin(app)}
}

// proceed ends a sync, or else lets the health follow from the content.
func (w *world) proceed(name string) {
	app := w.apps[name]
	state := app.Status.OperationState
	switch {
	case app.Operation == nil && strings.HasPrefix(w.live[name], "bad"):
		app.Status.Health.Status = api.Degraded
	case app.Operation == nil && w.live[name] != "" && !strings.HasPrefix(w.live[name], "slow"):
		app.Status.Health.Status = api.Healthy
	case app.Operation == nil:
	case strings.HasPrefix(w.content(name, evaluate.Pinned(state)), "refused"):
		app.Operation, state.Phase, state.Message = nil, api.PhaseFailed, "the API server said no"
	default:
		w.live[name], app.Operation, state.Phase = w.content(name, evaluate.Pinned(state)), nil, api.PhaseSucceeded
		app.Status.History = append(app.Status.History, api.HistoryEntry{
			Source: state.SyncResult.Source, Revision: state.SyncResult.Revision, InitiatedBy: state.Operation.InitiatedBy})
		app.Status.Health = api.AppHealth{Status: api.Progressing, LastTransitionTime: api.Stamp(w.now)}
		held := app.Status.Conditions
		w.compare(name, evaluate.Compared(app))
		app.Status.Conditions = held
	}
}

// round is the scheduler's. The status is stored as JSON would store it.
func (w *world) round() {
	seen := Observation{Targets: map[string]string{}, Policies: w.set(), Now: w.now}
	for name, app := range w.apps {
		seen.Members, seen.Targets[name] = append(seen.Members, MemberOf(app)), hold.Digest(w.head(name))
	}
	delete(seen.Targets, w.unresolved)
	w.policy.Status, _ = seen.Policies[0].Next(seen)
}

// run lets all happen that needs no time, for the given Applications or for all.
func (w *world) run(only ...string) {
	if only == nil {
		only = w.names()
	}
	for passes, before := 0, ""; before != w.state(); passes++ {
		require.Less(w.t, passes, 100, "the fleet does not come to rest")
		before = w.state()
		for _, name := range slices.Backward(only) {
			w.refresh(name)
			w.round()
			w.proceed(name)
		}
		w.round()
	}
}

func (w *world) state() string {
	state, err := json.Marshal([]any{w.apps, w.policy.Status})
	require.NoError(w.t, err)
	return string(state)
}

func (w *world) unattended() bool {
	var members []*Member
	for _, app := range w.apps {
		members = append(members, MemberOf(app))
	}
	return w.rules().Unattended(w.policy.Status, members)
}

func (w *world) wait(d time.Duration) {
	w.now = w.now.Add(d)
	w.run()
}

func (w *world) ask(verb func(*Rules) (Request, error)) error {
	request, err := verb(w.rules())
	if err == nil {
		w.policy.Annotations[request.annotation] = request.value
	}
	return err
}

// expect checks the phase, the message, and what runs in each Application, in the order of their names.
func (w *world) expect(phase Phase, says, live string) {
	w.t.Helper()
	var running []string
	for _, name := range w.names() {
		running = append(running, w.live[name])
	}
	status := w.policy.Status
	require.Equal(w.t, live, strings.Join(running, " "), status.Message)
	require.Equal(w.t, phase, status.Phase, status.Message)
	require.Contains(w.t, status.Message, says)
}
