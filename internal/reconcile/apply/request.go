package apply

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/kube/cluster"
)

// newClient returns a client on the cluster's connections. The dynamic client will not do: it drops
// the reply to a delete, which says whether the object is gone, and the server's warnings.
func newClient(c *cluster.Cluster) (*rest.RESTClient, error) {
	config := dynamic.ConfigFor(c.Config)
	config.QPS = -1
	config.WarningHandlerWithContext = rest.NoWarnings{}
	return rest.UnversionedRESTClientForConfigAndClient(config, c.HTTP)
}

// request is one write.
type request struct {
	method string
	objectRef
	// body is encoded as JSON, unless it is bytes already.
	body        any
	contentType string
	// validation is a fieldValidation directive, or empty for the server's default.
	validation string
	// force takes fields from other managers in a server-side apply.
	force  bool
	dryRun bool
	// about holds the objects whose content an error or a warning could quote.
	about []*unstructured.Unstructured
}

type reply struct {
	object   *unstructured.Unstructured
	warnings []string
}

// send makes a request. Its error and warnings are fit to show. A refusal can come with warnings too.
func (s *session) send(ctx context.Context, r request) (reply, error) {
	if err := s.voided(ctx); err != nil {
		return reply{}, err
	}
	built, err := s.build(r)
	if err != nil {
		return reply{}, s.hidden(r.about...).Error(err)
	}
	s.applier.writes.WithLabelValues(r.method).Inc()
	result := built.Do(ctx)
	var answer reply
	hidden := sync.OnceValue(func() *redact.Values { return s.hidden(r.about...) })
	for _, warning := range result.Warnings() {
		answer.warnings = append(answer.warnings, hidden().Text(warning.Text))
	}
	if err := result.Error(); err != nil {
		err = hidden().Error(err)
		s.classify(err)
		if cluster.TooLarge(err) {
			err = fmt.Errorf("%s is too large for Kubernetes: %w", r.key.Describe(), err)
		}
		return answer, err
	}
	body, _ := result.Raw() // its error is the one handled above
	answer.object = &unstructured.Unstructured{}
	if err := api.DecodeObjects(body, &answer.object.Object); err != nil {
		return reply{}, fmt.Errorf("the API server's reply about %s is not a JSON object", r.key.Describe())
	}
	return answer, nil
}

func (s *session) build(r request) (*rest.Request, error) {
	client, err := s.client()
	if err != nil {
		return nil, err
	}
	body, encoded := r.body.([]byte)
	if !encoded {
		if body, err = json.Marshal(r.body); err != nil {
			return nil, err
		}
	}
	// A throttled request is tried again by a later step, rather than wait in the worker's slot.
	built := client.Verb(r.method).MaxRetries(1).AbsPath(versionPath(r.resource.Group, r.resource.Version)).
		NamespaceIfScoped(r.key.Namespace, r.resource.Namespaced).Resource(r.resource.Plural).
		SetHeader("Content-Type", "application/json").Body(body)
	if r.method != http.MethodPost {
		built.Name(r.key.Name)
	}
	if r.method != http.MethodDelete {
		built.Param("fieldManager", api.FieldManager)
	}
	if r.contentType != "" {
		built.SetHeader("Content-Type", r.contentType)
	}
	if r.validation != "" {
		built.Param("fieldValidation", r.validation)
	}
	if r.force {
		built.Param("force", "true")
	}
	if r.dryRun {
		built.Param("dryRun", metav1.DryRunAll)
	}
	return built, nil
}

func versionPath(group, version string) string {
	if group == "" {
		return "/api/" + version
	}
	return "/apis/" + group + "/" + version
}
