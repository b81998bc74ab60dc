package view

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/health"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/testbed/appbed"
)

func healthFor(code api.HealthCode, d time.Duration) appbed.Edit {
	return func(app *api.Application) {
		app.Status.Health = api.AppHealth{Status: code, LastTransitionTime: api.Stamp(now.Add(-d))}
	}
}

func named(name string) appbed.Edit {
	return func(app *api.Application) {
		app.Name, app.Spec.Destination = name, api.Destination{Server: api.InClusterServer, Namespace: name}
	}
}

func TestProblemOf(t *testing.T) {
	pull := &Cause{Leaf: api.Key{Kind: "Pod", Namespace: "shop", Name: "p"}, Message: "ImagePullBackOff", Blocked: true}
	held := func(app *api.Application) {
		guard.SetHolds(app, []guard.Hold{{Object: "PersistentVolumeClaim shop/a", Reason: guard.Data, Why: "it stores data"}}, now)
	}
	for name, c := range map[string]struct {
		app   *api.Application
		cause *Cause
		want  string
	}{
		"at rest":                {app: appbed.New()},
		"rolling out":            {app: appbed.New(healthFor(api.Progressing, time.Minute))},
		"an old cause":           {app: appbed.New(), cause: pull},
		"reverted":               {app: appbed.New(appbed.InPhase(api.PhaseFailed, "no"), func(a *api.Application) { a.Status.Sync.Revision = "newer" })},
		"a hook failed":          {app: appbed.New(appbed.InPhase(api.PhaseFailed, "no")), want: "failing the last sync failed: no"},
		"an error":               {app: appbed.New(withCondition(api.ComparisonError, "refused")), want: "failing ComparisonError: refused"},
		"degraded":               {app: appbed.New(healthFor(api.Degraded, 0)), cause: pull, want: "failing Degraded: ImagePullBackOff (Pod shop/p)"},
		"cannot pull":            {app: appbed.New(healthFor(api.Progressing, 0)), cause: pull, want: "stuck ImagePullBackOff (Pod shop/p)"},
		"a hook cannot pull":     {app: appbed.New(appbed.InPhase(api.PhaseRunning, "")), cause: pull, want: "stuck ImagePullBackOff (Pod shop/p)"},
		"progressing for long":   {app: appbed.New(healthFor(api.Progressing, time.Hour)), want: "stuck Progressing for over 10 minutes"},
		"parked for its cluster": {app: appbed.New(withCondition(api.WaitingWarning, "waiting for a")), want: "stuck waiting for a"},
		"held":                   {app: appbed.New(held), want: "held a deletion is held: it stores data (PersistentVolumeClaim shop/a)"},
	} {
		got := ""
		if p := ProblemOf(c.app, c.cause, now); p != nil {
			got = fmt.Sprint(p.Kind, " ", p)
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestProblemsAreGroupedAndFiltered(t *testing.T) {
	quota := func(name, pod string) *api.Application {
		return appbed.New(named(name), withCondition(api.SyncError, fmt.Sprintf(`pods "%s-%s" in %[1]s is forbidden`, name, pod)))
	}
	image := func(name, tag string) *api.Application {
		return appbed.New(named(name), withCondition(api.SyncError, "no image api:"+tag))
	}
	labelled := appbed.New(named("fine"), appbed.OutOfSync, func(a *api.Application) { a.Labels, a.Spec.Project = map[string]string{"team": "shop"}, "p" })
	rows := RowsOf([]*api.Application{image("a", "1.0"), image("b", "2.0"), quota("cart", "7d9c6b5f4-x2k8p"), quota("shop", "55f8d6c7b9-qq4zt"), labelled}, nil, now)
	groups := TallyOf(rows).Groups
	require.Len(t, groups, 3)
	require.Len(t, groups[0], 2)

	for filter, want := range map[Filter]string{
		{}: "a b cart fine shop ", {Search: " argocd/CART"}: "cart ", {Search: "argocd_b"}: "b ", {Search: "forbidden"}: "cart shop ",
		{Selector: "team=shop"}: "fine ", {Project: "p"}: "fine ", {Cluster: "other"}: "", {Cluster: api.InClusterServer, Status: "outofsync,held"}: "fine ",
		{Status: "failing"}: "a b cart shop ", {Group: groups[0][0].Problem.Group}: "cart shop ",
	} {
		matches, err := filter.Apply(rows)
		require.NoError(t, err)
		got := ""
		for _, row := range matches {
			got += row.Namespace + " "
		}
		assert.Equal(t, want, got, filter)
	}
	for _, bad := range []Filter{{Status: "broken"}, {Selector: "a in ("}} {
		_, err := bad.Apply(nil)
		assert.Error(t, err, bad)
	}
}

func TestPodTrouble(t *testing.T) {
	waiting := func(reason string) []corev1.ContainerStatus {
		return []corev1.ContainerStatus{{Name: "web", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: "m"}},
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}}}}
	}
	unscheduled := func(d time.Duration) corev1.PodStatus {
		return corev1.PodStatus{Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable", LastTransitionTime: metav1.NewTime(now.Add(-d))}}}
	}
	for want, status := range map[string]corev1.PodStatus{
		" false":               {ContainerStatuses: waiting("ContainerCreating")},
		"ErrImagePull: m true": {InitContainerStatuses: waiting("ErrImagePull"), ContainerStatuses: waiting("PodInitializing")},
		"Unschedulable false":  unscheduled(time.Second),
		"Unschedulable true":   unscheduled(time.Hour),
		"CrashLoopBackOff: container web exits with code 137: OOMKilled true": {ContainerStatuses: waiting("CrashLoopBackOff")},
	} {
		message, blocked := podTrouble(status, now)
		assert.Equal(t, want, fmt.Sprint(message, " ", blocked))
	}
}

