//! The module's import and exports, in the component model's canonical ABI.

use std::alloc::{Layout, alloc, realloc};

#[repr(C)]
struct List {
    start: *mut u8,
    length: usize,
}

#[repr(C)]
struct Answer {
    is_some: u8,
    bytes: List,
}

#[link(wasm_import_module = "flatrun:script/host@0.1.0")]
unsafe extern "C" {
    #[link_name = "ask"]
    fn host_ask(name: *const u8, name_length: usize, argument: *const u8, length: usize, answer: *mut Answer);
}

pub fn ask(name: &str, argument: &str) -> Option<Vec<u8>> {
    let mut answer = Answer { is_some: 0, bytes: List { start: std::ptr::null_mut(), length: 0 } };
    // SAFETY: the host reads the two strings, and writes a list that it got from `cabi_realloc`.
    unsafe {
        host_ask(name.as_ptr(), name.len(), argument.as_ptr(), argument.len(), &raw mut answer);
        let List { start, length } = answer.bytes;
        (answer.is_some != 0).then(|| Vec::from_raw_parts(start, length, length))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cabi_realloc(old: *mut u8, old_size: usize, align: usize, size: usize) -> *mut u8 {
    // SAFETY: the host passes a valid alignment, and a block of ours with its size.
    let block = unsafe {
        match (old_size, size) {
            (_, 0) => std::ptr::without_provenance_mut(align),
            (0, _) => alloc(Layout::from_size_align_unchecked(size, align)),
            _ => realloc(old, Layout::from_size_align_unchecked(old_size, align), size),
        }
    };
    assert!(!block.is_null(), "out of memory");
    block
}

/// An instance serves one call, so nothing is freed.
#[unsafe(no_mangle)]
unsafe extern "C" fn call(
    name: *const u8,
    name_length: usize,
    argument: *const u8,
    length: usize,
) -> *mut List {
    // SAFETY: the host passes two strings of UTF-8.
    let text = |start, length| unsafe { str::from_utf8_unchecked(std::slice::from_raw_parts(start, length)) };
    let result = crate::call(text(name, name_length), text(argument, length)).leak();
    Box::into_raw(Box::new(List { start: result.as_mut_ptr(), length: result.len() }))
}
