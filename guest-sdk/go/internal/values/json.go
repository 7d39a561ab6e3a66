// Package values converts between Go values and JSON as encoding/json does, but loses nothing in silence.
package values

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
)

// Null is the JSON text of no value.
const Null = "null"

// Encode gives the JSON of a value. It is an error for an unexported field to hold anything.
func Encode(value any) (json.RawMessage, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	// This comes second, since the encoder refuses a value that holds itself.
	if err := findLoss(reflect.ValueOf(value)); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), nil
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

// DecodeInto is [Decode] for a pointer.
func DecodeInto(text json.RawMessage, pointer any) error {
	if kind := reflect.TypeOf(pointer).Elem(); string(text) == Null && !takesNull(kind) {
		return fmt.Errorf("json: cannot unmarshal null into Go value of type %v", kind)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(pointer)
}

// takesNull says whether null is a value of the type. encoding/json would take it for any type's zero.
func takesNull(kind reflect.Type) bool {
	switch kind.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map:
		return true
	case reflect.Struct:
		return kind.NumField() == 0 || reflect.PointerTo(kind).Implements(reflect.TypeFor[json.Unmarshaler]())
	}
	return false
}
