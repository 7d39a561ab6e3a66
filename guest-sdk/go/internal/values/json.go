// Package values converts between Go values and JSON by the tags and methods that encoding/json knows, but
// loses nothing in silence. It walks the values itself, since that package has no hook for its rules.
package values

import (
	"bytes"
	"encoding/json"
	"reflect"
)

// Null is the JSON text of no value.
const Null = "null"

// Encode gives the JSON of a value. It is an error for a field that JSON leaves out to hold anything.
func Encode(value any) (json.RawMessage, error) {
	return (&writer{}).whole(value)
}

// EncodeStored is [Encode] for a value that a program will read back. A time keeps the name of its zone.
func EncodeStored(value any) (json.RawMessage, error) {
	return (&writer{keepsZones: true}).whole(value)
}

// Decode reads JSON as a T. A number in an `any` is a json.Number, so that it keeps all its digits.
func Decode[T any](text json.RawMessage) (T, error) {
	var value T
	if raw, isRaw := any(&value).(*json.RawMessage); isRaw {
		*raw = bytes.Clone(text)
		return value, nil
	}
	err := DecodeInto(text, &value)
	return value, err
}

// DecodeInto is [Decode] for a pointer to a zero value.
func DecodeInto(text json.RawMessage, pointer any) error {
	if !json.Valid(text) {
		// This says what is wrong with it.
		return json.Unmarshal(text, new(any))
	}
	return (&cursor{text: text}).read(reflect.ValueOf(pointer).Elem())
}
