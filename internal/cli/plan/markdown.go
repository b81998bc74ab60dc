package plan

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	// maxComment leaves a job room for a line of its own in GitHub's 65,536 characters.
	maxComment = 64_000
	maxSection = 4_000
	// minDiff is the least room that is worth giving to a change.
	minDiff  = 1_500
	maxNames = 50
	// maxLine keeps every run of backticks below 255, the longest fence that GitHub tells from a longer one.
	maxLine = 200
)

// Markdown lays a plan out as a comment. Users' text is only ever inside a fence that it cannot close, where it
// is no markup and mentions nobody. escape must spell out control characters.
func (p *Plan) Markdown(escape func(string) string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "## Oars plan\n\n**%s**\n", p.Headline())
	for _, s := range p.Sections(maxNames) {
		fmt.Fprintf(&out, "\n### %s\n\n%s", s.Title, fenced("text", s.Lines, escape, maxSection))
	}
	if len(p.Changes) > 0 {
		out.WriteString("\n### Changes\n")
	}
	for i, c := range p.Changes {
		room, left := maxComment-out.Len(), len(p.Changes)-i
		if room < minDiff {
			fmt.Fprintf(&out, "\n**%d more changes do not fit in a comment.** The text output has them all.\n", left)
			break
		}
		lines := []string{"# " + c.Title()}
		if where := c.Where(maxNames / 5); where != "" {
			lines = append(lines, "# "+where)
		}
		for line := range strings.Lines(c.Diff) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
		out.WriteString("\n" + fenced("diff", lines, escape, max(room/left, minDiff)))
	}
	return out.String()
}

// MarkdownOfError is the comment for a plan that could not be made, so that an older comment does not stand for it.
func MarkdownOfError(err error, escape func(string) string) string {
	return "## Oars plan\n\n**No plan could be made.**\n\n" + fenced("text", []string{err.Error()}, escape, maxSection)
}

// fenced returns a block of at most size bytes, which says how many lines it has left out.
func fenced(language string, lines []string, escape func(string) string, size int) string {
	const frame = 2*maxLine + 100
	var body strings.Builder
	fence := "```"
fill:
	for i, line := range lines {
		for _, text := range wrap(escape(line)) {
			if body.Len()+len(text)+frame > size {
				fmt.Fprintf(&body, "... cut here, with %d lines to go\n", len(lines)-i)
				break fill
			}
			for strings.Contains(text, fence) {
				fence += "`"
			}
			body.WriteString(text + "\n")
		}
	}
	return fence + language + "\n" + body.String() + fence + "\n"
}

// wrap breaks a line into parts of at most maxLine bytes, after a space where it can.
func wrap(line string) (parts []string) {
	for len(line) > maxLine {
		end := strings.LastIndexByte(line[:maxLine], ' ') + 1
		if end < maxLine/2 {
			for end = maxLine; end > maxLine/2 && !utf8.RuneStart(line[end]); {
				end--
			}
		}
		parts, line = append(parts, line[:end]), line[end:]
	}
	return append(parts, line)
}
