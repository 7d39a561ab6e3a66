package values

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// field is a field of a struct, or of one that it embeds.
type field struct {
	name  string
	index []int
	// goName is its path in Go, such as "Charge.Cents".
	goName                                    string
	isTagged, isQuoted, omitsEmpty, omitsZero bool
	// whyLost is advice on a field that JSON leaves out, and is empty for any other.
	whyLost string
	// isAmbiguous says that it shares its name with another, and that neither has the better claim.
	isAmbiguous bool
}

const unexported = "export it, or tag it `json:\"-\"`"

var knownFields sync.Map

// fieldsOf lists, in their order, the fields that are not tagged `json:"-"`.
func fieldsOf(kind reflect.Type) []field {
	if fields, isKnown := knownFields.Load(kind); isKnown {
		return fields.([]field)
	}
	fields := appendFields(nil, nil, "", []reflect.Type{kind})
	markCollisions(fields)
	knownFields.Store(kind, fields)
	return fields
}

// appendFields adds those of the last type of within, which the ones before it embed.
func appendFields(fields []field, index []int, prefix string, within []reflect.Type) []field {
	kind := within[len(within)-1]
	for at := range kind.NumField() {
		declared := kind.Field(at)
		tag := declared.Tag.Get("json")
		if tag == "-" {
			continue
		}
		name, options, _ := strings.Cut(tag, ",")
		if strings.ContainsFunc(name, isRefusedInName) {
			name = ""
		}
		it := field{
			name: cmp.Or(name, declared.Name), index: append(slices.Clip(index), at),
			goName: prefix + declared.Name, isTagged: name != "",
		}
		inner := withoutPointer(declared.Type)
		switch isEmbedded := IsEmbeddedStruct(declared); {
		case isEmbedded && !it.isTagged && slices.Contains(within, inner):
			it.whyLost = "give it a name, since the struct embeds itself"
		case isEmbedded && !it.isTagged:
			fields = appendFields(fields, it.index, it.goName+".", append(within, inner))
			continue
		case !isEmbedded && !declared.IsExported():
			it.whyLost = unexported
		}
		for option := range strings.SplitSeq(options, ",") {
			it.omitsEmpty = it.omitsEmpty || option == "omitempty"
			it.omitsZero = it.omitsZero || option == "omitzero"
			it.isQuoted = it.isQuoted || option == "string" && isScalar(inner) && !hasOwnForm(inner)
		}
		fields = append(fields, it)
	}
	return fields
}

// markCollisions gives a name to the least deep of the fields that have it, and then to a tagged one.
func markCollisions(fields []field) {
	rank := func(it *field) int {
		if it.isTagged {
			return 2*len(it.index) - 1
		}
		return 2 * len(it.index)
	}
	best := make(map[string]*field, len(fields))
	for at := range fields {
		loser := &fields[at]
		if loser.whyLost != "" {
			continue
		}
		winner := best[loser.name]
		if winner == nil || rank(loser) < rank(winner) {
			winner, loser = loser, winner
			best[winner.name] = winner
		}
		if loser == nil {
			continue
		}
		const advice = "%s is also named %q there, so tag one with another name"
		loser.whyLost, loser.isAmbiguous = fmt.Sprintf(advice, winner.goName, winner.name), false
		if rank(loser) == rank(winner) {
			winner.whyLost, winner.isAmbiguous = fmt.Sprintf(advice, loser.goName, loser.name), true
		}
	}
}

// fieldAt gives a field of an addressable struct. It can be used even if it embeds an unexported type.
func fieldAt(value reflect.Value, at int) reflect.Value {
	inner := value.Field(at)
	if inner.CanSet() {
		return inner
	}
	return reflect.NewAt(inner.Type(), inner.Addr().UnsafePointer()).Elem()
}

// in finds the field in an addressable struct. A nil pointer on the way is filled, or else gives no value.
func (it *field) in(value reflect.Value, fills bool) reflect.Value {
	for _, at := range it.index {
		if value.Kind() == reflect.Pointer {
			if value.IsNil() && !fills {
				return reflect.Value{}
			} else if value.IsNil() {
				value.Set(reflect.New(value.Type().Elem()))
			}
			value = value.Elem()
		}
		value = fieldAt(value, at)
	}
	return value
}

// IsEmbeddedStruct says whether a field is a struct, or a pointer to one, with no name of its own.
func IsEmbeddedStruct(field reflect.StructField) bool {
	return field.Anonymous && withoutPointer(field.Type).Kind() == reflect.Struct
}

func withoutPointer(kind reflect.Type) reflect.Type {
	if kind.Kind() == reflect.Pointer {
		return kind.Elem()
	}
	return kind
}

func isScalar(kind reflect.Type) bool {
	return kind.Kind() <= reflect.Float64 || kind.Kind() == reflect.String
}

func isRefusedInName(letter rune) bool {
	return !unicode.IsLetter(letter) && !unicode.IsDigit(letter) &&
		!strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", letter)
}
