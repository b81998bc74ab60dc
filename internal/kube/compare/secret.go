package compare

import (
	"encoding/base64"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
)

// foldStringData moves a Secret's stringData into its data, as the API server does. Applied in that
// form, a key that leaves the manifest leaves the Secret too. A Secret that the server would refuse
// is left for it to refuse.
func foldStringData(secret tree) tree {
	plain := object(secret, "stringData")
	if plain == nil || secret["data"] != nil && object(secret, "data") == nil {
		return secret
	}
	data := copyOf(object(secret, "data"))
	for key, value := range plain {
		content, ok := value.(string)
		if !ok && value != nil {
			return secret
		}
		data[key] = base64.StdEncoding.EncodeToString([]byte(content))
	}
	return with(without(secret, path{"stringData"}), path{"data"}, data)
}

// secretPath follows a field through foldStringData.
func secretPath(p path, secret bool) path {
	if secret && len(p) > 0 && p[0] == "stringData" {
		return append(path{"data"}, p[1:]...)
	}
	return p
}

// staleKeys returns the keys that a sync put in a Secret, that the target lacks, and that the next
// apply would leave behind because they were written as stringData.
func staleKeys(p pair, raw tree) []string {
	updated, applied := ownFields(raw, operationUpdate).field("data"), ownFields(raw, operationApply).field("stringData")
	var stale []string
	for key := range object(p.live, "data") {
		_, wanted := lookUp(p.target, "data", key)
		if !wanted && at(p.applied, "data", key) == nil && (updated.field(key) != nil || applied.field(key) != nil) {
			stale = append(stale, key)
		}
	}
	slices.Sort(stale)
	return stale
}

// lineBreaks takes out what the API server skips in base64.
var lineBreaks = strings.NewReplacer("\r", "", "\n", "")

// Restores reports whether applying a Secret's manifest would bring back the values that it has now. A key that
// the manifest lacks does not count if Kubernetes filled it in, as it does a service account's token. Any other
// writer may be a person's tool.
func Restores(manifest, live *unstructured.Unstructured) bool {
	wanted := object(foldStringData(manifest.Object), "data")
	filledIn := managedFields(live.Object, func(entry any) bool { return text(entry, "manager") == "kube-controller-manager" }).field("data")
	for key, value := range object(live.Object, "data") {
		_, has := wanted[key]
		given := lineBreaks.Replace(text(wanted, key))
		if has && given != text(value) || !has && filledIn.field(key) == nil {
			return false
		}
	}
	return true
}

// Secrets returns the Secrets among items and hooks, both as wanted and as they are.
func Secrets(items []Item, hooks []*unstructured.Unstructured) (secrets []*unstructured.Unstructured) {
	for _, item := range items {
		if item.Key.GroupKind() == kindSecret {
			secrets = append(secrets, item.Target, item.Live)
		}
	}
	for _, hook := range hooks {
		if api.KeyOf(hook).GroupKind() == kindSecret {
			secrets = append(secrets, hook)
		}
	}
	return slices.DeleteFunc(secrets, func(obj *unstructured.Unstructured) bool { return obj == nil })
}
