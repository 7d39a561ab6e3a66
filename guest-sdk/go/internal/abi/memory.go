//go:build wasip1

package abi

import (
	"sync"
	"unsafe"
)

// The host asks for memory with cabi_realloc, during which a component may call no import. Go's allocator
// cannot promise that, since it may start the collector, which reads the clock and switches goroutines. So
// the host writes to blocks outside Go's heap. Each value is copied out, and the blocks are used again.

const pageSize = 1 << 16

// block is the header of a block, whose bytes follow it.
type block struct {
	next, size, used uintptr
}

var (
	// Static memory costs nothing until it is touched.
	firstBlock   [pageSize / 8]uint64
	adapterBlock [2*pageSize/8 + 8]uint64
	// current is the block that is being filled, or 0 if all are free.
	current uintptr
	// calling keeps another goroutine's call from overwriting an answer that is still being copied.
	calling sync.Mutex
)

// sbrk takes pages from the end of the memory, in step with Go's own count of them.
//
//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

// Call makes a call to the host, and then copies its answer.
func Call[T any](call func(), copyAnswer func() T) T {
	calling.Lock()
	defer calling.Unlock()
	growStack(0)
	call()
	defer Release()
	return copyAnswer()
}

// Release frees all that the host has written so far.
func Release() {
	current = 0
}

// growStack makes room for cabi_realloc's frames now, since growing a stack can read the clock too.
//
//go:noinline
func growStack(at int) byte {
	var room [1024]byte
	room[at] = 1
	return room[len(room)-1-at]
}

//go:wasmexport cabi_realloc
func allocate(old, _, align, size uint32) uint32 {
	// The host resizes only a string whose encoding it converts, and both sides use UTF-8.
	if old != 0 {
		panic("cabi_realloc cannot resize")
	}
	if current == 0 {
		current = uintptr(unsafe.Pointer(&firstBlock))
		at(current).size, at(current).used = unsafe.Sizeof(firstBlock), 0
	}
	for {
		if address := take(current, align, size); address != 0 {
			return address
		}
		if at(current).next == 0 {
			at(current).next = newBlock(uintptr(size))
		}
		current = at(current).next
		at(current).used = 0
	}
}

// allocateForAdapter gives the host's adapter for WASI 0.1 its stack and its state, a page each. It is
// called while Go's runtime starts.
//
//go:wasmexport cabi_realloc_adapter
//go:nosplit
func allocateForAdapter(_, _, align, size uint32) uint32 {
	address := uintptr(unsafe.Pointer(&adapterBlock))
	at(address).size = unsafe.Sizeof(adapterBlock)
	taken := take(address, align, size)
	if taken == 0 {
		panic("the WASI adapter wants more than two pages")
	}
	return taken
}

// newBlock rounds up by as much as a quarter, so that ever larger values need few blocks.
func newBlock(room uintptr) uintptr {
	size := (room + room/4 + 2*pageSize) &^ (pageSize - 1)
	address := uintptr(sbrk(size))
	if address == 0 {
		panic("out of memory")
	}
	*at(address) = block{size: size}
	return address
}

// take gives the address of size bytes of a block, or 0 if it has no room.
//
//go:nosplit
func take(address uintptr, align, size uint32) uint32 {
	header := at(address)
	start := (address + max(header.used, unsafe.Sizeof(block{})) + uintptr(align) - 1) &^ (uintptr(align) - 1)
	if start+uintptr(size) > address+header.size {
		return 0
	}
	header.used = start + uintptr(size) - address
	return uint32(start)
}

//go:nosplit
func at(address uintptr) *block {
	return (*block)(unsafe.Add(nil, address))
}
