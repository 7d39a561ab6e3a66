package values

import "reflect"

type zeroer interface{ IsZero() bool }

// isEmpty says whether `omitempty` leaves a field out.
func isEmpty(value reflect.Value) bool {
	switch value.Kind() {
	case reflect.Array, reflect.Map, reflect.Slice:
		return value.Len() == 0
	}
	return value.Kind() != reflect.Struct && value.IsZero()
}

// isZero says whether `omitzero` leaves a field out.
func isZero(value reflect.Value) bool {
	methods := methodsOf(value)
	if kind := value.Kind(); kind == reflect.Pointer || kind == reflect.Interface {
		if value.IsNil() || !value.Type().Implements(reflect.TypeFor[zeroer]()) {
			return value.IsNil()
		}
		if inner := value.Elem(); inner.Kind() == reflect.Pointer && inner.IsNil() {
			return true
		}
		methods = value.Interface()
	}
	if own, isOwn := methods.(zeroer); isOwn {
		return own.IsZero() && !holdsMoreThanZeroer(reflect.ValueOf(own))
	}
	return value.IsZero()
}

// holdsMoreThanZeroer says whether a struct holds anything beside an embedded field with IsZero, since that
// field's method cannot speak for the others.
func holdsMoreThanZeroer(value reflect.Value) bool {
	value = reflect.Indirect(value)
	for at := 0; value.Kind() == reflect.Struct && at < value.NumField(); at++ {
		declared := value.Type().Field(at)
		methods := reflect.PointerTo(withoutPointer(declared.Type))
		if declared.Anonymous && methods.Implements(reflect.TypeFor[zeroer]()) {
			return findLossBeside(value, at) != nil || holdsMoreThanZeroer(value.Field(at))
		}
	}
	return false
}
