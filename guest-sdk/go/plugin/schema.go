package plugin

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"flatrun/internal/values"
)

// schema is a JSON Schema. Its zero value admits anything.
type schema struct {
	Type        string             `json:"type,omitzero"`
	Format      string             `json:"format,omitzero"`
	Encoding    string             `json:"contentEncoding,omitzero"`
	Description string             `json:"description,omitzero"`
	Properties  map[string]*schema `json:"properties,omitzero"`
	Required    []string           `json:"required,omitzero"`
	Items       *schema            `json:"items,omitzero"`
	Others      *schema            `json:"additionalProperties,omitzero"`
}

// schemaOf describes what encoding/json reads as this type. One that holds itself is described down to its
// first return.
func schemaOf(kind reflect.Type, within []reflect.Type) *schema {
	switch pointer := reflect.PointerTo(kind); {
	case kind == reflect.TypeFor[time.Time]():
		return &schema{Type: "string", Format: "date-time"}
	case kind == reflect.TypeFor[json.Number]():
		return &schema{Type: "number"}
	case slices.Contains(within, kind), pointer.Implements(reflect.TypeFor[json.Unmarshaler]()):
		return &schema{}
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &schema{Type: "string"}
	}
	within = append(within, kind)
	switch zero := reflect.Zero(kind); {
	case zero.CanInt(), zero.CanUint():
		return &schema{Type: "integer"}
	case zero.CanFloat():
		return &schema{Type: "number"}
	}
	switch kind.Kind() {
	case reflect.Bool:
		return &schema{Type: "boolean"}
	case reflect.String:
		return &schema{Type: "string"}
	case reflect.Interface:
		return &schema{}
	case reflect.Pointer:
		return schemaOf(kind.Elem(), within)
	case reflect.Slice, reflect.Array:
		if kind.Kind() == reflect.Slice && kind.Elem().Kind() == reflect.Uint8 {
			return &schema{Type: "string", Encoding: "base64"}
		}
		return &schema{Type: "array", Items: schemaOf(kind.Elem(), within)}
	case reflect.Map:
		return &schema{Type: "object", Others: schemaOf(kind.Elem(), within)}
	case reflect.Struct:
		return schemaOfStruct(kind, within)
	}
	panic(fmt.Sprintf("JSON cannot be read as %v", kind))
}

func schemaOfStruct(kind reflect.Type, within []reflect.Type) *schema {
	object := &schema{Type: "object", Properties: map[string]*schema{}}
	var embedded []reflect.StructField
	for field := range kind.Fields() {
		tag := strings.Split(field.Tag.Get("json"), ",")
		name, options := cmp.Or(tag[0], field.Name), tag[1:]
		switch {
		case field.Tag.Get("json") == "-":
		case tag[0] == "" && values.IsEmbeddedStruct(field):
			embedded = append(embedded, field)
		case field.IsExported() || values.IsEmbeddedStruct(field):
			property := schemaOf(field.Type, within)
			if slices.Contains(options, "string") {
				property = &schema{Type: "string"}
			}
			property.Description = field.Tag.Get("description")
			isOptional := slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero")
			object.add(name, property, !isOptional && field.Type.Kind() != reflect.Pointer)
		}
	}
	// These come last, since a struct's own field hides an embedded one.
	for _, field := range embedded {
		inner := schemaOf(field.Type, within)
		for _, name := range slices.Sorted(maps.Keys(inner.Properties)) {
			isRequired := slices.Contains(inner.Required, name) && field.Type.Kind() != reflect.Pointer
			object.add(name, inner.Properties[name], isRequired)
		}
	}
	return object
}

func (object *schema) add(name string, property *schema, isRequired bool) {
	if object.Properties[name] != nil {
		return
	}
	object.Properties[name] = property
	if isRequired {
		object.Required = append(object.Required, name)
	}
}

// checkRequired finds a required field that is missing or null, which encoding/json takes for zero.
func (wanted *schema) checkRequired(text json.RawMessage, path string) error {
	// The text has been read as its type already, so what is of another shape here is null.
	var items []json.RawMessage
	var members map[string]json.RawMessage
	if wanted.Type == "array" && json.Unmarshal(text, &items) == nil {
		for at, item := range items {
			if err := wanted.Items.checkRequired(item, fmt.Sprintf("%s%d.", path, at)); err != nil {
				return err
			}
		}
	}
	if wanted.Type != "object" || json.Unmarshal(text, &members) != nil || members == nil {
		return nil
	}
	for _, name := range wanted.Required {
		member, isThere := members[name]
		if !isThere || string(member) == values.Null && wanted.Properties[name].Type != "" {
			return fmt.Errorf("missing field `%s%s`", path, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if inner := cmp.Or(wanted.Properties[name], wanted.Others); inner != nil {
			if err := inner.checkRequired(members[name], path+name+"."); err != nil {
				return err
			}
		}
	}
	return nil
}
