//! The errors with which a host call ends its run.

#[derive(Debug, thiserror::Error)]
pub(super) enum Halt {
    /// The program is to blame.
    #[error("{0}")]
    Fault(String),
    #[error("{0}")]
    StoreFailed(String),
}

pub(super) fn fault(reason: impl Into<String>) -> wasmtime::Error {
    Halt::Fault(reason.into()).into()
}
