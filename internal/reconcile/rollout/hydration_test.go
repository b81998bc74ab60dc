package rollout

import (
	"errors"
	"testing"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
)

func TestStageThatIsNotHydratedYetIsNotUntouched(t *testing.T) {
	w := newWorld(t, twoStages)
	for _, name := range []string{"canary-a", "prod-a"} {
		w.commits[0][name] = "first"
		w.add(name)
		w.apps[name].Spec.SourceHydrator = &api.SourceHydrator{SyncSource: api.SyncSource{TargetBranch: name, Path: name}}
		hydration.Succeed(w.apps[name], "first", "0", w.now)
	}
	w.run()
	w.expect(Complete, atRest, "first first")

	canary := w.apps["canary-a"]
	hydration.Begin(canary, "second", w.now)
	w.commit("prod", "second")
	w.run()
	w.expect(Progressing, "canary-a to be hydrated", "first first")
	hydration.Fail(canary, "second", errors.New("line 3 is not YAML"), w.now)
	w.run()
	w.expect(Progressing, "line 3 is not YAML", "first first")
	hydration.Succeed(canary, "second", "1", w.now)
	w.run()
	w.expect(Complete, atRest, "first second")
}
