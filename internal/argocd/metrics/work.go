package metrics

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
)

// Work counts what a process does for Applications.
type Work struct {
	reconciles *prometheus.HistogramVec
	requests   *requestCounts
	paths      request.RequestInfoFactory
}

// NewWork registers the series, unless registerer is nil.
func NewWork(registerer prometheus.Registerer) *Work {
	with := promauto.With(registerer)
	w := &Work{
		reconciles: with.NewHistogramVec(prometheus.HistogramOpts{Name: "argocd_app_reconcile", Help: "Seconds that a task took.",
			Buckets: prometheus.ExponentialBuckets(0.25, 2, 7)}, []string{"namespace", "dest_server"}),
		requests: newRequestCounts(),
		paths:    request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")},
	}
	if registerer != nil {
		registerer.MustRegister(w.requests)
	}
	return w
}

// Reconciled records one task.
func (w *Work) Reconciled(app *api.Application, server string, took time.Duration) {
	w.reconciles.WithLabelValues(app.Namespace, server).Observe(took.Seconds())
}

// Requests returns what counts the requests made for an Application or, if that is nil, by a mirror.
func (w *Work) Requests(app *api.Application) cluster.Observer {
	who := [4]string{3: "false"}
	if app != nil {
		dryRun := app.Operation != nil && app.Operation.Sync != nil && app.Operation.Sync.DryRun
		who = [4]string{app.Namespace, app.Name, app.Spec.ProjectName(), strconv.FormatBool(dryRun)}
	}
	return func(server string, r *http.Request, code int) {
		// Decoding a list's options would cost more than all the rest.
		info, err := w.paths.NewRequestInfo(&http.Request{Method: r.Method, URL: &url.URL{Path: r.URL.Path}})
		if err != nil || !info.IsResourceRequest || info.Verb == "" {
			return
		}
		if info.Verb == "list" && strings.Contains(r.URL.RawQuery, "watch=true") {
			info.Verb = "watch"
		}
		verb := strings.ToUpper(info.Verb[:1]) + info.Verb[1:]
		// The names come from manifests and Secrets, and a label that is not valid text would panic.
		w.requests.add(requestLabels{who[0], who[1], who[2], who[3], strings.ToValidUTF8(server, ""), strconv.Itoa(code), verb,
			strings.ToValidUTF8(info.Resource, ""), strings.ToValidUTF8(info.Namespace, "")})
	}
}
