package rollout

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/status"
)

const (
	// settle is how long a rollout waits for what may be on its way: the rest of an ApplicationSet's
	// rewrites, or a new verdict on an Application that was broken.
	settle = 10 * time.Second
	// maxNamed is how many Applications a status names for one thing.
	maxNamed = 5
	// maxQuote is how much of an Application's own message a status repeats.
	maxQuote = 200

	atRest = "No change is being rolled out."
)

// Observation is what the Applications of a policy show.
type Observation struct {
	Members []*Member
	// Targets holds, by name, what each member's spec resolves to, as found after its status was read.
	// A member that is left out could not be resolved.
	Targets  map[string]string
	Policies Set
	Now      time.Time
}

// step is the making of one status.
type step struct {
	*Rules
	status Status
	now    time.Time
	// seats holds the members by stage.
	seats [][]*seat
	// again is the earliest time at which the same observation gives another status.
	again time.Time
}

// seat is a member with its entry.
type seat struct {
	Entry
	member *Member
	// resolved says that Version is known to be the latest, and current that the member's status is about it.
	resolved, current bool
}

// Next returns the status that follows from an observation. again, unless zero, is when to ask even if
// nothing has changed.
func (r *Rules) Next(seen Observation) (_ Status, again time.Time) {
	s := &step{Rules: r, status: r.Policy.Status, now: seen.Now}
	s.status.ObservedGeneration = r.Policy.Generation
	invalid := r.Invalid
	if len(seen.Members) > maxApplications {
		invalid = fmt.Errorf("it selects %d Applications, and the limit is %d", len(seen.Members), maxApplications)
	}
	if invalid != nil {
		s.status.Phase, s.status.Message = Invalid, fmt.Sprintf("Its Applications take no change: %v.", invalid)
		s.status.Problems = nil // They were those of an earlier spec.
		return s.status, time.Time{}
	}

	if newer := s.seatAll(seen); newer || s.status.ID == "" {
		s.status.ChangedAt = s.stamp()
		s.restart()
	}
	switch {
	case s.asked(annotationResume):
		s.passOverFailures()
	case s.asked(annotationAbort) && s.status.Halt == "":
		s.halt("a person aborted it")
	}
	if s.status.Halt == "" {
		s.advance()
	}
	s.summarize()
	return s.status, s.again
}

// seatAll pairs members with their entries, and reports whether the version of any has moved.
func (s *step) seatAll(seen Observation) (newer bool) {
	s.seats, s.status.Problems = make([][]*seat, len(s.stages)), nil
	var problems []string
	for _, m := range seen.Members {
		name, i := s.NameOf(m), s.StageOf(m)
		if refusal := seen.Policies.Refusal(m); refusal != "" {
			problems = append(problems, fmt.Sprintf("%s takes no change: %s.", name, refusal))
		}
		if i < 0 {
			continue
		}
		target := seen.Targets[name]
		entry, known := s.entries[name]
		a := &seat{Entry: entry, member: m, resolved: target != "", current: target != "" && m.Compared == target}
		switch {
		case !known:
			a.join(target)
		case target != "" && target != a.Version:
			newer = newer || a.Version != "" // The first version that is found for a member is no change.
			a.retarget(target, s.stamp())
		}
		a.Name, a.Stage = name, s.stages[i].Name
		s.seats[i] = append(s.seats[i], a)
	}
	for _, seats := range s.seats {
		slices.SortFunc(seats, func(a, b *seat) int { return cmp.Compare(a.Name, b.Name) })
	}
	slices.Sort(problems)
	s.status.Problems = firstFew(problems)
	return newer
}

// restart goes back to the first stage under a new ID, which no earlier request names.
func (s *step) restart() {
	if s.status.Halt != "" {
		for _, a := range s.all() {
			if a.Since != nil {
				a.Since = s.stamp()
			}
		}
	}
	s.status.Halt, s.status.Stages = "", nil
	s.drawID()
}

func (s *step) drawID() {
	s.status.ID = fmt.Sprintf("%.5x", sha256.Sum256([]byte(s.status.ID+string(s.Policy.UID)+s.now.String())))
}

func (s *step) halt(cause string) {
	s.status.Halt = cause
	s.drawID()
	for _, a := range s.all() {
		a.Allowed, a.Recalled = a.Allowed && a.State == Unchanged, nil
	}
}

// passOverFailures takes those that have failed for broken before, and goes on.
func (s *step) passOverFailures() {
	for _, a := range s.all() {
		if a.State == Failed {
			a.State, a.Cause, a.Since, a.Before, a.Suspect = Updating, "", s.stamp(), broken, true
		}
	}
	s.restart()
}

// advance observes each member, and then lets go those whose turn has come, unless failures call for a halt.
func (s *step) advance() {
	passed := map[string]bool{}
	for _, was := range s.status.Stages {
		passed[was.Name] = was.Phase == Complete
	}
	for i, seats := range s.seats {
		for _, a := range seats {
			s.observe(a, passed[a.Stage], i == len(s.seats)-1)
		}
	}

	s.status.Stages, s.status.Stage = make([]StageStatus, len(s.stages)), ""
	open := -1
	for i, stage := range s.stages {
		s.status.Stages[i] = StageStatus{Name: stage.Name, Phase: Pending}
		if open < 0 {
			s.failUnrendered(i)
			if s.status.Stages[i].Phase, _ = s.judgeStage(i); s.status.Stages[i].Phase != Complete {
				open = i
			}
		}
	}

	var failures []string
	for _, a := range s.all() {
		if a.State == Failed {
			failures = append(failures, a.Name+" "+a.Cause)
		}
	}
	switch {
	case int64(len(failures)) >= s.haltAfter:
		s.halt(strings.Join(firstFew(failures), "; "))
	case open < 0:
		s.finish()
	default:
		s.goOn(open)
	}
}

