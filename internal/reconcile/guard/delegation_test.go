package guard

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/api"
)

func TestWhatAChildMakesOfItsAnnotations(t *testing.T) {
	const unattended, approved = api.AnnotationCascadeUnattended, api.AnnotationCascadeApproved
	const recent, old = "/2026-01-01T11:00:00Z", "/2026-01-01T10:50:00Z"
	deletedAt := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		ofSet       bool
		annotations map[string]string
		leavesData  bool
		// unused is what it removes while it is not being deleted.
		unused []string
	}{
		"none":                           {},
		"unattended":                     {false, map[string]string{unattended: "1"}, true, []string{unattended}},
		"copied from another":            {false, map[string]string{unattended: "2", approved: "2/data" + recent}, false, nil},
		"approved":                       {false, map[string]string{approved: "1/data" + recent}, false, []string{approved}},
		"unattended, and approved":       {false, map[string]string{unattended: "1", approved: "1/data" + recent}, true, []string{unattended, approved}},
		"of a set":                       {true, nil, true, nil},
		"of a set, approved":             {true, map[string]string{approved: "1/data" + recent}, false, nil},
		"of a set, only over the budget": {true, map[string]string{approved: "1/budget" + recent}, true, nil},
		"of a set, approved long before": {true, map[string]string{approved: "1/data" + old}, true, nil},
		"of a set, approved at no time":  {true, map[string]string{approved: "1/data"}, true, nil},
		"of a set, another's approval":   {true, map[string]string{approved: "2/data" + recent}, true, nil},
	} {
		app := &api.Application{ObjectMeta: metav1.ObjectMeta{UID: "1", Annotations: c.annotations}}
		if c.ofSet {
			app.OwnerReferences = []metav1.OwnerReference{{Kind: "ApplicationSet"}}
		}
		assert.Equal(t, c.unused, UnusedDelegations(app), name)
		app.DeletionTimestamp = api.Stamp(deletedAt)
		assert.Empty(t, UnusedDelegations(app), name)
		assert.Equal(t, c.leavesData, DeletedUnattended(app), name)
	}
}
