package pages

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/oars-cd/oars/internal/reconcile/status"
)

const (
	actionLimit  = 30 * time.Second
	maxForm      = 64 << 10
	maxUserRunes = 64
)

var errChanged = errors.New("it has changed since you were asked. Look at it again")

// action is something that a person can do. A GET asks them to confirm it, and a POST does it.
type action struct {
	Title, Effect string
	// Items lists what it bears on.
	Items  []string
	Button string
	Danger bool
	// Option, unless empty, is the label of a box to tick, which the form calls option.
	Option string
	// Projects and Clusters, if set, are the scopes that a pause can have.
	Projects, Clusters []string
	// Seen stands for what the person is shown. They confirm nothing else.
	Seen string
	// Back is the page to return to.
	Back string

	// do also records an Event.
	do func(ctx context.Context, user string) error
}

func (s *Site) handleAction(path string, prepare func(*http.Request) (*action, error)) {
	serve := func(w http.ResponseWriter, r *http.Request) {
		// An action that has begun is ended and recorded, even if the browser goes.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), actionLimit)
		defer cancel()
		r = r.WithContext(ctx)
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		if !s.opts.Writable {
			s.render(w, s.visit(r), refusal(http.StatusForbidden, "The dashboard is read-only", "Use the `oars` command, or give the dashboard a password and make it writable."))
			return
		}
		a, err := prepare(r)
		if err == nil && r.Method == http.MethodPost {
			if err = errChanged; r.PostFormValue("seen") == a.Seen {
				err = a.do(ctx, userOf(r))
			}
		}
		switch {
		case err != nil:
			s.render(w, s.visit(r), refusal(http.StatusConflict, "That was not done", capital(strings.TrimSuffix(err.Error(), "."))+"."))
		case r.Method == http.MethodPost:
			s.opts.Logger.Info("an action was taken in the dashboard", "action", a.Title, "user", userOf(r), "from", r.RemoteAddr)
			http.Redirect(w, r, a.Back+"?done", http.StatusSeeOther)
		default:
			s.render(w, s.visit(r), page{template: "confirm", Title: a.Title, Body: a})
		}
	}
	s.mux.HandleFunc("GET "+path, serve)
	s.mux.HandleFunc("POST "+path, serve)
}

// userOf marks the name as the dashboard's, since whoever has the password can give any.
func userOf(r *http.Request) string {
	if name, _, _ := r.BasicAuth(); name != "" {
		return status.Clip(maxUserRunes, name) + " (dashboard)"
	}
	return "the dashboard"
}

// capital is for Oars' own sentences, which begin in ASCII.
func capital(text string) string {
	first := min(len(text), 1)
	return strings.ToUpper(text[:first]) + text[first:]
}
