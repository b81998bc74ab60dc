package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
)

// hidden returns what a message about these objects must not show.
func (s *session) hidden(about ...*unstructured.Unstructured) *redact.Values {
	return redact.Objects(slices.Concat(about, s.secrets)...)
}

// healthOf returns an object's health with a message that is fit to show.
func (s *session) healthOf(obj *unstructured.Unstructured) (*api.Health, error) {
	found, err := s.Rules.Health.Of(obj)
	return s.Rules.Health.Redacted(found, err, obj, func() *redact.Values { return s.hidden() })
}
