package flatrun

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Spawnable is what [Context.Spawn] takes: a [Work], a [Batch] or a [RawBatch].
type Spawnable interface{ batch(*routes) RawBatch }

// Batch is work that runs at the same time. The step after it takes an R.
type Batch[R any] struct {
	raw      RawBatch
	step     any
	captured JSON
}

// RawBatch is a [Batch] as the host takes it.
type RawBatch struct {
	Work       []RawWork     `json:"work"`
	Join       Join          `json:"join"`
	After      *Continuation `json:"after"`
	Limit      *uint32       `json:"limit"`
	Background bool          `json:"background"`
}

// Join says when a batch's results come back. With neither field set, that is once every item is sealed.
type Join struct {
	// Each joins once for each seal.
	Each bool `json:"-"`
	// First joins once this many items are ok or no longer can be.
	First *uint32 `json:"first"`
}

// All joins once, when every item is sealed. If one gave no result, the first such is the step's failure.
// An empty batch joins at once.
func All[R any](work ...Work[R]) Batch[Results[R]] {
	return newBatch[Results[R]](Join{}, work)
}

// Each joins once for each item, as it is sealed.
func Each[R any](work ...Work[R]) Batch[Item[R]] {
	return newBatch[Item[R]](Join{Each: true}, work)
}

// Race joins with the first result, and cancels the other items. It fails if none gives a result.
func Race[R any](work ...Work[R]) Batch[Item[R]] {
	return newBatch[Item[R]](Join{First: new(uint32(1))}, work)
}

// First joins once, when n items are ok or no longer can be. The rest are cancelled, and their seals say so.
func First[R any](n int, work ...Work[R]) Batch[Joined] {
	return newBatch[Joined](Join{First: new(count("n", n))}, work)
}

// Map makes work for each item of a list, for a batch to fan out over.
func Map[T, R any](items []T, work func(T) Work[R]) []Work[R] {
	made := make([]Work[R], len(items))
	for at, item := range items {
		made[at] = work(item)
	}
	return made
}

func newBatch[R, W any](join Join, work []Work[W]) Batch[R] {
	raw := make([]RawWork, len(work))
	for at := range work {
		raw[at] = work[at].Raw
	}
	return Batch[R]{raw: RawBatch{Work: raw, Join: join}}
}

// Then names the step that runs at the join, and stores its fields as they are now. Without one no join
// follows.
func (batch Batch[R]) Then(step Step[R]) Batch[R] {
	batch.step, batch.captured = step, capture(step)
	return batch
}

// Seals has the step take how each item ended, failures included, in place of the results.
func (batch Batch[R]) Seals() Batch[Joined] {
	if batch.step != nil {
		panic("call Seals before Then")
	}
	return Batch[Joined](batch)
}

// Limit runs at most this many items at once.
func (batch Batch[R]) Limit(limit int) Batch[R] {
	batch.raw.Limit = new(count("limit", limit))
	return batch
}

// Background lets the turn end meanwhile. The join opens a new one.
func (batch Batch[R]) Background() Batch[R] {
	batch.raw.Background = true
	return batch
}

func (batch Batch[R]) batch(routes *routes) RawBatch {
	if batch.step != nil {
		batch.raw.After = &Continuation{routes.labelOf(batch.step), batch.captured}
	}
	return batch.raw
}

func (batch RawBatch) batch(*routes) RawBatch {
	batch.Work, batch.After = slices.Clone(batch.Work), clonePointer(batch.After)
	return batch
}

// MarshalJSON implements json.Marshaler.
func (join Join) MarshalJSON() ([]byte, error) {
	switch {
	case join.First != nil:
		return fmt.Appendf(nil, `{"first":%d}`, *join.First), nil
	case join.Each:
		return []byte(`"each"`), nil
	}
	return []byte(`"all"`), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (join *Join) UnmarshalJSON(text []byte) error {
	type fields Join
	if *join = (Join{Each: string(text) == `"each"`}); join.Each || string(text) == `"all"` {
		return nil
	}
	return json.Unmarshal(text, (*fields)(join))
}