// family is a Source of Applications that have no cluster.
type family map[string]*api.Application

func (f family) Find(_ context.Context, _, name string) (*api.Application, error) {
	return f[name], nil
}

func (family) Whole(_ context.Context, app *api.Application) (*api.Application, error) {
	return app, nil
}

func (family) Destination(context.Context, *api.Application) (*cluster.Cluster, *health.Checker, error) {
	return nil, nil, errors.New("there is no cluster")
}

func TestCauseGoesDownToAChild(t *testing.T) {
	parentOf := func(children ...string) appbed.Edit {
		return func(app *api.Application) {
			for _, name := range children {
				app.Status.Resources = append(app.Status.Resources, api.ResourceStatus{Group: api.Group, Kind: "Application", Namespace: "argocd", Name: name})
			}
		}
	}
	apps := family{
		"root":   appbed.New(named("root"), parentOf("root", "fine", "gone", "middle")),
		"middle": appbed.New(named("middle"), healthFor(api.Progressing, 0), parentOf("root", "leaf")),
		"leaf":   appbed.New(named("leaf"), withCondition(api.ComparisonError, "refused")),
		"fine":   appbed.New(named("fine")),
	}
	cause, err := NewReader(apps).Cause(t.Context(), apps["root"], 0)
	require.NoError(t, err)
	assert.Equal(t, []string{"Its child Application argocd/middle has a problem: ComparisonError: refused (Application.argoproj.io argocd/leaf)."},
		AccountOf(apps["root"], nil, nil, cause).Explanation)
}

func TestMemoLoadsOnceForEachVersion(t *testing.T) {
	var m Memo[int]
	loads, answer := 0, make(chan struct{}, 2)
	get := func(ctx context.Context, version string) string {
		value, err := m.Get(ctx, "a", Freshness{Version: version}, func(context.Context) (int, error) {
			<-answer
			loads++
			return loads, nil
		})
		return fmt.Sprint(value, " ", err)
	}
	answer <- struct{}{}
	assert.Equal(t, "1 <nil>", get(t.Context(), "1"))
	assert.Equal(t, "1 <nil>", get(t.Context(), "1"))
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, "1 "+ErrSlow.Error(), get(impatient, "2"))
	answer <- struct{}{}
	assert.Equal(t, "2 <nil>", get(t.Context(), "2"))
}
