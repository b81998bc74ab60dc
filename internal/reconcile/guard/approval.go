package guard

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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

// Delegation tells a child Application how its deletion came about, which its own cascade cannot find out.
type Delegation struct {
	Child *unstructured.Unstructured
	// Value has the child's UID, so no manifest can hold it.
	Annotation, Value string
}

// Delegations returns what must be written before an object is deleted. confirmed says that a person has
// answered its option Prune=confirm or Delete=confirm.
func (g *Guard) Delegations(ctx context.Context, live *unstructured.Unstructured, confirmed bool) (all []Delegation, _ error) {
	approval := g.cascadeApproval()
	if hold, held := g.holds[live.GetUID()]; held && (hold.Answer == Approved || !g.unattended) {
		if approval = Data; hold.Reason == OverBudget {
			approval = OverBudget
		}
	}
	if live.GroupVersionKind().GroupKind() == kindApplication {
		// From here not all of a child's data can be seen, such as a Secret on another cluster. An empty value
		// withdraws what was written before a delete that failed.
		told := Delegation{Child: live, Annotation: api.AnnotationCascadeUnattended}
		if g.unattended && !confirmed && approval != Data && !g.inspector.Disposable(live) {
			told.Value = string(live.GetUID())
		}
		all = append(all, told)
	}
	if approval == "" {
		return all, nil
	}
	children, err := g.inspector.children(ctx, live)
	for _, child := range children {
		all = append(all, Delegation{Child: child, Annotation: api.AnnotationCascadeApproved, Value: string(child.GetUID()) + "/" + string(approval)})
	}
	return all, err
}

// cascadeApproval says what has been approved of the Application's own cascade: going over the budget,
// that and its data too, or nothing.
func (g *Guard) cascadeApproval() Reason {
	app := g.inspector.App
	if approval := inherited(app); approval != "" {
		return approval
	} else if g.holds[app.UID].Answer == Approved {
		return OverBudget
	}
	return ""
}

func inherited(app *api.Application) Reason {
	approval, ok := strings.CutPrefix(app.Annotations[api.AnnotationCascadeApproved], string(app.UID)+"/")
	if !ok || app.DeletionTimestamp == nil {
		return ""
	}
	return Reason(approval)
}
