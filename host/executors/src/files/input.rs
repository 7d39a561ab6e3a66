//! The tools' inputs. The aliases are the names that other agents' tools have taught models.

use flatrun_kernel::lenient::{flag, number};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Read {
    #[serde(alias = "file_path", alias = "filePath", alias = "file", alias = "filename")]
    pub path: String,
    #[serde(default, alias = "offset", alias = "start_line", deserialize_with = "number")]
    pub line: Option<u64>,
    #[serde(default, alias = "lines", deserialize_with = "number")]
    pub limit: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    pub end_line: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    pub column: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Write {
    #[serde(alias = "file_path", alias = "filePath", alias = "file", alias = "filename")]
    pub path: String,
    #[serde(alias = "contents", alias = "text", alias = "file_text")]
    pub content: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    #[serde(alias = "file_path", alias = "filePath", alias = "file", alias = "filename")]
    pub path: String,
    #[serde(alias = "old_string", alias = "old_str", alias = "old_text")]
    #[serde(alias = "oldString", alias = "oldText")]
    pub old: String,
    #[serde(alias = "new_string", alias = "new_str", alias = "new_text")]
    #[serde(alias = "newString", alias = "newText")]
    pub new: String,
    #[serde(default, alias = "replace_all", alias = "replaceAll", deserialize_with = "flag")]
    pub all: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct List {
    #[serde(alias = "directory", alias = "dir", alias = "dir_path", alias = "folder")]
    pub path: Option<String>,
    #[serde(default, alias = "max_depth", deserialize_with = "number")]
    pub depth: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    #[serde(alias = "regex")]
    pub pattern: Option<String>,
    #[serde(alias = "query")]
    pub text: Option<String>,
    #[serde(alias = "directory", alias = "dir", alias = "folder", alias = "file_path")]
    pub path: Option<String>,
    #[serde(alias = "include", alias = "file_pattern")]
    pub glob: Option<String>,
    pub suffix: Option<String>,
    #[serde(alias = "case_insensitive", alias = "ignoreCase", alias = "-i")]
    #[serde(default, deserialize_with = "flag")]
    pub ignore_case: bool,
    #[serde(default, alias = "-C", deserialize_with = "number")]
    pub context: Option<u64>,
    #[serde(default, deserialize_with = "flag")]
    pub include_ignored: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Glob {
    #[serde(alias = "glob")]
    pub pattern: String,
    #[serde(alias = "directory", alias = "dir", alias = "folder")]
    pub path: Option<String>,
    #[serde(default, deserialize_with = "flag")]
    pub include_ignored: bool,
}
