//! From MCP's tools, results and progress to the host's.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::json::Json;
use rmcp::model::{CallToolResult, ProgressNotificationParam, Tool};
use serde_json::{Value, json};

use crate::executors::carrier::{LONGEST_TOOL_NAME, ToolSpec, is_tool_name};

/// By executor, so that their order is not the server's to change: its own name for each, and the tool.
pub(super) type Tools = BTreeMap<String, (String, ToolSpec)>;

pub(super) fn tools(server: &str, listed: Vec<Tool>) -> Tools {
    let tool = |tool: Tool| {
        let name = executor_name(server, &tool.name);
        // A schema that is nested past the limit loses only its own tool.
        let parameters =
            Json::new(&tool.input_schema).inspect_err(|why| tracing::warn!("`{name}` is left out: {why}"));
        let description = tool.description.unwrap_or_default().into_owned();
        let spec = ToolSpec { name: name.clone(), description, parameters: parameters.ok()? };
        Some((name, (tool.name.into_owned(), spec)))
    };
    listed.into_iter().filter_map(tool).collect()
}

/// A name that providers would refuse is mended, and its hash keeps it apart from its like.
fn executor_name(server: &str, tool: &str) -> String {
    let name = format!("{server}_{tool}");
    if is_tool_name(&name) {
        return name;
    }
    let mended = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    format!("{mended:.0$}_{1:.8}", LONGEST_TOOL_NAME - 9, flatrun_kernel::digest(tool.as_bytes()))
}

pub(super) fn result(result: CallToolResult) -> Attempt {
    let mut images = Vec::new();
    let lines: Vec<_> = result.content.iter().map(|block| line(&json!(block), &mut images)).collect();
    let value =
        result.structured_content.filter(|_| lines.is_empty()).unwrap_or_else(|| lines.join("\n").into());
    if result.is_error == Some(true) {
        return failure(kind::ERROR, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
    Json::new(&value)
        .map_or_else(|why| failure(kind::ERROR, why.to_string()), |value| Attempt::with(value, images))
}

pub(super) fn failure(kind: &str, mut message: String) -> Attempt {
    message.truncate(message.floor_char_boundary(1 << 16));
    Attempt::failed(kind, message)
}

/// One block of content, as the protocol writes it. What a model cannot take is named in brackets.
fn line(block: &Value, images: &mut Vec<(String, Vec<u8>)>) -> String {
    let item = block.get("resource").unwrap_or(block);
    let field = |name| item.get(name).and_then(Value::as_str);
    if let Some(text) = field("text") {
        return text.to_owned();
    }
    if let Some(media_type) = field("mimeType").filter(|media_type| media_type.starts_with("image/"))
        && let Some(bytes) =
            field("data").or(field("blob")).and_then(|data| BASE64_STANDARD.decode(data).ok())
    {
        images.push((media_type.to_owned(), bytes));
    }
    let facts = [block["type"].as_str(), field("mimeType"), field("name"), field("uri")];
    format!("[{}]", Vec::from_iter(facts.into_iter().flatten()).join(" "))
}

pub(super) fn progress(report: &ProgressNotificationParam) -> String {
    let of = report.total.map(|total| format!("/{total}")).unwrap_or_default();
    let message = report.message.as_ref().map(|message| format!(" {message}")).unwrap_or_default();
    format!("{}{of}{message}\n", report.progress)
}
