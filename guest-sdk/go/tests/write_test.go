package tests

import (
	"encoding/json"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	. "flatrun/internal/values"
)

type (
	Due struct {
		time.Time
		Cents int64
	}
	Day    struct{ time.Time }
	Charge struct{ Cents int }
	Refund struct{ Cents int }
	Both   struct {
		Charge
		*Refund
	}
	Hiding struct {
		Charge
		Cents int
	}
	day    struct{ time.Time }
	note   struct{ Note string }
	Looped struct{ Next *Looped }
	// Whole embeds a time, but has a method of its own.
	Whole Due
)

func (whole Whole) MarshalJSON() ([]byte, error) {
	return json.Marshal([]int64{whole.Unix(), whole.Cents})
}

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, and wanted one with %q", err, words)
	}
}

func wantJSON(t *testing.T, encode func(any) (json.RawMessage, error), value any, wanted string) {
	t.Helper()
	if text, err := encode(value); err != nil || string(text) != wanted {
		t.Errorf("%T gave %s and %v, not %s", value, text, err, wanted)
	}
}

func TestWhatWouldBeLostIsRefused(t *testing.T) {
	// go vet refuses two tags alike in a declaration.
	alike := reflect.New(reflect.StructOf([]reflect.StructField{
		{Name: "A", Type: reflect.TypeFor[int](), Tag: `json:"n"`},
		{Name: "B", Type: reflect.TypeFor[int](), Tag: `json:"n"`},
	}))
	alike.Elem().Field(1).SetInt(1)
	type endpoint struct {
		netip.Addr
		Port int
	}
	type private struct {
		*day
		Cents int
	}
	type optional struct {
		Due Due `json:",omitzero"`
	}
	for _, it := range []struct {
		value any
		lost  string
	}{
		{Due{noon, 5}, "field Cents of tests.Due"},
		{map[string]any{"deep": []*Due{{noon, 5}}}, "field Cents of tests.Due"},
		{struct{ Due }{Due{noon, 5}}, "field Cents of tests.Due"},
		{map[Due]int{{noon, 5}: 1}, "field Cents of tests.Due"},
		{optional{Due{Cents: 5}}, "field Cents of tests.Due"},
		{private{&day{noon}, 5}, "field Cents of tests.private"},
		{endpoint{netip.IPv6Loopback(), 80}, "field Port of tests.endpoint"},
		{Both{Charge: Charge{1}}, "field Charge.Cents of tests.Both"},
		{Both{Refund: &Refund{1}}, "field Refund.Cents of tests.Both"},
		{Hiding{Charge{1}, 2}, "field Charge.Cents of tests.Hiding"},
		{alike.Interface(), "field B of"},
		{struct{ hidden int }{1}, "field hidden of"},
		{map[string]int{"\xfe": 1, "\xff": 2}, "an entry of map[string]int"},
	} {
		_, err := Encode(it.value)
		wantError(t, err, it.lost)
		wantError(t, err, "would be lost in JSON")
	}
}

func TestWhatHasNoJSONIsRefused(t *testing.T) {
	looped := &Looped{}
	looped.Next = looped
	for words, value := range map[string]any{
		"holds itself": looped, "NaN": math.NaN(), "chan int": make(chan int),
		"cannot be a key": map[float64]int{1: 1}, "invalid character": json.RawMessage("{]"),
	} {
		_, err := Encode(value)
		wantError(t, err, words)
	}
}

func TestWhatLosesNothingIsWritten(t *testing.T) {
	wantJSON(t, Encode, Day{noon}, `"2027-03-01T12:00:00Z"`)
	wantJSON(t, Encode, Whole{noon, 5}, `[1803902400,5]`)
	wantJSON(t, Encode, Hiding{Cents: 2}, `{"Cents":2}`)
	wantJSON(t, Encode, map[string]big.Int{"n": *big.NewInt(7)}, `{"n":7}`)
}

func TestNilSlicesAndMapsAreEmpty(t *testing.T) {
	wantJSON(t, Encode, []string(nil), `[]`)
	wantJSON(t, Encode, []any{map[int]int(nil), []byte(nil), (*[]int)(nil), nil}, `[{},"",null,null]`)
	wantJSON(t, Encode, struct {
		List    []int
		Raw     json.RawMessage
		Omitted []int `json:",omitzero"`
	}{}, `{"List":[],"Raw":null}`)
}

func TestOrdinaryValuesAreAsInEncodingJSON(t *testing.T) {
	type ordinary struct {
		note
		*Charge
		Named   Refund `json:"named"`
		Text    string `json:"text,omitempty"`
		Skipped int    `json:"-"`
		Dash    bool   `json:"-,"`
		Quoted  uint64 `json:",string"`
		Twice   string `json:",string"`
		Floats  []float32
		Bytes   []byte
		Pair    [2]byte
		ByInt   map[int8]*string
		ByAddr  map[netip.Addr]time.Duration
		When    time.Time  `json:",omitzero"`
		Maybe   *time.Time `json:",omitzero"`
		Number  json.Number
		Raw     json.RawMessage `json:",omitempty"`
		Any     any
	}
	sparse := ordinary{
		Floats: []float32{}, Bytes: []byte{}, ByInt: map[int8]*string{},
		ByAddr: map[netip.Addr]time.Duration{}, Number: "0",
	}
	full := ordinary{
		note{"]},\\"}, &Charge{-3}, Refund{4}, "\"é🦀\n\x00", 0, true, math.MaxUint64, `"`,
		[]float32{0.1, 1e30}, []byte{0, 255}, [2]byte{1, 2}, map[int8]*string{-1: nil, 10: new(""), 2: nil},
		map[netip.Addr]time.Duration{netip.IPv6Loopback(): math.MinInt64}, noon, &noon, "1e400",
		json.RawMessage(`{"b":[],"a":null}`), []any{json.Number("18446744073709551617"), true},
	}
	for _, value := range []ordinary{sparse, full} {
		wanted, _ := json.Marshal(value)
		wantJSON(t, Encode, value, string(wanted))
		wantValue(t, string(wanted), value)
		value.Raw = nil
		spaced, _ := json.MarshalIndent(value, " ", "\t")
		wantValue(t, " "+string(spaced)+"\n", value)
	}
}
