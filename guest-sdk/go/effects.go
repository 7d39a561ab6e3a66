package flatrun

import (
	"fmt"
	"math"
	"slices"
)

// reducerName is the name that the host gives every reducer.
const reducerName = "reducer"

// Effect is one change that a run asks for. Exactly one field is set, and the [Context] method of the same
// name explains it. Only a reducer reads or makes these.
type Effect struct {
	Spawn       *RawBatch    `json:"spawn,omitempty"`
	Cancel      *string      `json:"cancel,omitempty"`
	Set         *Entry[JSON] `json:"set,omitempty"`
	Delete      *string      `json:"delete,omitempty"`
	Post        *Post        `json:"post,omitempty"`
	Emit        *Emission    `json:"emit,omitempty"`
	Append      *Cell        `json:"append,omitempty"`
	NeedContext *ContextNeed `json:"need-context,omitempty"`
	Reply       JSON         `json:"reply,omitempty"`
	Card        *string      `json:"card,omitempty"`
	Accept      *uint32      `json:"accept,omitempty"`
	OnBehalfOf  *string      `json:"on-behalf-of,omitempty"`
}

// Post is a message to another session.
type Post struct {
	Session string `json:"session"`
	Topic   string `json:"topic"`
	Body    JSON   `json:"body"`
}

// Emission is a signal to be sent.
type Emission struct {
	Name    string `json:"name"`
	Payload JSON   `json:"payload"`
}

// ContextNeed is a request for a fold. What it leaves out comes from the config.
type ContextNeed struct {
	// KeepTurns is how many of the newest turns stay as they are.
	KeepTurns *int `json:"keep_turns"`
	// Focus is what the strategy should take care to keep.
	Focus *string `json:"focus"`
}

// Reply sets the turn's result. The last reply of the mapper that leads the turn counts.
func (cx *Context) Reply(value any) {
	cx.push(Effect{Reply: Encode(value)})
}

// Spawn starts a [Work], a [Batch] or a [RawBatch].
func (cx *Context) Spawn(work Spawnable) {
	cx.push(Effect{Spawn: new(work.batch(cx.routes))})
}

// Cancel cancels this program's open batches that go on to a step of this value's type. No join follows.
func (cx *Context) Cancel(step any) {
	cx.CancelLabel(cx.routes.labelOf(step))
}

// CancelLabel cancels this program's open batches whose continuation has this label. No join follows.
func (cx *Context) CancelLabel(label string) {
	cx.push(Effect{Cancel: &label})
}

// Post sends a message to another session, exactly once. It needs `post` in `allow`.
func (cx *Context) Post(session, topic string, body any) {
	cx.push(Effect{Post: &Post{checkKey(session), topic, Encode(body)}})
}

// Emit sends a signal to this program, and to those that list name in their `signals`.
func (cx *Context) Emit(name string, payload any) {
	cx.push(Effect{Emit: &Emission{name, Encode(payload)}})
}

// Append adds a cell to the transcript. It needs `model` or `transcript` in `allow`.
func (cx *Context) Append(cell Cell) {
	// The copy keeps later changes to what the cell points to out of the effect.
	cx.push(Effect{Append: new(cell.clone())})
}

// NeedContext asks for a fold at the next safe boundary. It needs `model` or `transcript` in `allow`.
func (cx *Context) NeedContext(need ContextNeed) {
	cx.push(Effect{NeedContext: &ContextNeed{clonePointer(need.KeepTurns), clonePointer(need.Focus)}})
}

// Card is a strategy's answer: the text that replaces the fold's cells.
func (cx *Context) Card(text string) {
	cx.push(Effect{Card: &text})
}

// Accept has a reducer apply this run's proposal at index as it stands.
func (cx *Context) Accept(index int) {
	cx.effects = append(cx.effects, Effect{Accept: new(count("index", index))})
}

// OnBehalfOf has a reducer apply effects as that program's, under its grants. This rewrites a proposal, or
// applies one that was kept.
func (cx *Context) OnBehalfOf(program string, effects ...Effect) {
	for _, it := range effects {
		requireOne("Effect", it.Spawn != nil, it.Cancel != nil, it.Set != nil, it.Delete != nil,
			it.Post != nil, it.Emit != nil, it.Append != nil, it.NeedContext != nil, it.Reply != nil,
			it.Card != nil, it.Accept != nil, it.OnBehalfOf != nil)
	}
	cx.effects = append(append(cx.effects, Effect{OnBehalfOf: &program}), effects...)
	cx.isOnBehalf = true
}

func (cx *Context) push(effect Effect) {
	if cx.isOnBehalf {
		cx.effects, cx.isOnBehalf = append(cx.effects, Effect{OnBehalfOf: new(reducerName)}), false
	}
	cx.effects = append(cx.effects, effect)
}

// count checks a number that the host takes as 32 bits.
func count(name string, number int) uint32 {
	if number < 0 || int64(number) > math.MaxUint32 {
		panic(fmt.Sprintf("`%s` must be an integer from 0 to 2**32 - 1, not %d", name, number))
	}
	return uint32(number)
}

func clonePointer[T any](pointer *T) *T {
	if pointer == nil {
		return nil
	}
	return new(*pointer)
}

// requireOne checks a struct whose fields are alternatives.
func requireOne(name string, areSet ...bool) {
	if first := slices.Index(areSet, true); first < 0 || slices.Contains(areSet[first+1:], true) {
		panic("exactly one field of a flatrun." + name + " must be set")
	}
}
