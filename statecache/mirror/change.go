package mirror

import (
	"unique"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/compare"
)

// state is what the index keeps of an object in a slice, to tell whether a change matters.
type state struct {
	digest uint64
	// synced is compare.SyncDigest.
	synced uint64
	health api.Health
	parts  []part
}

// part is the digest of one field: enough to name a field that changed, without its value.
type part struct {
	pointer unique.Handle[string]
	digest  uint64
}

// effect is what a change to an object means to the Applications that use it.
type effect int

const (
	noEffect effect = iota
	// newMessage is a new text for the same health. It is never urgent.
	newMessage
	newHealth
	drift
)

// effectOf judges a change. A relisted or backed-off object has skipped versions, which a worker may
// have seen, so an equal state proves nothing about it.
func effectOf(was, now *state, skipped bool) effect {
	switch {
	case was == nil || now == nil || was.digest != now.digest:
		return drift
	case was.health.Status != now.health.Status:
		return newHealth
	case skipped:
		return drift
	case was.health.Message != now.health.Message:
		return newMessage
	}
	return noEffect
}

// stateOf also names a field in which the object differs from before, if there is one.
func stateOf(rules *compare.Rules, obj *unstructured.Unstructured, health *api.Health, before *state) (now *state, field string) {
	fields := rules.Watched(obj)
	now = &state{digest: fields.Digest(), synced: compare.SyncDigest(obj)}
	if health != nil {
		now.health = *health
	}
	if before != nil && before.digest == now.digest {
		now.parts = before.parts
		return now, ""
	}
	parts := fields.Parts()
	now.parts = make([]part, 0, len(parts))
	for pointer, digest := range parts {
		now.parts = append(now.parts, part{unique.Make(pointer), digest})
	}
	if before == nil {
		return now, ""
	}
	earlier := make(map[string]uint64, len(before.parts))
	for _, p := range before.parts {
		earlier[p.pointer.Value()] = p.digest
	}
	return now, compare.ChangedField(earlier, parts)
}

// change is what a trigger says about an object. It never holds a value.
type change struct {
	effect  effect
	what    string
	field   string
	version string
	// blameless is for the write of a sync, and for skipped versions that left no trace. They cost no back-off.
	blameless bool
}

func changeOf(old, now *entry, r *observation, from origin) change {
	c := change{effect: drift, version: r.meta.ResourceVersion}
	switch {
	case now == nil:
		// With no version, no worker's reply can be taken to cover the deletion.
		c.what, c.version = "was deleted", ""
	case old == nil || old.uid != now.uid:
		c.what = "was created"
	case old.app != now.app:
		c.what = "changed owner"
	default:
		c.effect = effectOf(old.state, now.state, from != watched)
		c.blameless = c.effect == drift && effectOf(old.state, now.state, false) != drift ||
			old.state != nil && now.state != nil && old.state.synced != now.state.synced
		c.what, c.field = "changed", r.field
		if c.effect == newHealth {
			c.what, c.field = "became "+string(now.state.health.Status), "/status"
		} else if c.field != "" {
			c.what = "changed in " + c.field
		}
	}
	return c
}
