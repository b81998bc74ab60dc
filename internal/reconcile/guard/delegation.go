package guard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
)

const (
	// approvalLife is how long after a delegated approval the child's deletion may begin. It ends one that was
	// for the delete of an ApplicationSet which never landed, before something else deletes that set.
	approvalLife = time.Hour
	// approvalStep rounds an approval's time, so that another try need not write to every child again.
	approvalStep = 10 * time.Minute
)

// Delegation tells a child Application how its deletion came about, which its own cascade cannot find out.
//
// It is written before a delete that may never land. The delete of a child is conditional on the version that has
// the Delegation, so that can be withdrawn from any version that is not being deleted: the delete then fails. No
// time may end AnnotationCascadeUnattended, since a delete can land at any time.
type Delegation struct {
	Child *unstructured.Unstructured
	// Value has the child's UID, so no manifest can hold it. If it is empty, the annotation is to be removed.
	Annotation, Value string
}

// Delegations returns what must be written before an object is deleted, which replaces all that was written for
// an earlier delete. confirmed says that a person has answered its option Prune=confirm or Delete=confirm.
func (g *Guard) Delegations(ctx context.Context, live *unstructured.Unstructured, confirmed bool, now time.Time) (all []Delegation, _ error) {
	approval := g.cascadeApproval()
	if hold, held := g.holds[live.GetUID()]; held && (hold.Answer == Approved || !g.unattended) {
		if approval = Data; hold.Reason == OverBudget {
			approval = OverBudget
		}
	}
	unattended := g.unattended && !confirmed && approval != Data && !g.inspector.Disposable(live)
	if live.GroupVersionKind().GroupKind() == kindApplication {
		// From here not all of a child's data can be seen, such as a Secret on another cluster.
		told := Delegation{Child: live, Annotation: api.AnnotationCascadeUnattended}
		if unattended {
			told.Value = string(live.GetUID())
		}
		all = append(all, told)
	} else if approval == "" && !unattended {
		return nil, nil // Such a deletion needs no right to list Applications.
	}
	children, err := g.inspector.children(ctx, live)
	for _, child := range children {
		told := Delegation{Child: child, Annotation: api.AnnotationCascadeApproved}
		if approval != "" {
			told.Value = fmt.Sprintf("%s/%s/%s", child.GetUID(), approval, now.UTC().Truncate(approvalStep).Format(time.RFC3339))
		}
		all = append(all, told)
	}
	return all, err
}

// Withdrawals returns what undoes the Delegations of an object whose delete has failed.
func (g *Guard) Withdrawals(ctx context.Context, live *unstructured.Unstructured) (all []Delegation, _ error) {
	if live.GetDeletionTimestamp() != nil {
		return nil, nil
	}
	if live.GroupVersionKind().GroupKind() == kindApplication {
		all = append(all, Delegation{Child: live, Annotation: api.AnnotationCascadeUnattended})
	}
	children, err := g.inspector.children(ctx, live)
	for _, child := range children {
		all = append(all, Delegation{Child: child, Annotation: api.AnnotationCascadeApproved})
	}
	return all, err
}

// ApprovedWithSet returns the ApplicationSet of an Application that has inherited an approval. That was for the
// deletion of the set, and must not count while the set stands.
func ApprovedWithSet(app *api.Application) (set metav1.OwnerReference, ok bool) {
	i := slices.IndexFunc(app.OwnerReferences, isSet)
	if i < 0 || inherited(app) == "" {
		return set, false
	}
	return app.OwnerReferences[i], true
}

// UnusedDelegations returns the annotations of a delete that has not landed, which the Application may remove from
// this version of itself. One of an ApplicationSet keeps its approval, since its deletion only follows the set's.
func UnusedDelegations(app *api.Application) (annotations []string) {
	if app.DeletionTimestamp != nil {
		return nil
	}
	if toldUnattended(app) {
		annotations = append(annotations, api.AnnotationCascadeUnattended)
	}
	if strings.HasPrefix(app.Annotations[api.AnnotationCascadeApproved], string(app.UID)+"/") && !ownedBySet(app) {
		annotations = append(annotations, api.AnnotationCascadeApproved)
	}
	return annotations
}

// DeletedUnattended reports whether an Application's cascade must leave its data. Kubernetes does not say who
// deleted it, so one that an ApplicationSet owns counts as deleted by that.
func DeletedUnattended(app *api.Application) bool {
	return toldUnattended(app) || ownedBySet(app) && inherited(app) != Data
}

func toldUnattended(app *api.Application) bool {
	uid, told := app.Annotations[api.AnnotationCascadeUnattended]
	return told && uid == string(app.UID)
}

func ownedBySet(app *api.Application) bool { return slices.ContainsFunc(app.OwnerReferences, isSet) }

func isSet(owner metav1.OwnerReference) bool { return owner.Kind == kindApplicationSet.Kind }

// cascadeApproval says what has been approved of the Application's own cascade: going over the budget,
// that and its data too, or nothing.
func (g *Guard) cascadeApproval() Reason {
	if g.inherited != "" {
		return g.inherited
	} else if g.holds[g.inspector.App.UID].Answer == Approved {
		return OverBudget
	}
	return ""
}

func inherited(app *api.Application) Reason {
	rest, ours := strings.CutPrefix(app.Annotations[api.AnnotationCascadeApproved], string(app.UID)+"/")
	approval, stamp, _ := strings.Cut(rest, "/")
	written, err := time.Parse(time.RFC3339, stamp)
	if !ours || err != nil || app.DeletionTimestamp == nil || app.DeletionTimestamp.Sub(written) > approvalLife {
		return ""
	}
	if Reason(approval) == Data && toldUnattended(app) {
		return "" // No one delete writes both.
	}
	return Reason(approval)
}
