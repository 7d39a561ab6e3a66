//! Reads an executor's input.

use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::json::Json;
use serde::de::DeserializeOwned;

/// The input as a `T`, or the failure to seal with.
pub fn object<T: DeserializeOwned>(input: &Json) -> Result<T, Attempt> {
    // Serde would also take an array, by position.
    if !input.as_str().starts_with('{') {
        return Err(invalid("the input must be a JSON object"));
    }
    input.read().map_err(|error| invalid(error.to_string()))
}

/// The message may quote the input, which can be long, so only its start is kept.
pub fn invalid(message: impl Into<String>) -> Attempt {
    let mut message = message.into();
    message.truncate(message.floor_char_boundary(1024));
    Attempt::failed(kind::INVALID_INPUT, message)
}
