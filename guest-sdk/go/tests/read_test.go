package tests

import (
	"encoding/json"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"

	. "flatrun/internal/values"
)

func wantValue[T any](t *testing.T, text string, wanted T) {
	t.Helper()
	if value, err := Decode[T]([]byte(text)); err != nil || !reflect.DeepEqual(value, wanted) {
		t.Errorf("%s gave %+v and %v, not %+v", text, value, err, wanted)
	}
}

func wantMisfit[T any](t *testing.T, text, words string) {
	t.Helper()
	_, err := Decode[T]([]byte(text))
	wantError(t, err, words)
}

func TestWhatDoesNotFitIsAnError(t *testing.T) {
	wantMisfit[[2]int](t, `[1,2,3]`, "length 3 does not fit [2]int")
	wantMisfit[[][2]int](t, `[[1,2],[1]]`, "at `1`: an array of length 1")
	wantMisfit[[]int8](t, `[128]`, "of type int8")
	wantMisfit[[]float32](t, `[1e39]`, "of type float32")
	wantMisfit[[]uint](t, `[-1]`, "of type uint")
	wantMisfit[[]int](t, `[1.5]`, "of type int")
	wantMisfit[[]int](t, `{}`, "of type []int")
	wantMisfit[Charge](t, `[]`, "of type tests.Charge")
	wantMisfit[int](t, `1 2`, "after top-level value")
	wantMisfit[int](t, ``, "unexpected end")
	wantMisfit[map[uint8]int](t, `{"256":1}`, "the key does not fit uint8")
	wantMisfit[map[int]int](t, `{"1":1,"01":2}`, "repeats an earlier key")
	wantMisfit[Charge](t, `{"cents":1,"CENTS":2}`, "two keys name the field Cents")
	wantMisfit[Both](t, `{"Cents":1}`, "would be lost in JSON")
}

func TestNullDoesNotBecomeZero(t *testing.T) {
	wantMisfit[string](t, ` null`, "null into Go value of type string")
	wantMisfit[[]int64](t, `[1,null]`, "at `1`: json: cannot unmarshal null")
	wantMisfit[[]byte](t, `[1,null]`, "null")
	wantMisfit[map[string][]Charge](t, `{"a":[{"Cents":null}]}`, "at `a.0.Cents`")
	wantMisfit[[]Charge](t, `[null]`, "null")
	wantMisfit[time.Time](t, `null`, "null")
	wantMisfit[Day](t, `null`, "null")
	wantMisfit[big.Int](t, `null`, "null")
	wantMisfit[netip.Addr](t, `null`, "null")
}

// never is a type whose zero is written as null.
type never struct{ isSet bool }

func (never) MarshalJSON() ([]byte, error) { return []byte(Null), nil }
func (*never) UnmarshalJSON([]byte) error  { return nil }

func TestNullFitsWhatCanBeAbsent(t *testing.T) {
	type absent struct {
		Pointer *int
		List    []int
		Own     never
		Text    string          `json:",omitempty"`
		When    time.Time       `json:",omitzero"`
		Raw     json.RawMessage `json:",omitempty"`
	}
	text := `{"Pointer":null,"List":null,"Own":null,"Text":null,"When":null,"Raw":null}`
	wantValue(t, text, absent{Raw: []byte(Null)})
}

func TestAKeyFindsItsField(t *testing.T) {
	wantValue(t, `{"other":[{"]":"\""}],"cents":1}`, Charge{1})
	wantValue(t, `{"cents":1,"Cents":2,"CENTS":3}`, Charge{2})
	wantValue(t, `{"Cents":2}`, Hiding{Cents: 2})
}
