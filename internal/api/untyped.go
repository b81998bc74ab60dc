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

// untypedReader reads values into the types that an unstructured object is made of.
type untypedReader struct {
	*jsontext.Decoder
	// names holds the field names that were read last, so that objects share them.
	names [1024]string
	// unquoted is reused for each string that has escapes.
	unquoted []byte
}

var untypedReaders = sync.Pool{New: func() any { return new(untypedReader) }}

func readObjectInto(decoder *jsontext.Decoder, into *map[string]any) (err error) {
	if decoder.PeekKind() != '{' {
		return errors.ErrUnsupported // The library takes a null, and words the error for anything else.
	}
	r := untypedReaders.Get().(*untypedReader)
	defer untypedReaders.Put(r)
	r.Decoder = decoder
	value, err := r.value()
	r.Decoder = nil
	*into, _ = value.(map[string]any)
	return err
}

func (r *untypedReader) value() (any, error) {
	if r.PeekKind() == '"' {
		text, err := r.text()
		return string(text), err
	}
	token, err := r.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return r.members()
	case '[':
		return r.items()
	case '0':
		return parseNumber(token.String())
	case 't', 'f':
		return token.Bool(), nil
	}
	return nil, nil
}

func (r *untypedReader) members() (map[string]any, error) {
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

func (r *untypedReader) items() ([]any, error) {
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

// text reads a string, which is good until the next read.
func (r *untypedReader) text() ([]byte, error) {
	quoted, err := r.ReadValue()
	if err != nil {
		return nil, err
	}
	if plain := quoted[1 : len(quoted)-1]; bytes.IndexByte(plain, '\\') < 0 && utf8.Valid(plain) {
		return plain, nil
	}
	r.unquoted, _ = jsontext.AppendUnquote(r.unquoted[:0], quoted) // Its one complaint is of the bytes that it has replaced.
	return r.unquoted, nil
}

func (r *untypedReader) name() (string, error) {
	name, err := r.text()
	if err != nil {
		return "", err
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
