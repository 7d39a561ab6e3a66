package flatrun

import (
	"errors"
	"fmt"
	"reflect"

	"flatrun/internal/values"
)

// Step is what runs next, when work has given an R or a condition is settled. It is a value of a named type,
// usually a struct. The host stores the type's name as the label and the value as JSON, so its exported
// fields carry what the step needs. [OnStep] lists the type for the run that takes it up.
//
// A step may also be a [FailureHandler] or a [Labeler].
type Step[R any] interface {
	Run(cx *Context, result R) error
}

// FailureHandler is a step that goes on when its work gave no result. Any other step then aborts.
type FailureHandler interface {
	Failed(cx *Context, err *WorkError) error
}

// Labeler is a step that is stored under another label than its type's name, as one must be that is renamed
// while work is open. Label is called on the zero value.
type Labeler interface {
	Label() string
}

// step is a type of step that the program has listed.
type step struct {
	kind  reflect.Type
	label string
	// One of these is set, by what the step takes.
	join   func(*Context, Joined) error
	settle func(*Context, Settlement) error
}

// OnStep lists the step S, as in OnStep[Charged](). Keep it listed while work that names it may be open.
func OnStep[S Step[R], R any]() Handler {
	return func(routes *routes) {
		listed := newStep(reflect.TypeFor[S]())
		if _, takesSettlement := any((*R)(nil)).(*Settlement); takesSettlement {
			listed.settle = func(cx *Context, settlement Settlement) error {
				restored, err := listed.restore(*settlement.After)
				if err != nil {
					return err
				}
				return restored.(Step[Settlement]).Run(cx, settlement)
			}
		} else {
			listed.join = func(cx *Context, joined Joined) error { return runJoin[R](cx, listed, joined) }
		}
		routes.addStep(listed)
	}
}

func newStep(kind reflect.Type) *step {
	kind = withoutPointer(kind)
	zero, label := reflect.New(kind).Interface(), kind.Name()
	// A method with a slightly wrong signature would otherwise be passed over in silence.
	if labeler, isLabeler := zero.(Labeler); isLabeler {
		label = labeler.Label()
	} else if _, hasMethod := reflect.TypeOf(zero).MethodByName("Label"); hasMethod {
		panic(fmt.Sprintf("the method Label of %v must be a func() string", kind))
	}
	if _, isHandler := zero.(FailureHandler); !isHandler {
		if _, hasMethod := reflect.TypeOf(zero).MethodByName("Failed"); hasMethod {
			const wanted = "func(*flatrun.Context, *flatrun.WorkError) error"
			panic(fmt.Sprintf("the method Failed of %v must be a %s", kind, wanted))
		}
	}
	return &step{kind: kind, label: label}
}

func runJoin[R any](cx *Context, listed *step, joined Joined) error {
	restored, err := listed.restore(joined.After)
	if err != nil {
		return err
	}
	result, err := readJoin[R](joined)
	if err == nil {
		return restored.(Step[R]).Run(cx, result)
	}
	// An empty list with the join Each has no item to run for.
	if errors.Is(err, errEmptyBatch) {
		return nil
	}
	if failure, isFailure := errors.AsType[*WorkError](err); isFailure {
		if handler, isHandler := restored.(FailureHandler); isHandler {
			failure.Remaining = joined.Remaining
			return handler.Failed(cx, failure)
		}
	}
	return err
}

// restore gives a pointer to the step that was stored. Null is its zero value, since it may have had no
// fields then.
func (listed *step) restore(after Continuation) (any, error) {
	restored := reflect.New(listed.kind).Interface()
	if !isNull(after.Captured) {
		if err := values.DecodeInto(after.Captured, restored); err != nil {
			return nil, fmt.Errorf("cannot read the continuation `%s`: %w", after.Label, err)
		}
	}
	return restored, nil
}

// capture gives what is stored of a step. One with no fields is null, as it is in the other languages.
func capture(step any) JSON {
	if step == nil {
		panic("the step is nil")
	}
	if withoutPointer(reflect.TypeOf(step)).Size() == 0 {
		return JSON(values.Null)
	}
	return encodeStored(step)
}

func withoutPointer(kind reflect.Type) reflect.Type {
	if kind.Kind() == reflect.Pointer {
		return kind.Elem()
	}
	return kind
}
