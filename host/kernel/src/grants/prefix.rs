//! How much of a simple command "always" remembers.
//!
//! Only programs that are known get a prefix. The arguments of any other could make it do anything, as
//! those of `sh`, `python`, `rm` and `curl` do.

use std::path::Path;

use crate::protected::Protection;

#[rustfmt::skip]
const BY_NAME: &[&str] = &[
    "basename", "cat", "cd", "cut", "date", "df", "diff", "dirname", "du", "echo", "false", "grep", "head",
    "ls", "mkdir", "nl", "pwd", "seq", "sleep", "stat", "tail", "touch", "tr", "true", "uname", "wc", "which",
    "whoami", "black", "eslint", "jest", "mypy", "prettier", "pytest", "rspec", "tsc", "vitest",
];
#[rustfmt::skip]
const BY_SUBCOMMAND: &[&str] = &[
    "git", "hg", "jj", "cargo", "rustup", "go", "npm", "pnpm", "yarn", "bun", "pip", "pip3", "uv", "poetry",
    "ruff", "bundle", "composer", "mix", "dotnet", "swift", "mvn", "gradle", "./gradlew", "make", "just",
    "docker", "podman", "gh", "brew",
];
/// After these, the next word is the one that says what is done.
const GROUPS: &[&str] =
    &["run", "exec", "pip", "compose", "pr", "issue", "repo", "release", "remote", "stash"];
/// These set what is run later, or run any command.
#[rustfmt::skip]
const NO_PREFIX: &[&str] = &[
    "config", "set", "x", "dlx", "tool", "api", "alias", "auth", "bisect", "rebase", "submodule", "difftool",
    "mergetool", "filter-branch", "grep", "clone", "credential", "container", "create", "cp",
];
/// The starts of options that name a command to run, settings to run with, or a file to write.
#[rustfmt::skip]
const RISKY_OPTIONS: &[&str] = &[
    "--conf", "--exec", "-exec", "--eval", "-toolexec", "--upl", "--rece", "--output", "--no-index",
    "--script-shell", "--node-options", "--basetemp",
];

/// How many of its first words stand for all of its kind.
pub(super) fn length(words: &[String]) -> Option<usize> {
    let word = |at: usize| words.get(at).map_or("", String::as_str);
    let is_name = |at| {
        word(at).starts_with(|first: char| first.is_ascii_lowercase())
            && word(at).chars().all(|each| each.is_ascii_alphanumeric() || "-_:".contains(each))
    };
    let length = match (word(0), word(1)) {
        (program, _) if BY_NAME.contains(&program) => 1,
        ("python" | "python3", "-m") if word(2) == "unittest" => 3,
        ("python" | "python3", "-m") => 2 + length(&words[2..])?,
        (program, action) if !BY_SUBCOMMAND.contains(&program) || NO_PREFIX.contains(&action) => return None,
        ("docker" | "podman", "run" | "exec" | "compose") => return None,
        ("uv" | "poetry" | "bundle", "run" | "exec") | (_, "exec") => 2 + length(&words[2..])?,
        (_, group) if GROUPS.contains(&group) => is_name(2).then_some(3)?,
        _ => is_name(1).then_some(2)?,
    };
    let reads_folders = matches!(word(0), "grep" | "diff");
    let is_risky = |word: &String| {
        let is_recursive = match word.strip_prefix("--") {
            Some(long) => long.starts_with(['r', 'd']),
            None => word.starts_with('-') && word.contains(['r', 'R', 'd']),
        };
        RISKY_OPTIONS.iter().any(|option| word.starts_with(option))
            || (reads_folders && is_recursive)
            || (word.contains('=') && words[0] == "make")
            || word.split(['=', ':', '@']).any(is_protected)
    };
    (!words[length..].iter().any(is_risky)).then_some(length)
}

pub(super) fn is_protected(path: &str) -> bool {
    // `/proc` shows the host's own environment.
    path.split('/').any(|name| name == "proc" || name == ".git")
        || Protection::of(&Path::new("/").join(path), Path::new("/")).is_any()
}
