package values

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// read fills an addressable zero value from the next value of the text.
func (in *cursor) read(value reflect.Value) error {
	kind, first, methods := value.Type(), in.peek(), methodsOf(value)
	if own, isOwn := methods.(json.Unmarshaler); isOwn {
		text := in.take()
		err := readInZone(value, text, own.UnmarshalJSON)
		// By custom such a method passes over null, as a time's does.
		if err == nil && first == 'n' && !takesNull(kind) && value.IsZero() {
			if written, _ := Encode(methods); string(written) != Null {
				return misfit(text, kind)
			}
		}
		return err
	}
	own, readsText := methods.(encoding.TextUnmarshaler)
	switch {
	case first == 'n':
		if text := in.take(); !takesNull(kind) {
			return misfit(text, kind)
		}
		return nil
	case readsText && first == '"':
		return readInZone(value, []byte(unquote(in.take())), own.UnmarshalText)
	case readsText:
		return misfit(in.take(), kind)
	case kind.Kind() == reflect.Pointer:
		value.Set(reflect.New(kind.Elem()))
		return in.read(value.Elem())
	case first == '[' && (kind.Kind() == reflect.Slice || kind.Kind() == reflect.Array):
		return in.readList(value)
	case first == '{' && kind.Kind() == reflect.Map:
		return in.readMap(value)
	case first == '{' && kind.Kind() == reflect.Struct:
		return in.readStruct(value)
	}
	return readScalar(in.take(), value)
}

func (in *cursor) readList(value reflect.Value) error {
	isSlice, count := value.Kind() == reflect.Slice, 0
	if isSlice {
		value.Set(reflect.MakeSlice(value.Type(), 0, 0))
	}
	for in.at++; in.hasMore(); count++ {
		if isSlice {
			value.Grow(1)
			value.SetLen(count + 1)
		}
		if count >= value.Len() {
			in.take()
		} else if err := in.read(value.Index(count)); err != nil {
			return within(strconv.Itoa(count), err)
		}
	}
	if count != value.Len() {
		return fmt.Errorf("an array of length %d does not fit %v", count, value.Type())
	}
	return nil
}

func (in *cursor) readMap(value reflect.Value) error {
	kind := value.Type()
	value.Set(reflect.MakeMap(kind))
	key, item := reflect.New(kind.Key()).Elem(), reflect.New(kind.Elem()).Elem()
	for in.at++; in.hasMore(); {
		name, count := unquote(in.take()), value.Len()
		key.SetZero()
		item.SetZero()
		err := readKey(name, key)
		if err == nil {
			err = in.read(item)
		}
		if err != nil {
			return within(name, err)
		}
		if value.SetMapIndex(key, item); value.Len() == count {
			return fmt.Errorf("the key %q repeats an earlier key of %v", name, kind)
		}
	}
	return nil
}

func readKey(name string, key reflect.Value) error {
	if own, isOwn := methodsOf(key).(encoding.TextUnmarshaler); isOwn {
		return readInZone(key, []byte(name), own.UnmarshalText)
	}
	if key.Kind() == reflect.String {
		key.SetString(name)
	} else if !setInteger(name, key) {
		return fmt.Errorf("the key does not fit %v", key.Type())
	}
	return nil
}

func (in *cursor) readStruct(value reflect.Value) error {
	fields := fieldsOf(value.Type())
	// keys has the key that each field was read from.
	keys := make([]string, len(fields))
	for in.at++; in.hasMore(); {
		name := unquote(in.take())
		at := findField(fields, name)
		switch {
		case at < 0, name != fields[at].name && keys[at] == fields[at].name:
			in.take()
			continue
		case fields[at].isAmbiguous:
			return lostError(value.Type(), fields[at].goName, fields[at].whyLost)
		case keys[at] != "" && (keys[at] == name || name != fields[at].name):
			return fmt.Errorf("two keys name the field %s of %v", fields[at].goName, value.Type())
		}
		inner := fields[at].in(value, true)
		if keys[at] != "" {
			// The exact name wins over one in another case.
			inner.SetZero()
		}
		keys[at] = name
		if err := in.readField(&fields[at], inner); err != nil {
			return within(name, err)
		}
	}
	return nil
}

// findField prefers the exact name to one in another case. It gives -1 if there is neither.
func findField(fields []field, name string) int {
	found := -1
	for at := range fields {
		switch it := &fields[at]; {
		case it.whyLost != "" && !it.isAmbiguous:
		case it.name == name:
			return at
		case found < 0 && strings.EqualFold(it.name, name):
			found = at
		}
	}
	return found
}

func (in *cursor) readField(it *field, value reflect.Value) error {
	switch first := in.peek(); {
	// Such a tag says that zero stands for no value. A type that reads JSON itself may keep the null.
	case first == 'n' && (it.omitsEmpty || it.omitsZero):
		text := in.take()
		if own, isOwn := methodsOf(value).(json.Unmarshaler); isOwn {
			return own.UnmarshalJSON(text)
		}
		return nil
	case it.isQuoted && first == '"':
		return DecodeInto([]byte(unquote(in.take())), value.Addr().Interface())
	}
	return in.read(value)
}

// takesNull says whether null is a value of the type. encoding/json would take it for any type's zero.
func takesNull(kind reflect.Type) bool {
	switch kind.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map:
		return true
	}
	return kind.Kind() == reflect.Struct && kind.NumField() == 0
}
