//! The rules of the flatrun runtime as a state machine. It reads no clock and does no I/O.
//!
//! This crate is a part of `flatrun`, and only what that crate re-exports is stable.

#![allow(missing_docs, reason = "not a public API; what `flatrun` re-exports is documented")]

pub mod adoptions;
pub mod attempt;
pub mod cell;
pub mod condition;
pub mod context;
pub mod cron;
pub mod driver;
pub mod error;
pub mod foreign;
pub mod grants;
pub mod json;
pub mod lenient;
pub mod limits;
pub mod line;
pub mod milestone;
pub mod names;
pub mod program;
pub mod protected;
pub mod queues;
pub mod record;
pub mod replay;
pub mod report;
pub mod retry_policy;
pub mod schedule;
pub mod session;
pub mod setup;
pub mod shapes;
pub mod shell;
pub mod spending;
pub mod state;
pub mod stored;
pub mod tasks;
mod work_options;

/// The SHA-256 of `bytes`, in hex.
pub fn digest(bytes: &[u8]) -> String {
    use sha2::Digest;
    format!("{:x}", sha2::Sha256::digest(bytes))
}
