package values

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxDepth stops a value that holds itself.
const maxDepth = 1000

type writer struct {
	bytes.Buffer
	keepsZones bool
}

func (out *writer) whole(value any) (json.RawMessage, error) {
	if err := out.write(reflect.ValueOf(value), 0); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

func (out *writer) write(value reflect.Value, depth int) error {
	if !value.IsValid() {
		out.WriteString(Null)
		return nil
	}
	kind := value.Type()
	if depth > maxDepth {
		return fmt.Errorf("a %v holds itself, or is more than %d levels deep", kind, maxDepth)
	}
	if kind.Kind() == reflect.Pointer || kind.Kind() == reflect.Interface {
		return out.write(value.Elem(), depth+1)
	}
	if kind.Kind() == reflect.Struct || kind.PkgPath() != "" {
		value = addressable(value)
		for _, isJSON := range [...]bool{true, false} {
			switch own, err := out.ownForm(value, isJSON); {
			case err != nil:
				return err
			case own != nil && own.isJSON:
				return json.Compact(&out.Buffer, own.text)
			case own != nil:
				return out.writeString(string(own.text))
			}
		}
	}
	switch {
	case kind.Kind() == reflect.Struct:
		return out.writeStruct(value, depth+1)
	case kind.Kind() == reflect.Map:
		return out.writeMap(value, depth+1)
	case kind.Kind() == reflect.Slice && kind.Elem().Kind() == reflect.Uint8 && !hasOwnForm(kind.Elem()):
		out.WriteString(`"` + base64.StdEncoding.EncodeToString(value.Bytes()) + `"`)
	case kind.Kind() == reflect.Slice, kind.Kind() == reflect.Array:
		return out.writeList(value, depth+1)
	default:
		return out.writeScalar(value)
	}
	return nil
}

func (out *writer) writeList(value reflect.Value, depth int) error {
	out.WriteByte('[')
	for at := range value.Len() {
		if at > 0 {
			out.WriteByte(',')
		}
		if err := out.write(value.Index(at), depth); err != nil {
			return err
		}
	}
	return out.WriteByte(']')
}

type member struct {
	name     string
	value    reflect.Value
	isQuoted bool
}

func (out *writer) writeObject(members []member, depth int) error {
	out.WriteByte('{')
	for at, it := range members {
		if at > 0 {
			out.WriteByte(',')
		}
		if err := out.writeString(it.name); err != nil {
			return err
		}
		out.WriteByte(':')
		start := out.Len()
		err := out.write(it.value, depth)
		if err == nil && it.isQuoted && string(out.Bytes()[start:]) != Null {
			text := string(out.Bytes()[start:])
			out.Truncate(start)
			err = out.writeString(text)
		}
		if err != nil {
			return err
		}
	}
	return out.WriteByte('}')
}

func (out *writer) writeStruct(value reflect.Value, depth int) error {
	fields := fieldsOf(value.Type())
	members := make([]member, 0, len(fields))
	for at := range fields {
		it := &fields[at]
		switch inner := it.in(value, false); {
		case !inner.IsValid():
		case it.whyLost != "" && !inner.IsZero():
			return lostError(value.Type(), it.goName, it.whyLost)
		case it.whyLost != "", it.omitsEmpty && isEmpty(inner), it.omitsZero && isZero(inner):
		default:
			members = append(members, member{it.name, inner, it.isQuoted})
		}
	}
	return out.writeObject(members, depth)
}

func (out *writer) writeMap(value reflect.Value, depth int) error {
	members := make([]member, 0, value.Len())
	for entries := value.MapRange(); entries.Next(); {
		name, err := out.keyText(entries.Key())
		if err != nil {
			return err
		}
		if !utf8.ValidString(name) {
			name = string([]rune(name))
		}
		members = append(members, member{name: name, value: entries.Value()})
	}
	slices.SortFunc(members, func(one, other member) int { return strings.Compare(one.name, other.name) })
	for at := 1; at < len(members); at++ {
		if name := members[at].name; name == members[at-1].name {
			return fmt.Errorf("an entry of %v would be lost in JSON: two keys are %q", value.Type(), name)
		}
	}
	return out.writeObject(members, depth)
}

func (out *writer) keyText(key reflect.Value) (string, error) {
	if key.Kind() == reflect.String {
		return key.String(), nil
	}
	inner := key
	for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Interface {
		inner = inner.Elem()
	}
	if inner.IsValid() {
		if own, err := out.ownForm(addressable(inner), false); err != nil {
			return "", err
		} else if own != nil {
			return string(own.text), nil
		}
	}
	switch {
	case key.CanInt():
		return strconv.FormatInt(key.Int(), 10), nil
	case key.CanUint():
		return strconv.FormatUint(key.Uint(), 10), nil
	}
	return "", fmt.Errorf("a %v cannot be a key in JSON", key.Type())
}
