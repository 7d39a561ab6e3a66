//! Stderr on a target whose standard library has none.

use std::mem::ManuallyDrop;

#[allow(unsafe_code, clippy::all)]
mod bindings {
    wit_bindgen::generate!({ path: "wit/stderr.wit", world: "log", generate_all });
}

/// The most that WASI takes in one blocking write.
const MAX_WRITE: usize = 4096;

/// Handles are never dropped: the instance ends with the run, and each drop would be one more import.
pub(crate) fn write(text: &str) {
    thread_local! {
        static STDERR: ManuallyDrop<bindings::wasi::io::streams::OutputStream> =
            ManuallyDrop::new(bindings::wasi::cli::stderr::get_stderr());
    }
    for part in text.as_bytes().chunks(MAX_WRITE) {
        std::mem::forget(STDERR.with(|stderr| stderr.blocking_write_and_flush(part)));
    }
}
