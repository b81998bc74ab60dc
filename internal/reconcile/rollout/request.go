package rollout

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A person's request is an annotation on the policy. Its value starts with the ID of the status that they
// saw, so it lapses by itself.
const (
	annotationPromote = "oars/promote"
	annotationAbort   = "oars/abort"
	annotationResume  = "oars/resume"
)

// Request is what Client.Send stores on a policy.
type Request struct {
	annotation, value string
	// Effect says what it does, as "approved stage prod" does.
	Effect string
}

// Promote approves, for the present change, the next stage that needs it. The stage still waits for those before it.
func (r *Rules) Promote() (Request, error) {
	status := r.Policy.Status
	if err := r.checkUnderway(); err != nil {
		return Request{}, err
	}
	for i, stage := range r.stages {
		lacks := func(e Entry) bool { return e.Stage == stage.Name && !e.Allowed && e.State != Unchanged }
		if stage.Approval && !r.approved(status.ID, i) && slices.ContainsFunc(status.Applications, lacks) {
			return Request{annotationPromote, status.ID + "/" + stage.Name, "approved stage " + stage.Name}, nil
		}
	}
	return Request{}, errors.New("no stage needs an approval. " + status.Message)
}

// Abort halts the rollout, with the effect that onHalt gives.
func (r *Rules) Abort() (Request, error) {
	request := Request{annotationAbort, r.Policy.Status.ID, "halted it"}
	if r.Policy.Spec.OnHalt == RollBack {
		request.Effect += ", and those that took the change are rolled back"
	}
	return request, r.checkUnderway()
}

// Resume ends a halt, and passes over the Applications that have failed.
func (r *Rules) Resume() (Request, error) {
	status := r.Policy.Status
	if status.Halt == "" && !slices.ContainsFunc(status.Applications, func(e Entry) bool { return e.State == Failed }) {
		return Request{}, errors.New("it is not halted, and no Application has failed")
	}
	request := Request{annotationResume, status.ID, "resumed it, passing over the Applications that failed"}
	if status.Halt != "" && r.Policy.Spec.OnHalt == RollBack {
		request.Effect += ". All that were rolled back take the change again"
	}
	return request, nil
}

// Answered reports whether the status takes the spec and any request of a person into account.
func (r *Rules) Answered() bool {
	p := r.Policy
	asked := p.Annotations[annotationAbort] == p.Status.ID || p.Annotations[annotationResume] == p.Status.ID ||
		p.Status.Phase == AwaitingApproval && r.approved(p.Status.ID, max(r.indexOf(p.Status.Stage), 0))
	return p.Status.ObservedGeneration == p.Generation && (!asked || p.Status.Phase == Invalid)
}

func (r *Rules) checkUnderway() error {
	switch status := r.Policy.Status; {
	case r.Invalid != nil:
		return fmt.Errorf("it is invalid: %w", r.Invalid)
	case status.Halt != "":
		return fmt.Errorf("it is halted: %s. Push a fix, or let this change go on with `oars rollout resume %s`", status.Halt, r.Name)
	case !status.Underway():
		return errors.New("no change is being rolled out")
	}
	return nil
}

// approved reports whether a person has approved the stage, or a later one, under an ID.
func (r *Rules) approved(id string, stage int) bool {
	named, name, _ := strings.Cut(r.Policy.Annotations[annotationPromote], "/")
	return named == id && r.indexOf(name) >= stage
}

func (s *step) approved(stage int) bool { return s.Rules.approved(s.status.ID, stage) }

func (s *step) asked(annotation string) bool { return s.Policy.Annotations[annotation] == s.status.ID }
