package compare

import (
	"encoding/json"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
)

// DiffCache holds the diffs and healths of one Application's last comparison, so that the next repeats only those
// whose target or live object has changed. It holds no object.
// The zero DiffCache is empty, and it is safe for concurrent use.
type DiffCache struct {
	last    atomic.Pointer[remembered]
	healths atomic.Pointer[healths]
}

// remembered is not changed once it is stored.
type remembered struct {
	basis diffBasis
	diffs map[diffInputs]difference
}

// diffBasis is what all diffs of a comparison depend on.
type diffBasis struct {
	rules                    *Rules
	spec                     uint64
	instance, compareOptions string
	dryRuns                  bool
}

// diffInputs is what else one diff depends on, unless it is fleeting.
type diffInputs struct {
	target uint64
	live   liveState
}

// liveState needs both parts. A CRD's new default changes an object and not its version, and whoever can write
// an object can choose its digest.
type liveState struct {
	resourceVersion string
	digest          uint64
}

// inputsOf takes nil for either side.
func inputsOf(target, live *unstructured.Unstructured) (inputs diffInputs) {
	if live != nil {
		inputs.live = liveState{live.GetResourceVersion(), digest(live.Object)}
	}
	if target != nil {
		inputs.target = digest(target.Object)
	}
	return inputs
}

func (e *entry) identity() diffInputs {
	if e.inputs == (diffInputs{}) {
		e.inputs = inputsOf(e.Target, e.Live)
	}
	return e.inputs
}

func (c *comparison) basis() diffBasis {
	spec, _ := json.Marshal(c.subject.App.Spec) // It was decoded from JSON.
	return diffBasis{c.rules, xxhash.Sum64(spec), c.instance, c.subject.App.Annotations[api.AnnotationCompareOptions], c.dryRun != nil}
}

// recall returns the diffs that were made on this basis. A nil DiffCache has none.
func (c *DiffCache) recall(basis diffBasis) map[diffInputs]difference {
	if c == nil {
		return nil
	}
	if last := c.last.Load(); last != nil && last.basis == basis {
		return last.diffs
	}
	return nil
}

func (c *DiffCache) keep(basis diffBasis, diffs []diffed) {
	if c == nil {
		return
	}
	next := &remembered{basis, make(map[diffInputs]difference, len(diffs))}
	for _, d := range diffs {
		if d.inputs != (diffInputs{}) && d.err == nil && !d.fleeting {
			next.diffs[d.inputs] = d.difference
		}
	}
	c.last.Store(next)
}
