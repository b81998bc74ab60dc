package cli

import (
	"context"
	"slices"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/cli/verify"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
)

// byBranch gives the Applications that are hydrated to each branch.
func byBranch(apps []*api.Application) map[string][]*api.Application {
	branches := map[string][]*api.Application{}
	for _, app := range apps {
		if branch := hydration.BranchOf(app); branch != "" {
			branches[branch] = append(branches[branch], app)
		}
	}
	return branches
}

// checkPush finds what would keep a dry source that renders from its branch. It pushes nothing, so it cannot
// see what the server would refuse.
func (v *verifier) checkPush(ctx context.Context, app *api.Application) []verify.Finding {
	h, others := app.Spec.SourceHydrator, v.branches[hydration.BranchOf(app)]
	head, err := v.evaluator.Sources.DefaultBranch(ctx, source.RefOf(h.Dry(), v.current, app.Spec.ProjectName()))
	if err != nil {
		return []verify.Finding{{Kind: verify.Unchecked, Detail: "the dry source: " + err.Error()}}
	}
	for _, err := range []error{hydration.IntoOwnSource(app, head), hydration.Clash(app, others)} {
		if err != nil {
			return []verify.Finding{{Kind: verify.Refused, Oars: "HydrationFailed", Detail: err.Error()}}
		}
	}
	group := slices.DeleteFunc(slices.Clone(others), func(other *api.Application) bool { return hydration.GroupOf(other) != hydration.GroupOf(app) })
	writer := v.current.WriteRepository(h.Target().RepoURL, hydration.WriteProject(append(group, app)))
	// A server that wants no credentials shows in a hydration that has worked.
	if !writer.HasCredentials() && hydration.Unfinished(app) != "" {
		return []verify.Finding{{Kind: verify.Setting, Detail: "no repository-write or repo-write-creds Secret applies to " + redact.URL(writer.URL)}}
	}
	return nil
}
