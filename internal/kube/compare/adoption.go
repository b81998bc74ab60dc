package compare

import (
	"slices"

	"github.com/oars-cd/oars/internal/api"
)

// missingRecord returns a field that a sync would add to an object which Helm deployed and no sync has
// written, or nil. Until it is written, nothing records its manifest, so a field that left Git would go unseen.
//
// It counts only before an Application's first sync, and not for one that Argo CD has found Synced, since
// a change of controller must not run hooks. A CRD may be too large for the record.
func (f *differ) missingRecord() path {
	writtenBy := func(is func(manager string) bool) bool {
		return slices.ContainsFunc(list(f.live.Object, "metadata", "managedFields"), func(entry any) bool { return is(text(entry, "manager")) })
	}
	synced := f.pair.applied != nil || writtenBy(func(manager string) bool { return slices.Contains(syncManagers, manager) })
	if synced || !writtenBy(isHelm) || f.target.key.GroupKind() == kindCRD {
		return nil
	}
	f.fleeting = true
	switch status := &f.subject.App.Status; {
	case len(status.History) > 0 || len(status.Resources) > 0 && status.Sync.Status != api.OutOfSync:
		return nil
	case annotation(f.target.object, api.AnnotationTrackingID) != "":
		return path{"metadata", "annotations", api.AnnotationTrackingID}
	}
	return path{"metadata", "annotations", annotationLastApplied}
}
