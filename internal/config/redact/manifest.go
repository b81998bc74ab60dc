package redact

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// inlineKeys hold what an Application or an ApplicationSet hands to a template, which can put any of it in a Secret.
var inlineKeys = strings.Fields("values valuesObject parameters env extVars tlas patch elements elementsYaml templatePatch")

// Manifest hides what may be secret in two versions of any object, either of which may be nil, and still shows
// where they differ. That is all of a Secret, an Application's inline values, fields that are named like a
// password, credentials in URLs, and the known values wherever they occur.
func Manifest(before, after map[string]any, known []string) {
	is := func(key, prefix string) bool {
		return strings.HasPrefix(fmt.Sprint(before[key]), prefix) || strings.HasPrefix(fmt.Sprint(after[key]), prefix)
	}
	masker{known: known, inline: is("apiVersion", "argoproj.io/") && is("kind", "Application")}.maps(before, after)
}

// SecretValues returns the values of a Secret that would be recognised elsewhere: those that are no short word,
// and whose keys are not harmless.
func SecretValues(secret map[string]any, harmless ...string) (values []string) {
	add := func(key, text string) {
		if text = strings.TrimSpace(text); len(text) >= shortPart && !isWord(text) && !slices.Contains(harmless, key) {
			values = append(values, text, base64.StdEncoding.EncodeToString([]byte(text)))
		}
	}
	for key, value := range child(secret, "stringData") {
		add(key, fmt.Sprint(value))
	}
	for key, value := range child(secret, "data") {
		if plain, err := base64.StdEncoding.DecodeString(fmt.Sprint(value)); err == nil {
			add(key, string(plain))
		}
	}
	return values
}

type masker struct {
	known  []string
	inline bool
}

func (m masker) maps(before, after map[string]any) {
	if before["kind"] == "Secret" && before["metadata"] != nil || after["kind"] == "Secret" && after["metadata"] != nil {
		Secret(before, after)
		return
	}
	keys, hidden := map[string]bool{}, map[string]bool{}
	for _, side := range []map[string]any{before, after} {
		for key, value := range side {
			keys[key] = true
			if m.inline && slices.Contains(inlineKeys, key) {
				side[key], hidden[key] = keyed(value), true
			} else if holdsSecret(side, key) {
				hidden[key] = true
			}
		}
	}
	maskValues(before, after, func(key string) bool { return !hidden[key] })
	for key := range keys {
		if hidden[key] {
			continue
		}
		was, is := m.values(before[key], after[key])
		if was != nil {
			before[key] = was
		}
		if is != nil {
			after[key] = is
		}
	}
}

// holdsSecret goes by the name of a field, or of the environment variable that it is the value of.
func holdsSecret(parent map[string]any, key string) bool {
	switch value := parent[key].(type) {
	case map[string]any:
		return key == "stringData"
	case []any:
		return namesPassword(key) && slices.ContainsFunc(value, func(item any) bool { _, isText := item.(string); return isText })
	case string, int64, float64:
		name, _ := parent["name"].(string)
		return namesPassword(key) || key == "value" && namesPassword(name) || strings.HasSuffix(key, "/last-applied-configuration")
	}
	return false
}

// reference matches the names of fields that say where a secret is, or how long it lasts.
var reference = regexp.MustCompile(`(?i)^existing|(name|namespace|ref|file|path|url|seconds|ttl)$`)

func namesPassword(key string) bool {
	return (isSecretKey(key) || strings.HasSuffix(key, "_KEY")) && !reference.MatchString(key)
}

// keyed returns YAML text or a list of named items as a map, so that its keys can still be shown.
func keyed(value any) any {
	fields := map[string]any{}
	switch value := value.(type) {
	case string:
		if yaml.Unmarshal([]byte(value), &fields) != nil {
			return value
		}
	case []any:
		for i, item := range value {
			name := fmt.Sprint(i + 1)
			if item, ok := item.(map[string]any); ok && item["name"] != nil && fields[fmt.Sprint(item["name"])] == nil {
				name = fmt.Sprint(item["name"])
			}
			fields[name] = item
		}
	default:
		return value
	}
	return fields
}

// values returns two versions of a value. It modifies maps and lists in place.
func (m masker) values(before, after any) (was, is any) {
	mapBefore, _ := before.(map[string]any)
	mapAfter, _ := after.(map[string]any)
	if mapBefore != nil || mapAfter != nil {
		m.maps(mapBefore, mapAfter)
	}
	listBefore, _ := before.([]any)
	listAfter, _ := after.([]any)
	m.lists(listBefore, listAfter)
	was, is = m.text(before), m.text(after)
	if text, ok := was.(string); ok && was == is && before != after {
		return text + " (before)", text + " (after)"
	}
	return was, is
}

