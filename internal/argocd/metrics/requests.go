package metrics

import (
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
)

// requestSeries bounds the series of requests, since any worker serves any Application and its memory
// must not follow the fleet.
const requestSeries = 2000

var requestsDesc = prometheus.NewDesc("argocd_app_k8s_request_total", "Requests to API servers, by tasks and by mirrors.",
	appLabels("dry_run", "server", "response_code", "verb", "resource_kind", "resource_namespace"), nil)

// requestLabels holds the values of the labels of requestsDesc.
type requestLabels [9]string

// requestCounts holds the series that were counted last. Unlike a CounterVec, it builds their label pairs only for a scrape.
type requestCounts struct {
	recent *lru.Cache[requestLabels, *atomic.Uint64]
}

func newRequestCounts() *requestCounts {
	recent, _ := lru.New[requestLabels, *atomic.Uint64](requestSeries) // It fails only on a size below one.
	return &requestCounts{recent}
}

func (c *requestCounts) add(labels requestLabels) {
	count, ok := c.recent.Get(labels)
	if !ok {
		count = new(atomic.Uint64)
		if earlier, raced, _ := c.recent.PeekOrAdd(labels, count); raced {
			count = earlier
		}
	}
	count.Add(1)
}

// Describe is part of prometheus.Collector.
func (c *requestCounts) Describe(descs chan<- *prometheus.Desc) { descs <- requestsDesc }

// Collect is part of prometheus.Collector.
func (c *requestCounts) Collect(metrics chan<- prometheus.Metric) {
	for _, labels := range c.recent.Keys() {
		if count, ok := c.recent.Peek(labels); ok {
			metrics <- prometheus.MustNewConstMetric(requestsDesc, prometheus.CounterValue, float64(count.Load()), labels[:]...)
		}
	}
}
