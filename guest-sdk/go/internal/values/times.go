package values

import (
	"bytes"
	"fmt"
	"reflect"
	"sync"
	"time"
)

var knownZones sync.Map

func loadZone(name string) (*time.Location, error) {
	if zone, isKnown := knownZones.Load(name); isKnown {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err == nil {
		knownZones.Store(name, zone)
	}
	return zone, err
}

// timeText gives RFC 3339. With keepsZone, a zone whose offset changes follows in brackets, as in RFC 9557.
func timeText(moment time.Time, keepsZone bool) ([]byte, error) {
	written := moment
	// RFC 3339 has no seconds in an offset, and to cut them off would move the instant.
	if _, offset := moment.Zone(); offset%60 != 0 {
		written = moment.UTC()
	}
	text, err := written.MarshalText()
	if err != nil || !keepsZone || moment.Location() == time.Local {
		return text, err
	}
	if start, end := moment.ZoneBounds(); start.IsZero() && end.IsZero() {
		return text, nil
	}
	name := moment.Location().String()
	if _, err := loadZone(name); err != nil || name == "" {
		return nil, fmt.Errorf("the time zone %q would be lost in JSON: time.LoadLocation lacks it", name)
	}
	return append(text, "["+name+"]"...), nil
}

// readInZone has read take the text without any zone in brackets, if the value is a time or embeds one. It
// then puts the time in that zone.
func readInZone(value reflect.Value, text []byte, read func([]byte) error) error {
	stamp, rest, hasZone := bytes.Cut(text, []byte("["))
	name, end, isClosed := bytes.Cut(rest, []byte("]"))
	if !hasZone || !isClosed || len(stamp) == 0 || stamp[0] == '{' {
		return read(text)
	}
	index, isTime := timeIndex(value.Type())
	if !isTime {
		return read(text)
	}
	zone, err := loadZone(string(name))
	if err == nil {
		err = read(append(bytes.Clone(stamp), end...))
	}
	if err == nil {
		moment := reflect.Indirect((&field{index: index}).in(value, true))
		if moment.IsValid() {
			moment.Set(reflect.ValueOf(moment.Interface().(time.Time).In(zone)))
		}
	}
	return err
}

// timeIndex says where a type embeds a time. The index is empty for a time itself.
func timeIndex(kind reflect.Type) (index []int, isTime bool) {
	if kind.Kind() != reflect.Struct || kind == reflect.TypeFor[time.Time]() {
		return nil, kind.Kind() == reflect.Struct
	}
	inner, isThere := kind.FieldByName("Time")
	return inner.Index, isThere && inner.Anonymous && withoutPointer(inner.Type) == reflect.TypeFor[time.Time]()
}
