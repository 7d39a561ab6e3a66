//go:build wasip1

// Package abi has the component model's values as they lie in memory, and the memory that the host writes to.
//
// A Go struct of fixed-size numbers and of these types has the layout of the WIT record with those fields.
package abi

import (
	"strings"
	"structs"
	"unsafe"
)

// List is a `list<T>`.
type List[T any] struct {
	_               structs.HostLayout
	Address, Length uint32
}

// String is a `string`.
type String = List[byte]

// Option is an `option<T>`.
type Option[T any] struct {
	_      structs.HostLayout
	IsSome bool
	Value  T
}

// Variant is a `variant` or `result` whose largest case holds a Largest.
type Variant[Largest any] struct {
	_       structs.HostLayout
	Case    uint8
	payload Largest
}

// kept holds all that the host is given an address of, since the collector does not follow those.
var kept []unsafe.Pointer

// Payload gives what the variant holds, as the type T of its case.
func Payload[T, Largest any](variant *Variant[Largest]) *T {
	return (*T)(unsafe.Pointer(&variant.payload))
}

// Put makes the variant one of that case.
func Put[T, Largest any](variant *Variant[Largest], which uint8, payload T) {
	variant.Case = which
	*Payload[T](variant) = payload
}

// Items gives the list where it lies. One from the host is valid only until [Release].
func (list List[T]) Items() []T {
	if list.Length == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(nil, list.Address)), list.Length)
}

// LiftString copies a string from the host.
func LiftString(text String) string {
	return string(text.Items())
}

// LiftList converts a list from the host. The result is never nil.
func LiftList[A, B any](list List[A], lift func(*A) B) []B {
	items, lifted := list.Items(), make([]B, list.Length)
	for at := range items {
		lifted[at] = lift(&items[at])
	}
	return lifted
}

// LiftOption converts an option from the host.
func LiftOption[A, B any](option Option[A], lift func(A) B) *B {
	if !option.IsSome {
		return nil
	}
	return new(lift(option.Value))
}

// Keep gives the host the items where they lie, for the rest of the run.
func Keep[T any](items []T) List[T] {
	first := unsafe.Pointer(unsafe.SliceData(items))
	kept = append(kept, first)
	return List[T]{Address: uint32(uintptr(first)), Length: uint32(len(items))}
}

// Result is what an export returns for a value that does not fit in one number.
func Result[T any](value T) uint32 {
	return Keep([]T{value}).Address
}

// LowerString gives the host a string. The host takes only UTF-8, so other bytes become U+FFFD.
func LowerString(text string) String {
	text = strings.ToValidUTF8(text, "\uFFFD")
	return Keep(unsafe.Slice(unsafe.StringData(text), len(text)))
}

// LowerList gives the host a list.
func LowerList[A, B any](items []A, lower func(A) B) List[B] {
	lowered := make([]B, len(items))
	for at, item := range items {
		lowered[at] = lower(item)
	}
	return Keep(lowered)
}

// LowerOption gives the host an option, which is none for nil.
func LowerOption[A, B any](value *A, lower func(A) B) Option[B] {
	if value == nil {
		return Option[B]{}
	}
	return Option[B]{IsSome: true, Value: lower(*value)}
}

// Same converts a number, which is the same on both sides.
func Same[T any](value T) T {
	return value
}
