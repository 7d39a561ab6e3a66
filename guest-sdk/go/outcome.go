package flatrun

import (
	"errors"
	"fmt"
)

// Outcome is how a mapper's run ended, as a reducer sees it. Exactly one field is not nil. A fault on a
// message shows as an Abort.
type Outcome struct {
	Done    []Effect `json:"done,omitzero"`
	Control *Control `json:"control,omitempty"`
	Abort   *string  `json:"abort,omitempty"`
}

// Proposal is one mapper's outcome, put to the reducer. It can be kept in KV or in a step.
type Proposal struct {
	Program string  `json:"program"`
	Outcome Outcome `json:"outcome"`
}

// Condition is what a program can stop for.
type Condition string

const (
	// NeedCompact has the host fold the transcript, and then run the program on the same event.
	NeedCompact Condition = "need-compact"
	// NeedCredential waits until a secret exists. Its meta is {"secret": NAME}.
	NeedCredential Condition = "need-credential"
	// NeedAttach waits until a model is ready. Its meta is {} or {"model": NAME}.
	NeedAttach Condition = "need-attach"
	// NeedElicit waits for a person to confirm, reject or answer.
	NeedElicit Condition = "need-elicit"
	// NeedInterruptSettle cancels the program's open work. The restart "drained" follows.
	NeedInterruptSettle Condition = "need-interrupt-settle"
)

// Control is a raised condition. As an error, it ends the run with that condition in place of its effects.
type Control struct {
	Condition Condition `json:"condition"`
	// Meta is shown to whoever settles it.
	Meta  JSON          `json:"meta"`
	After *Continuation `json:"after"`
}

func (control *Control) Error() string {
	return "the program raised " + string(control.Condition)
}

// Raise gives the error that ends the run with a condition. The step, which may be nil, takes the settlement.
func (cx *Context) Raise(condition Condition, meta any, then Step[Settlement]) error {
	control := &Control{Condition: condition, Meta: Encode(meta)}
	if then != nil {
		control.After = &Continuation{cx.routes.labelOf(then), capture(then)}
	}
	return control
}

// AbortError is an end that the program meant. [Abort] makes one.
type AbortError struct{ cause error }

// Abort gives the error that gives up on the work that is under way. It formats as fmt.Errorf does.
func Abort(format string, arguments ...any) error {
	return &AbortError{fmt.Errorf(format, arguments...)}
}

func (abort *AbortError) Error() string { return abort.cause.Error() }

func (abort *AbortError) Unwrap() error { return abort.cause }

// isAbort says whether an error, or one that it wraps, is an end that the program meant.
func isAbort(err error) bool {
	_, isMeant := errors.AsType[*AbortError](err)
	_, isFailedWork := errors.AsType[*WorkError](err)
	return isMeant || isFailedWork
}
