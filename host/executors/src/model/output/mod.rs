//! `output_schema`: asks for a reply in JSON, and checks it.
//!
//! The schema goes into the prompt. Each provider's own structured output accepts a different subset of JSON
//! Schema, and refuses the whole request for anything else.

mod schema;

use flatrun_kernel::json::{Json, mend_text};
use serde::Serialize;
use serde_json::Value;

use self::schema::Schema;
use super::answer::{Completion, Finish};
use super::call::{Call, Input};
use super::{Fallible, ModelContext, invalid};

/// The seal's fields that say whether the reply fits the schema.
#[derive(Default, Serialize)]
pub struct Checked {
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) invalid_output: Option<String>,
}

pub(super) fn instruct(context: &mut ModelContext, input: &Input) -> Fallible<()> {
    let Some(schema) = &input.output_schema else { return Ok(()) };
    Schema::new(schema).map_err(invalid)?;
    context.instructions.push(format!(
        "A program reads your final reply, which is the one that calls no tool. That reply must be one JSON \
         value and nothing else, with no words or code fence around it. It must fit this JSON Schema:\n{schema}"
    ));
    Ok(())
}

pub(super) fn check(completion: &Completion, call: &Call<'_>) -> Checked {
    let Some(schema) = call.output_schema else { return Checked::default() };
    Checked::from(match &completion.finish {
        Finish::Refusal(_) => Err("the model refused to answer".to_owned()),
        _ if !completion.calls.is_empty() => return Checked::default(),
        Finish::Complete => Schema::new(schema).and_then(|schema| read(&schema, &completion.text)),
        // Even text that parses may be only the start of the value, as 12 is of 125.
        Finish::Length | Finish::WindowFull => Err("it was cut off at the output limit".to_owned()),
        _ => Err("the model did not finish it".to_owned()),
    })
}

/// Checks a reply that did not come from a provider, such as one in a test case. An `Err` means that the
/// schema is unusable.
pub fn check_text(schema: &Json, text: &str) -> Result<Checked, String> {
    Ok(read(&Schema::new(schema)?, text).into())
}

impl From<Result<Json, String>> for Checked {
    fn from(verdict: Result<Json, String>) -> Self {
        match verdict {
            Ok(value) => Self { output: Some(value), invalid_output: None },
            Err(why) => Self { output: None, invalid_output: Some(why) },
        }
    }
}

/// The JSON value in `text`, exactly as the model wrote it, or why it does not fit the schema.
fn read(schema: &Schema, text: &str) -> Result<Json, String> {
    let json = Json::parse(&mend_text(strip_code_block(text))).map_err(|error| format!("it is {error}"))?;
    let value: Value = json.read().map_err(|error| format!("it is not valid JSON: {error}"))?;
    // Refuse duplicate keys. Only the last was validated, and whoever gets the reply might read the first.
    if keys_written(json.as_str()) != keys_in(&value) {
        return Err("an object in it has the same key twice".to_owned());
    }
    schema.check(&value).map(|()| json)
}

fn strip_code_block(text: &str) -> &str {
    let text = text.trim_start_matches('\u{feff}').trim();
    let inside =
        ["```", "~~~"].into_iter().find_map(|marker| text.strip_prefix(marker)?.strip_suffix(marker));
    let Some(inside) = inside.map(|inside| inside.trim_matches(['`', '~'])) else { return text };
    let is_language = |line: &str| line.trim().chars().all(|c| c.is_ascii_alphanumeric());
    match inside.trim_end().split_once('\n') {
        Some((first, rest)) if is_language(first) => rest,
        _ => inside.strip_prefix("json").unwrap_or(inside),
    }
}

/// Outside its strings, JSON has one colon for each key.
fn keys_written(json: &str) -> usize {
    let (mut keys, mut in_string, mut escaped) = (0, false, false);
    for byte in json.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b':' if !in_string => keys += 1,
            _ => {}
        }
    }
    keys
}

fn keys_in(value: &Value) -> usize {
    match value {
        Value::Object(members) => members.len() + members.values().map(keys_in).sum::<usize>(),
        Value::Array(items) => items.iter().map(keys_in).sum(),
        _ => 0,
    }
}
