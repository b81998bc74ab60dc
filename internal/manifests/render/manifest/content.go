package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/oars-cd/oars/internal/api"
)

// contentFields are the fields for whose sake these kinds exist. The API server accepts an object that has
// none, so a slip in their names would empty the live one.
var contentFields = map[string][]string{"Secret": {"data", "stringData"}, "ConfigMap": {"data", "binaryData"}}

// strayFields do no harm at the top of an object, where charts often put them by mistake.
var strayFields = []string{"apiVersion", "kind", "metadata", "type", "immutable", "name", "namespace", "labels", "annotations", "status"}

// checkContent refuses a Secret or a ConfigMap whose content is not where Kubernetes looks for it. Slips
// that are less plain are found when they would cost a live object a field: see package apply.
func checkContent(object Object) *fault {
	kind, _ := object["kind"].(string)
	fields := contentFields[kind]
	if fields == nil || object["apiVersion"] != "v1" {
		return nil
	}
	metadata, _ := object["metadata"].(Object)
	refuse := func(cause string, path ...string) *fault {
		return &fault{path, fmt.Sprintf("%s %v: %s", kind, metadata["name"], cause)}
	}
	empty, blank := true, false
	for _, field := range fields {
		value, present := object[field]
		empty, blank = empty && !api.IsFilled(value), blank || present && value == nil
		if api.IsFilled(metadata[field]) {
			return refuse(field+" is indented under metadata, where it would be lost", "metadata", field)
		}
		content, _ := value.(Object)
		for _, key := range slices.Sorted(maps.Keys(content)) {
			if kind == "Secret" && len(validation.IsConfigMapKey(key)) > 0 {
				// The key is not shown, since the usual slip has joined it to its value.
				return refuse("a key in "+field+" is not valid: it may have only letters, digits, -, _ and .", field, key)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if slices.Contains(fields, key) || slices.Contains(strayFields, key) || key == "sops" || object[key] == nil {
			continue
		}
		if api.IsFilled(object[key]) && (empty && kind == "Secret" || strings.Contains(strings.ToLower(key), "data")) || empty && blank {
			return refuse(fmt.Sprintf("unknown field %q, whose content would be lost; it belongs in %s", key, strings.Join(fields, " or ")), key)
		}
	}
	return nil
}