// goOn works on the first stage that is not complete.
func (s *step) goOn(i int) {
	phase, _ := s.judgeStage(i)
	if phase == Progressing {
		s.admit(i)
	}
	touched := slices.ContainsFunc(s.all(), func(a *seat) bool { return a.State != Unchanged && a.State != Comparing })
	if !touched && !s.status.Underway() && s.status.Phase != Halted {
		// Most commits of a large repository touch none of a policy's Applications.
		s.status.Phase, s.status.Message = Complete, atRest
		return
	}
	_, waitsFor := s.judgeStage(i)
	s.status.Phase, s.status.Stage, s.status.Message = phase, s.stages[i].Name, fmt.Sprintf("Stage %s waits for %s.", s.stages[i].Name, waitsFor)
}

// finish ends the rollout. What goes wrong from now on is not the change's doing.
func (s *step) finish() {
	s.status.Phase, s.status.Message = Complete, atRest
	for _, a := range s.all() {
		if a.State != Unchanged {
			a.Entry = Entry{Name: a.Name, Stage: a.Stage, State: Unchanged, Version: a.Version, Allowed: a.Allowed}
		}
	}
}

// summarize writes the entries and their counts.
func (s *step) summarize() {
	phases := map[string]Phase{}
	for _, stage := range s.status.Stages {
		phases[stage.Name] = stage.Phase
	}
	s.status.Stages, s.status.Applications = nil, nil
	var updated int64
	for i, stage := range s.stages {
		counts := count(s.seats[i])
		counts.Name, counts.Phase = stage.Name, cmp.Or(phases[stage.Name], Pending)
		if kept := slices.DeleteFunc(slices.Clone(s.seats[i]), s.rolledBack); len(kept) < len(s.seats[i]) {
			left := count(kept)
			counts.Updated, counts.InFlight = left.Updated, left.InFlight
			if counts.Phase == Complete {
				counts.Phase = Pending
			}
		}
		if s.status.Halt != "" && (counts.Failed > 0 || counts.Phase != Pending && counts.Phase != Complete) {
			counts.Phase = Halted
		}
		updated += counts.Updated
		s.status.Stages = append(s.status.Stages, counts)
	}
	for _, a := range s.all() {
		if a.State != Failed {
			if a.Cause = ""; s.rolledBack(a) {
				a.Cause = "was rolled back"
			}
		}
		s.status.Applications = append(s.status.Applications, a.Entry)
	}
	s.status.Updated = fmt.Sprintf("%d/%d", updated, len(s.status.Applications))
	if s.status.Halt == "" {
		s.status.Message += s.remarks()
		return
	}
	s.status.Phase, s.status.Message = Halted, fmt.Sprintf("Halted: %s.", s.status.Halt)
	if s.Policy.Spec.OnHalt == RollBack {
		s.status.Message += " Those that took the change are rolled back."
	}
	if i := slices.IndexFunc(s.status.Stages, func(stage StageStatus) bool { return stage.Phase == Halted }); i >= 0 {
		s.status.Stage = s.stages[i].Name
	}
}

// rolledBack reports whether a halt has returned a member to what it had before the change.
func (s *step) rolledBack(a *seat) bool {
	return s.status.Halt != "" && a.From != "" && a.From != a.Version && a.member.Taken == a.From && a.State != Unchanged
}

// remarks says what the phase does not show: Applications that are refused, and stages that check nothing
// for the later ones, as after a slip in a selector.
func (s *step) remarks() (text string) {
	if len(s.status.Problems) > 0 && s.status.Phase == Complete {
		text = " But " + s.status.Problems[0]
	}
	if len(s.status.Problems) == 0 && len(s.status.Applications) == 0 {
		return " The policy selects no Application."
	}
	for i, stage := range s.stages[:len(s.stages)-1] {
		if len(s.seats[i]) == 0 {
			text += fmt.Sprintf(" Stage %s has no Application.", stage.Name)
		}
	}
	return text
}

func (s *step) all() []*seat { return slices.Concat(s.seats...) }

// stamp is now, rounded up to the second that the API server keeps, so that no wait is cut short.
func (s *step) stamp() *metav1.Time { return api.Stamp(s.now.Add(time.Second - 1)) }

// over reports whether a wait has ended. If not, the step is repeated when it does.
func (s *step) over(since *metav1.Time, wait time.Duration) bool {
	if since == nil || wait == 0 || !s.now.Before(since.Add(wait)) {
		return true
	}
	if end := since.Add(wait); s.again.IsZero() || end.Before(s.again) {
		s.again = end
	}
	return false
}

func firstFew(all []string) []string {
	if len(all) <= maxNamed {
		return all
	}
	return append(all[:maxNamed:maxNamed], fmt.Sprintf("and %d more", len(all)-maxNamed))
}

// quote makes an Application's message part of a sentence.
func quote(message string) string { return status.Clip(maxQuote, strings.TrimRight(message, ". \n")) }
