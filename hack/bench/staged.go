package main

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/crds"
	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/rollout"
)

const (
	canaries = 10

	stagedPolicy = `apiVersion: oars-cd.github.io/v1alpha1
kind: RolloutPolicy
metadata: {name: staged, namespace: %s}
spec:
  selector: {matchExpressions: [{key: ring, operator: Exists}]}
  stages:
    - {name: canary, selector: {matchLabels: {ring: canary}}}
    - {name: rest, maxInFlight: 10%%}
`
)

// staged measures the same change to one fleet twice, and the second time under a policy.
func (r *rig) staged(ctx context.Context) error {
	f, err := r.newFleet("staged", r.options.apps, mixed)
	if err != nil {
		return err
	}
	f.labels = map[string]map[string]string{}
	for i, m := range f.members {
		if f.labels[m.name] = map[string]string{"ring": "rest"}; i < canaries {
			f.labels[m.name]["ring"] = "canary"
		}
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go r.RunKubelet(ctx)
	healthy := func() error {
		return r.apps.await(ctx, f.members, func(app *appState) bool { return app.Status.Health.Status == api.Healthy })
	}
	complete := func() error {
		_, err := r.WaitRollout(ctx, "staged", rollout.Complete)
		return err
	}
	roll := func() error { return f.roll(ctx) }
	change := func(name string, steps ...func() error) func() error {
		return func() error {
			return f.recordCommit(ctx, name, len(f.members), func(*row) error { return inOrder(steps...) })
		}
	}
	check := func() error { return f.check(ctx, len(f.members)) }
	return inOrder(
		// A new kind has every Application compared, which is no cost of a policy.
		func() error { return r.Kube.Apply(ctx, crds.RolloutPolicy) },
		func() error { return f.create(ctx) }, healthy,
		change("no policy", roll, healthy), check,
		func() error { return r.Kube.Apply(ctx, fmt.Sprintf(stagedPolicy, r.Namespace)) }, complete,
		change("one policy", roll, healthy, complete), check,
		func() error { return r.RolloutPolicies().Delete(ctx, "staged", metav1.DeleteOptions{}) },
	)
}

// inOrder stops at the first error.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
