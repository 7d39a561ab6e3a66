//! Reads the fields of a provider's JSON. A field that is missing or of the wrong type counts as empty.

use std::borrow::Cow;

use serde_json::Value;

pub(super) fn text_of(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

/// A token count. Zero is no count, since a server that does not count sends zeros.
pub(super) fn count_of(field: &Value) -> Option<u64> {
    field.as_u64().filter(|count| *count > 0)
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A call's arguments as JSON text. They should come as a string, but some servers send the parsed value.
pub(super) fn arguments_of(field: &Value) -> Cow<'_, str> {
    match field {
        Value::String(_) | Value::Null => text_of(field).into(),
        parsed => parsed.to_string().into(),
    }
}
