package rollout

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Ruling says whether an Application may sync a version. The zero value lets it.
type Ruling struct {
	// Reason and Invalid are as in a hold.Verdict.
	Reason  string
	Invalid bool
	// Turn says that it only waits for its turn.
	Turn bool
	// Back, unless empty, is the version to return to, and By the policy that says so.
	Back, By string
}

// Rule judges the sync of a version. A reason says nothing of progress, so that a waiting Application is
// not written again at each step of the others.
func (all Set) Rule(app metav1.Object, version string) Ruling {
	if refusal := all.Refusal(app); refusal != "" {
		return Ruling{Reason: "The Application takes no change, since " + refusal + ".", Invalid: true}
	}
	found := all.Selecting(app)
	if len(found) == 0 {
		return Ruling{}
	}
	r := found[0]
	entry, halt := r.entries[r.NameOf(app)], r.Policy.Status.Halt
	switch {
	case halt != "" && r.Policy.Spec.OnHalt == RollBack && entry.From != "":
		return Ruling{Reason: fmt.Sprintf("rolled back by %s which has halted: %s", r.mark(), halt), Back: entry.From, By: Kind + " " + r.Name}
	case entry.Allowed && entry.Version == version:
		return Ruling{}
	case halt != "":
		return Ruling{Reason: fmt.Sprintf("held by %s which has halted: %s", r.mark(), halt)}
	}
	return Ruling{Reason: r.stages[r.StageOf(app)].turn, Turn: true}
}

func (r *Rules) describeTurn(i int) string {
	stage := r.stages[i]
	reason := fmt.Sprintf("waiting for its turn in %s at stage %s", r.mark(), stage.Name)
	if i > 0 {
		reason += ", which follows stage " + r.stages[i-1].Name
	}
	if stage.Approval {
		reason += ", with an approval"
	}
	if stage.MaxInFlight != nil {
		reason += fmt.Sprintf(", %s at a time", stage.MaxInFlight)
	}
	return fmt.Sprintf("%s (see `oars rollout status %s`)", reason, r.Name)
}

// mark is in each reason for which the policy holds an Application, and in no refusal.
func (r *Rules) mark() string { return Kind + " " + r.Name + "," }

// asks reports whether a member's own status says that this policy holds it.
func (r *Rules) asks(m *Member) bool { return strings.Contains(m.Held, r.mark()) }

// Outdated reports whether a member's status shows another ruling than it would get now, and the reason of that.
func (all Set) Outdated(m *Member) (reason string, _ bool) {
	shown := strings.Contains(m.Held, Kind+" ")
	if !shown && len(all) == 0 {
		return "", false
	}
	ruling := all.Rule(m, m.Compared)
	if ruling.Reason == "" {
		return "", shown
	}
	return ruling.Reason, (shown || ruling.Back != "") && !strings.Contains(m.Held, ruling.Reason)
}
