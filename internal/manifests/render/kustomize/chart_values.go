package kustomize

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"sigs.k8s.io/kustomize/api/types"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"
	"sigs.k8s.io/yaml"

	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/manifests/render/manifest"
)

// valuesFile is a file of values, as it was saved and as Helm reads it.
type valuesFile struct {
	data   []byte
	values map[string]any
}

// chartValues returns what Kustomize gives Helm as the user's values. With no valuesFile that begins with the chart's
// own values.yaml, which matters: a null means more from a user than as a default.
func (v *volume) chartValues(dir string, c chartFolder, entry types.HelmChart) (map[string]any, error) {
	first, err := c.defaults()
	if entry.ValuesFile != "" {
		first, err = v.readValues(dir, entry.ValuesFile)
	}
	if err != nil {
		return nil, err
	}
	values := first.values
	if len(entry.ValuesInline) > 0 {
		if values, err = withInline(first, entry); err != nil {
			return nil, err
		}
	}
	for _, name := range entry.AdditionalValuesFiles {
		more, err := v.readValues(dir, name)
		if err != nil {
			return nil, err
		}
		values = manifest.Merge(values, more.values)
	}
	return values, nil
}

func (c chartFolder) defaults() (valuesFile, error) {
	name := path.Join(c.dir, "values.yaml")
	data, err := c.files.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return valuesFile{}, err
	}
	values, err := manifest.PublishedValues(name, data)
	return valuesFile{data, values}, err
}

func (v *volume) readValues(dir, name string) (valuesFile, error) {
	shown, data, err := v.valuesText(dir, name)
	if err != nil {
		return valuesFile{}, err
	}
	values, err := manifest.Values(shown, data)
	return valuesFile{data, values}, err
}

func (v *volume) valuesText(dir, name string) (shown string, data []byte, err error) {
	if isHTTP(name) {
		data, err = v.files.Download(name)
		return redact.URL(name), data, err
	}
	file, _, err := v.resolve(path.Join(dir, name))
	if err != nil {
		return "", nil, err
	}
	if !v.mayLoad(dir, file) {
		return "", nil, fmt.Errorf("%s is not in or below the kustomization's folder; see --load-restrictor", name)
	}
	data, err = v.raw(file)
	return v.shown(file), data, err
}

func withInline(file valuesFile, entry types.HelmChart) (map[string]any, error) {
	text, err := json.Marshal(entry.ValuesInline)
	if err != nil {
		return nil, err
	}
	inline, err := manifest.Values("valuesInline", text)
	if err != nil {
		return nil, err
	}
	var inlineWins bool
	switch entry.ValuesMerge {
	case "replace":
		return inline, nil
	case "", "override":
		inlineWins = true
	case "merge":
	default:
		return nil, fmt.Errorf("valuesMerge %q is not one of merge, override and replace", entry.ValuesMerge)
	}
	if merged, err := mergeAsKustomize(file.data, inline, inlineWins); err == nil || manifest.IsTooLarge(err) {
		return merged, err
	}
	// Kustomize cannot merge with an empty file, or a list with a map. Helm can.
	if inlineWins {
		return manifest.Merge(file.values, inline), nil
	}
	return manifest.Merge(inline, file.values), nil
}

// mergeAsKustomize reads the file as YAML 1.2, in which yes is text, and lets a null on the winning side remove its
// key, so that Helm never sees it.
func mergeAsKustomize(file []byte, inline map[string]any, inlineWins bool) (map[string]any, error) {
	if documents, _ := manifest.Read("", file); len(documents) != 1 {
		return nil, errors.New("only a file with one document can be merged")
	}
	text, err := manifest.FirstDocument("", file)
	if err != nil {
		return nil, err
	}
	under, err := kyaml.Parse(string(text))
	if err != nil {
		return nil, err
	}
	over, err := kyaml.FromMap(inline)
	if err != nil {
		return nil, err
	}
	if !inlineWins {
		under, over = over, under
	}
	merged, err := merge2.Merge(over, under.Copy(), kyaml.MergeOptions{})
	if err != nil {
		return nil, err
	}
	fields, err := merged.Map()
	if err == nil {
		text, err = yaml.Marshal(fields)
	}
	if err != nil {
		return nil, err
	}
	return manifest.Values("the file of values with valuesInline merged in", text)
}
