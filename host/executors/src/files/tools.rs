//! The descriptions of the file tools for a model.

use flatrun_kernel::setup::FileUse;
use serde_json::json;

use crate::backend::ToolSpec;

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Read,
    Write,
    Edit,
    List,
    Search,
    Glob,
}

pub const TOOLS: [Tool; 6] = [Tool::Read, Tool::Write, Tool::Edit, Tool::List, Tool::Search, Tool::Glob];

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Edit => "edit",
            Self::List => "list",
            Self::Search => "search",
            Self::Glob => "glob",
        }
    }

    pub fn file_use(self) -> FileUse {
        if matches!(self, Self::Write | Self::Edit) { FileUse::Changes } else { FileUse::Reads }
    }

    /// `table` is the name in `[plugin.NAME]`.
    pub fn spec(self, table: &str) -> ToolSpec {
        let typed = |kind: &str, description: &str| json!({ "type": kind, "description": description });
        let path = typed("string", "Relative to the working folder, or absolute.");
        let glob = typed("string", "Such as `*.rs`, which matches at any depth, or `src/**/*.{ts,tsx}`.");
        let ignored = typed("boolean", "Also look in what .gitignore excludes.");
        let (description, properties, required): (_, _, &[&str]) = match self {
            Self::Read => (
                "Reads a page of a text file, or shows an image. Each line comes after its number and a tab, \
                 which are no part of the file. A page that is not the last says where to go on.",
                json!({
                    "path": path,
                    "line": typed("integer", "The first line to give, counting from 1."),
                    "limit": typed("integer", "How many lines to give."),
                    "column": typed("integer", "Where to go on in a line that was cut."),
                }),
                &["path"],
            ),
            Self::Write => (
                "Creates a file and the folders above it, or replaces the whole of a file that you have read. \
                 To change a part, edit it.",
                json!({ "path": path, "content": { "type": "string" } }),
                &["path", "content"],
            ),
            Self::Edit => (
                "Replaces text in a file. The edits of one answer are made in order, so a later one sees an \
                 earlier one's result.",
                json!({
                    "path": path,
                    "old": typed("string", "The exact text to replace. It must occur once, unless `all` is set."),
                    "new": { "type": "string" },
                    "all": typed("boolean", "Replace every occurrence."),
                }),
                &["path", "old", "new"],
            ),
            Self::List => (
                "Lists a folder. The names of folders end in `/`.",
                json!({ "path": path, "depth": typed("integer", "How many levels to list. 1 if left out.") }),
                &[],
            ),
            Self::Search => (
                "Finds lines in a file, or under a folder. Gives `path:line:text`, and says what it skipped. \
                 Give one of `pattern` and `text`.",
                json!({
                    "pattern": typed("string", "A regular expression in Rust's syntax, matched against each line."),
                    "text": typed("string", "Plain text within one line."),
                    "path": path,
                    "glob": glob,
                    "ignore_case": { "type": "boolean" },
                    "context": typed("integer", "How many lines to give before and after each one."),
                    "include_ignored": ignored,
                }),
                &[],
            ),
            Self::Glob => (
                "Finds files by name under a folder, and says what it skipped.",
                json!({ "pattern": glob, "path": path, "include_ignored": ignored }),
                &["pattern"],
            ),
        };
        ToolSpec::new(&format!("{table}_{}", self.name()), description, properties, required)
    }
}
