package api

import (
	"bytes"
	"errors"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var untypedOptions = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true),
	json.WithUnmarshalers(json.UnmarshalFromFunc(readObjectInto)))

// DecodeObjects is Decode for a value that is, or holds, the maps of unstructured objects. They come out as from
// apimachinery's decoder, with whole numbers as int64, in under half the time.
func DecodeObjects[T any](data []byte, into *T) error {
	return json.Unmarshal(data, into, untypedOptions)
}

// fieldNames holds the names that were read last, so that objects share them.
type fieldNames [1024]string

var fieldNamesPool = sync.Pool{New: func() any { return new(fieldNames) }}

// untypedReader reads values into the types that an unstructured object is made of.
type untypedReader struct {
	*jsontext.Decoder
	names *fieldNames
}

func readObjectInto(decoder *jsontext.Decoder, into *map[string]any) (err error) {
	if decoder.PeekKind() != '{' {
		return errors.ErrUnsupported // The library takes a null, and words the error for anything else.
	}
	r := untypedReader{decoder, fieldNamesPool.Get().(*fieldNames)}
	defer fieldNamesPool.Put(r.names)
	value, err := r.value()
	*into, _ = value.(map[string]any)
	return err
}

func (r untypedReader) value() (any, error) {
	token, err := r.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return r.members()
	case '[':
		return r.items()
	case '"':
		return token.String(), nil
	case '0':
		return parseNumber(token.String())
	case 't', 'f':
		return token.Bool(), nil
	}
	return nil, nil
}

func (r untypedReader) members() (map[string]any, error) {
	members := map[string]any{}
	for r.PeekKind() != '}' {
		name, err := r.name()
		if err == nil {
			members[name], err = r.value()
		}
		if err != nil {
			return nil, err
		}
	}
	_, err := r.ReadToken()
	return members, err
}

func (r untypedReader) items() ([]any, error) {
	items := []any{}
	for r.PeekKind() != ']' {
		item, err := r.value()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := r.ReadToken()
	return items, err
}

func (r untypedReader) name() (string, error) {
	quoted, err := r.ReadValue()
	if err != nil {
		return "", err
	}
	name := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(name, '\\') >= 0 || !utf8.Valid(name) {
		name, _ = jsontext.AppendUnquote(nil, quoted) // Its one complaint is of the bytes that it has replaced.
	}
	known := &r.names[xxhash.Sum64(name)%uint64(len(r.names))]
	if *known != string(name) {
		*known = string(name)
	}
	return *known, nil
}

func parseNumber(text string) (any, error) {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return whole, nil
	}
	return strconv.ParseFloat(text, 64)
}

// IsFilled reports whether a value in an unstructured object is a map or a list that is not empty.
func IsFilled(value any) bool {
	entries, _ := value.(map[string]any)
	items, _ := value.([]any)
	return len(entries)+len(items) > 0
}
