//! The host's fixed limits that a caller may want to check before it sends something.

pub use flatrun_kernel::limits::{
    COMPONENT, FOREIGN_COMPONENT, FOREIGN_SOURCE, NAME, SESSION_ID, TOOL_RESULT, VALUE,
};

/// Sessions that `Host::retry_all` retries at the same time.
pub const RETRIED_AT_ONCE: usize = 32;
/// Bytes at the start of an export that `check_export` needs.
pub const EXPORT_HEADER: usize = flatrun_runtime::history::HEADER_BYTES;
