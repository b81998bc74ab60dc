package plan

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/pmezard/go-difflib/difflib"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
)

// change is a Change to one object.
type change struct {
	Change
	// essence is the same for changes that differ only by their Application's name and namespace.
	essence string
}

// changeOf compares two versions of an object, either of which may be nil. So may its Application.
func changeOf(key api.Key, before, after *unstructured.Unstructured, of *member, secrets []string) (c change, changed bool) {
	if before != nil && after != nil && reflect.DeepEqual(before.Object, after.Object) {
		return c, false
	}
	from, to := shown(before), shown(after)
	switch c.Object, c.Action = key, Update; {
	case before == nil:
		c.Action = Create
	case after == nil:
		c.Action = Delete
	case reflect.DeepEqual(from, to):
		return c, false
	}
	fields := differingFields("", from, to)
	if len(secrets) > 0 {
		text := fmt.Sprint(from, to)
		secrets = slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return !strings.Contains(text, secret) })
	}
	redact.Manifest(from, to, secrets)
	hunks := difflib.UnifiedDiff{A: slices.Collect(strings.Lines(linesOf(from))), B: slices.Collect(strings.Lines(linesOf(to))), Context: 3}
	if c.Diff, _ = difflib.GetUnifiedDiffString(hunks); c.Diff == "" { // It fails only if writing to a string does.
		c.Note = "the difference is in a masked value"
	}
	essence := []string{key.String(), strings.Join(fields, " ")}
	for line := range strings.Lines(c.Diff) {
		if line[0] == '+' || line[0] == '-' {
			essence = append(essence, line)
		}
	}
	if c.essence = strings.Join(essence, "\n"); of != nil {
		own := []string{of.app.Name, of.app.Spec.Destination.Namespace}
		slices.SortFunc(own, func(a, b string) int { return len(b) - len(a) })
		c.essence = withoutWord(withoutWord(c.essence, own[0]), own[1])
	}
	return c, true
}

// shown copies an object without what does not count: its status, and the namespace, which its key has.
func shown(obj *unstructured.Unstructured) map[string]any {
	if obj == nil {
		return nil
	}
	obj = obj.DeepCopy()
	delete(obj.Object, "status")
	obj.SetNamespace("")
	return obj.Object
}

func linesOf(object map[string]any) string {
	if object == nil {
		return ""
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	_ = cmp.Or(encoder.Encode(object), encoder.Close()) // What came from JSON encodes.
	return text.String()
}

// differingFields tells apart the same line changing in two places.
func differingFields(prefix string, before, after any) (fields []string) {
	a, isMap := before.(map[string]any)
	if b, ok := after.(map[string]any); ok && isMap && a != nil && b != nil {
		for _, key := range slices.Sorted(maps.Keys(a)) {
			fields = append(fields, differingFields(prefix+"."+key, a[key], b[key])...)
		}
		return fields
	}
	x, isList := before.([]any)
	if y, ok := after.([]any); ok && isList && len(x) == len(y) {
		for i := range x {
			fields = append(fields, differingFields(prefix+"[]", x[i], y[i])...)
		}
		return fields
	}
	if reflect.DeepEqual(before, after) {
		return nil
	}
	return []string{prefix}
}

// withoutWord blanks a name wherever it is not a part of a longer word.
func withoutWord(text, word string) string {
	if word == "" {
		return text
	}
	inWord := func(b byte) bool { return unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b)) }
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if end := i + len(word); strings.HasPrefix(text[i:], word) && (i == 0 || !inWord(text[i-1])) && (end == len(text) || !inWord(text[end])) {
			out.WriteByte(0)
			i = end - 1
		} else {
			out.WriteByte(text[i])
		}
	}
	return out.String()
}
