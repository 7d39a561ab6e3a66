//! Describes an approval to a person. Nothing is left out, since they are responsible for all of it.

use flatrun::Question;
use flatrun::journal::{ApprovalMeta, SHELL, ShellInput};
use serde_json::Value;

use super::output::{harmless, one_line, short_path};

pub(super) struct Approval {
    /// On one line.
    pub title: String,
    /// The command, the diff or the input.
    pub body: String,
    pub is_diff: bool,
    /// What "always" would grant.
    pub always: Option<String>,
}

impl Approval {
    /// The question as it is shown to someone who follows `session`.
    pub fn of(question: &Question, session: &str) -> Self {
        let ApprovalMeta { executor, input, always, outside, path, diff } =
            question.meta.read().unwrap_or_default();
        let command = ShellInput::read(&input).ok().filter(|_| executor == SHELL);
        let is_diff = diff.is_some();
        let (what, body) = match (command, diff) {
            (Some(ShellInput { command, cwd, reason, .. }), _) => {
                let place = if outside { " outside the sandbox" } else { "" };
                let cwd = cwd.map(|cwd| format!(" in {}", cwd.display())).unwrap_or_default();
                let reason = reason.map(|why| format!(" (its reason: {why})")).unwrap_or_default();
                (format!("run a command{place}{cwd}{reason}"), harmless(&command))
            }
            (_, Some(diff)) => (format!("change {}", short_path(path.unwrap_or_default())), harmless(&diff)),
            _ => (format!("call {executor}"), one_line(input.as_str())),
        };
        let place = if outside { ", outside the sandbox" } else { "" };
        let always = (!always.is_empty()).then(|| one_line(&format!("`{}`{place}", always.join("`, `"))));
        let title = one_line(&format!("{}May it {what}?", asker(question, session)));
        Self { title, body, is_diff, always }
    }
}

/// A prefix for a question that names the child session which asks. It is empty for `session` itself.
pub(super) fn asker(question: &Question, session: &str) -> String {
    if question.session == session {
        String::new()
    } else {
        format!("The child `{}` asks: ", question.session)
    }
}

/// The path in a file tool's input, under any of the keys that the tools accept.
pub(super) fn path_in(input: &Value) -> Option<&str> {
    ["path", "file_path", "filePath", "file", "filename"].iter().find_map(|key| input[key].as_str())
}
