package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/cloud"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/config/syncopts"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/apply"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/reconcile/unmarked"
)

// preview is the answer of `oars diff`.
type preview struct {
	App       string   `json:"app"`
	Revisions []string `json:"revisions"`
	Changes   []change `json:"changes"`
}

type diffFlags struct {
	override
	destinationContext string
	serverSideDiff     bool
	regenerate         []string
}

func (p *program) diffCommand() *cobra.Command {
	var f diffFlags
	c := &cobra.Command{
		Use: "diff APP", Short: "Show what a sync would change, with Secrets masked",
		Args: one("Application"), ValidArgsFunction: p.completeApp,
		RunE: p.connected(func(ctx context.Context, s *session, args []string) error {
			app, err := s.get(ctx, args[0])
			if err != nil {
				return err
			}
			v, err := s.preview(ctx, app, f)
			if err != nil {
				return err
			}
			code := exitOK
			if len(v.Changes) > 0 {
				code = exitNegative
			}
			return s.show(v, func(g *page) { g.changes(v.Changes) }, code)
		}),
	}
	f.add(c)
	p.plugins.Add(c.Flags())
	addRegenerate(c, &f.regenerate)
	c.Flags().BoolVar(&f.serverSideDiff, "server-side-diff", false, "compare by a dry run on the server, unless the Application says otherwise")
	c.Flags().StringVar(&f.destinationContext, "destination-context", "", "`name` of a kubeconfig context for the destination cluster, in place of its Secret")
	complete(c, "destination-context", p.completeContexts)
	return c
}

// preview renders and compares by the code and the settings that a worker would use.
func (s *session) preview(ctx context.Context, app *api.Application, f diffFlags) (preview, error) {
	current, err := s.workerSettings(ctx)
	if err != nil {
		return preview{}, err
	}
	scope, problem := policy.Validate(app, current)
	if problem != nil {
		return preview{}, errors.New(problem.Message)
	}
	subject := &evaluate.Subject{App: app, Settings: current, Scope: scope, Rules: compare.NewRules(current)}
	subject.Rules.ServerSideDiff = f.serverSideDiff
	if subject.Cluster, err = s.destination(scope.Cluster, f.destinationContext); err != nil {
		return preview{}, err
	}
	evaluator, stop, err := s.newEvaluator(s.inspecting(ctx, f.repoServer), s.sourcePolicy(ctx), 0)
	if err != nil {
		return preview{}, err
	}
	defer stop()
	version, err := f.resolve(ctx, evaluator, subject)
	if err != nil {
		return preview{}, err
	}
	if len(f.regenerate) > 0 {
		version.Regenerate = &evaluate.Regenerate{Objects: f.regenerate}
	}
	e, err := evaluator.Evaluate(ctx, subject, version)
	if err != nil {
		return preview{}, err
	}
	changes, err := s.changes(ctx, s.guardedTarget(ctx, evaluator, subject, e), e.Result)
	return preview{App: app.ID(), Revisions: version.Revisions, Changes: changes}, err
}

// guardedTarget returns a target that knows which Secrets a worker would mark as generated before it prunes.
func (p *program) guardedTarget(ctx context.Context, evaluator *evaluate.Evaluator, subject *evaluate.Subject, e *evaluate.Evaluation) apply.Target {
	history := unmarked.History{App: subject.App, Evaluator: evaluator, Subject: subject, Log: p.log}
	_, generated, err := history.Judge(ctx, e, unmarked.ToPrune(e.Result))
	if err != nil {
		p.tell("warning", fmt.Sprintf("a Secret that %s would prune may be held instead: a deployed revision, which would tell, did not render: %v", subject.App.ID(), err))
	}
	target := evaluator.Target(subject)
	target.Generated = map[api.Key]bool{}
	for _, item := range generated {
		target.Generated[item.Key] = true
	}
	return target
}

func (s *session) destination(c settings.Cluster, contextName string) (*cluster.Cluster, error) {
	if contextName != "" {
		pool, err := s.poolFor(contextName)
		if err != nil {
			return nil, err
		}
		return pool.Local()
	}
	if cluster.RunsProgram(c) {
		// Whoever can write that Secret must not choose a program to run on the user's machine.
		return nil, fmt.Errorf("the Secret of cluster %s names a program for its credentials, which is not run here: give --destination-context", c.Server)
	}
	if cloud.NamesTokenFile(c.Config) && !c.InCluster() {
		// Nor a file to send from it.
		return nil, fmt.Errorf("the Secret of cluster %s names a file for its credentials, which is not read here: give --destination-context", c.Server)
	}
	return s.pool.Get(c)
}

func (s *session) changes(ctx context.Context, target apply.Target, result *compare.Result) ([]change, error) {
	var problems []string
	for _, c := range result.Conditions {
		if result.Sync == api.SyncUnknown && c.Type == api.ComparisonError {
			problems = append(problems, c.Message)
		} else {
			s.tell("warning", c.Message)
		}
	}
	if result.Sync == api.SyncUnknown {
		return nil, fmt.Errorf("the comparison failed: %s", strings.Join(problems, "\n"))
	}
	changes, options := []change{}, syncopts.Parse(target.App.Spec.Policy().SyncOptions)
	for _, item := range result.Items {
		method := options.For(item.Target, item.Live).Method
		// Replacing an object also removes the fields that its manifest never had, which are no drift.
		replaces := method == syncopts.Replace && item.Target != nil && item.Live != nil
		if item.Hook || !item.Modified && !item.Prunable && !replaces {
			continue
		}
		if err := target.Permits(item.Key); err != nil {
			return nil, fmt.Errorf("a sync would be refused: %w", err)
		}
		if item.Target == nil && !s.prunes(item, options) {
			continue
		}
		if !replaces || options.RespectIgnoreDifferences {
			item.Target = result.Desired.Respect(item)
		}
		after, err := predict(ctx, target, result.Desired, item, options.For(item.Target, item.Live))
		if err != nil {
			return nil, err
		}
		c, err := changeOf(item, after)
		if err != nil {
			return nil, err
		}
		if c.Held = heldBecause(ctx, target, item); c.Held != "" {
			s.tell("warning", item.Key.Describe()+" is held: "+c.Held+". Only a person's approval or manual sync deletes it")
		}
		if c.Diff != "" || item.Modified {
			changes = append(changes, c)
		}
	}
	return changes, nil
}

// heldBecause says why an automated sync would leave an object as it is, or returns "".
func heldBecause(ctx context.Context, target apply.Target, item compare.Item) string {
	for _, hold := range guard.Holds(target.App) {
		if item.Live != nil && hold.UID == item.Live.GetUID() && hold.Answer != guard.Approved {
			return hold.Why
		}
	}
	if item.Target != nil {
		return ""
	}
	return target.Inspector().Data(ctx, item.Live)
}

// prunes reports whether a sync would delete an object that has left the source, and warns of what stands in its way.
func (s *session) prunes(item compare.Item, options syncopts.Options) bool {
	protection := options.For(nil, item.Live).Prune
	switch protection {
	case syncopts.Keep:
		s.tell("warning", item.Key.Describe()+" has left the source, but Prune=false or Helm's resource policy keeps it")
	case syncopts.Confirm:
		s.tell("warning", item.Key.Describe()+" has Prune=confirm, so its deletion waits for approval")
	}
	return protection != syncopts.Keep
}
