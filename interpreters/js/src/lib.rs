//! Hashes, text decoders and zone rules, in the C calling convention.
#![no_std]

mod allocator;
mod decoding;
mod hashes;
mod zones;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}

/// Bytes that C owns.
#[repr(C)]
pub struct Bytes {
    start: *mut u8,
    length: usize,
}

impl Bytes {
    fn get(&self) -> &[u8] {
        // SAFETY: the C code makes these only of live buffers, and no JavaScript runs while they are lent.
        if self.length == 0 { &[] } else { unsafe { core::slice::from_raw_parts(self.start, self.length) } }
    }
}
