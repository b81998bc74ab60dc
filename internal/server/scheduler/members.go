package scheduler

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/pager"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/fleet"
	"github.com/oars-cd/oars/internal/reconcile/rollout"
)

// catchUpLimit is how long the watch may take to reach what a listing showed.
const catchUpLimit = 5 * time.Second

// OnMemberChange sets the one function that is told of each change, with nil for a side that is no member.
// It must not wait. Without one, no Application is summed up as a member.
func (s *Scheduler) OnMemberChange(changed func(old, m *rollout.Member)) {
	if changed == nil {
		s.apps.onMember.Store(nil)
	} else {
		s.apps.onMember.Store(&changed)
	}
}

// ListMembers follows OnMemberChange. Once it has succeeded, Members is complete, and is never behind what an
// earlier leader saw.
func (s *Scheduler) ListMembers(ctx context.Context) error {
	listed := map[string]*rollout.Member{}
	pages := pager.New(s.opts.Applications.Applications(s.opts.Fleet.Watched()).ListWithContext)
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
		app := obj.(*api.Application)
		listed[app.ID()] = rollout.MemberOf(app)
		return nil
	})
	if err != nil {
		return fmt.Errorf("listing the Applications: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpLimit)
	defer cancel()
	if !await(ctx, func() bool { return s.apps.catchUp(listed) }) {
		return errors.New("the watch of the Applications is behind their listing")
	}
	return nil
}

// catchUp gives the store the listed members that it lacks. It reports whether the store then has all, and
// is as new as the listing. A watch keeps the order of changes, so the newest of each side tells.
func (a *applications) catchUp(listed map[string]*rollout.Member) bool {
	var wanted, reached string
	for _, m := range listed {
		wanted = newer(wanted, m.ResourceVersion)
	}
	complete := true
	for _, obj := range a.store.List() {
		entry := asCached(obj)
		if m := listed[entry.ID()]; m != nil && m.ResourceVersion == entry.ResourceVersion {
			entry.member.CompareAndSwap(nil, m)
		}
		complete, reached = complete && entry.member.Load() != nil, newer(reached, entry.ResourceVersion)
	}
	return complete && newer(wanted, reached) == reached
}

// newer returns the later of two resource versions, either of which may be empty.
func newer(a, b string) string {
	if order, _ := resourceversion.CompareResourceVersion(a, b); a == "" || order < 0 { // An empty b gives zero.
		return b
	}
	return a
}

// Members returns the Applications of the fleet that are not being deleted.
func (s *Scheduler) Members() (members []*rollout.Member) {
	for _, obj := range s.apps.store.List() {
		if m := asMember(s.opts.Fleet, obj); m != nil {
			members = append(members, m)
		}
	}
	return members
}

func asMember(f fleet.Fleet, obj any) *rollout.Member {
	if entry := asCached(obj); entry != nil && f.Takes(entry.Application) && entry.DeletionTimestamp == nil {
		return entry.member.Load()
	}
	return nil
}
