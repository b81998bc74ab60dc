// Package appbed makes Applications in memory, for tables of decisions.
package appbed

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/api"
)

// Commit is the revision that an Application is at.
const Commit = "0123456789abcdef0123456789abcdef01234567"

// Edit changes an Application.
type Edit = func(*api.Application)

// New returns an Application that is Synced, Healthy and automated, with neither pruning nor self-heal, before the edits.
func New(edits ...Edit) *api.Application {
	app := &api.Application{
		ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: "web"},
		Spec:       api.Spec{Source: &api.Source{RepoURL: "https://git.test/a"}, SyncPolicy: &api.SyncPolicy{Automated: new(api.Automated)}},
		Status: api.Status{
			Sync: api.SyncStatus{Status: api.Synced, Revision: Commit}, Health: api.AppHealth{Status: api.Healthy},
			Resources: []api.ResourceStatus{{Kind: "ConfigMap", Namespace: "shop", Name: "a", Status: api.Synced}},
		},
	}
	for _, edit := range edits {
		edit(app)
	}
	return app
}

// OutOfSync makes its one object differ.
func OutOfSync(app *api.Application) {
	app.Status.Sync.Status, app.Status.Resources[0].Status = api.OutOfSync, api.OutOfSync
}

// Manual turns automated sync off.
func Manual(app *api.Application) { app.Spec.SyncPolicy.Automated = nil }

// Requested has a person ask for a sync.
func Requested(app *api.Application) {
	app.Operation = &api.Operation{InitiatedBy: api.Initiator{Username: "ana"}}
}

// InPhase gives it an automated sync of Commit.
func InPhase(phase api.Phase, message string) Edit {
	return func(app *api.Application) {
		operation := api.Operation{InitiatedBy: api.Initiator{Automated: true}}
		app.Status.OperationState = &api.OperationState{Operation: operation, Phase: phase, Message: message, SyncResult: &api.SyncResult{Revision: Commit}}
		if !phase.Finished() {
			app.Operation = &operation
		}
	}
}
