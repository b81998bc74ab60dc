package charts

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/testbed/chartbed"
)

// alertCase has a series on each line, in the form that [inputs] takes.
type alertCase struct {
	// bad must fire one alert, which has these labels besides the namespace and the severity. good must fire none.
	bad, labels, good string
	// alsoBad, if set, must fire the same alert by itself.
	alsoBad string
}

var alertCases = map[string]alertCase{
	"OarsNoLeader": {
		bad: `s1 oars_scheduler_leader{} 1x9 stale
			s2 oars_scheduler_leader{} 0x90`,
		good: `s1 oars_scheduler_leader{} 1x9 stale
			s2 oars_scheduler_leader{} 0x10 1x80`},
	"OarsStatusesStale": {
		labels: `reason="no-worker"`,
		bad: `s1 oars_statuses_stale{reason="no-worker"} 1x5
			s2 oars_statuses_stale{reason="no-worker"} 1x5`,
		good: `s1 oars_statuses_stale{reason="no-worker"} 1x90
			s2 oars_statuses_stale{reason="no-worker"} 0x9 1 0x80`},
	"OarsRedisDown": {
		bad: `s1 oars_queue_up{} 0x5
			s2 oars_queue_up{} 0x5`,
		good: `s1 oars_queue_up{} 0x90
			s2 oars_queue_up{} 1x9 0 1x80`},
	"OarsRedisTooSmall":          gauge(`oars_redis_needed_bytes{}`, "", "0x9 1000000x3", "0x9 1000000 0x80"),
	"OarsBacklog":                gauge(`oars_queue_oldest_wait_seconds{}`, "", "0+60x15", "200x30 400x2 0x50"),
	"OarsSettingsFallback":       gauge(`oars_settings_fallback{}`, "", "1x6", "1x3 0x80"),
	"OarsKindsUnwatched":         gauge(`oars_mirror_unknown_kinds{server="c"}`, `server="c"`, "2x31", "2x20 0x60"),
	"OarsPaused":                 gauge(`oars_pauses{}`, "", "1x61", "1x50 0x30"),
	"OarsRolloutMisconfigured":   gauge(`oars_rollout_misconfigured{policy="p"}`, `policy="p"`, "1x6", "1x3 0x80"),
	"OarsApplicationsUnowned":    gauge(`oars_applications_unowned{reason="not-adopted"}`, `reason="not-adopted"`, "3x16", "3x10 0x70"),
	"OarsHeldByArgoCD":           gauge(`oars_applications_held{}`, "", "3x16", "3x10 0x70"),
	"OarsArgoCDRedisDown":        gauge(`oars_argocd_redis_up{}`, "", "0x11", "0x5 1x80"),
	"OarsDeletionBudgetExceeded": gauge(`oars_applications_with_held_deletions{reason="budget"}`, "", "11x2", "0x90").quietOn(`s1 oars_applications_with_held_deletions{reason="data"} 1x90`),
	"OarsDataHeld":               gauge(`oars_applications_with_held_deletions{reason="data"}`, "", "1x61", "1x50 0x30").quietOn(`s1 oars_applications_with_held_deletions{reason="budget"} 1x90`),
	"OarsRolloutHalted":          gauge(`oars_rollout_phase{policy="p",phase="Halted"}`, `policy="p"`, "1x1", "_x90").quietOn(`s1 oars_rollout_phase{policy="p",phase="Progressing"} 1x90`),
	"OarsRolloutStalled":         gauge(`oars_rollout_stalled_since_seconds{policy="p"}`, `policy="p"`, "0x34", "0x20 1260+60x70"),
	"OarsLeasesExpiring":         gauge(`oars_queue_lease_expiries_total{}`, "", "0+1x30", "0x9 8x80"),
	"OarsPollsFailing":           gauge(`oars_repository_polls_total{result="failed"}`, "", "1+1x30", "1+1x5 6x80").quietOn(`s1 oars_repository_polls_total{result="listed"} 1+1x90`),
	"OarsTasksStalled": {
		labels: `step="apply"`,
		bad: `w1 oars_build_info{} 1x90
			w1 oars_queue_stalls_total{step="apply"} _x30 1x60`,
		alsoBad: `w1 process_start_time_seconds{} _x30 1800x60
			w1 oars_queue_stalls_total{step="apply"} _x30 1x60`,
		// Prometheus has just begun to scrape a worker that stalled yesterday.
		good: `w1 oars_build_info{} 1x90
			w1 process_start_time_seconds{} -86400x90
			w1 oars_queue_stalls_total{step="apply"} 1x90`},
	"OarsSelfHealFight": recurring(`oars_self_heal_fights_total`, `app="ns/a",object="o",field="f"`),
	"OarsWriteLoop":     recurring(`oars_write_loops_total`, `app="ns/a"`),

	"OarsApplicationDegraded":    unsettled("Degraded", "1x7", "_x8 1x9", "1x10 stale"),
	"OarsApplicationProgressing": unsettled("Progressing", "1x15", "_x17 1x15", "1x25 stale").quietOn(`s1 oars_application_unsettled{app="ns/b",state="Progressing",waits_for="approval"} 1x90`),
	"OarsApplicationOutOfSync": unsettled("OutOfSync", "1x30", "_x32 1x30", "1x50 stale").quietOn(`
		s1 oars_application_unsettled{app="ns/b",state="OutOfSync",waits_for="hold"} 1x80 stale
		s1 oars_application_unsettled{app="ns/b",state="OutOfSync",waits_for="nothing"} _x81 1x3 stale
		s1 oars_application_unsettled{app="ns/c",state="OutOfSync",waits_for="rollback"} 1x90
		s1 oars_application_unsettled{app="ns/d",state="OutOfSync",waits_for="approval"} 1x90
		s1 oars_application_unsettled{app="ns/e",state="OutOfSync",waits_for="manual-sync"} 1x90`),
}

