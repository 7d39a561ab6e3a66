//! Writes each request into the folder that `FLATRUN_REQUESTS` names, for `tests/vendors/check_requests.py`.
//!
//! Only what a type can judge is kept, so that the many requests of one shape make one small file.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::signatures::digest;
use super::{Builder, Format, Request};

/// Fields in which the vendors' types allow any string.
const FREE_TEXT: [&str; 21] = [
    "arguments",
    "call_id",
    "content",
    "data",
    "description",
    "encrypted_content",
    "id",
    "image_url",
    "instructions",
    "model",
    "name",
    "output",
    "prompt_cache_key",
    "reasoning_content",
    "signature",
    "system",
    "text",
    "thinking",
    "tool_call_id",
    "tool_use_id",
    "url",
];
/// Fields in which they allow any keys: a call's arguments, and the properties in a tool's schema.
const FREE_KEYS: [&str; 2] = ["input", "properties"];

pub(super) fn write(request: &Request, settings: &Builder, test: &str) {
    let Some(folder) = std::env::var_os("FLATRUN_REQUESTS").filter(|_| !settings.wrong_on_purpose) else {
        return;
    };
    let api = match request.format {
        Format::OpenAi if settings.mistral => "mistral",
        Format::OpenAi => "chat",
        Format::Responses => "responses",
        Format::Anthropic if request.headers.contains_key("anthropic-beta") => "anthropic-beta",
        Format::Anthropic => "anthropic",
    };
    let mut body = shape("", &request.body);
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|name, _| !settings.own_fields.contains(name));
    }
    let path = Path::new(&folder).join(format!("{api}-{}.json", digest(&body)));
    if !path.exists() {
        // The test's process may exit while this thread writes, so the file gets its name only once it is whole.
        let file = NamedTempFile::new_in(&folder).unwrap();
        fs::write(&file, json!({"api": api, "test": test, "body": body}).to_string()).unwrap();
        file.persist(path).unwrap();
    }
}

/// Empties what is free, and keeps one of each element of a list.
fn shape(name: &str, value: &Value) -> Value {
    match value {
        Value::String(_) if FREE_TEXT.contains(&name) => json!(""),
        Value::Number(number) if number.is_u64() => json!(1),
        Value::Object(_) if FREE_KEYS.contains(&name) => json!({}),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (name.clone(), shape(name, value))).collect()
        }
        Value::Array(list) => {
            let shapes = list.iter().map(|each| shape("", each)).map(|each| (each.to_string(), each));
            shapes.collect::<BTreeMap<_, _>>().into_values().collect()
        }
        _ => value.clone(),
    }
}
