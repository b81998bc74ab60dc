package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/reconcile/rollout"
)

func (p *program) rolloutCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "rollout", Short: "Follow and steer a RolloutPolicy", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	c.AddCommand(
		p.rolloutVerb("status", "Show how far the latest change has got", nil),
		p.rolloutVerb("promote", "Approve the next stage that needs it, for this change only", (*rollout.Rules).Promote),
		p.rolloutVerb("abort", "Halt the rollout, and roll back if the policy's onHalt says so", (*rollout.Rules).Abort),
		p.rolloutVerb("resume", "End a halt, passing over the Applications that failed", (*rollout.Rules).Resume))
	return c
}

// rolloutVerb makes a command that sends a request, or only shows the status if ask is nil.
func (p *program) rolloutVerb(verb, short string, ask func(*rollout.Rules) (rollout.Request, error)) *cobra.Command {
	var watch bool
	var timeout time.Duration
	c := &cobra.Command{
		Use: verb + " POLICY", Short: short, Args: one("POLICY"),
		RunE: p.connected(func(ctx context.Context, s *session, args []string) error {
			client, rules, err := s.policy(ctx, args[0])
			if err != nil {
				return err
			}
			if ask != nil {
				request, err := ask(rules)
				if err == nil {
					err = client.Send(ctx, rules.Policy, request)
				}
				if err != nil {
					return fmt.Errorf("%s: %w", rules.Name, err)
				}
				if s.progress(plain, "%s: %s", rules.Name, request.Effect); !watch {
					return nil
				}
			}
			code := exitOK
			if watch {
				if rules, code, err = s.watchRollout(ctx, client, rules, timeout); err != nil {
					return err
				}
			}
			return s.show(rules.Policy.Status, func(g *page) { g.rollout(rules) }, code)
		}),
	}
	c.Flags().BoolVarP(&watch, "watch", "w", false, "follow the rollout until it is complete, or exit with 1 once it is halted")
	c.Flags().DurationVar(&timeout, "timeout", 0, "limit on --watch; by default there is none")
	return c
}

// policy reads the policy that an argument names.
func (s *session) policy(ctx context.Context, arg string) (*rollout.Client, *rollout.Rules, error) {
	namespace, name, err := s.split(arg)
	if err != nil {
		return nil, nil, err
	}
	client, err := rollout.NewClient(s.local.Config, s.local.HTTP, s.home)
	if err != nil {
		return nil, nil, err
	}
	rules, err := client.Get(ctx, namespace, name)
	return client, rules, err
}

// watchRollout prints each new message, and returns the policy once it has come to rest.
func (s *session) watchRollout(ctx context.Context, client *rollout.Client, last *rollout.Rules, timeout time.Duration) (*rollout.Rules, exitCode, error) {
	const every = 500 * time.Millisecond
	var timedOut <-chan time.Time
	if timeout > 0 {
		timedOut = time.After(timeout)
	}
	for shown := ""; ; {
		switch rules, err := client.Get(ctx, last.Policy.Namespace, last.Policy.Name); {
		case err == nil:
			last = rules
			switch code, waitsFor := judgeRollout(rules.Policy.Status); {
			case !rules.Answered():
			case waitsFor == "":
				return rules, code, nil
			case waitsFor != shown:
				shown = waitsFor
				s.progress(plain, "%s: %s", rules.Name, shown)
			}
		case !cluster.Transient(err):
			return nil, exitError, err
		}
		select {
		case <-time.After(every):
		case <-timedOut:
			return last, exitTimeout, nil
		case <-ctx.Done():
			return nil, exitInterrupted, ctx.Err()
		}
	}
}

