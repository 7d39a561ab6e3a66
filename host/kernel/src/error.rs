//! Every way in which a call on the library can fail.

use std::path::PathBuf;

use crate::session::Refusal;

/// Why a call failed. An Abort or a rejected control is an answer, not an error.
#[derive(Clone, Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// The config, or a component that it names, does not load.
    #[error("{0}")]
    Config(String),
    /// Another process holds the store in this folder.
    #[error("another process holds the store in {}", .0.display())]
    StoreBusy(PathBuf),
    /// The store is refused or has failed. After a failed write to a folder, the host takes no more work.
    #[error("{0}")]
    Store(String),
    /// The database is away, or this host has lost its lease on it. The host goes on by itself when
    /// it can. What was sent may have been stored, so send it again with the same id.
    #[error("{0}")]
    Unavailable(String),
    /// No session has this id.
    #[error("there is no session `{0}`")]
    UnknownSession(String),
    /// The session has no such message, turn or fold.
    #[error("{0}")]
    NotFound(String),
    /// The input is malformed. Nothing of it was stored.
    #[error("{0}")]
    Invalid(String),
    /// The delivery is misspelled. Nothing was stored.
    #[error("{0}")]
    UnknownDelivery(String),
    /// The input is past a limit, which the text names. Nothing of it was stored.
    #[error("{0}")]
    TooLarge(String),
    /// The session has too many pending messages. Try again later.
    #[error("{0}")]
    InboxFull(String),
    /// What is stored does not allow it, as when a session to be made exists already, or a message
    /// comes with the id of another that said something else.
    #[error("{0}")]
    Conflict(String),
    /// The scoped token does not allow it.
    #[error("{0}")]
    Forbidden(String),
    /// A request to a hook has no signature, a stale one or a wrong one.
    #[error("{0}")]
    BadSignature(String),
    /// A request to a hook is signed, and names no session or topic that can take it.
    #[error("the request cannot be routed: {0}")]
    Unroutable(String),
    /// The config has no worker with this name.
    #[error("the config has no `[worker.{0}]`")]
    UnknownWorker(String),
    /// This worker must declare its tasks before it asks for work.
    #[error("the worker `{0}` has not declared its tasks")]
    Undeclared(String),
    /// A worker's result is refused, since its lease is over.
    #[error("the lease is over: its work was stopped, timed out or given up, or has its result already")]
    TaskOver,
    /// The host is shutting down. Whatever it acknowledged is stored, and the next host goes on with it.
    #[error("the host is shutting down")]
    Closing,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    #[doc(hidden)]
    pub fn refused(refusal: Refusal) -> Self {
        let text = refusal.to_string();
        match refusal {
            Refusal::Invalid(_) => Self::Invalid(text),
            Refusal::TooLarge(_) => Self::TooLarge(text),
            Refusal::UnknownDelivery { .. } => Self::UnknownDelivery(text),
            Refusal::InboxFull => Self::InboxFull(text),
            Refusal::Conflict(_) => Self::Conflict(text),
        }
    }

    #[doc(hidden)]
    pub fn config(cause: impl ToString) -> Self {
        Self::Config(cause.to_string())
    }

    #[doc(hidden)]
    pub fn damaged(cause: impl std::fmt::Display) -> Self {
        Self::Store(format!("the store is damaged: {cause}"))
    }
}
