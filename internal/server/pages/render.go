package pages

import (
	"bytes"
	"cmp"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/reconcile/status"
	"github.com/oars-cd/oars/internal/server/view"
	"github.com/oars-cd/oars/internal/version"
)

// page is a template's name with what it shows.
type page struct {
	template string
	// Section is the entry of the navigation that it belongs to.
	Title, Section string
	// Live says that it keeps itself up to date.
	Live bool
	Body any
	code int
}

// frame is what the layout shows.
type frame struct {
	page
	Notices []string
	// Done is the sentence for an action that has just been taken.
	Done    string
	Version string
}

func refusal(code int, title, text string) page {
	return page{template: "refusal", Title: title, Body: text, code: code}
}

// reordering matches the characters that change the direction of text, with which a name could pass for another.
var reordering = regexp.MustCompile(`[\x{061c}\x{200e}\x{200f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

func (s *Site) render(w http.ResponseWriter, v *visit, p page) {
	f := frame{page: p, Notices: s.notices(v.status), Version: version.String()}
	if v.URL.Query().Has("done") {
		f.Done = "Your request is stored."
	}
	var text bytes.Buffer
	if err := s.templates[p.template].ExecuteTemplate(&text, "layout", f); err != nil {
		s.opts.Logger.Error("a page of the dashboard could not be made", "path", v.URL.Path, "error", err)
		http.Error(w, "This page could not be made: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(cmp.Or(p.code, http.StatusOK))
	// Writing fails only when the browser has gone.
	_, _ = w.Write(reordering.ReplaceAllFunc(text.Bytes(), func(mark []byte) []byte {
		return bytes.Trim(strconv.AppendQuoteToASCII(nil, string(mark)), `"`)
	}))
}

func (s *Site) parseTemplates() (map[string]*template.Template, error) {
	names, err := fs.Glob(files, "templates/*.html")
	if err != nil {
		return nil, err
	}
	all := map[string]*template.Template{}
	for _, name := range names {
		parsed, err := template.New("").Funcs(s.functions()).ParseFS(files, "templates/layout.html", name)
		if err != nil {
			return nil, err
		}
		all[strings.TrimSuffix(path.Base(name), ".html")] = parsed
	}
	return all, nil
}

func (s *Site) functions() template.FuncMap {
	return template.FuncMap{
		"clip": status.Clip, "count": view.Count, "span": view.Span, "revisions": view.ShortRevisions,
		"initiator": view.Initiator, "mirrorState": view.MirrorState, "address": redact.URL,
		"tone": tone, "prose": prose, "ago": ago, "until": func(t time.Time) string { return roughly(time.Until(t)) },
		"writable": func() bool { return s.opts.Writable },
		"name":     func(id string) string { return strings.TrimPrefix(id, s.opts.Namespace+"/") },
		"link":     s.link,
	}
}

// link is the address of an Application, given as NAME or NAMESPACE/NAME.
func (s *Site) link(app string) string {
	namespace, name, qualified := strings.Cut(app, "/")
	if !qualified {
		namespace, name = s.opts.Namespace, app
	}
	return "/applications/" + url.PathEscape(namespace) + "/" + url.PathEscape(name)
}

func ago(t time.Time) string { return roughly(time.Since(t)) + " ago" }

func roughly(d time.Duration) string { return view.Span(d.Truncate(time.Second)) }

// tone is the class that colours a status, a phase or a kind of problem.
func tone(word any) string {
	switch fmt.Sprint(word) {
	case string(api.Healthy), string(api.Synced), "Succeeded", "Complete", "Updated", "fresh", "create":
		return "good"
	case string(api.Degraded), string(view.Failing), "Failed", "Error", "SyncFailed", "Halted", "Invalid", "prune":
		return "bad"
	case string(api.OutOfSync), string(api.Missing), string(view.Stuck), string(view.Held), "AwaitingApproval", "Terminating", "Warning", "PruneSkipped", "update":
		return "warn"
	case string(api.Progressing), "Running", "Soaking", "Updating":
		return "busy"
	}
	return "none"
}

// phrase is a part of a sentence, which is either a command or plain words.
type phrase struct {
	Text string
	Code bool
}

// prose splits a sentence at its backticks.
func prose(sentence string) (phrases []phrase) {
	parts := strings.Split(sentence, "`")
	if len(parts)%2 == 0 {
		return []phrase{{Text: sentence}}
	}
	for i, part := range parts {
		phrases = append(phrases, phrase{part, i%2 == 1})
	}
	return phrases
}

// segment is a part of a bar, in percent.
type segment struct {
	Name     string
	Count    int
	X, Width float64
}

// bar lays out the counts that are not zero. Each is wide enough to be seen.
func bar(parts ...segment) (shown []segment) {
	total, width := 0, 0.0
	for _, part := range parts {
		total += part.Count
	}
	for _, part := range parts {
		if part.Count > 0 {
			part.X, part.Width = width, max(float64(part.Count)/float64(total), 0.015)
			shown, width = append(shown, part), width+part.Width
		}
	}
	for i := range shown {
		shown[i].X, shown[i].Width = 100*shown[i].X/width, 100*shown[i].Width/width
	}
	return shown
}
