//! What every part of the host takes from the operating system or shares with the whole process.

#![allow(missing_docs, reason = "not a public API; what `flatrun` re-exports is documented")]

pub mod open_files;
pub mod random;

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
