package rollouts

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/oars-cd/oars/internal/reconcile/rollout"
)

var (
	phaseDesc = prometheus.NewDesc("oars_rollout_phase",
		"1 for the phase of each RolloutPolicy. Every scheduler gives the same.", []string{"policy", "phase"}, nil)
	problemsDesc = prometheus.NewDesc("oars_rollout_misconfigured",
		"1 for a RolloutPolicy that is invalid, overlaps another, or leaves an Application in no stage.", []string{"policy"}, nil)
	stalledDesc = prometheus.NewDesc("oars_rollout_stalled_since_seconds",
		"When a rollout that waits with no deadline last moved, or 0 if that was under another leader.", []string{"policy"}, nil)
	applicationsDesc = prometheus.NewDesc("oars_rollout_applications",
		"Applications in each stage of a RolloutPolicy, by state.", []string{"policy", "stage", "state"}, nil)
)

// Describe implements prometheus.Collector.
func (c *Controller) Describe(descs chan<- *prometheus.Desc) {
	descs <- phaseDesc
	descs <- problemsDesc
	descs <- stalledDesc
	descs <- applicationsDesc
}

// Collect implements prometheus.Collector.
func (c *Controller) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	for name, since := range c.leading.Load().stalledSince() {
		gauge(stalledDesc, max(since.Unix(), 0), name)
	}
	for _, r := range c.policies() {
		status, misconfigured := r.Policy.Status, int64(0)
		if status.Phase == rollout.Invalid || len(status.Problems) > 0 {
			misconfigured = 1
		}
		gauge(phaseDesc, 1, r.Name, string(status.Phase))
		gauge(problemsDesc, misconfigured, r.Name)
		for _, stage := range status.Stages {
			gauge(applicationsDesc, stage.Updated, r.Name, stage.Name, "updated")
			gauge(applicationsDesc, stage.InFlight, r.Name, stage.Name, "in_flight")
			gauge(applicationsDesc, stage.Failed, r.Name, stage.Name, "failed")
			gauge(applicationsDesc, stage.Waiting(), r.Name, stage.Name, "waiting")
		}
	}
}

// stalledSince gives each stalled policy with the time at which it last moved, which is zero if this term has
// not seen that. All are stalled until their Applications are known. A nil term has none.
func (t *term) stalledSince() map[string]time.Time {
	if t == nil {
		return nil
	}
	policies, since := t.policies(), map[string]time.Time{}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, rules := range policies {
		switch r := t.runners[rules.Policy.UID]; {
		case r == nil:
			since[rules.Name] = time.Time{}
		case r.stalled.Load():
			since[rules.Name] = *cmp.Or(r.movedAt.Load(), new(time.Time))
		}
	}
	return since
}
