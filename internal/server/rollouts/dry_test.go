package rollouts

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/reconcile/rollout"
	"github.com/oars-cd/oars/internal/testbed/gitbed"
)

func TestMemberThatHasNotHeardOfADryCommit(t *testing.T) {
	repo, err := gitbed.New(t).NewRepo("site")
	require.NoError(t, err)
	latest, err := repo.Commit(map[string]string{"a": "1"})
	require.NoError(t, err)
	sources, err := source.New(source.Options{Dir: t.TempDir(), MaxWait: -1})
	require.NoError(t, err)
	defer sources.Close()
	at := func(dry string) *rollout.Member {
		return &rollout.Member{Hydration: rollout.Hydration{Dry: dry}, Spec: api.Spec{SourceHydrator: &api.SourceHydrator{DrySource: api.DrySource{RepoURL: repo.URL}}}}
	}
	for dry, want := range map[string]bool{"earlier": true, latest: false} {
		lacks, err := (&Controller{Sources: sources}).lacksDryCommit(t.Context(), at(dry), new(settings.Settings), sources.Now())
		require.NoError(t, err)
		assert.Equal(t, want, lacks)
	}
	known := targets{seen: map[string]*rollout.Member{"dev": at("earlier")}}
	assert.True(t, known.hasMoved("dev", at(latest)), "its branch may have moved since the listing")
	assert.False(t, known.hasMoved("dev", at("earlier")))
}
