package flatrun

import (
	"bytes"
	"errors"
	"strings"
	"unsafe"

	"flatrun/internal/abi"
	"flatrun/internal/entry"
	"flatrun/internal/wit"
)

// The world has no case for a fault, so the host takes an `abort` with the first mark for one. The second
// keeps a reason from being taken for a mark.
const faultMark, abortMark = "\x00fault:", "\x00abort:"

//go:wasmexport run
func run(env unsafe.Pointer) uint32 {
	cx, call := liftEnv((*wit.Env)(env))
	abi.Release()
	var outcome wit.Outcome
	err := entry.Run(func() error {
		outcome = lowerOutcome(cx, serve(cx, call))
		return nil
	})
	if err != nil {
		outcome = lowerOutcome(cx, err)
	}
	return abi.Result(outcome)
}

func lowerOutcome(cx *Context, err error) (outcome wit.Outcome) {
	if err == nil {
		abi.Put(&outcome, wit.OutcomeDone, abi.LowerList(cx.effects, lowerEffect))
		return outcome
	}
	control, isControl := errors.AsType[*Control](err)
	switch reason := err.Error(); {
	case isControl:
		abi.Put(&outcome, wit.OutcomeControl, lowerControl(control))
	case !isAbort(err):
		abi.Put(&outcome, wit.OutcomeAbort, abi.LowerString(faultMark+reason))
	case strings.HasPrefix(reason, "\x00"):
		abi.Put(&outcome, wit.OutcomeAbort, abi.LowerString(abortMark+reason))
	default:
		abi.Put(&outcome, wit.OutcomeAbort, abi.LowerString(reason))
	}
	return outcome
}

// The host writes each answer to one of these. On a stack, it could move during the call.
var (
	bytesAnswer   abi.Option[abi.List[byte]]
	entriesAnswer abi.List[wit.Entry]
	cellsAnswer   abi.List[wit.Cell]
)

//go:wasmimport flatrun:program/snapshot@0.1.0 get
func hostGet(key string, answer unsafe.Pointer)

//go:wasmimport flatrun:program/snapshot@0.1.0 scan
func hostScan(prefix string, hasAfter bool, after string, limit uint32, answer unsafe.Pointer)

//go:wasmimport flatrun:program/snapshot@0.1.0 cells
func hostCells(start uint64, limit uint32, answer unsafe.Pointer)

//go:wasmimport flatrun:program/snapshot@0.1.0 blob
func hostBlob(digest string, offset uint64, length uint32, answer unsafe.Pointer)

// readValue gives nil for a missing key.
func readValue(key string) JSON {
	return abi.Call(
		func() { hostGet(key, unsafe.Pointer(&bytesAnswer)) },
		func() JSON { return liftOptionalJSON(bytesAnswer) },
	)
}

func readEntries(prefix string, after *string, limit uint32) []Entry[JSON] {
	var start string
	if after != nil {
		start = *after
	}
	return abi.Call(
		func() { hostScan(prefix, after != nil, start, limit, unsafe.Pointer(&entriesAnswer)) },
		func() []Entry[JSON] { return abi.LiftList(entriesAnswer, liftEntry) },
	)
}

func readCells(start uint64, limit uint32) []Cell {
	return abi.Call(
		func() { hostCells(start, limit, unsafe.Pointer(&cellsAnswer)) },
		func() []Cell { return abi.LiftList(cellsAnswer, liftCell) },
	)
}

func readBlob(digest string, offset uint64, length uint32) (part []byte, isFound bool) {
	part = abi.Call(
		func() { hostBlob(strings.ToValidUTF8(digest, "?"), offset, length, unsafe.Pointer(&bytesAnswer)) },
		func() []byte {
			if isFound = bytesAnswer.IsSome; !isFound {
				return nil
			}
			return bytes.Clone(bytesAnswer.Value.Items())
		},
	)
	return part, isFound
}
