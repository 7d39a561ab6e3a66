package flatrun

import (
	"encoding/json"
	"errors"
	"fmt"

	"flatrun/internal/values"
)

const abandoned = `"abandoned"`

// Joined has how the items of a batch ended. A step that takes one sees failures as well as results.
type Joined struct {
	After Continuation `json:"after"`
	// Seals is in item order. For [Each] it has only one item's.
	Seals []Sealed `json:"seals"`
	// Remaining counts the batch's items that are still open.
	Remaining int `json:"remaining"`
}

// Sealed is how the item at Index in its batch ended. [Value] reads its result.
type Sealed struct {
	Index int  `json:"index"`
	Seal  Seal `json:"seal"`
}

// Seal is how a piece of work ended. Exactly one field is set.
type Seal struct {
	// OK is the executor's result.
	OK     JSON     `json:"ok,omitempty"`
	Failed *Failure `json:"failed,omitempty"`
	// Cancelled is the reason why it was cancelled.
	Cancelled *string `json:"cancelled,omitempty"`
	// Abandoned says that the host died while it ran, and that it was not safe to run again.
	Abandoned bool `json:"-"`
}

// Failure is why work failed.
type Failure struct {
	// Kind is one of an open set, such as "error", "timeout", "denied" and "not-allowed".
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// WorkError is work that gave no result. A run that returns one is an Abort.
type WorkError struct {
	// Kind is that of the [Failure], or else "cancelled" or "abandoned".
	Kind    string
	Message string
	// Index is the item's place in its batch.
	Index int
	// Remaining counts the batch's items that are still open, when a step's Failed method is given this.
	Remaining int
}

func (err *WorkError) Error() string {
	switch err.Kind {
	case "cancelled":
		return "the work was cancelled: " + err.Message
	case "abandoned":
		return "the work was abandoned when the host died"
	}
	return fmt.Sprintf("the work failed (%s): %s", err.Kind, err.Message)
}

// Value reads an item's result as an R. If the work gave none, the error is a [WorkError].
func Value[R any](sealed Sealed) (result R, err error) {
	switch seal := sealed.Seal; {
	case seal.OK != nil:
		return decode[R](seal.OK, "the work's result")
	case seal.Failed != nil:
		return result, &WorkError{Kind: seal.Failed.Kind, Message: seal.Failed.Message, Index: sealed.Index}
	case seal.Cancelled != nil:
		return result, &WorkError{Kind: "cancelled", Message: *seal.Cancelled, Index: sealed.Index}
	}
	return result, &WorkError{Kind: "abandoned", Index: sealed.Index}
}

// Results has the result of each item of [All], in item order.
type Results[R any] []R

// Item is the result of one item of [Each], or of the winner of a [Race].
type Item[R any] struct {
	Value R
	// Index is its place in the batch.
	Index int
	// Remaining counts the batch's items that are still open.
	Remaining int
}

// joinReader is what a step takes when it wants more of a join than one result.
type joinReader interface{ read(Joined) error }

func (joined *Joined) read(from Joined) error {
	*joined = from
	return nil
}

func (results *Results[R]) read(from Joined) (err error) {
	*results = make(Results[R], len(from.Seals))
	for at, sealed := range from.Seals {
		if (*results)[at], err = Value[R](sealed); err != nil {
			return err
		}
	}
	return nil
}

var errEmptyBatch = errors.New("the batch was empty")

// read takes the only item or the winner of a race, or else the item that says why there is no winner.
func (item *Item[R]) read(from Joined) (err error) {
	if len(from.Seals) == 0 {
		return errEmptyBatch
	}
	telling := from.Seals[0]
	for _, sealed := range from.Seals[1:] {
		if telling.Seal.OK == nil && (sealed.Seal.OK != nil || telling.Seal.Cancelled != nil) {
			telling = sealed
		}
	}
	item.Index, item.Remaining = telling.Index, from.Remaining
	item.Value, err = Value[R](telling)
	return err
}

// readJoin gives what a step that takes an R is given.
func readJoin[R any](joined Joined) (result R, err error) {
	if reader, isReader := any(&result).(joinReader); isReader {
		err = reader.read(joined)
		return result, err
	}
	// Other code may have spawned the batch, before a swap.
	if len(joined.Seals) != 1 {
		return result, fmt.Errorf("the step `%s` takes one result, and the join has %d", joined.After.Label,
			len(joined.Seals))
	}
	return Value[R](joined.Seals[0])
}

// MarshalJSON implements json.Marshaler.
func (seal Seal) MarshalJSON() ([]byte, error) {
	type fields Seal
	if seal.Abandoned {
		return []byte(abandoned), nil
	}
	return values.Encode(fields(seal))
}

// UnmarshalJSON implements json.Unmarshaler.
func (seal *Seal) UnmarshalJSON(text []byte) error {
	type fields Seal
	if *seal = (Seal{Abandoned: string(text) == abandoned}); seal.Abandoned {
		return nil
	}
	return json.Unmarshal(text, (*fields)(seal))
}
