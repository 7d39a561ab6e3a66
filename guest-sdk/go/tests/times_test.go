package tests

import (
	"testing"
	"time"
	_ "time/tzdata"

	. "flatrun/internal/values"
)

const inBerlin = `"2027-03-01T13:00:00+01:00[Europe/Berlin]"`

func noonInBerlin(t *testing.T) time.Time {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return noon.In(zone)
}

func TestOnlyAStoredTimeHasItsZone(t *testing.T) {
	moment := noonInBerlin(t)
	wantJSON(t, Encode, moment, `"2027-03-01T13:00:00+01:00"`)
	wantJSON(t, EncodeStored, moment, inBerlin)
	wantJSON(t, EncodeStored, noon, `"2027-03-01T12:00:00Z"`)
	// The real zone of this name has summer time.
	wantJSON(t, EncodeStored, noon.In(time.FixedZone("CET", 3600)), `"2027-03-01T13:00:00+01:00"`)
}

func TestAStoredTimeComesBackInItsZone(t *testing.T) {
	type times struct {
		Plain    time.Time
		Pointer  *time.Time
		Embedded Day
		Keys     map[time.Time]bool
	}
	moment := noonInBerlin(t)
	text, _ := EncodeStored(times{moment, &moment, Day{moment}, map[time.Time]bool{moment: true}})
	back, err := Decode[times](text)
	if err != nil || len(back.Keys) != 1 {
		t.Fatalf("%s gave %v and %v", text, back, err)
	}
	for key := range back.Keys {
		for _, read := range []time.Time{back.Plain, *back.Pointer, back.Embedded.Time, key} {
			wantJSON(t, Encode, read.AddDate(0, 6, 0), `"2027-09-01T13:00:00+02:00"`)
		}
	}
}

func TestAnOffsetWithSecondsKeepsTheInstant(t *testing.T) {
	moment := noonInBerlin(t).AddDate(-200, 0, 0)
	text, _ := EncodeStored(moment)
	if back, err := Decode[time.Time](text); err != nil || back.String() != moment.String() {
		t.Errorf("%v came back from %s as %v and %v", moment, text, back, err)
	}
}

func TestAnUnknownZoneIsAnError(t *testing.T) {
	wantMisfit[time.Time](t, `"2027-03-01T13:00:00+01:00[Europe/Nowhere]"`, "unknown time zone")
}
