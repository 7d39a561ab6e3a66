//! Tool calls as a client shows them.

use serde_json::{Value, json};

use super::params::fenced;
use crate::Json;
use crate::cli::output::brief;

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
            Some("search" | "glob") => "search",
            _ => "other",
        },
    };
    let raw = input.read::<Value>().unwrap_or_default();
    let subject = ["command", "url", "pattern", "question", "task"].iter().find_map(|key| raw[key].as_str());
    let subject = subject.or_else(|| crate::cli::approval::path_in(&raw));
    let title = subject.map_or_else(|| name.to_owned(), |subject| format!("{name}: {subject}"));
    json!({ "toolCallId": id, "title": brief(&title, TITLE), "kind": kind, "status": "pending", "rawInput": raw })
}

/// A unified diff as one piece of content for each of its hunks. What is no hunk is given as text.
pub(super) fn diff(path: &str, unified: &str) -> Value {
    let (mut hunks, mut remarks) = (Vec::<(Option<String>, String)>::new(), String::new());
    for line in unified.split_inclusive('\n') {
        match (line.split_at_checked(1), hunks.last_mut()) {
            (Some(("@", _)), _) => {
                hunks.push(((!line.starts_with("@@ -0,0 ")).then(String::new), String::new()))
            }
            (Some((mark @ (" " | "-" | "+"), text)), Some((old, new))) => {
                old.iter_mut().filter(|_| mark != "+").for_each(|old| old.push_str(text));
                new.push_str(if mark == "-" { "" } else { text });
            }
            _ => remarks.push_str(line),
        }
    }
    let hunks = hunks
        .into_iter()
        .map(|(old, new)| json!({ "type": "diff", "path": path, "oldText": old, "newText": new }));
    hunks.chain((!remarks.is_empty()).then(|| content(&remarks)[0].take())).collect()
}

/// Clients draw text as Markdown, which a tool's output is not.
pub(super) fn content(text: &str) -> Value {
    json!([{ "type": "content", "content": { "type": "text", "text": fenced(text) } }])
}
