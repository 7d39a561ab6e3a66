//! A child session's job: sizing up the changes to some files.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// One changed file. A binary file has no counts.
#[derive(Serialize, Deserialize)]
pub struct File {
    path: String,
    added: Option<u64>,
    removed: Option<u64>,
}

/// An amount of change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub files: u64,
    pub added: u64,
    pub removed: u64,
}

/// Change by language.
pub type Measures = BTreeMap<String, Change>;

pub fn by_language(files: &[File]) -> Measures {
    let mut measures = Measures::new();
    for file in files {
        let change = Change { files: 1, added: file.added.unwrap_or(0), removed: file.removed.unwrap_or(0) };
        *measures.entry(file.language().to_owned()).or_default() += change;
    }
    measures
}

impl File {
    /// The top-level folder, or `.` for a file beside them.
    pub fn area(&self) -> &str {
        self.path.split_once('/').map_or(".", |(folder, _)| folder)
    }

    fn language(&self) -> &'static str {
        if self.added.is_none() {
            return "binary";
        }
        match self.path.rsplit_once('.').map_or("", |(_, extension)| extension) {
            "c" | "h" => "C",
            "cc" | "cpp" | "hpp" => "C++",
            "css" => "CSS",
            "go" => "Go",
            "html" => "HTML",
            "java" => "Java",
            "js" | "mjs" | "cjs" => "JavaScript",
            "json" | "jsonl" => "JSON",
            "lock" => "lock file",
            "md" => "Markdown",
            "py" => "Python",
            "rs" => "Rust",
            "sh" => "shell",
            "toml" => "TOML",
            "ts" | "tsx" => "TypeScript",
            "wit" => "WIT",
            "yaml" | "yml" => "YAML",
            _ => "other",
        }
    }
}

impl AddAssign for Change {
    fn add_assign(&mut self, other: Self) {
        self.files = self.files.saturating_add(other.files);
        self.added = self.added.saturating_add(other.added);
        self.removed = self.removed.saturating_add(other.removed);
    }
}
