// Package unmarked finds out whether a Secret that has no mark counts as generated.
//
// The guard knows a Secret with generated values by a mark that a sync leaves, and one that Argo CD or an earlier
// release deployed has none. Only the versions that were deployed can tell what it is. This package only reads.
package unmarked

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/failure"
	"github.com/oars-cd/oars/internal/reconcile/guard"
	"github.com/oars-cd/oars/internal/reconcile/hold"
)

// ToPrune returns the Secrets with no mark that a prune would delete.
func ToPrune(result *compare.Result) (secrets []compare.Item) {
	for _, item := range result.Items {
		if item.Key.IsSecret() && item.Prunable && !item.Kept && item.Live.GetDeletionTimestamp() == nil && !guard.IsGenerated(item.Live) {
			secrets = append(secrets, item)
		}
	}
	return secrets
}

// History renders what an Application has deployed.
type History struct {
	// App has the status to go by, which may be older than the Subject's.
	App       *api.Application
	Evaluator *evaluate.Evaluator
	Subject   *evaluate.Subject
	Log       *slog.Logger
}

// Judge divides Secrets that a sync of next would prune. One that is in doubt counts as generated.
func (h History) Judge(ctx context.Context, next *evaluate.Evaluation, secrets []compare.Item) (plain, generated []compare.Item, _ error) {
	if len(secrets) == 0 {
		return nil, nil, nil
	}
	past, err := h.Render(ctx, &next.Version, secrets)
	if err != nil {
		return nil, nil, err
	}
	knowsNothing := len(h.App.Status.History)+len(past.Renders) == 0
	doubt := knowsNothing || guard.MayGenerate(h.Subject.Settings, append(past.Types, next.Types...))
	for _, item := range secrets {
		if origin := past.Origin(item.Live); origin == guard.Plain || origin == guard.Unaccounted && !doubt {
			plain = append(plain, item)
		} else {
			generated = append(generated, item)
		}
	}
	return plain, generated, nil
}

// Render renders the versions that may be live, and older entries of the history until
// all of sought are accounted for. next is the version that is being synced, or nil for a deletion.
func (h History) Render(ctx context.Context, next *evaluate.Version, sought []compare.Item) (guard.Past, error) {
	past := guard.Past{Types: append([]api.SourceType{h.App.Status.SourceType}, h.App.Status.SourceTypes...)}
	unaccounted := func(item compare.Item) bool {
		// A version that does not render is no reason to stop: an older one may have the Secret.
		return guard.Past{Renders: past.Renders}.Origin(item.Live) == guard.Unaccounted
	}
	recent, older := hold.MayBeLive(h.App)
	for i, version := range slices.Concat(recent, older) {
		if i >= len(recent) && !slices.ContainsFunc(sought, unaccounted) {
			break
		}
		if next != nil && version.Equal(*next) {
			continue
		}
		// The server of a source that the Application has left may never be back, and a repository that is gone
		// is a common reason for a deletion.
		awaitSource := next != nil && api.SameSources(version.Sources, next.Sources)
		earlier, err := h.Evaluator.RenderEarlier(ctx, h.Subject, version)
		switch failed, _ := errors.AsType[*failure.Error](err); {
		case err == nil:
			past.Renders, past.Types = append(past.Renders, earlier.Desired), append(past.Types, earlier.Types...)
		case failed == nil, failed.Class == failure.Transient && (failed.InCluster || awaitSource):
			return guard.Past{}, err
		default:
			h.Log.Warn("an earlier revision does not render, so Secrets that no other accounts for count as generated", "error", err)
			past.Lost = true
		}
	}
	return past, nil
}
