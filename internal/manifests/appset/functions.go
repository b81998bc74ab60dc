package appset

import (
	"errors"
	"regexp"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"
)

// functions are Sprig's, without those that look outside the template, and Argo CD's five.
var functions = sync.OnceValue(func() template.FuncMap {
	all := sprig.TxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(all, name)
	}
	all["normalize"], all["slugify"] = normalize, slugify
	all["fromYaml"], all["fromYamlArray"] = fromYAML[map[string]any], fromYAML[[]any]
	all["toYaml"] = func(value any) (string, error) {
		text, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	addStandIns(all)
	return all
})

// addStandIns gives random values and the clock constants, so that two expansions of one set are the same.
func addStandIns(all template.FuncMap) {
	for name, letter := range map[string]string{"randAlpha": "x", "randAlphaNum": "x", "randAscii": "x", "randNumeric": "1", "randBytes": "x"} {
		all[name] = func(count int) string { return strings.Repeat(letter, max(count, 0)) }
	}
	all["randInt"] = func(least, _ int) int { return least }
	all["shuffle"] = func(text string) string { return text }
	all["uuidv4"] = func() string { return "00000000-0000-4000-8000-000000000000" }
	all["now"] = func() time.Time { return time.Unix(0, 0).UTC() }
}

func fromYAML[T any](text string) (value T, _ error) {
	err := yaml.Unmarshal([]byte(text), &value)
	return value, err
}

var (
	notInName  = regexp.MustCompile(`[^a-z0-9.-]`)
	separators = regexp.MustCompile(`[.-]+`)
)

// normalize makes a DNS name of a text.
func normalize(text string) string {
	const longest = 253
	name := notInName.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(name[:min(len(name), longest)], ".-")
}

// slugify takes an optional length, optionally whether to cut only between words, and the text.
func slugify(args ...any) (string, error) {
	limit, wholeWords, name := 50, true, ""
	for _, arg := range args {
		switch arg := arg.(type) {
		case int:
			limit = max(arg, 0)
		case bool:
			wholeWords = arg
		case string:
			name = normalize(arg)
		default:
			return "", errors.New("it takes a length, a boolean and a string")
		}
	}
	if !wholeWords {
		name = name[:min(len(name), limit)]
	}
	name = strings.Trim(separators.ReplaceAllString(name, "-"), "-")
	if limit == 0 || len(name) <= limit {
		return name, nil
	}
	if end := strings.LastIndexByte(name[:limit+1], '-'); end >= 0 {
		return name[:end], nil
	}
	return name[:limit], nil
}
