package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
)

// class says what the values under a field are taken for.
type class int

const (
	// public values are left alone, and ordinary ones are blanked in case they are secret.
	public class = iota
	ordinary
	// named values are names or addresses, which a message needs.
	named
	secret
	// secretData is in a Secret, where no key makes a value less secret.
	secretData
)

var (
	fileName = regexp.MustCompile(`\.(ya?ml|json|jsonnet|libsonnet|env|tpl|txt|properties|conf|pem|crt|key)$`)
	nameKeys = strings.Fields(`name namespace kind apiVersion group type behavior op from path
		resources bases components crds files envs patchesStrategicMerge generators transformers configurations
		repo repoURL repository chart ref targetRevision valuesFile valueFiles additionalValuesFiles libs include exclude`)
	// publicKeys hold expressions, which do not look like names.
	publicKeys = []string{"version", "kubeVersion", "fieldPath", "fieldPaths", "labelSelector"}
	// freeKeys hold, in an object that is no Secret, text that Kubernetes does not interpret.
	freeKeys = []string{"value", "values", "valuesObject", "args", "command", "data"}
)

// isSecretKey reports whether a key is named like a password. It and isPlainName see every key of every
// object that has a health message, which is too many for a regular expression.
func isSecretKey(key string) bool {
	key = strings.ToLower(key)
	has := func(word string) bool { return strings.Contains(key, word) }
	return strings.HasSuffix(key, "pass") || slices.ContainsFunc([]string{"passw", "pwd", "secret", "token", "credential"}, has) ||
		has("key") && slices.ContainsFunc([]string{"api", "access", "private", "license", "encryption"}, func(kind string) bool {
			return has(kind+"key") || has(kind+"_key") || has(kind+"-key")
		})
}

func isPlainName(text string) bool {
	return text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./~*$[]-") == ""
}

// under returns the class of a field in a map of class c.
func (c class) under(key string) class {
	switch {
	case c == secretData, key == "stringData", key == "literals":
		return secretData
	case slices.Contains(publicKeys, key):
		return public
	case strings.HasSuffix(key, "Name"), slices.Contains(nameKeys, key):
		return named
	case isSecretKey(key):
		return secret
	case c == named, c == public && slices.Contains(freeKeys, key):
		return ordinary
	}
	return c
}

// Objects returns what a message about these objects must not show: the content of Secrets, and of other
// objects the environment, arguments, data and fields that are named like a password. Any may be nil.
func Objects(objects ...*unstructured.Unstructured) *Values { return new(Values).With(objects...) }

// With returns a copy that also holds what Objects would.
func (v *Values) With(objects ...*unstructured.Unstructured) *Values {
	v = &Values{hidden: maps.Clone(v.hidden), names: maps.Clone(v.names), prose: slices.Clip(v.prose)}
	for _, obj := range objects {
		if obj == nil {
			continue
		}
		var applied map[string]any
		_ = api.DecodeObjects([]byte(obj.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &applied) // There may be none.
		for _, version := range []map[string]any{obj.Object, applied} {
			for key, value := range version {
				v.addName(key)
				if obj.GetKind() == "Secret" && key == "data" {
					v.walk(value, secretData)
				} else if key != "status" {
					v.walk(value, public.under(key))
				}
			}
		}
	}
	return v
}

// AddFields adds a value that encodes to JSON, such as an Application's source, as AddFile would.
func (v *Values) AddFields(value any) {
	text, _ := json.Marshal(value) // What does not encode has reached no tool.
	v.AddFile("", text)
}

func (v *Values) walk(value any, c class) {
	switch value := value.(type) {
	case nil, bool:
	case map[string]any:
		name, _ := value["name"].(string)
		for key, child := range value {
			switch {
			case key == "managedFields", key == corev1.LastAppliedConfigAnnotation:
			case key == "value" && c != secretData && isSecretKey(name):
				v.walk(child, secret)
			default:
				v.addKey(key, c)
				v.walk(child, c.under(key))
			}
		}
	case []any:
		for _, child := range value {
			v.walk(child, c)
		}
	default:
		v.addScalar(fmt.Sprint(value), c)
	}
}

// addKey allows for a slip that has made one key of a key and its value.
func (v *Values) addKey(key string, c class) {
	if isPlainName(key) {
		v.addName(key)
	} else if c >= secret || c != public && strings.ContainsAny(key, ":=") {
		v.addScalar(key, max(c, secret))
	}
}

func (v *Values) addName(name string) {
	if v.names == nil {
		v.names = map[string]bool{}
	}
	v.names[name] = true
	for part := range strings.SplitSeq(name, "/") {
		v.names[part] = true
	}
}

func (v *Values) addScalar(text string, c class) {
	switch c {
	case public:
	case named:
		v.addAddress(text)
	case ordinary:
		v.add(text, unlessProse)
		if strings.Contains(text, "\n") {
			v.addText([]byte(text)) // It can be a patch or a values file.
		}
	default:
		v.Add(text)
		if _, value, ok := strings.Cut(text, "="); ok && strings.Trim(value, "=") != "" {
			v.Add(value)
		}
		if plain, err := base64.StdEncoding.DecodeString(text); err == nil {
			v.Add(string(plain))
		}
	}
}

// addAddress adds what should be a name, a path or a URL, and after a slip can be anything.
func (v *Values) addAddress(text string) {
	shown, credentials := splitURL(text)
	v.Add(credentials...)
	_, file, _ := strings.Cut(shown, "=")
	switch {
	case isPlainName(shown), strings.Contains(shown, "://") && !strings.ContainsAny(shown, " \n"), shortSSH.MatchString(shown) && strings.Contains(shown, "@"):
		v.addName(shown)
	case fileName.MatchString(file) && isPlainName(file):
		v.addName(file)
	default:
		v.addScalar(text, ordinary)
	}
}
