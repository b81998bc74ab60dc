package guard

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/store/seal"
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

// A PlainNote says that a Secret is Plain for as long as it keeps its values. It stands in an operation, for its
// later steps and the operation after it.
type PlainNote api.NameValue

// PlainNoteOf returns the note for a live Secret. Its digest is keyed, since many can read an operation.
func PlainNoteOf(secret *unstructured.Unstructured, sealer *seal.Sealer) PlainNote {
	const name = "oars/plain-secret"
	values, _ := json.Marshal(secret.Object["data"]) // It was decoded from JSON.
	digest := sealer.Digest(name, string(secret.GetUID()), string(values))
	return PlainNote{Name: name, Value: secret.GetNamespace() + "/" + secret.GetName() + "@" + digest}
}

// AddTo puts the note in an operation, unless it is there.
func (n PlainNote) AddTo(op *api.Operation) {
	if !n.In(op) {
		op.Info = append(slices.Clip(op.Info), api.NameValue(n))
	}
}

// In reports whether an operation has the note.
func (n PlainNote) In(op *api.Operation) bool { return slices.Contains(op.Info, api.NameValue(n)) }

// MayGenerate reports whether any of these tools can draw a random value.
func MayGenerate(s *settings.Settings, tools []api.SourceType) bool {
	// Charts, plugins and programs each need a flag such as --enable-helm.
	extended := slices.ContainsFunc(slices.Collect(maps.Values(s.Tools.KustomizeBuildOptions)), func(options string) bool {
		return strings.Contains(options, "--enable-")
	})
	return slices.Contains(tools, api.SourceHelm) || slices.Contains(tools, api.SourcePlugin) ||
		extended && slices.Contains(tools, api.SourceKustomize)
}
