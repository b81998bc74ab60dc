package guard

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/api"
)

// clockSkew is how far a person's clock may be ahead of the API server's.
const clockSkew = 5 * time.Minute

// approvalValue returns the approval annotation if it is a time, and otherwise "".
func approvalValue(app *api.Application) string {
	value := app.Annotations[api.AnnotationDeletionApproved]
	if _, err := time.Parse(time.RFC3339, value); err != nil {
		return ""
	}
	return value
}

// declared reports whether the approval annotation came with a manifest. Its author saw no hold.
func declared(app *api.Application) bool {
	var applied metav1.PartialObjectMetadata
	_ = api.Decode([]byte(app.Annotations[corev1.LastAppliedConfigAnnotation]), &applied) // Without one it stays empty.
	by := app.Approver
	return applied.Annotations[api.AnnotationDeletionApproved] == approvalValue(app) ||
		by.Operation == metav1.ManagedFieldsOperationApply || by.Manager == api.FieldManager || by.Manager == "helm" || strings.Contains(by.Manager, "applicationset")
}

// ConfirmedSince reports whether a person has set the approval annotation at or after a time. That is
// what Prune=confirm and Delete=confirm wait for.
func ConfirmedSince(app *api.Application, since time.Time) bool {
	given, err := time.Parse(time.RFC3339, approvalValue(app))
	if err != nil || declared(app) {
		return false
	}
	// The API server notes when the writer last changed anything, so the value is no newer than that.
	if written := app.Approver.Time; written != nil && written.Time.Before(given) {
		if given.Sub(written.Time) > clockSkew {
			return false
		}
		given = written.Time
	}
	return !given.Before(since.Truncate(time.Second))
}
