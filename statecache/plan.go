package statecache

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/statecache/internal/protocol"
)

// plan says where each object of a load comes from.
type plan struct {
	targets  map[api.Key]string // the API version wanted
	borrowed map[api.Key]*unstructured.Unstructured
	reads    []read
	unknown  map[api.Key]error
	// gap names a kind that the Application uses and the mirror cannot vouch for.
	gap string
}

// read is a key to get from the API server.
type read struct {
	key     api.Key
	version string
	// failing says that the mirror cannot list the kind, so a failure says nothing about the cluster.
	failing bool
	// served says that a worker has written the object or the mirror knows its kind, so a Discovery
	// without that kind is out of date.
	served bool
}

func planLoad(request Request, snap *snapshot) *plan {
	p := &plan{
		targets:  make(map[api.Key]string, len(request.Targets)),
		borrowed: make(map[api.Key]*unstructured.Unstructured, len(snap.records)),
		unknown:  map[api.Key]error{},
	}
	for _, target := range request.Targets {
		if _, repeated := p.targets[target.Key]; !repeated {
			p.targets[target.Key] = target.Version
			p.add(request, snap, target.Key)
		}
	}
	for _, key := range p.untargeted(slices.Values(request.Inventory), maps.Keys(snap.records), maps.Keys(snap.writes)) {
		p.add(request, snap, key)
	}
	return p
}

// untargeted returns, in order and once each, the keys that are not targets.
func (p *plan) untargeted(lists ...iter.Seq[api.Key]) (keys []api.Key) {
	for _, list := range lists {
		for key := range list {
			if _, targeted := p.targets[key]; !targeted {
				keys = append(keys, key)
			}
		}
	}
	slices.SortFunc(keys, api.Key.Compare)
	return slices.Compact(keys)
}

func (p *plan) add(request Request, snap *snapshot, key api.Key) {
	version, targeted := p.targets[key]
	if err := protocol.OutOfReach(request.Cluster.Cluster, key); err != nil {
		if targeted {
			p.unknown[key] = err
		}
		return
	}
	if _, served := request.Discovery.Exact(key.GroupKind().WithVersion(version)); !served {
		version = ""
	}
	reason := ""
	if snap.beat != nil {
		reason = snap.beat.WhyUnknown(key)
	}
	if reason != "" && p.gap == "" {
		p.gap = fmt.Sprintf("the mirror cannot vouch for %s: %s", key.GroupKind(), reason)
	}

	rec := snap.records[key]
	written, wrote := snap.writes[key]
	if snap.head != nil && reason == "" && (!wrote || covers(rec, written)) {
		// With no record, a target is unanswered. Any other key is most likely gone, which only a
		// worker's own deletion makes sure of: the mirror may not watch its kind.
		if rec.Answer == protocol.Absent || rec.Answer == 0 && wrote && !targeted {
			return
		}
		if rec.Answer == protocol.Present && (version == "" || version == rec.Version) {
			if obj, err := rec.Object(key); err == nil {
				p.borrowed[key] = obj
				return
			}
		}
	}
	p.reads = append(p.reads, read{
		key: key, version: version,
		failing: reason != "" && reason != protocol.BeingListed,
		served:  reason != "" || wrote && written.Version != "" && written.Version != unreadable,
	})
}

// covers reports whether a record is known to be no older than a worker's write.
func covers(rec protocol.Record, written protocol.Write) bool {
	if written.Version == "" {
		return rec.Answer == protocol.Absent || rec.Answer == 0
	}
	return rec.Answer == protocol.Present && protocol.AtLeast(rec.RV, written.Version)
}

// assemble keeps the objects that are targeted, or are marked for the Application and have no owner.
func assemble(request Request, snap *snapshot, p *plan, got *fetched) *Slice {
	objects := p.borrowed
	maps.Copy(objects, got.objects)
	maps.Copy(p.unknown, got.unknown)
	maps.DeleteFunc(objects, func(key api.Key, obj *unstructured.Unstructured) bool {
		_, targeted := p.targets[key]
		return obj == nil || !targeted && (request.Rules.Tracker.Owner(obj) != request.Instance || len(compare.Owners(obj)) > 0)
	})
	slice := &Slice{Live: compare.Live{Objects: objects, Unknown: p.unknown}, Borrowed: snap.head != nil}
	switch {
	case snap.head == nil:
		slice.Incomplete = snap.miss
	case snap.beat.AsOf.IsZero():
		slice.Incomplete = "the cluster's mirror is still listing objects"
	case p.gap != "":
		slice.Incomplete = p.gap
	case len(got.unknown) > 0:
		key := slices.MinFunc(slices.Collect(maps.Keys(got.unknown)), api.Key.Compare)
		slice.Incomplete = fmt.Sprintf("%s cannot be read: %s", key.Describe(), got.unknown[key])
	default:
		slice.Summary = &snap.head.Summary
	}
	return slice
}
