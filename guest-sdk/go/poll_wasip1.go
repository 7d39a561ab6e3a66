package flatrun

import (
	"sync/atomic"
	_ "unsafe" // For go:linkname.
)

//go:linkname runtimeIsCrashing runtime.panicking
var runtimeIsCrashing atomic.Uint32

// runtimeFatal prints a message and the stack of each goroutine, and exits.
//
//go:linkname runtimeFatal runtime.fatal
func runtimeFatal(message string)

// The host sends the runtime's calls of WASI's poll_oneoff here. The runtime makes one when every goroutine
// is blocked and some timer is set. It also sleeps before it prints why it is crashing, and that is skipped.
//
//go:wasmexport poll_oneoff
//go:nosplit
func poll(_, _, _, _ uint32) uint32 {
	if runtimeIsCrashing.Load() == 0 {
		runtimeFatal("the program tried to sleep or block, but a run never waits: spawn a timer instead")
	}
	return 0
}
