// Package health says whether one live object is working.
//
// The first of these that applies decides: the object is being deleted; a Lua script in argocd-cm,
// for the exact kind and then by wildcard; a Lua script that Argo CD ships, likewise; a check
// written in Go. Other kinds have no health. The package does no I/O and changes no object.
package health

import (
	"fmt"
	"slices"
	"strings"

	"github.com/argoproj/gitops-engine/pkg/sync/hook"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/config/settings"
)

// Checker applies one installation's health checks. It is safe for concurrent use.
type Checker struct {
	scripts *library
}

// NewChecker is cheap: a script is compiled on first use, and then shared by all callers.
func NewChecker(resources settings.Resources) *Checker {
	return &Checker{scripts: newLibrary(resources.Overrides)}
}

// Of returns the health of a live object, or nil for a kind that has none. With an error, the
// health is Unknown and has the error as its message.
func (c *Checker) Of(obj *unstructured.Unstructured) (*api.Health, error) {
	if obj.GetDeletionTimestamp() != nil && !hook.HasHookFinalizer(obj) {
		return c.OfTerminating(obj), nil
	}
	health, err := c.check(obj)
	if err != nil {
		return &api.Health{Status: api.HealthUnknown, Message: err.Error()}, err
	}
	return health, nil
}

// Timed reports whether the health of an object of this kind can depend on the time.
func (c *Checker) Timed(kind schema.GroupKind) bool {
	script := c.scripts.find(kind)
	return script != nil && script.timed
}

// OfTerminating returns the health of an object that is being deleted. Its script counts only if it gives a
// deletionMessage, so one that cannot cope with a half-deleted object does no harm.
func (c *Checker) OfTerminating(obj *unstructured.Unstructured) *api.Health {
	if script := c.scripts.find(obj.GroupVersionKind().GroupKind()); script != nil {
		if health, err := script.run(obj.Object, deletionHealthOf); err == nil && health != nil {
			return health
		}
	}
	message := "Pending deletion"
	if finalizers := obj.GetFinalizers(); len(finalizers) > 0 {
		message += "; blocked by finalizers: " + strings.Join(finalizers, ", ")
	}
	return &api.Health{Status: api.Progressing, Message: message}
}

func (c *Checker) check(obj *unstructured.Unstructured) (health *api.Health, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			health, err = nil, fmt.Errorf("the health check panicked: %v", cause)
		}
	}()
	kind := obj.GroupVersionKind().GroupKind()
	if script := c.scripts.find(kind); script != nil {
		return script.run(obj.Object, healthOf)
	}
	if check := builtIn[kind]; check != nil {
		return check(obj)
	}
	return nil, nil
}

// Worse returns the worse of two codes. An empty code is better than any other.
func Worse(a, b api.HealthCode) api.HealthCode {
	if rank(b) > rank(a) {
		return b
	}
	return a
}

// rank is -1 for what is not a health code.
func rank(code api.HealthCode) int {
	return slices.Index([]api.HealthCode{
		api.Healthy, api.Suspended, api.Progressing, api.Missing, api.Degraded, api.HealthUnknown,
	}, code)
}

// Redacted returns what Of gave for an object, less the values of these Secrets and of the object's own
// environment. A container's last words, and so the message of a Pod, can be anything. secrets is called
// only if there is a message that can quote anything.
func (c *Checker) Redacted(found *api.Health, err error, obj *unstructured.Unstructured, secrets func() *redact.Values) (*api.Health, error) {
	if found == nil || found.Message == "" || err == nil && c.quotesNothing(obj) {
		return found, err
	}
	hidden := secrets()
	if found.Status != api.Healthy {
		hidden = hidden.With(obj)
	}
	return &api.Health{Status: found.Status, Message: hidden.Text(found.Message)}, hidden.Error(err)
}

// quotesNothing recognises the built-in checks of a rollout, whose messages hold only counts and names.
// Gathering the values of each workload that rolls out would be a third of a comparison.
func (c *Checker) quotesNothing(obj *unstructured.Unstructured) bool {
	kind := obj.GroupVersionKind().GroupKind()
	return kind.Group == "apps" && slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, kind.Kind) &&
		c.scripts.find(kind) == nil && obj.GetDeletionTimestamp() == nil
}
