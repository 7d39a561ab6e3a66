//! Tool calls as a client shows them.

use agent_client_protocol_schema::{Diff, ToolCall, ToolCallContent, ToolKind};
use flatrun::Json;
use serde_json::Value;

use super::params::code_block;
use crate::cli::output::brief;

const TITLE: usize = 200;

/// The tool call that announces this work to the client.
pub(super) fn describe(id: &str, name: &str, input: &Json) -> ToolCall {
    let kind = match name {
        "shell" => ToolKind::Execute,
        "http" => ToolKind::Fetch,
        "recall" => ToolKind::Read,
        _ => match name.rsplit('_').next() {
            Some("read" | "list") => ToolKind::Read,
            Some("write" | "edit") => ToolKind::Edit,
            Some("search" | "glob") => ToolKind::Search,
            _ => ToolKind::Other,
        },
    };
    let raw = input.read::<Value>().unwrap_or_default();
    let subject = ["command", "url", "pattern", "question", "task"].iter().find_map(|key| raw[key].as_str());
    let subject = subject.or_else(|| crate::cli::approval::path_in(&raw));
    let title = subject.map_or_else(|| name.to_owned(), |subject| format!("{name}: {subject}"));
    ToolCall::new(id.to_owned(), brief(&title, TITLE)).kind(kind).raw_input(raw)
}

/// Converts a unified diff to one piece of content for each hunk. Lines outside any hunk are given as text.
pub(super) fn diff(path: &str, unified: &str) -> Vec<ToolCallContent> {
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
    let hunks = hunks.into_iter().map(|(old, new)| Diff::new(path, new).old_text(old).into());
    hunks.chain((!remarks.is_empty()).then(|| content(&remarks))).collect()
}

/// Puts a tool's output in a code block, since clients render text as Markdown.
pub(super) fn content(text: &str) -> ToolCallContent {
    code_block(text).into()
}
