// Package hydration holds the decisions of the source hydrator: which Applications belong together, when
// they are due, and what their status says. Package hydrations queues the work, and package hydrate does it.
package hydration

import (
	"strings"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/config/settings"
)

// taskPrefix begins no Application's ID, since a namespace cannot hold a colon.
const taskPrefix = "hydrate:"

// BranchOf names the branch that an Application is hydrated to, as the queue knows it. It is empty for an
// Application that is nil, has no hydrator or is being deleted.
func BranchOf(app *api.Application) string {
	if app == nil || app.Spec.SourceHydrator == nil || app.DeletionTimestamp != nil {
		return ""
	}
	target := app.Spec.SourceHydrator.Target()
	return taskPrefix + RepositoryOf(target) + "#" + target.FollowedRef()
}

// IsBranch reports whether a name in the queue comes from BranchOf.
func IsBranch(name string) bool { return strings.HasPrefix(name, taskPrefix) }

// RepositoryOf gives one spelling, with no credentials, to a source's URL.
func RepositoryOf(source api.Source) string { return redact.URL(settings.NormalizeURL(source.RepoURL)) }

// GroupOf is equal for the Applications of a branch that are rendered at one commit and pushed in one.
func GroupOf(app *api.Application) string {
	dry := app.Spec.SourceHydrator.Dry()
	return RepositoryOf(dry) + "#" + dry.FollowedRef()
}

// Request is what the hydrate annotations ask for. The zero value is nothing.
type Request struct {
	Asked, Hard bool
	// Timestamp tells a second request from the first, since Argo CD 3.6.
	Timestamp string
}

// RequestOf reads the annotations.
func RequestOf(app *api.Application) Request {
	how, asked := app.Annotations[api.AnnotationHydrate]
	if !asked {
		return Request{}
	}
	return Request{Asked: true, Hard: how == api.RefreshHard, Timestamp: app.Annotations[api.AnnotationHydrateTimestamp]}
}

// Unfinished says why an Application must be hydrated whatever its dry commit is, or gives "".
func Unfinished(app *api.Application) string {
	switch current := app.Status.SourceHydrator.Current(); {
	case current == nil:
		return "it has never been hydrated"
	case !current.SourceHydrator.Equal(app.Spec.SourceHydrator):
		return "spec.sourceHydrator has changed"
	case current.Phase == api.HydrationFailed:
		return "the last hydration failed"
	case current.Phase != api.Hydrated:
		return "the last hydration has not finished"
	}
	return ""
}

// Due says why an Application must be hydrated at a dry commit, or gives "". One member that is due
// makes its whole group so, and thus a new member does not wait for the next commit.
func Due(app *api.Application, drySHA string) string {
	if why := Unfinished(app); why != "" {
		return why
	}
	if DryRevision(app) != drySHA {
		return "the dry source has a new commit"
	}
	return ""
}

// OnlyMoved reports whether nothing but the dry commit is new since the last hydration that succeeded.
func OnlyMoved(app *api.Application, drySHA string) bool {
	if app.Status.SourceHydrator == nil || app.Status.SourceHydrator.LastSuccessfulOperation == nil {
		return false
	}
	last, h := *app.Status.SourceHydrator.LastSuccessfulOperation, app.Spec.SourceHydrator
	if h.DrySource.Plugin == nil {
		last.SourceHydrator.DrySource.Plugin = nil // It may be NoteType's.
	}
	return last.DrySHA != drySHA && last.SourceHydrator.Equal(h)
}

// Failed reports whether the last hydration was of the present spec, and failed.
func Failed(app *api.Application) bool {
	current := app.Status.SourceHydrator.Current()
	return current != nil && current.Phase == api.HydrationFailed && current.SourceHydrator.Equal(app.Spec.SourceHydrator)
}

// DryRevision returns the commit of the last hydration, however that went, or "".
func DryRevision(app *api.Application) string {
	if current := app.Status.SourceHydrator.Current(); current != nil {
		return current.DrySHA
	}
	return ""
}

// AsDry returns the Application as if its one source were the dry one. The two share memory.
func AsDry(app *api.Application) *api.Application {
	dry := *app
	dry.Spec.Source, dry.Spec.Sources, dry.Spec.SourceHydrator = new(app.Spec.SourceHydrator.Dry()), nil, nil
	dry.Status = api.Status{SourceType: dryType(app)}
	return &dry
}

// dryType is SourcePlugin if a plugin last rendered the dry source, which then is never taken for a plain
// folder. Before the first hydration, the stored type is that of the source which the hydrator has replaced.
func dryType(app *api.Application) api.SourceType {
	switch status := app.Status.SourceHydrator; {
	case status == nil || status.LastSuccessfulOperation == nil:
		return app.Status.SourceType
	case status.LastSuccessfulOperation.SourceHydrator.DrySource.Plugin != nil:
		return api.SourcePlugin
	}
	return ""
}
