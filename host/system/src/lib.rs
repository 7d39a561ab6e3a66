//! What every part of the host takes from the operating system or shares with the whole process.

#![allow(missing_docs, reason = "not a public API; what `flatrun` re-exports is documented")]

pub mod open_files;
pub mod random;

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

/// The wall clock, in milliseconds since 1970.
pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

/// Makes ring the process's TLS provider, unless an embedder has installed one.
pub fn install_tls() {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but keeps the build small")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A file's inode, size and ctime. A build tool can set the mtime, but not the ctime.
pub type Stamp = (u64, u64, i64, i64);

pub fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().ok().map(|file| (file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
}
