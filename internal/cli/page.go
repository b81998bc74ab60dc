package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/oars-cd/oars/internal/reconcile/status"
	"github.com/oars-cd/oars/internal/server/view"
)

// tone is the parameter of a terminal's colour sequence.
type tone string

const (
	plain  tone = ""
	bold   tone = "1"
	red    tone = "31"
	green  tone = "32"
	yellow tone = "33"
	cyan   tone = "36"
)

// page is text for a person. Whatever is put on it is escaped.
type page struct {
	text   strings.Builder
	colour bool
}

func newPage(w io.Writer) *page {
	return &page{colour: isTerminal(w) && os.Getenv("NO_COLOR") == ""}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func (g *page) String() string { return g.text.String() }

func (g *page) line(t tone, format string, args ...any) {
	text := escape(fmt.Sprintf(format, args...))
	if g.colour && t != plain {
		text = "\x1b[" + string(t) + "m" + text + "\x1b[0m"
	}
	g.text.WriteString(text + "\n")
}

// field is a line with a label. A field that continues the last has none.
func (g *page) field(t tone, label, format string, args ...any) {
	if label != "" {
		label += ":"
	}
	g.line(t, "%-14s%s", label, fmt.Sprintf(format, args...))
}

func (g *page) gap() {
	if g.text.Len() > 0 {
		g.text.WriteString("\n")
	}
}

// maxRows bounds a table whose length goes with that of the fleet.
const maxRows = 10

// top is a table of the first rows.
func (g *page) top(header []string, rows [][]string) {
	g.table(header, rows[:min(len(rows), maxRows)])
	if len(rows) > maxRows {
		g.line(plain, "and %d more (see -o yaml)", len(rows)-maxRows)
	}
}

// table aligns rows under a header, after a gap. With no rows it adds nothing.
func (g *page) table(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	rows = append([][]string{header}, rows...)
	widths := make([]int, len(header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(escape(cell)))
		}
	}
	g.gap()
	t := bold
	for _, row := range rows {
		var text strings.Builder
		for i, cell := range row {
			fmt.Fprintf(&text, "%-*s", widths[i]+3, escape(cell))
		}
		g.line(t, "%s", strings.TrimRight(text.String(), " "))
		t = plain
	}
}

// steers reports whether a character can move the cursor, start a sequence or reorder a line.
func steers(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// escape spells such characters as Go does, and replaces bytes that are not UTF-8.
func escape(text string) string {
	var out strings.Builder
	for _, r := range text {
		if steers(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func oneLine(message string) string { return strings.Join(strings.Fields(message), " ") }

// brief fits a message into a table's last column.
func brief(message string) string { return status.Clip(120, message) }

func span(d time.Duration) string { return view.Span(d) }

func ago(t, now time.Time) string { return span(now.Sub(t)) + " ago" }

func count(n int, noun string) string { return view.Count(n, noun) }

func shortRevisions(revisions []string) string { return view.ShortRevisions(revisions) }
