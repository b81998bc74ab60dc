package scheduler

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/rollout"
)

func TestMembersAreNeverBehindTheirListing(t *testing.T) {
	type versions map[string]string
	for name, c := range map[string]struct {
		// before was stored while no members were needed, and after since.
		before, after, listed versions
		want                  bool
	}{
		"there are none":              {want: true},
		"the watch has seen all":      {before: versions{"a": "9", "b": "10"}, listed: versions{"a": "9", "b": "10"}, want: true},
		"it is ahead":                 {before: versions{"a": "9"}, after: versions{"b": "11"}, listed: versions{"a": "9", "b": "10"}, want: true},
		"it has missed a change":      {after: versions{"a": "9"}, listed: versions{"a": "10"}},
		"it has missed a creation":    {before: versions{"a": "9"}, listed: versions{"a": "9", "b": "10"}},
		"it has missed a deletion":    {before: versions{"a": "9", "b": "10"}, listed: versions{"a": "9"}},
		"it has seen nothing, so far": {listed: versions{"a": "9"}},
	} {
		app := func(name, version string) *api.Application {
			return &api.Application{ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: name, ResourceVersion: version}}
		}
		a, listed := &applications{store: cache.NewStore(cache.MetaNamespaceKeyFunc)}, map[string]*rollout.Member{}
		for _, stored := range []versions{c.before, c.after} {
			for name, version := range stored {
				entry, err := a.transform(app(name, version))
				require.NoError(t, err)
				require.NoError(t, a.store.Add(entry))
			}
			a.onMember.Store(new(func(_, _ *rollout.Member) {}))
		}
		for name, version := range c.listed {
			listed["argocd/"+name] = rollout.MemberOf(app(name, version))
		}
		assert.Equal(t, c.want, a.catchUp(listed), name)
	}
}
