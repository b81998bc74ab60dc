package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/rollback"
	"github.com/oars-cd/oars/internal/server/view"
)

func (p *program) rollbackCommand() *cobra.Command {
	var id *int64
	var release bool
	c := &cobra.Command{Use: "rollback", Short: "Go back to an earlier revision, and stay there until a newer commit arrives"}
	c.Flags().Func("to", "`ID` of an entry of oars history; by default the one before what is deployed", func(text string) error {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return errors.New("it takes the number in the ID column of `oars history`, not a revision")
		}
		id = &n
		return nil
	})
	c.Flags().BoolVar(&release, "release", false, "end the rollback, so that automated sync goes on")
	c = p.requestCommand(c, func(ctx context.Context, s *session) request {
		if release {
			return releaseRequest{}
		}
		return rollbackRequest{id: id, user: s.user(ctx)}
	})
	c.MarkFlagsMutuallyExclusive("release", "to")
	return c
}

type rollbackRequest struct {
	id   *int64
	user string
}

func (r rollbackRequest) ask(app *api.Application) (string, error) {
	entry, err := rollback.Request(app, r.id, r.user, time.Now())
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("rollback to %s (history entry %d) requested", shortRevisions(evaluate.Deployed(entry).Revisions), entry.ID), nil
}

func (rollbackRequest) judge(asked, app *api.Application) (result, string) {
	phase, message := rollback.Progress(asked, app)
	if !phase.Finished() {
		return resultRequested, message
	}
	text := strings.TrimSuffix(fmt.Sprintf("rollback %s: %s", phase, message), ": ")
	if app.Status.Condition(api.DeletionHeldWarning) != "" {
		text += ". A deletion is held: see `oars held`"
	}
	if phase == api.PhaseSucceeded {
		return resultSucceeded, text
	}
	return resultFailed, text
}

// releaseRequest also asks for a refresh, whose answer shows that a worker has seen the release.
type releaseRequest struct{ refreshRequest }

func (r releaseRequest) ask(app *api.Application) (string, error) {
	if err := rollback.Release(app); err != nil {
		return "", err
	}
	_, err := r.refreshRequest.ask(app)
	return "rollback released", err
}

func (r releaseRequest) judge(asked, app *api.Application) (result, string) {
	if state := app.Status.OperationState; state.Active() {
		return resultRequested, state.Message
	} else if view.SyncFailed(state) && !state.SameOperation(asked.Status.OperationState) {
		return resultFailed, "sync " + string(state.Phase) + ": " + state.Message
	}
	return r.refreshRequest.judge(asked, app)
}
