package appset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"
)

// maxText bounds what one template writes.
const maxText = 1 << 20

// templates fills in the texts of one ApplicationSet, in its syntax.
type templates struct {
	goSyntax bool
	options  []string
	parsed   map[string]*template.Template
	stricter *templates
	// counted is how much of maxCount the running template has used.
	counted float64
}

func newTemplates(goSyntax bool, options []string) (*templates, error) {
	for _, option := range options {
		if goSyntax && !slices.Contains([]string{"missingkey=default", "missingkey=invalid", "missingkey=zero", "missingkey=error"}, option) {
			return nil, fmt.Errorf("goTemplateOptions has the unknown option %q", option)
		}
	}
	return &templates{goSyntax: goSyntax, options: options, parsed: map[string]*template.Template{}}, nil
}

// strict returns templates for which a missing parameter is an error.
func (t *templates) strict() *templates {
	if t.stricter == nil {
		t.stricter = &templates{goSyntax: t.goSyntax, options: []string{"missingkey=error"}, parsed: map[string]*template.Template{}}
	}
	return t.stricter
}

var placeholder = regexp.MustCompile(`(?s)\{\{.*?\}\}`)

// fill fills in one text. Without Go's syntax, a placeholder with no parameter stays as it is.
func (t *templates) fill(text string, p params) (_ string, err error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	if !t.goSyntax {
		return placeholder.ReplaceAllStringFunc(text, func(found string) string {
			if value, ok := p[strings.TrimSpace(found[2:len(found)-2])].(string); ok {
				return value
			}
			return found
		}), nil
	}
	parsed := t.parsed[text]
	if parsed == nil {
		if parsed, err = template.New("").Funcs(functions()).Funcs(t.counting()).Option(t.options...).Parse(text); err != nil {
			return "", err
		}
		t.parsed[text] = parsed
	}
	var out boundedText
	t.counted = 0
	err = parsed.Execute(&out, p)
	return out.text.String(), err
}

// fillObject returns a copy with every key and string filled in, and without the nulls of maps.
func (t *templates) fillObject(object Object, p params) (Object, error) {
	filled := make(Object, len(object))
	for key, value := range object {
		if value == nil {
			continue
		}
		key, err := t.fill(key, p)
		if err == nil {
			filled[key], err = t.fillValue(value, p)
		}
		if err != nil {
			return nil, err
		}
	}
	return filled, nil
}

func (t *templates) fillValue(value any, p params) (_ any, err error) {
	switch value := value.(type) {
	case string:
		if len(p) > 0 {
			return t.fill(value, p)
		}
	case Object:
		return t.fillObject(value, p)
	case []any:
		filled := make([]any, len(value))
		for i := range value {
			if filled[i], err = t.fillValue(value[i], p); err != nil {
				return nil, err
			}
		}
		return filled, nil
	}
	return value, nil
}

type boundedText struct{ text strings.Builder }

var errTooLong = errors.New("a template gives more than 1 MiB")

func (b *boundedText) Write(data []byte) (int, error) {
	if b.text.Len()+len(data) > maxText {
		return 0, errTooLong
	}
	return b.text.Write(data)
}
