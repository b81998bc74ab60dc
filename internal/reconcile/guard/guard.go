// Package guard keeps what Git cannot bring back from being deleted with nobody watching.
//
// Package apply asks a Guard before each delete. The Guard holds data, and it holds whatever would
// take more Applications' workloads than the fleet's Budget allows. A Hold is stored as a condition of
// its Application, and so is a person's answer to it. Redis holds only the budget's count.
package guard

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/plan"
)

// Guard judges the deletions of one step. Admit must not run beside another call.
type Guard struct {
	inspector Inspector
	budget    *Budget
	// unattended says that no person asked for the step.
	unattended bool
	// inherited is what the parent approved of the Application's cascade. A sync has no part in it.
	inherited Reason
	holds     map[types.UID]Hold
}

// ForSync returns the Guard of one step of an operation. With no budget, nothing is counted.
func ForSync(inspector Inspector, budget *Budget, by api.Initiator) *Guard {
	return newGuard(inspector, budget, !by.IsPerson())
}

// ForDeletion returns the Guard of one step of deleting the Application.
func ForDeletion(inspector Inspector, budget *Budget) *Guard {
	g := newGuard(inspector, budget, DeletedUnattended(inspector.App))
	g.inherited = inherited(inspector.App)
	return g
}

func newGuard(inspector Inspector, budget *Budget, unattended bool) *Guard {
	return &Guard{inspector: inspector, budget: budget, unattended: unattended, holds: byUID(Holds(inspector.App))}
}

// Admission is the budget's verdict on a set of deletions.
type Admission struct {
	// Holds has one for each object of a prune, or one for a whole cascade.
	Holds []Hold
	// Wait is how long to wait before asking again, since more Applications may be about to arrive.
	Wait time.Duration
}

// AdmitPrune counts a prune against the budget. doomed is what it would delete of the Application's items.
func (g *Guard) AdmitPrune(ctx context.Context, doomed []*unstructured.Unstructured, items []compare.Item) (Admission, error) {
	if !g.unattended {
		return Admission{}, nil
	}
	doomed = slices.DeleteFunc(slices.Clone(doomed), g.counted)
	over, wait, err := g.count(ctx, doomed, items)
	if !over {
		return Admission{Wait: wait}, err
	}
	var admission Admission
	for _, obj := range doomed {
		admission.Holds = append(admission.Holds, g.holdOverBudget(ctx, obj, g.overBudget()))
	}
	for _, hold := range admission.Holds {
		g.holds[hold.UID] = hold
	}
	return admission, nil
}

// AdmitCascade is AdmitPrune for the deletion of the Application, whoever asked for it.
func (g *Guard) AdmitCascade(ctx context.Context, doomed []*unstructured.Unstructured, items []compare.Item) (Admission, error) {
	app := g.inspector.App
	switch hold, held := g.holds[app.UID]; {
	case g.cascadeApproval() != "" || g.inspector.Disposable(app):
		return Admission{}, nil
	case held:
		return Admission{Holds: []Hold{hold}}, nil
	}
	over, wait, err := g.count(ctx, slices.DeleteFunc(slices.Clone(doomed), g.counted), items)
	if !over {
		return Admission{Wait: wait}, err
	}
	hold := Hold{
		Object: "The deletion of Application " + app.ID(), UID: app.UID, Reason: Cascade,
		Why: fmt.Sprintf("it would delete %s, and %s", plan.AndMore(api.KeyOf(doomed[0]).Describe(), len(doomed), "objects"), g.overBudget()),
	}
	return Admission{Holds: []Hold{hold}}, nil
}

// counted reports whether the budget has no more to say about an object.
func (g *Guard) counted(obj *unstructured.Unstructured) bool {
	_, held := g.holds[obj.GetUID()]
	return held || g.inspector.Disposable(obj) || obj.GetDeletionTimestamp() != nil
}

func (g *Guard) count(ctx context.Context, doomed []*unstructured.Unstructured, items []compare.Item) (over bool, wait time.Duration, err error) {
	limit := g.inspector.Settings.Guard.Budget
	if g.budget == nil || limit == nil {
		return false, 0, nil
	}
	items = slices.DeleteFunc(slices.Clone(items), func(item compare.Item) bool { return item.Target == nil && (!item.Prunable || g.counted(item.Live)) })
	losers := g.inspector.losingChildren(ctx, doomed, *limit+1)
	if losesAllWorkloads(doomed, items) {
		losers = append(losers, g.inspector.App.UID)
	}
	if len(losers) == 0 {
		return false, 0, nil
	}
	return g.budget.count(ctx, losers, *limit)
}

// budgetFormat is stored in holds, and budgetClause must go on finding it in those.
const budgetFormat = "more than %d Applications were about to lose all their workloads within a minute"

func (g *Guard) overBudget() string {
	return fmt.Sprintf(budgetFormat, *g.inspector.Settings.Guard.Budget)
}

// budgetClause finds what overBudget has put into a hold, whatever its reason.
var budgetClause = regexp.MustCompile(strings.Replace(budgetFormat, "%d", `\d+`, 1) + "$")

// holdOverBudget names an object's data too, so that one approval covers both.
func (g *Guard) holdOverBudget(ctx context.Context, obj *unstructured.Unstructured, clause string) Hold {
	if why := g.inspector.Data(ctx, obj); why != "" {
		return holdOf(obj, Data, why+", and "+clause)
	}
	return holdOf(obj, OverBudget, clause)
}

// Confirm judges one deletion by the object as the API server has it now, and returns what holds it.
func (g *Guard) Confirm(ctx context.Context, cause plan.Cause, live *unstructured.Unstructured) (_ Hold, held bool) {
	reason := Data
	if cause == plan.Recreate {
		reason = Recreate
	}
	switch hold := g.holds[live.GetUID()]; {
	case live.GetDeletionTimestamp() != nil:
		return Hold{}, false
	case hold.Answer == Kept:
		return hold, true
	case !g.unattended, g.inspector.Disposable(live), hold.Reason == reason && hold.Answer == Approved:
		return Hold{}, false
	case hold.Reason == OverBudget && hold.Answer != Approved:
		return hold, true
	case hold.Reason == Data && hold.Answer != Approved && budgetClause.MatchString(hold.Why):
		// The budget holds it also once it is no longer data.
		return g.holdOverBudget(ctx, live, budgetClause.FindString(hold.Why)), true
	}
	why := g.inspector.Data(ctx, live)
	if why == hasGeneratedValues && (cause == plan.Recreate || cause == plan.Hook) {
		return Hold{}, false // A new Secret gets the same values, and a hook's last no longer than its policy says.
	}
	return holdOf(live, reason, why), why != ""
}
