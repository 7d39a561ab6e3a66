package values

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
)

// findLoss looks for a value that encoding/json has left out without being told to.
func findLoss(value reflect.Value) error {
	if !value.IsValid() || !mayHoldFields(value.Type()) || encodesItself(value) {
		return nil
	}
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		return findLoss(value.Elem())
	case reflect.Slice, reflect.Array:
		for at := range value.Len() {
			if err := findLoss(value.Index(at)); err != nil {
				return err
			}
		}
	case reflect.Map:
		for entries := value.MapRange(); entries.Next(); {
			if err := findLoss(entries.Value()); err != nil {
				return err
			}
		}
	case reflect.Struct:
		return findLossInFields(value)
	}
	return nil
}

func findLossInFields(value reflect.Value) error {
	for at, field := range fieldsOf(value.Type()) {
		switch {
		case field.isSkipped:
		case field.isWritten:
			if err := findLoss(value.Field(at)); err != nil {
				return err
			}
		case !value.Field(at).IsZero():
			const advice = "export it, or tag it `json:\"-\"`"
			name := value.Type().Field(at).Name
			return fmt.Errorf("the field %s of %v would be lost in JSON: %s", name, value.Type(), advice)
		}
	}
	return nil
}

type field struct{ isSkipped, isWritten bool }

var knownFields sync.Map

func fieldsOf(kind reflect.Type) []field {
	if fields, isKnown := knownFields.Load(kind); isKnown {
		return fields.([]field)
	}
	fields := make([]field, kind.NumField())
	for at := range fields {
		it := kind.Field(at)
		fields[at] = field{it.Tag.Get("json") == "-", it.IsExported() || IsEmbeddedStruct(it)}
	}
	knownFields.Store(kind, fields)
	return fields
}

// IsEmbeddedStruct says whether a field is a struct, or a pointer to one, with no name of its own.
func IsEmbeddedStruct(field reflect.StructField) bool {
	kind := field.Type
	if kind.Kind() == reflect.Pointer {
		kind = kind.Elem()
	}
	return field.Anonymous && kind.Kind() == reflect.Struct
}

func mayHoldFields(kind reflect.Type) bool {
	switch kind.Kind() {
	case reflect.Slice, reflect.Array, reflect.Map, reflect.Pointer:
		return kind.Elem().Kind() > reflect.Complex128 && kind.Elem().Kind() != reflect.String
	}
	return kind.Kind() == reflect.Struct || kind.Kind() == reflect.Interface
}

func encodesItself(value reflect.Value) bool {
	kind := value.Type()
	if value.CanAddr() && kind.Kind() != reflect.Pointer && kind.Kind() != reflect.Interface {
		kind = reflect.PointerTo(kind)
	}
	return kind.NumMethod() > 0 && (kind.Implements(reflect.TypeFor[json.Marshaler]()) ||
		kind.Implements(reflect.TypeFor[encoding.TextMarshaler]()))
}
