package guard

import (
	"maps"
	"slices"
	"strings"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/compare"
)

// Origin says where the values of a Secret that has no mark came from.
type Origin int

// The origins, from the least known.
const (
	// Unaccounted means that no known version has the Secret.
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
	// Lost says that the last version which was deployed in full no longer renders.
	Lost bool
}

// Origin judges a Secret. One version that generates it is enough, since a later sync may have failed before
// it got to the Secret.
func (p Past) Origin(secret api.Key) Origin {
	if p.Lost {
		return Generated
	}
	origin := Unaccounted
	for _, render := range p.Renders {
		if target := render.Target(secret); target != nil {
			if IsGenerated(target) {
				return Generated
			}
			origin = Plain
		}
	}
	return origin
}

// MayGenerate reports whether any of these tools can draw a random value.
func MayGenerate(s *settings.Settings, tools []api.SourceType) bool {
	inflatesCharts := slices.ContainsFunc(slices.Collect(maps.Values(s.Tools.KustomizeBuildOptions)), func(options string) bool {
		return strings.Contains(options, "--enable-helm")
	})
	return slices.Contains(tools, api.SourceHelm) || slices.Contains(tools, api.SourcePlugin) ||
		inflatesCharts && slices.Contains(tools, api.SourceKustomize)
}
