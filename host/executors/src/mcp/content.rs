//! Converts MCP's tool results and progress reports to the host's.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::json::Json;
use rmcp::model::ProgressNotificationParam;
use serde_json::Value;

use super::fields::RawObject;
use crate::input::tool_failure;

pub(super) enum CallOutcome {
    Ended(Attempt),
    /// The server wants the same call again, with this `requestState`.
    Again(String),
}

/// An `Err` means that the server broke the protocol. A tool's own error is a failed attempt inside `Ok`.
pub(super) fn read(json: &str) -> Result<CallOutcome, String> {
    let result = RawObject::of(json).ok_or("its answer is not a tool's result")?;
    match result.get::<String>("resultType").as_deref() {
        None | Some("complete") => Ok(CallOutcome::Ended(complete(&result, json))),
        Some("input_required") => match result.get("requestState") {
            Some(state) if result.inner("inputRequests").has_only(&[]) => Ok(CallOutcome::Again(state)),
            _ => Err("it asks for input, and flatrun offers no elicitation, sampling or roots".to_owned()),
        },
        Some(other) => Err(format!("its result is of the type `{other:.80}`, which flatrun does not take")),
    }
}

fn complete(result: &RawObject, whole: &str) -> Attempt {
    let blocks = result.items("content").unwrap_or_else(|| Vec::from_iter(result.raw("content")));
    let mut images = Vec::new();
    let mut lines: Vec<_> = blocks.iter().map(|block| line(block, &mut images)).collect();
    // Some servers put their data straight in the result.
    let is_bare =
        !result.has("content") && !result.has_only(&["structuredContent", "isError", "resultType", "_meta"]);
    let data = match result.raw("structuredContent").or(is_bare.then_some(whole)).map(Json::parse).transpose()
    {
        Ok(data) => data,
        Err(why) if lines.is_empty() => return tool_failure(kind::ERROR, why.to_string()),
        Err(why) => {
            lines.push(format!("[structuredContent is left out: {why}]"));
            None
        }
    };
    let value = match data {
        Some(data) if lines.iter().all(|line| line.trim().is_empty()) => data,
        Some(data) if !is_repeated(&data, &lines, result) => {
            Json::from(&*format!("{}\n{data}", lines.join("\n")))
        }
        _ => Json::from(&*lines.join("\n")),
    };
    if result.get("isError") == Some(true) {
        return tool_failure(kind::ERROR, value.read().unwrap_or_else(|_| value.to_string()));
    }
    Attempt::with(value, images)
}

/// Whether the blocks already hold all of `data`, as the protocol advises.
fn is_repeated(data: &Json, lines: &[String], result: &RawObject) -> bool {
    let Ok(data) = data.read::<Value>() else { return false };
    let says = |line: &String, value: &Value| {
        // A label or a code fence may stand around it.
        let json = &line[line.find(['{', '[']).unwrap_or(0)..];
        let first = serde_json::Deserializer::from_str(json).into_iter::<Value>().next();
        value == line || first.is_some_and(|first| first.is_ok_and(|first| first == *value))
    };
    let is_said = |value: &Value| {
        let is_line_by_line = |items: &Vec<Value>| {
            items.len() == lines.len() && lines.iter().zip(items).all(|(line, item)| says(line, item))
        };
        lines.iter().any(|line| says(line, value))
            || value.as_array().is_some_and(is_line_by_line)
            || result.get::<Value>("content").as_ref() == Some(value)
    };
    // The SDKs wrap a value that is not an object in one of these.
    let wrapper = data.as_object().filter(|fields| fields.len() == 1);
    is_said(&data)
        || wrapper.and_then(|fields| fields.get("result").or(fields.get("content"))).is_some_and(is_said)
}

/// One block of content as a line of text. A block that is not text is described in brackets, and its image
/// is added to `images`.
fn line(json: &str, images: &mut Vec<(String, Vec<u8>)>) -> String {
    let Some(block) = RawObject::of(json) else {
        return serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
    };
    let resource = block.raw("resource").and_then(RawObject::of);
    let item = resource.as_ref().unwrap_or(&block);
    let field = |name| item.get::<String>(name);
    if let Some(text) = item.raw("text") {
        return field("text").unwrap_or_else(|| text.to_owned());
    }
    let (kind, media_type) = (block.get::<String>("type"), field("mimeType"));
    let mut facts =
        Vec::from_iter([kind.clone(), media_type.clone(), field("name"), field("uri")].into_iter().flatten());
    if facts.is_empty() {
        return json.to_owned();
    }
    // Keep an image with no media type, since its format is later detected from its bytes.
    let untyped = (kind.as_deref() == Some("image")).then(|| "application/octet-stream".to_owned());
    if let Some(media_type) = media_type.filter(|media_type| media_type.starts_with("image/")).or(untyped)
        && let Some(data) = field("data").or_else(|| field("blob"))
    {
        match decode(&data) {
            Some(bytes) => images.push((media_type, bytes)),
            None => facts.push("that is not Base64".to_owned()),
        }
    }
    format!("[{}]", facts.join(" "))
}

/// Servers also send Base64 in lines, with no padding, or as a `data:` URL.
fn decode(data: &str) -> Option<Vec<u8>> {
    let data = data.split_once(";base64,").map_or(data, |(_, data)| data);
    BASE64_STANDARD_NO_PAD.decode(data.replace(['\r', '\n', '='], "")).ok()
}

pub(super) fn progress(report: &ProgressNotificationParam) -> String {
    let of = report.total.map(|total| format!("/{total}")).unwrap_or_default();
    let message = report.message.as_ref().map(|message| format!(" {message}")).unwrap_or_default();
    format!("{}{of}{message}\n", report.progress)
}
