//! Rust allocates from the C library's heap, so that the module has only one.

use core::alloc::{GlobalAlloc, Layout};

unsafe extern "C" {
    fn aligned_alloc(alignment: usize, size: usize) -> *mut u8;
    fn free(start: *mut u8);
}

struct CHeap;

#[global_allocator]
static HEAP: CHeap = CHeap;

// SAFETY: these two functions of C's keep the promises that the trait asks for.
unsafe impl GlobalAlloc for CHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { aligned_alloc(layout.align(), layout.size()) }
    }

    unsafe fn dealloc(&self, start: *mut u8, _: Layout) {
        unsafe { free(start) }
    }
}
