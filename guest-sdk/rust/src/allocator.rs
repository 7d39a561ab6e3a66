//! Serves a run's first allocations from memory that the instance starts with.
//!
//! The standard allocator begins by growing the memory. For the host that is two changes to the page tables
//! in every run, which cost more than a small run itself.

#![allow(unsafe_code, reason = "an allocator hands out raw memory")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, UnsafeCell};

const SIZE: usize = 64 << 10;

struct Allocator {
    bytes: UnsafeCell<[u8; SIZE]>,
    /// How many of `bytes` have been handed out. They are not used again, unless they are the newest.
    used: Cell<usize>,
}

// SAFETY: wasm without atomics has one thread.
#[cfg(not(test))]
unsafe impl Sync for Allocator {}

#[cfg(not(test))]
#[global_allocator]
static ALLOCATOR: Allocator = Allocator::new();

impl Allocator {
    const fn new() -> Self {
        Self { bytes: UnsafeCell::new([0; SIZE]), used: Cell::new(0) }
    }

    fn start(&self) -> *mut u8 {
        self.bytes.get().cast()
    }

    /// Where `block` is within `bytes`, if it is.
    fn offset_of(&self, block: *mut u8) -> Option<usize> {
        block.addr().checked_sub(self.start().addr()).filter(|offset| *offset < SIZE)
    }
}

// SAFETY: each block is either the standard allocator's, or an aligned part of `bytes` that is below `used`
// and overlaps no other live block.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let free = self.start().wrapping_add(self.used.get());
        let offset = self.used.get().saturating_add(free.align_offset(layout.align()));
        if offset.saturating_add(layout.size()) > SIZE {
            // SAFETY: the caller's promises about `layout` are the ones that this needs.
            return unsafe { System.alloc(layout) };
        }
        self.used.set(offset + layout.size());
        self.start().wrapping_add(offset)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match self.offset_of(block) {
            Some(offset) if offset + layout.size() == self.used.get() => self.used.set(offset),
            Some(_) => {}
            // SAFETY: a block outside `bytes` came from `System`, with this layout.
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Some(offset) = self.offset_of(block) else {
            // SAFETY: as in `dealloc`.
            return unsafe { System.realloc(block, layout, size) };
        };
        if offset + layout.size() == self.used.get() && size <= SIZE - offset {
            self.used.set(offset + size);
            return block;
        }
        // SAFETY: the caller promises that `size` makes a valid layout, and the new block is apart from the old.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each block is filled with a byte of its own, which any overlap or lost copy would change.
    #[test]
    fn blocks_are_aligned_and_keep_their_bytes_within_and_past_the_first_memory() {
        let (allocator, mut blocks, mut state) = (Box::new(Allocator::new()), Vec::new(), 1_u64);
        let mut below = |bound: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % bound
        };
        let mut counts = [0; 2];
        for mark in (0..=u8::MAX).cycle().take(3000) {
            let size = 1 + below(1500);
            let old = (below(3) > 0).then(|| blocks.len().checked_sub(1 + below(3))).flatten();
            // SAFETY: each block is used only within its layout, and only until it is freed.
            unsafe {
                let (block, layout) = match old.map(|at| blocks.remove(at)) {
                    None => {
                        let layout = Layout::from_size_align(size, 1 << below(8)).unwrap();
                        (allocator.alloc(layout), layout)
                    }
                    Some((block, layout, _)) if below(3) == 0 => {
                        allocator.dealloc(block, layout);
                        continue;
                    }
                    Some((block, layout, old_mark)) => {
                        let moved = allocator.realloc(block, layout, size);
                        let kept = std::slice::from_raw_parts(moved, size.min(layout.size()));
                        assert!(kept.iter().all(|byte| *byte == old_mark));
                        (moved, Layout::from_size_align(size, layout.align()).unwrap())
                    }
                };
                assert_eq!(block.addr() % layout.align(), 0);
                block.write_bytes(mark, size);
                counts[usize::from(allocator.offset_of(block).is_some())] += 1;
                blocks.push((block, layout, mark));
            }
        }
        assert!(counts.iter().all(|count| *count > 100), "{counts:?}");
        for (block, layout, mark) in blocks {
            // SAFETY: the block is live.
            assert!(unsafe { std::slice::from_raw_parts(block, layout.size()) }.iter().all(|it| *it == mark));
        }
    }
}