// judgeRollout returns what --watch still waits for, or else how it exits. A policy is Complete until a
// commit is known to touch one of its Applications, so that alone is no success.
func judgeRollout(status rollout.Status) (_ exitCode, waitsFor string) {
	open := slices.IndexFunc(status.Stages, func(s rollout.StageStatus) bool { return s.Phase != rollout.Complete })
	switch {
	case status.Underway():
		return exitOK, status.Message
	case status.Phase != rollout.Complete || len(status.Problems) > 0:
		return exitNegative, ""
	case open >= 0:
		return exitOK, fmt.Sprintf("Stage %s has yet to show whether the latest change touches it.", status.Stages[open].Name)
	}
	return exitOK, ""
}

// rolloutNote is a policy's line in `oars status`.
type rolloutNote struct {
	Policy  string        `json:"policy"`
	Phase   rollout.Phase `json:"phase"`
	Message string        `json:"message"`
}

// rollouts looks in Oars' own namespace, and finds none for a user who may not list policies.
func (s *session) rollouts(ctx context.Context) ([]rolloutNote, error) {
	client, err := rollout.NewClient(s.local.Config, s.local.HTTP, s.home)
	if err != nil {
		return nil, err
	}
	all, err := client.List(ctx, s.home)
	if errors.Is(err, rollout.ErrNoKind) || apierrors.IsForbidden(err) {
		return nil, nil
	}
	return rolloutNotes(all), err
}

func rolloutNotes(all rollout.Set) (notes []rolloutNote) {
	for _, r := range all {
		status := r.Policy.Status
		if status.Phase != rollout.Complete && status.Phase != "" {
			notes = append(notes, rolloutNote{r.Name, status.Phase, status.Message})
		}
		if len(status.Problems) > 0 && status.Phase != rollout.Invalid {
			notes = append(notes, rolloutNote{r.Name, rollout.Invalid, strings.Join(status.Problems, " ")})
		}
	}
	return notes
}

var rolloutTones = map[rollout.Phase]tone{rollout.Complete: green, rollout.AwaitingApproval: yellow, rollout.Halted: red, rollout.Invalid: red}

func (g *page) rollouts(notes []rolloutNote) {
	for _, n := range notes {
		g.field(rolloutTones[n.Phase], "Rollout", "%s is %s: %s", n.Policy, n.Phase, oneLine(strings.TrimPrefix(n.Message, string(n.Phase)+": ")))
	}
}

// rolledBack is shown in place of the state that an entry had reached before a halt returned it.
const rolledBack rollout.State = "Rolled back"

func (g *page) rollout(r *rollout.Rules) {
	status := r.Policy.Status
	g.field(bold, "Policy", "%s", r.Name)
	if !r.Answered() {
		g.field(yellow, "Note", "The scheduler has yet to see its latest edit. If that lasts, see `oars status`.")
	}
	if status.Phase != "" {
		g.field(rolloutTones[status.Phase], "Phase", "%s", status.Phase)
		g.field(plain, "", "%s", status.Message)
	}
	for _, problem := range status.Problems {
		g.field(red, "Problem", "%s", problem)
	}
	var stages, apps [][]string
	for _, s := range status.Stages {
		stages = append(stages, []string{s.Name, string(s.Phase), fmt.Sprintf("%d/%d", s.Updated, s.Applications),
			fmt.Sprint(s.InFlight), fmt.Sprint(s.Waiting()), fmt.Sprint(s.Failed)})
	}
	g.table([]string{"STAGE", "PHASE", "UPDATED", "IN FLIGHT", "WAITING", "FAILED"}, stages)
	for _, state := range []rollout.State{rollout.Failed, rolledBack, rollout.Updating, rollout.Waiting, rollout.Comparing} {
		for _, e := range status.Applications {
			if e.State != rollout.Failed && e.Cause != "" {
				e.State, e.Cause = rolledBack, ""
			}
			if e.State == state {
				apps = append(apps, []string{e.Name, e.Stage, strings.TrimSuffix(string(e.State)+": "+brief(e.Cause), ": ")})
			}
		}
	}
	g.top([]string{"APPLICATION", "STAGE", "STATE"}, apps)
}
