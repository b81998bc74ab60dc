package mirror

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/compare"
)

// connection is the way to the cluster under one version of its Secret.
type connection struct {
	cluster *cluster.Cluster
	client  rest.Interface
	err     error
	// replaced is closed once there is a later one.
	replaced chan struct{}
}

func connect(c *cluster.Cluster) *connection {
	client, err := rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(c.Config), c.HTTP)
	if err != nil {
		err = fmt.Errorf("making a client for %s: %w", c.Server, err)
	}
	return &connection{cluster: c, client: client, err: err, replaced: make(chan struct{})}
}

// Update takes in the edits that call for no new listing: the cluster's credentials, name and project,
// and Resources.Overrides. Any other edit needs a new Mirror. Calls must not overlap.
func (m *Mirror) Update(c *cluster.Cluster, next *settings.Settings) error {
	if c.Digest != m.connection.Load().cluster.Digest {
		if err := m.reconnect(c); err != nil {
			return err
		}
	}
	ex := m.store.examiner
	if edited := editedKeys(ex.overrides, next.Resources.Overrides); len(edited) > 0 {
		ex.overrides = next.Resources.Overrides
		ex.rules.Store(compare.NewRules(next))
		for _, s := range m.store.streams() {
			if slices.ContainsFunc(edited, func(key string) bool { return mayApply(key, s.scope.GroupKind()) }) {
				m.store.examineAgain(s)
			}
		}
	}
	return nil
}

// reconnect has each watch resume, from where it is, over the new connection.
func (m *Mirror) reconnect(c *cluster.Cluster) error {
	next := connect(c)
	if next.err != nil {
		return next.err
	}
	old := m.connection.Swap(next)
	close(old.replaced)
	m.store.mu.Lock()
	defer m.store.mu.Unlock()
	if old.cluster.HTTP != c.HTTP {
		for s := range m.store.objects.running {
			s.guard.Reopen()
		}
		m.rediscover.Raise()
	}
	m.store.buffer.requestHeartbeat()
	return nil
}

func editedKeys(before, after map[string]settings.Override) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	return slices.DeleteFunc(keys, func(key string) bool { return reflect.DeepEqual(before[key], after[key]) })
}

// mayApply covers both ways in which a key is read: whole for a health check, and by halves for the rest.
func mayApply(key string, kind schema.GroupKind) bool {
	whole, wholeErr := settings.Glob(key, path.Join(kind.Group, kind.Kind))
	halves, halvesErr := settings.KeyMatches(key, kind)
	return whole || halves || wholeErr != nil || halvesErr != nil
}

func (st *store) streams() []*stream {
	st.mu.Lock()
	defer st.mu.Unlock()
	return slices.Collect(maps.Values(st.objects.streams))
}

// examineAgain fetches the objects that were judged by the old rules. Until then each change to them triggers.
func (st *store) examineAgain(s *stream) {
	s.order.Lock()
	defer s.order.Unlock()
	st.mu.Lock()
	defer st.mu.Unlock()
	for _, e := range s.objects {
		if e.state != nil || st.options.Trees && e.treeInfo != nil {
			e.state, e.outdated = nil, true
			st.objects.fetchBody(s, e.key())
		}
	}
}
