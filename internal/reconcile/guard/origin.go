package guard

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/compare"
)

// Origin says where the values of a Secret that has no mark came from.
type Origin int

// The origins, from the least known.
const (
	// Unaccounted means that no known version has the Secret with its present values.
	Unaccounted Origin = iota
	// Plain values can be had from their source again.
	Plain
	// Generated values cannot.
	Generated
)

// Past is what is known of the versions that an Application has deployed.
type Past struct {
	Renders []*compare.Desired
	Types   []api.SourceType
	// Lost says that one of the versions does not render.
	Lost bool
}

// Origin judges a live Secret. One version that generates it is enough, since a later sync may have failed before
// it got to the Secret. To be Plain it must have a version's values, since the status forgets a sync that failed.
func (p Past) Origin(secret *unstructured.Unstructured) Origin {
	origin := Unaccounted
	if p.Lost {
		origin = Generated
	}
	for _, render := range p.Renders {
		switch target := render.Target(api.KeyOf(secret)); {
		case target == nil:
		case IsGenerated(target):
			return Generated
		case compare.Restores(target, secret):
			origin = Plain
		}
	}
	return origin
}

// NotePlain records in an operation that a live Secret is Plain, for its later steps and the operation after it.
func NotePlain(op *api.Operation, secret *unstructured.Unstructured) {
	if NotedPlain(op, secret) {
		return
	}
	note := plainNote(secret)
	anyVersion := strings.TrimSuffix(note.Value, secret.GetResourceVersion())
	op.Info = append(slices.DeleteFunc(slices.Clone(op.Info), func(old api.NameValue) bool {
		return old.Name == note.Name && strings.HasPrefix(old.Value, anyVersion)
	}), note)
}

// NotedPlain reports whether NotePlain has recorded a Secret, and nobody has written it since.
func NotedPlain(op *api.Operation, secret *unstructured.Unstructured) bool {
	return slices.Contains(op.Info, plainNote(secret))
}

func plainNote(secret *unstructured.Unstructured) api.NameValue {
	return api.NameValue{Name: "oars/plain-secret", Value: secret.GetNamespace() + "/" + secret.GetName() + "@" + secret.GetResourceVersion()}
}

// MayGenerate reports whether any of these tools can draw a random value.
func MayGenerate(s *settings.Settings, tools []api.SourceType) bool {
	// Charts, plugins and programs each need a flag such as --enable-helm.
	extended := slices.ContainsFunc(slices.Collect(maps.Values(s.Tools.KustomizeBuildOptions)), func(options string) bool {
		return strings.Contains(options, "--enable-")
	})
	return slices.Contains(tools, api.SourceHelm) || slices.Contains(tools, api.SourcePlugin) ||
		extended && slices.Contains(tools, api.SourceKustomize)
}