// lists pairs items by name, and those without one by position.
func (m masker) lists(before, after []any) {
	if values := append(flagValues(before), flagValues(after)...); len(values) > 0 {
		slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
		m.known = append(values, m.known...)
	}
	nameOf := func(item any) any {
		fields, _ := item.(map[string]any)
		return fields["name"]
	}
	paired := make([]bool, len(after))
	for i := range before {
		j := i
		if name := nameOf(before[i]); name != nil && (i >= len(after) || !reflect.DeepEqual(nameOf(after[i]), name)) {
			j = slices.IndexFunc(after, func(item any) bool { return reflect.DeepEqual(nameOf(item), name) })
		}
		if j < 0 || j >= len(after) || paired[j] {
			before[i], _ = m.values(before[i], nil)
			continue
		}
		before[i], after[j] = m.values(before[i], after[j])
		paired[j] = true
	}
	for j := range after {
		if !paired[j] {
			_, after[j] = m.values(nil, after[j])
		}
	}
}

// flagValues returns the arguments that follow a flag which is named like a password.
func flagValues(args []any) (values []string) {
	for i := 1; i < len(args); i++ {
		flag, _ := args[i-1].(string)
		value, _ := args[i].(string)
		if isPasswordArgument(flag, value) {
			values = append(values, value)
		}
	}
	return values
}

func isPasswordArgument(flag, value string) bool {
	return strings.HasPrefix(flag, "-") && isPlainName(flag) && namesPassword(flag) && len(value) >= shortValue && value[0] != '-' && value[0] != '$'
}

// argument matches a flag in a command line, and the word or the quotation after it.
var argument = regexp.MustCompile(`(?:^|\s)(--?\w[\w.-]*)[ \t]+(?:"([^"\n]*)"|'([^'\n]*)'|([^\s-]\S*))`)

func maskArgument(found string) string {
	parts := argument.FindStringSubmatch(found)
	if value := parts[2] + parts[3] + parts[4]; isPasswordArgument(parts[1], value) {
		at := strings.LastIndex(found, value)
		return found[:at] + mask + found[at+len(value):]
	}
	return found
}

const settingName = `(?:passw(?:or)?d|(?:[_.-]|require)pass|pwd|(?-i:_KEY)|token|secret|authorization|(?:api|access|private|secret)[_-]?key)`

var (
	// setting matches a password in a file or a command line that a field holds.
	setting = regexp.MustCompile(`(?i)(` + settingName + `["']?[ \t]*[=:][ \t]*)(?:"[^"\n]*"|'[^'\n]*')|(` + settingName + `["']?[ \t]*=[ \t]*)[^\s&;,]+|` +
		`(` + settingName + `["']?:[ \t]+)[^\r\n]+|(<\w*` + settingName + `>)[^<]+`)
	login = regexp.MustCompile(`(://)[^/@\s]*:[^/\s]*@|(https?://)[^/@\s]+@`)
	// mysqlLogin matches the address of Go's MySQL driver, which is no URL.
	mysqlLogin = regexp.MustCompile(`\w+:\S+(@(?:tcp|unix)\()`)
	privateKey = regexp.MustCompile(`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(-----END|$)`)
)

func (m masker) text(value any) any {
	text, ok := value.(string)
	if !ok {
		return value
	}
	for _, secret := range m.known {
		text = strings.ReplaceAll(text, secret, mask)
	}
	if strings.Contains(text, "PRIVATE KEY") {
		text = privateKey.ReplaceAllString(text, "$1 "+mask+" $2")
	}
	if strings.Contains(text, "@") {
		text = login.ReplaceAllString(text, "$1$2"+mask+"@")
		text = mysqlLogin.ReplaceAllString(text, mask+"$1")
	}
	if lower := strings.ToLower(text); strings.ContainsAny(text, "=:<-") && (isSecretKey(text) ||
		strings.Contains(lower, "pass") || strings.Contains(lower, "key") || strings.Contains(lower, "authorization")) {
		text = argument.ReplaceAllStringFunc(setting.ReplaceAllString(text, "${1}${2}${3}${4}"+mask), maskArgument)
	}
	return text
}
