package values

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"time"
)

// form is what a value's own method wrote: JSON, or else the text of a string.
type form struct {
	text   []byte
	isJSON bool
}

func hasOwnForm(kind reflect.Type) bool {
	pointer := reflect.PointerTo(kind)
	return pointer.Implements(reflect.TypeFor[json.Marshaler]()) ||
		pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// methodsOf gives a pointer to an addressable value, or nil if its type can have no methods.
func methodsOf(value reflect.Value) any {
	if kind := value.Type(); kind.Kind() != reflect.Struct && kind.PkgPath() == "" {
		return nil
	}
	return value.Addr().Interface()
}

// callOwn calls MarshalJSON or MarshalText, if the value has it.
func callOwn(methods any, isJSON bool) (text []byte, hasMethod bool, err error) {
	if own, isOwn := methods.(json.Marshaler); isOwn && isJSON {
		text, err = own.MarshalJSON()
		return text, true, err
	}
	if own, isOwn := methods.(encoding.TextMarshaler); isOwn && !isJSON {
		text, err = own.MarshalText()
		return text, true, err
	}
	return nil, false, nil
}

// ownForm gives what an addressable value's MarshalJSON or MarshalText writes, or nil if it lacks that one.
func (out *writer) ownForm(value reflect.Value, isJSON bool) (*form, error) {
	methods := methodsOf(value)
	if moment, isTime := methods.(*time.Time); isTime {
		text, err := timeText(*moment, out.keepsZones)
		return &form{text: text}, err
	}
	text, hasMethod, err := callOwn(methods, isJSON)
	if err != nil {
		return nil, fmt.Errorf("cannot write a %v as JSON: %w", value.Type(), err)
	} else if !hasMethod {
		return nil, nil
	}
	if at, inner := embeddedSource(value, text, isJSON); inner.IsValid() {
		if err := findLossBeside(value, at); err != nil {
			return nil, err
		}
		return out.ownForm(inner, isJSON)
	}
	return &form{text, isJSON}, nil
}

// embeddedSource finds the embedded field that writes the same text as the whole struct. Reflection cannot
// say whether a method was promoted from a field, but this shows it.
func embeddedSource(value reflect.Value, text []byte, isJSON bool) (int, reflect.Value) {
	for at := 0; value.Kind() == reflect.Struct && at < value.NumField(); at++ {
		if !value.Type().Field(at).Anonymous {
			continue
		}
		inner := fieldAt(value, at)
		for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Interface {
			inner = inner.Elem()
		}
		if !inner.IsValid() {
			continue
		}
		inner = addressable(inner)
		own, hasMethod, err := callOwn(methodsOf(inner), isJSON)
		if hasMethod && err == nil && bytes.Equal(own, text) {
			return at, inner
		}
	}
	return 0, reflect.Value{}
}

// findLossBeside looks for a value in any field of a struct but the one that is written.
func findLossBeside(value reflect.Value, written int) error {
	kind := value.Type()
	for at := range kind.NumField() {
		if at != written && !value.Field(at).IsZero() && kind.Field(at).Tag.Get("json") != "-" {
			advice := fmt.Sprintf("only the embedded %s is written, so give that a name", kind.Field(written).Name)
			return lostError(kind, kind.Field(at).Name, advice)
		}
	}
	return nil
}

// addressable copies a value if need be, so that the methods of its pointer are found wherever it is.
func addressable(value reflect.Value) reflect.Value {
	if value.CanAddr() {
		return value
	}
	copied := reflect.New(value.Type()).Elem()
	copied.Set(value)
	return copied
}
