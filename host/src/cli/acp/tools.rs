//! Tool calls as a client shows them.

use serde_json::{Value, json};

use super::params::fenced;
use crate::Json;
use crate::cli::output::{brief, one_line};

const TITLE: usize = 200;

/// The fields that announce a call.
pub(super) fn describe(id: &str, name: &str, input: &Json) -> Value {
    let kind = match name {
        "shell" => "execute",
        "http" => "fetch",
        "recall" => "read",
        _ => match name.rsplit('_').next() {
            Some("read" | "list") => "read",
            Some("write" | "edit") => "edit",
            Some("search") => "search",
            _ => "other",
        },
    };
    let raw = input.read::<Value>().unwrap_or_default();
    let subject = ["command", "url", "path", "question", "task"].iter().find_map(|key| raw[key].as_str());
    let title = subject.map_or_else(|| name.to_owned(), |subject| format!("{name}: {subject}"));
    json!({ "toolCallId": id, "title": brief(&title, TITLE), "kind": kind, "status": "pending", "rawInput": raw })
}

/// A title may be cut, and a person who approves answers for the whole input.
pub(super) fn describe_whole(id: &str, name: &str, input: &Json) -> Value {
    let mut call = describe(id, name, input);
    call["content"] = content(&one_line(input.as_str()));
    call
}

/// Clients draw text as Markdown, which a tool's output is not.
pub(super) fn content(text: &str) -> Value {
    json!([{ "type": "content", "content": { "type": "text", "text": fenced(text) } }])
}
