//! Runs sessions: threads and tokio around the kernel, deployment, and tasks on stored history.

#![allow(missing_docs, reason = "not a public API; what `flatrun` re-exports is documented")]

pub mod cases;
pub mod deploy;
pub mod history;
pub mod runtime;
pub mod telemetry;
