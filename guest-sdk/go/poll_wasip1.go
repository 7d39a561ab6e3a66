package flatrun

import (
	"structs"
	"sync/atomic"
	"unsafe"
)

// subscription is the start of WASI's type of that name. The runtime puts the one for its clock first.
type subscription struct {
	_          structs.HostLayout
	_          uint64
	kind       uint8
	_          uint64
	clockNanos uint64
}

const clockKind = 0

//go:linkname runtimeIsCrashing runtime.panicking
var runtimeIsCrashing atomic.Uint32

// runtimeFatal prints a message and the stack of each goroutine, and exits.
//
//go:linkname runtimeFatal runtime.fatal
func runtimeFatal(message string)

// The host sends the runtime's calls of WASI's poll_oneoff here. The runtime waits when every goroutine is
// blocked and some timer is set. It also polls with no wait after a collection, and sleeps before it prints
// why it is crashing. Those two return at once.
//
//go:wasmexport poll_oneoff
//go:nosplit
func poll(subscriptions, _ unsafe.Pointer, _ uint32, eventCount *uint32) uint32 {
	first := (*subscription)(subscriptions)
	if (first.kind != clockKind || first.clockNanos > 0) && runtimeIsCrashing.Load() == 0 {
		runtimeFatal("the program tried to sleep or block, but a run never waits: spawn a timer instead")
	}
	*eventCount = 0
	return 0
}
