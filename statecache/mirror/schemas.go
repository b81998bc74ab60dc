package mirror

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// schemaLag is how long the API server is given to take up a CRD's new schema.
	schemaLag = time.Second
	// probeTimeout bounds how long one such kind can hold up discovery.
	probeTimeout = 5 * time.Second
)

var kindCRD = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

// noteDefinition stops vouching for a kind whose CRD has changed. A watch that is open goes on under the
// old schema for a while, and so delivers objects without their new fields, which no later event corrects.
func (st *store) noteDefinition(crd *object) {
	st.mu.Lock()
	defer st.mu.Unlock()
	before, known := st.generations[crd.key.Name]
	if st.generations[crd.key.Name] = crd.meta.Generation; crd.gone {
		delete(st.generations, crd.key.Name)
	}
	if !known || crd.gone || before == crd.meta.Generation {
		return
	}
	for _, s := range st.objects.streams {
		if resource := s.endpoint.resource; resource.Plural+"."+resource.Group == crd.key.Name {
			s.redefined, s.retired = time.Now(), false
			st.checkStream(s, s.redefined)
		}
	}
}

// retireRedefined marks the streams that a new one should take over from, and reports whether it found any.
// A kind that cannot be listed, as with a dead conversion webhook, keeps its stream and so its objects.
func (m *Mirror) retireRedefined(ctx context.Context) (found bool) {
	for s, since := range m.store.redefinedStreams() {
		if time.Since(since) < schemaLag {
			continue
		}
		probe, cancel := context.WithTimeout(ctx, probeTimeout)
		_, err := s.endpoint.page(probe, metav1.ListOptions{Limit: 1}, wholeObjects, func(*object) {})
		cancel()
		m.store.mu.Lock()
		s.retired = (err == nil || apierrors.IsForbidden(err)) && s.redefined.Equal(since)
		found = found || s.retired
		m.store.mu.Unlock()
	}
	return found
}

func (st *store) redefinedStreams() map[*stream]time.Time {
	st.mu.Lock()
	defer st.mu.Unlock()
	found := map[*stream]time.Time{}
	for _, s := range st.objects.streams {
		if !s.redefined.IsZero() {
			found[s] = s.redefined
		}
	}
	return found
}
