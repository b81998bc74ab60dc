package manifest

import "maps"

// maxValuesSize is below MaxSize, since Helm copies values several times over. Dense values of this size
// already take most of the memory that renders have by default.
const maxValuesSize = 8 << 20

const causeValuesSize = "it is larger than 8 MiB, the limit for a file of values with its aliases expanded"

// Values reads a Helm values file. Later documents are merged over earlier ones, and all numbers
// are float64, as in Helm.
func Values(file string, data []byte) (map[string]any, error) {
	return values(file, data, repeat.dropsEntries)
}

// PublishedValues is Values for a chart that its user cannot mend. Of a repeated key the last counts.
func PublishedValues(file string, data []byte) (map[string]any, error) {
	return values(file, data, func(repeat) bool { return false })
}

func values(file string, data []byte, harms func(repeat) bool) (map[string]any, error) {
	if len(data) > maxValuesSize {
		return nil, &Error{file, 1, causeValuesSize}
	}
	c := &converter{floats: true}
	all, err := merged(file, data, c, harms)
	if err == nil && c.size > maxValuesSize {
		return nil, &Error{file, 1, causeValuesSize}
	}
	return all, err
}

// Map reads a file of settings, such as a kustomization, whose documents are maps.
func Map(file string, data []byte) (map[string]any, error) {
	return merged(file, data, &converter{}, repeat.dropsEntries)
}

func merged(file string, data []byte, c *converter, harms func(repeat) bool) (map[string]any, error) {
	documents, err := Read(file, data)
	if err != nil {
		return nil, err
	}
	all := map[string]any{}
	for _, d := range documents {
		if err := d.checkRepeats(harms); err != nil {
			return nil, err
		}
		value, f := c.convert(d.value, 0)
		if f != nil {
			return nil, d.locate(f)
		}
		entries, ok := value.(map[string]any)
		if !ok {
			return nil, d.locate(&fault{cause: "expected a map, and found " + typeName(value)})
		}
		all = Merge(all, entries)
	}
	return all, nil
}

// Merge returns over laid on base: maps are merged, and all else, null included, replaces.
func Merge(base, over map[string]any) map[string]any {
	out := make(map[string]any, len(base)+len(over))
	maps.Copy(out, base)
	for key, value := range over {
		upper, upperIsMap := value.(map[string]any)
		if lower, ok := out[key].(map[string]any); ok && upperIsMap {
			value = Merge(lower, upper)
		}
		out[key] = value
	}
	return out
}

// FirstDocument returns the text of a file's first document that is not empty.
func FirstDocument(file string, data []byte) ([]byte, error) {
	documents, err := Read(file, data)
	if len(documents) == 0 {
		return nil, err
	}
	text, _ := documents[0].body()
	return text, documents[0].checkRepeats(repeat.dropsEntries)
}

// Line returns the line of a field in a file, or of the nearest field above it.
func Line(data []byte, path ...string) int {
	documents, _ := Read("", data)
	if len(documents) == 0 {
		return 1
	}
	return documents[0].locate(&fault{path: path}).Line
}
