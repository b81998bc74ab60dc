package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oars-cd/oars/internal/reconcile/rollout"
)

func TestWhenAWatchOfARolloutEnds(t *testing.T) {
	stages := func(prod rollout.Phase) []rollout.StageStatus {
		return []rollout.StageStatus{{Name: "dev", Phase: rollout.Complete}, {Name: "prod", Phase: prod}}
	}
	for name, c := range map[string]struct {
		status   rollout.Status
		code     exitCode
		waitsFor string
	}{
		"complete":      {rollout.Status{Phase: rollout.Complete, Stages: stages(rollout.Complete)}, exitOK, ""},
		"under way":     {rollout.Status{Phase: rollout.Soaking, Message: "soaking"}, exitOK, "soaking"},
		"halted":        {rollout.Status{Phase: rollout.Halted, Stages: stages(rollout.Halted)}, exitNegative, ""},
		"misconfigured": {rollout.Status{Phase: rollout.Complete, Problems: []string{"an overlap"}}, exitNegative, ""},
		"a commit that only some have compared": {rollout.Status{Phase: rollout.Complete, Stages: stages(rollout.Progressing)},
			exitOK, "Stage prod has yet to show whether the latest change touches it."},
	} {
		code, waitsFor := judgeRollout(c.status)
		assert.Equal(t, c.code, code, name)
		assert.Equal(t, c.waitsFor, waitsFor, name)
	}
}
