package values

import (
	"fmt"
	"reflect"
)

func lostError(kind reflect.Type, name, advice string) error {
	return fmt.Errorf("the field %s of %v would be lost in JSON: %s", name, kind, advice)
}

func misfit(text []byte, kind reflect.Type) error {
	return fmt.Errorf("json: cannot unmarshal %.40s into Go value of type %v", text, kind)
}

// innerError is an error in part of a value. Its path has the keys and indexes that lead there.
type innerError struct {
	path  string
	cause error
}

func (err *innerError) Error() string { return fmt.Sprintf("at `%s`: %v", err.path, err.cause) }

func (err *innerError) Unwrap() error { return err.cause }

func within(name string, err error) error {
	if inner, isInner := err.(*innerError); isInner {
		return &innerError{name + "." + inner.path, inner.cause}
	}
	return &innerError{name, err}
}
