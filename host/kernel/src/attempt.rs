//! How one attempt at a piece of work can end.

use crate::json::Json;
use crate::program::Failure;

/// How one attempt ended. The kernel decides whether that seals the work.
#[derive(Clone, Debug, PartialEq)]
pub enum Attempt {
    Ok(Json),
    /// As `Ok`, with media types and bytes for the result cell. Work that answers no call keeps those
    /// whose digest is in its result.
    Attached(Json, Vec<(String, Vec<u8>)>),
    /// Tried again if the work has `retries` left, unless the kind says that it would be no use.
    Failed(Failure),
    /// A temporary failure, such as a rate limit. The executor's `transient_retries` apply to it too.
    Transient {
        failure: Failure,
        wait_ms: Option<u64>,
    },
    /// The secret with this name does not exist yet.
    NeedCredential {
        secret: String,
    },
    /// The work is not approved and would change something. For a file, `change` has the path and the diff.
    NeedApproval {
        change: Option<(String, String)>,
    },
    /// The model source is not ready.
    NeedAttach {
        model: Option<String>,
        why: String,
    },
}

/// Failure kinds that the host itself gives.
pub mod kind {
    pub const ERROR: &str = "error";
    pub const TIMEOUT: &str = "timeout";
    pub const DENIED: &str = "denied";
    pub const NOT_ALLOWED: &str = "not-allowed";
    pub const INVALID_INPUT: &str = "invalid-input";
    pub const CONTEXT_OVERFLOW: &str = "context-overflow";
    pub const TOO_LARGE: &str = "too-large";
    pub const FAULT: &str = "fault";
    pub const UNKNOWN_TASK: &str = "unknown-task";
}

impl Failure {
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), message: message.into() }
    }

    /// Whether the same input would fail the same way.
    pub fn is_final(&self) -> bool {
        use kind::{CONTEXT_OVERFLOW, DENIED, FAULT, INVALID_INPUT, NOT_ALLOWED, TOO_LARGE};
        [DENIED, NOT_ALLOWED, INVALID_INPUT, CONTEXT_OVERFLOW, TOO_LARGE, FAULT].contains(&self.kind.as_str())
    }
}

impl Attempt {
    pub fn with(value: Json, attachments: Vec<(String, Vec<u8>)>) -> Self {
        if attachments.is_empty() { Self::Ok(value) } else { Self::Attached(value, attachments) }
    }

    pub fn failed(kind: &str, message: impl Into<String>) -> Self {
        Self::Failed(Failure::new(kind, message))
    }
}
