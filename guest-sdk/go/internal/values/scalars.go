package values

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"unicode/utf8"
)

// A call of encoding/json for each scalar would cost much fuel, so it gets only the rare ones, and those
// that it has to refuse.

func (out *writer) writeScalar(value reflect.Value) error {
	switch spare := out.AvailableBuffer(); {
	case isString(value):
		return out.writeString(value.String())
	case value.Kind() == reflect.Bool:
		out.Write(strconv.AppendBool(spare, value.Bool()))
	case value.CanInt():
		out.Write(strconv.AppendInt(spare, value.Int(), 10))
	case value.CanUint():
		out.Write(strconv.AppendUint(spare, value.Uint(), 10))
	case value.CanFloat() && needsNoExponent(value.Float()):
		out.Write(strconv.AppendFloat(spare, value.Float(), 'f', -1, value.Type().Bits()))
	default:
		return out.writeByLibrary(value.Interface())
	}
	return nil
}

func needsNoExponent(number float64) bool {
	return number == 0 || math.Abs(number) > 1e-5 && math.Abs(number) < 1e20
}

func (out *writer) writeString(text string) error {
	for _, letter := range text {
		if letter < ' ' || letter == '"' || letter == '\\' || letter == utf8.RuneError {
			return out.writeByLibrary(text)
		}
	}
	out.WriteByte('"')
	out.WriteString(text)
	return out.WriteByte('"')
}

func (out *writer) writeByLibrary(value any) error {
	encoder := json.NewEncoder(&out.Buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	out.Truncate(out.Len() - len("\n"))
	return nil
}

// readScalar also reads into an `any`, whatever the text holds.
func readScalar(text []byte, value reflect.Value) error {
	switch {
	case text[0] == '"' && isString(value):
		value.SetString(unquote(text))
		return nil
	case value.Kind() == reflect.Bool && (text[0] == 't' || text[0] == 'f'):
		value.SetBool(text[0] == 't')
		return nil
	case setInteger(string(text), value):
		return nil
	case value.CanFloat():
		if number, err := strconv.ParseFloat(string(text), value.Type().Bits()); err == nil {
			value.SetFloat(number)
			return nil
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(value.Addr().Interface())
}

// setInteger says whether the value is an integer that could take these digits.
func setInteger(digits string, value reflect.Value) bool {
	if value.CanInt() {
		number, err := strconv.ParseInt(digits, 10, value.Type().Bits())
		value.SetInt(number)
		return err == nil
	}
	if value.CanUint() {
		number, err := strconv.ParseUint(digits, 10, value.Type().Bits())
		value.SetUint(number)
		return err == nil
	}
	return false
}

func isString(value reflect.Value) bool {
	return value.Kind() == reflect.String && value.Type() != reflect.TypeFor[json.Number]()
}