// gauge is the case of a series that two processes export alike.
func gauge(series, labels, bad, good string) alertCase {
	twice := func(values string) string { return "s1 " + series + " " + values + "\ns2 " + series + " " + values }
	return alertCase{labels: labels, bad: twice(bad), good: twice(good)}
}

// recurring is the case of a counter whose series begins at 1. It counts every five minutes, each time on
// another worker, or else for a short while only.
func recurring(name, labels string) alertCase {
	series := " " + name + "{" + labels + "} "
	return alertCase{labels: labels, good: "w1" + series + "1x20 2 3 4x60", alsoBad: "w1" + series + "1+1x30", bad: strings.Join([]string{
		"w1" + series + "_x20 1x70", "w2" + series + "_x25 1x65", "w3" + series + "_x30 1x60", "w4" + series + "_x35 1x55"}, "\n")}
}

// unsettled is the case of a state that lasts long enough only under two leaders together.
func unsettled(state, firstLeader, secondLeader, good string) alertCase {
	series := ` oars_application_unsettled{app="ns/a",state="` + state + `",waits_for="nothing"} `
	return alertCase{labels: `app="ns/a"`, bad: "s1" + series + firstLeader + " stale\ns2" + series + secondLeader + " stale", good: "s1" + series + good}
}

func (c alertCase) quietOn(series string) alertCase {
	c.good += "\n" + series
	return c
}

func TestEachAlertFiresOnBadSeriesOnly(t *testing.T) {
	t.Parallel()
	objects := chartbed.Render(t, "monitoring: {alerts: {enabled: true}}")
	spec := chartbed.All[prometheusRule](t, objects, "PrometheusRule")["oars"].Spec
	manual, schema, exported := string(read(t, "../docs/metrics.md")), string(read(t, "oars/values.schema.json")), exportedMetrics(t)

	var alerts []string
	for _, rule := range spec.Groups[0].Rules {
		alerts = append(alerts, rule.Alert)
		assert.True(t, strings.Contains(manual, "| `"+rule.Alert+"` | "+rule.Labels["severity"]+" |"), "docs/metrics.md lacks %s", rule.Alert)
		assert.True(t, strings.Contains(schema, `"`+rule.Alert+`"`), "monitoring.alerts.without cannot name %s", rule.Alert)
		exported.check(t, rule.Expr)

		c := alertCases[rule.Alert]
		for _, used := range regexp.MustCompile(`\$labels\.(\w+)`).FindAllStringSubmatch(rule.Annotations["description"], -1) {
			assert.Contains(t, c.labels, used[1]+"=", "the description of %s", rule.Alert)
		}
		fired := `max without (alertname, alertstate, severity) (max_over_time(ALERTS{alertname="` + rule.Alert + `",alertstate="firing"}[2h]))`
		test := func(name string, series []inputSeries, want ...sample) promTest {
			return promTest{Name: name, Series: series, Queries: []promQuery{{Expr: fired, At: "80m", Want: want}}}
		}
		tests := []promTest{test("good", slices.Concat(inputs(t, exported, "argocd", c.good), inputs(t, exported, "another", c.bad)))}
		for _, bad := range []string{c.bad, c.alsoBad} {
			if bad != "" {
				tests = append(tests, test("bad", inputs(t, exported, "argocd", bad), sample{`{namespace="argocd",` + c.labels + `}`, 1}))
			}
		}
		t.Run(rule.Alert, func(t *testing.T) {
			t.Parallel()
			promtool(t, []any{rule}, tests)
		})
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(alertCases)), alerts)
}
