package cli

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/cli/verify"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/manifests/render"
	"github.com/oars-cd/oars/internal/reconcile/autosync"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
	"github.com/oars-cd/oars/internal/reconcile/status"
)

// check returns the findings about one Application. Argo CD goes on working, so a finding counts only
// if the Application did not change meanwhile, or is found again.
func (v *verifier) check(ctx context.Context, app *api.Application) []verify.Finding {
	const tries = 3
	for try := 1; ; try++ {
		findings := append(v.checkOnce(ctx, app), v.checkDrySource(ctx, app)...)
		if len(findings) == 0 || try == tries {
			return findings
		}
		latest, err := v.apps.Get(ctx, app.Namespace, app.Name)
		if apierrors.IsNotFound(err) {
			return nil
		}
		if err != nil || latest.ResourceVersion == app.ResourceVersion {
			return findings
		}
		app = latest
	}
}

func (v *verifier) checkOnce(ctx context.Context, app *api.Application) []verify.Finding {
	refused := func(kind api.ConditionType, message string) []verify.Finding {
		return []verify.Finding{{Kind: verify.Refused, ArgoCD: string(app.Status.Sync.Status), Oars: string(kind), Detail: message}}
	}
	unchecked := func(err error) []verify.Finding {
		return []verify.Finding{{Kind: verify.Unchecked, Detail: err.Error()}}
	}

	scope, problem := policy.Validate(app, v.current)
	if problem != nil {
		return refused(problem.Type, problem.Message)
	}
	destination, err := v.surveyed(ctx, scope.Cluster)
	if err != nil {
		return unchecked(err)
	}
	evaluator, subject := *v.evaluator, &evaluate.Subject{
		App: app, Settings: v.current, Scope: scope, Cluster: destination.cluster, Discovery: destination.discovery, Rules: v.rules}
	evaluator.Live = evaluate.Direct{Marked: destination.marked}
	version, err := evaluator.Resolve(ctx, subject, evaluate.Wanted(app), nil, time.Time{})
	var e *evaluate.Evaluation
	if err == nil {
		// Dry runs, which store nothing, are an evaluation's only requests that the fence would stop.
		e, err = evaluator.Evaluate(cluster.WithFence(ctx, nil), subject, version)
	}
	switch {
	case errors.Is(err, render.ErrPlugin) && len(v.sidecars) > 0:
		return []verify.Finding{verify.LeftToSidecars(v.sidecars)}
	case err != nil && failure.ClassOf(err) == failure.Permanent:
		return refused(api.ComparisonError, err.Error())
	case err != nil:
		return unchecked(err)
	}
	if findings := verify.UnderWay(app); findings != nil {
		return findings
	}
	compared, now := app.DeepCopy(), time.Now()
	status.SetComparison(compared, e, now)
	sync := autosync.Forecast(compared, e.Result, now)
	held := map[api.Key]string{}
	if sync.Operation != nil && sync.Operation.Sync.Prune {
		target := v.guardedTarget(ctx, &evaluator, subject, e)
		for _, item := range e.Result.Items {
			if item.Prunable {
				held[item.Key] = heldBecause(ctx, target, item)
			}
		}
	}
	return verify.Application(app, verify.Outcome{Held: held,
		Revisions: version.Revisions, Types: e.Types, Result: e.Result, Operation: sync.Operation, SelfHeal: sync.Operation != nil && sync.SelfHeal})
}

// checkDrySource finds what would fail an Application's next hydration, which may be long after the move.
func (v *verifier) checkDrySource(ctx context.Context, app *api.Application) []verify.Finding {
	if hydration.BranchOf(app) == "" {
		return nil
	}
	scope, problem := policy.Validate(app, v.current)
	if problem != nil {
		return nil
	}
	subject := &evaluate.Subject{App: hydration.AsDry(app), Settings: v.current, Scope: scope}
	version, err := v.evaluator.Resolve(ctx, subject, evaluate.FromSpec(subject.App), nil, time.Time{})
	var rendered *render.Result
	if err == nil {
		rendered, err = v.evaluator.Manifests(ctx, subject, version)
	}
	// Argo CD's status does not show that a plugin has claimed a dry source.
	mayBeClaimed := v.plugins.Sockets == "" && v.flags.repoServer.Address == "" && render.IsUntyped(*subject.App.Spec.Source)
	switch {
	case len(v.sidecars) > 0 && (errors.Is(err, render.ErrPlugin) || mayBeClaimed && failure.ClassOf(err) == failure.Permanent):
		return []verify.Finding{verify.LeftToSidecars(v.sidecars)}
	case err != nil && failure.ClassOf(err) == failure.Permanent:
		return []verify.Finding{{Kind: verify.Refused, Oars: "HydrationFailed", Detail: "the dry source: " + err.Error()}}
	case err != nil:
		return []verify.Finding{{Kind: verify.Unchecked, Detail: "the dry source: " + err.Error()}}
	}
	if err := hydration.CheckGenerated(app, rendered.Objects, rendered.GeneratedFields(), true); err != nil {
		return []verify.Finding{{Kind: verify.Setting, Detail: "the next hydration would fail: " + err.Error()}}
	}
	return v.checkPush(ctx, app)
}
