package flatrun

import (
	"encoding/json"
	"fmt"

	"flatrun/internal/values"
)

// JSON is one value as text, so key order and long numbers survive. [Decode] gives it a type.
type JSON = json.RawMessage

// Encode gives the JSON of a value. It panics if the value has none, or if a field holds data that JSON
// would lose. A nil slice is [] and a nil map is {}. A time has its offset, and not the name of its zone.
func Encode(value any) JSON {
	text, err := values.Encode(value)
	if err != nil {
		panic(err)
	}
	return text
}

// encodeStored is [Encode] for the KV and for steps, where a time keeps the name of its zone.
func encodeStored(value any) JSON {
	text, err := values.EncodeStored(value)
	if err != nil {
		panic(err)
	}
	return text
}

// Decode reads JSON as a T, by the rules of encoding/json. But null fits only what can be nil or left out, an
// array must have the right length, and a number in an `any` is a json.Number. All values that the SDK gives
// a program go through it.
func Decode[T any](text JSON) (T, error) {
	return values.Decode[T](text)
}

// decode is [Decode] with an error that says what was being read.
func decode[T any](text JSON, what string, name ...any) (T, error) {
	value, err := Decode[T](text)
	if err != nil {
		err = fmt.Errorf("cannot read %s: %w", fmt.Sprintf(what, name...), err)
	}
	return value, err
}

func isNull(text JSON) bool {
	return len(text) == 0 || string(text) == values.Null
}
