package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v2"
)

// Document is one YAML or JSON document that is not empty.
type Document struct {
	file string
	// text starts at line.
	text []byte
	line int
	// value is as the YAML or JSON decoder left it.
	value any
	// mayRepeat is false if no map has a key twice.
	mayRepeat bool
}

// Documents parses text whose first line has the given number in its file.
func Documents(file string, text []byte, line int) ([]Document, error) {
	if len(text) > MaxSize {
		return nil, &Error{file, line, fmt.Sprintf("the file is larger than %d MiB", MaxSize>>20)}
	}
	var documents []Document
	for _, part := range split(file, text, line) {
		if err := part.checkTextSize(); err != nil {
			return nil, err
		}
		values, mayRepeat, err := part.decode()
		if err != nil {
			return nil, err
		}
		part.mayRepeat = mayRepeat
		for _, part.value = range values {
			if part.value != nil {
				documents = append(documents, part)
			}
		}
	}
	return documents, nil
}

// split cuts before each line that starts a document, because the decoder does not say where one
// began. Comments and directives stay with the marker that follows them.
func split(file string, text []byte, line int) []Document {
	var parts []Document
	part := Document{file: file, line: line}
	start, end, begun := 0, 0, false
	for row := range bytes.Lines(text) {
		if begun && startsDocument(row) {
			part.text = text[start:end]
			parts = append(parts, part)
			part.line, start, begun = line, end, false
		}
		begun = begun || !isPreamble(row)
		end += len(row)
		line++
	}
	part.text = text[start:]
	return append(parts, part)
}

func startsDocument(row []byte) bool {
	rest, ok := bytes.CutPrefix(row, []byte("---"))
	return ok && (len(rest) == 0 || strings.IndexByte(" \t\r\n#", rest[0]) >= 0) ||
		bytes.HasPrefix(row, []byte("%YAML "))
}

func isPreamble(row []byte) bool {
	row = bytes.TrimSpace(row)
	return len(row) == 0 || row[0] == '#' || row[0] == '%'
}

// body returns the text after the document's marker, and the line on which that starts.
func (d Document) body() ([]byte, int) {
	text, line := d.text, d.line
	for row := range bytes.Lines(d.text) {
		rest, marked := bytes.CutPrefix(row, []byte("---"))
		if !isPreamble(row) && !(marked && isPreamble(rest)) {
			break
		}
		text = text[len(row):]
		line++
	}
	// Joining files with cat leaves their byte-order marks inside.
	return bytes.TrimPrefix(text, []byte("\uFEFF")), line
}

// decode reads to the end of the text. Stopping at the first value, as yaml.Unmarshal does, would
// drop whatever follows a line that is indented too little.
func (d Document) decode() (values []any, mayRepeat bool, err error) {
	text, line := d.body()
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		if values, err := decodeJSON(d.file, text); err == nil {
			return values, true, nil
		}
	}
	if bytes.Equal(bytes.TrimSpace(text), []byte("...")) {
		return nil, false, nil
	}
	values, err = decodeYAML(text, true)
	if _, mayRepeat = errors.AsType[*yaml.TypeError](err); mayRepeat {
		values, err = decodeYAML(text, false)
	}
	if err != nil {
		return nil, false, syntaxError(d.file, text, line, err)
	}
	return values, mayRepeat, nil
}

func decodeYAML(text []byte, refuseRepeats bool) (values []any, _ error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.SetStrict(refuseRepeats)
	for {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
}

var (
	yamlPlace     = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	// The decoder counts the lines of these errors from zero, and those of the others from one.
	grammarError = regexp.MustCompile(`^did not find expected (key|node content|<|'-'|',')`)
)

const (
	causeAliases = "its aliases expand too far"
	causeDepth   = "it is nested more than 200 levels deep"
	causeNoBreak = "a key starts with a no-break space; indent with plain spaces"
)

// syntaxError rewords those of the decoder's errors that quote the file.
func syntaxError(file string, text []byte, line int, err error) *Error {
	cause := err.Error()
	if place := yamlPlace.FindStringSubmatch(cause); place != nil {
		cause = cause[len(place[0]):]
		if n, err := strconv.Atoi(place[1]); err == nil && grammarError.MatchString(cause) {
			line += n
		} else if err == nil {
			line += n - 1
		}
	}
	switch anchor := unknownAnchor.FindStringSubmatch(cause); {
	case anchor != nil:
		line += linesBefore(text, "*"+anchor[1])
		cause = "an alias has no anchor; quote a value that starts with *"
	case strings.HasPrefix(cause, "found character that cannot start"):
		cause += "; indent with spaces and not tabs, and quote a value that starts with @, % or `"
	case strings.HasPrefix(cause, "invalid map key"):
		line += linesBefore(text, "{{")
		cause = "a map or a list is used as a key; quote a value that starts with {"
	case strings.Contains(cause, "excessive aliasing"), strings.HasSuffix(cause, "contains itself"):
		return &Error{file, line, causeAliases}
	case strings.HasPrefix(cause, "exceeded max depth"):
		return &Error{file, line, causeDepth}
	case strings.ContainsAny(cause, "`\n"):
		cause = "a value does not fit its tag"
	}
	return &Error{file, line, "invalid YAML: " + cause}
}

func linesBefore(text []byte, sought string) int {
	return bytes.Count(text[:max(0, bytes.Index(text, []byte(sought)))], []byte("\n"))
}

// IsTooLarge reports whether an error is that of a limit on size, aliases or nesting.
func IsTooLarge(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && (e.Cause == causeAliases || e.Cause == causeDepth || e.Cause == causeValuesSize || strings.Contains(e.Cause, causeTooLarge))
}

// IsMisindented reports whether an error is about a key that is indented with no-break spaces.
func IsMisindented(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Cause == causeNoBreak
}
