// Package rollback returns an Application to an entry of its history, and keeps it there.
//
// Request, Release and Progress are for whoever acts for a person. They do no I/O: the caller reads the
// Application and writes it back. Holder is the workers' part.
//
// A rollback is stored as a RollbackWarning condition. That outlasts Redis, and an ApplicationSet does not
// erase it as it would an annotation.
package rollback

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/hold"
	"github.com/oars-cd/oars/internal/reconcile/status"
)

// record is a rollback in force. It names versions by digest, since the sync of a rollback can push the
// entry that it came from out of the history.
type record struct {
	// from is the change that is held back, and to is the version that is kept in its place.
	from, to string
	user     string
}

// A condition's message is all that Argo CD's CRD lets Oars store, so it ends in the fields that are not prose.
var recordFields = regexp.MustCompile(`(?s)^(?:.*? by (.*), until a newer commit)?.*\[from=(\w+) to=(\w+)\]$`)

func recordOf(app *api.Application) (_ record, found bool) {
	fields := recordFields.FindStringSubmatch(app.Status.Condition(api.RollbackWarning))
	if fields == nil {
		return record{}, false
	}
	return record{user: fields[1], from: fields[2], to: fields[3]}, true
}

func store(app *api.Application, from, to evaluate.Version, user string, now time.Time) {
	name := strings.TrimPrefix(app.ID(), app.Status.ControllerNamespace+"/")
	status.SetCondition(app, api.RollbackWarning, fmt.Sprintf(
		"It is rolled back to %s by %s, until a newer commit, a manual sync or `oars rollback --release %s`. [from=%s to=%s]",
		to, user, name, hold.Digest(from), hold.Digest(to)), now)
}

func erase(app *api.Application) { status.SetCondition(app, api.RollbackWarning, "", time.Time{}) }
