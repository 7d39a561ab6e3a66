//! Reads an executor's input, and makes its failures.

use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::json::Json;
use serde::de::DeserializeOwned;

use crate::backend::Fallible;

/// The input as a `T`, or an `invalid-input` failure.
pub fn object<T: DeserializeOwned>(input: &Json) -> Fallible<T> {
    // Serde would also read a struct from an array, by position.
    if !is_object(input) {
        return Err(invalid("the input must be a JSON object"));
    }
    input.read().map_err(|error| invalid(error.to_string()))
}

pub fn is_object(json: &Json) -> bool {
    json.as_str().starts_with('{')
}

/// The message may quote the input, which can be long, so only its start is kept.
pub fn invalid(message: impl Into<String>) -> Attempt {
    failed_within(1024, kind::INVALID_INPUT, message.into())
}

/// A failure of the general kind, `error`.
pub fn failed(message: impl Into<String>) -> Attempt {
    Attempt::failed(kind::ERROR, message)
}

/// A failure whose message a plugin or an MCP server wrote, and which may therefore be of any length.
#[cfg(any(feature = "mcp", feature = "plugins"))]
pub fn tool_failure(kind: &str, message: String) -> Attempt {
    failed_within(1 << 16, kind, message)
}

fn failed_within(max_bytes: usize, kind: &str, mut message: String) -> Attempt {
    message.truncate(message.floor_char_boundary(max_bytes));
    Attempt::failed(kind, message)
}
