//! Reads the fields of a tool's input as models write them: `"true"` for `true`, and `"5"` or `5.0` for `5`.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub fn flag<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    match Value::deserialize(from)? {
        Value::Null => Ok(false),
        Value::Bool(flag) => Ok(flag),
        Value::String(text) => text.to_lowercase().parse().map_err(D::Error::custom),
        other => Err(D::Error::custom(format_args!("expected true or false, and found {other}"))),
    }
}

pub fn number<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    let text = match Value::deserialize(from)? {
        Value::Null => return Ok(None),
        Value::String(text) => text,
        other => other.to_string(),
    };
    let whole = text.trim().trim_end_matches(".0").parse();
    whole.map(Some).map_err(|_| D::Error::custom(format_args!("expected a whole number, and found {text}")))
}
