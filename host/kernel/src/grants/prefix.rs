//! How much of a simple command "always" remembers.
//!
//! Only programs that are known get a prefix. The arguments of any other could make it do anything, as
//! those of `sh`, `python`, `rm` and `curl` do.

use std::path::Path;

use crate::protected::Protection;

#[rustfmt::skip]
const BY_NAME: &[&str] = &[
    "basename", "cat", "cd", "cut", "date", "df", "dirname", "du", "echo", "false", "grep", "head",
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
    "--script-shell", "--node-options", "--basetemp", "--toolexec", "-vettool", "--vettool",
];
/// These print from the files that they are given.
const READERS: &[&str] = &["cat", "cut", "date", "grep", "head", "nl", "tail", "wc"];

/// How many of the command's first words a grant should remember. `None` if no prefix is safe.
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
    // Given a path outside its repository, git compares any two folders.
    let is_git_diff = (word(0), word(1)) == ("git", "diff");
    let is_risky = |word: &String| {
        let is_recursive = match word.strip_prefix("--") {
            Some(long) => long.starts_with(['r', 'd']),
            None => word.starts_with('-') && word.contains(['r', 'R', 'd']),
        };
        RISKY_OPTIONS.iter().any(|option| word.starts_with(option))
            || (words[0] == "grep" && is_recursive)
            || (is_git_diff && (word.starts_with('/') || word.split('/').any(|name| name == "..")))
            || (word.contains('=') && words[0] == "make")
            || word.split(['=', ':', '@']).any(is_protected)
    };
    (!words[length..].iter().any(is_risky)).then_some(length)
}

/// Whether it may print from a file, and not only from its input.
pub(super) fn prints_file(words: &[String]) -> bool {
    let is_plain = |word: &String| {
        let flags = word.strip_prefix('-').filter(|_| words[0] != "grep" || !word.contains(['f', 'e']));
        flags.is_some_and(|flags| !flags.is_empty() && flags.chars().all(|each| each.is_ascii_alphanumeric()))
    };
    // The number in `-n 5` names no file, and nor does a pattern.
    let is_count = |at: usize| matches!((&*words[0], &*words[at - 1]), ("head" | "tail", "-n" | "-c"));
    let mut others =
        (1..words.len()).filter(|&at| !is_plain(&words[at]) && !is_count(at)).map(|at| &words[at]);
    match &*words[0] {
        "grep" => others.next().is_some_and(|pattern| pattern.starts_with('-')) || others.next().is_some(),
        program => READERS.contains(&program) && others.next().is_some(),
    }
}

pub(super) fn is_protected(path: &str) -> bool {
    // `/proc` shows the host's own environment.
    path.split('/').any(|name| name == "proc" || name == ".git")
        || Protection::of(&Path::new("/").join(path), Path::new("/")).is_any()
}
