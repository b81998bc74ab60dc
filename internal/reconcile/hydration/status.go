package hydration

import (
	"cmp"
	"strings"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
)

// hardNote ends the message of a hydration for as long as a hard request is not served. The status has no
// other field for that.
const hardNote = "(a render with no cache is due)"

// Answer removes the annotations of a request, unless they have come to ask for another. A hard request
// lives on in the status, in case the worker is lost or a server is down.
func Answer(app *api.Application, request Request, now time.Time) {
	if !request.Asked || RequestOf(app) != request {
		return
	}
	delete(app.Annotations, api.AnnotationHydrate)
	delete(app.Annotations, api.AnnotationHydrateTimestamp)
	if request.Hard {
		begin(app, DryRevision(app), now).Message = hardNote
	}
}

// OwesHard reports whether a hard request has been answered, and not yet Rendered.
func OwesHard(app *api.Application) bool {
	current := app.Status.SourceHydrator.Current()
	return current != nil && strings.HasSuffix(current.Message, hardNote)
}

// Rendered records that a hard request is served. Succeed implies it.
func Rendered(app *api.Application) {
	if OwesHard(app) {
		current := app.Status.SourceHydrator.Current()
		current.Message = strings.TrimSpace(strings.TrimSuffix(current.Message, hardNote))
	}
}

// Begin shows that a dry commit is being hydrated. Another try after a failure does not show, so that an
// Application which keeps failing is at rest.
func Begin(app *api.Application, drySHA string, now time.Time) {
	if !Failed(app) || DryRevision(app) != drySHA {
		begin(app, drySHA, now)
	}
}

func begin(app *api.Application, drySHA string, now time.Time) *api.Hydration {
	status := cmp.Or(app.Status.SourceHydrator, new(api.HydratorStatus))
	next := &api.Hydration{StartedAt: api.Stamp(now), Phase: api.Hydrating, DrySHA: drySHA, SourceHydrator: *app.Spec.SourceHydrator}
	if last := status.CurrentOperation; last != nil && last.Phase == api.Hydrating {
		next.StartedAt = cmp.Or(last.StartedAt, next.StartedAt)
	}
	if OwesHard(app) {
		next.Message = hardNote
	}
	app.Status.SourceHydrator, status.CurrentOperation = status, next
	return next
}

func finish(app *api.Application, drySHA string, phase api.HydrationPhase, now time.Time) *api.Hydration {
	current := begin(app, drySHA, now)
	current.Phase, current.FinishedAt, current.Message = phase, api.Stamp(now), ""
	status := app.Status.SourceHydrator
	status.LastComparedDryRevision = cmp.Or(drySHA, status.LastComparedDryRevision)
	return current
}

// Fail records a failure, unless the status has that one already. drySHA is empty if it is not known.
func Fail(app *api.Application, drySHA string, cause error, now time.Time) {
	message := redact.Shorten("Failed to hydrate: " + redact.URLs(cause.Error()))
	if OwesHard(app) {
		message += " " + hardNote
	}
	if !Failed(app) || DryRevision(app) != drySHA || app.Status.SourceHydrator.CurrentOperation.Message != message {
		finish(app, drySHA, api.HydrationFailed, now).Message = message
	}
}

// Succeed records the commit that holds a dry commit's objects. In the same write it asks for a refresh,
// if that could find something new.
func Succeed(app *api.Application, drySHA, hydratedSHA string, now time.Time) {
	h := app.Spec.SourceHydrator
	finish(app, drySHA, api.Hydrated, now).HydratedSHA = hydratedSHA
	app.Status.SourceHydrator.LastSuccessfulOperation = &api.SuccessfulHydration{DrySHA: drySHA, HydratedSHA: hydratedSHA, SourceHydrator: *h}

	compared := app.Status.Sync.Revision
	moved := h.Target().FollowedRef() == h.Synced().FollowedRef() && compared != hydratedSHA
	if (moved || compared == "") && app.RefreshRequest() == "" {
		if app.Annotations == nil {
			app.Annotations = map[string]string{}
		}
		app.Annotations[api.AnnotationRefresh] = api.RefreshNormal
	}
}

// NoteType follows Succeed. The status has no field for the dry source's type, so one that a plugin has
// claimed by discovery gets an empty plugin block in the record of the success.
func NoteType(app *api.Application, kind api.SourceType) {
	if dry := &app.Status.SourceHydrator.LastSuccessfulOperation.SourceHydrator.DrySource; kind == api.SourcePlugin && dry.Plugin == nil {
		dry.Plugin = new(api.Plugin)
	}
}
