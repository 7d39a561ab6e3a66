//! What "always" remembers, and which work that covers.
//!
//! A grant is text, as people are shown it: an executor's name, `shell: PREFIX` or `shell exactly: COMMAND`.
//! One that was given for a confined command starts with `sandboxed `, and covers no other.

mod prefix;
mod words;

use std::collections::BTreeSet;

use self::words::Part;
use crate::json::Json;
use crate::setup::executor::SHELL;
use crate::shell::{Input, quoted};

const CONFINED: &str = "sandboxed ";
/// A longer command could make the session's state large, and is unlikely to come again.
const LONGEST: usize = 4096;

/// The grants that would cover this work. `has_sandbox` is for `shell`.
pub fn for_work(executor: &str, input: &Json, has_sandbox: bool) -> Vec<String> {
    if executor != SHELL {
        return vec![executor.to_owned()];
    }
    let Some(command) = Command::read(input, has_sandbox) else { return Vec::new() };
    let scope = if command.is_confined { CONFINED } else { "" };
    let by_part = command.parts.iter().map(|ways| ways.first().cloned()).collect::<Option<BTreeSet<_>>>();
    let grants = by_part.filter(|grants| !grants.is_empty()).unwrap_or_else(|| [command.whole].into());
    grants.into_iter().map(|grant| format!("{scope}{grant}")).collect()
}

/// Whether `grants` let this work start with no question.
pub fn cover(grants: &BTreeSet<String>, executor: &str, input: &Json, has_sandbox: bool) -> bool {
    // Only 0.1 stored a grant for all of `shell`, and that grant does not cover leaving a sandbox.
    if grants.contains(executor) && !(has_sandbox && asks_to_leave(input)) {
        return true;
    }
    let command = (executor == SHELL && !grants.is_empty()).then(|| Command::read(input, has_sandbox));
    let Some(Command { is_confined, whole, parts }) = command.flatten() else { return false };
    let has = |grant: &String| {
        grants.contains(grant) || (is_confined && grants.contains(&format!("{CONFINED}{grant}")))
    };
    has(&whole) || (!parts.is_empty() && parts.iter().all(|ways| ways.iter().any(has)))
}

/// Whether a person who says `words` means `grant`. For a command, the command alone will do.
pub fn is_named(grant: &str, words: &str) -> bool {
    grant == words || grant.split_once(": ").is_some_and(|(_, command)| command == words)
}

pub(crate) fn asks_to_leave(input: &Json) -> bool {
    Input::read(input).is_ok_and(|input| input.outside)
}

struct Command {
    is_confined: bool,
    /// The grant for just this line.
    whole: String,
    /// For each part the grants that would cover it, the widest first. Empty if the line cannot be split.
    parts: Vec<Vec<String>>,
}

impl Command {
    fn read(input: &Json, has_sandbox: bool) -> Option<Self> {
        let input = Input::read(input).ok().filter(|input| input.command.len() <= LONGEST)?;
        let cwd = input.cwd.map(|cwd| cwd.to_string_lossy().into_owned()).filter(|cwd| cwd != ".");
        let cd = cwd.as_ref().map(|cwd| format!("cd {} && ", quoted(cwd))).unwrap_or_default();
        let exactly = |line: &str| format!("{SHELL} exactly: {cd}{line}");
        let parts =
            words::split(&input.command).filter(|_| !cwd.as_deref().is_some_and(prefix::is_protected));
        let parts = parts.unwrap_or_default();
        let moves = parts.iter().any(|part| matches!(&*part.words[0], "cd" | "pushd" | "popd"));
        let ways = |Part { words, is_piped }: &Part| {
            let line = |words: &[String]| Vec::from_iter(words.iter().map(|word| quoted(word))).join(" ");
            // A confined command needs no approval, so it could have made any file name a link to a secret.
            let may_follow_link = has_sandbox && input.outside && prefix::prints_file(words);
            let length = prefix::length(words).filter(|_| !may_follow_link);
            let by_prefix = length.map(|length| format!("{SHELL}: {}", line(&words[..length])));
            // Fed by a pipe or run elsewhere, the same words do something else. So do those after an assignment.
            let stands_alone = !is_piped && !moves && !words[0].contains('=');
            by_prefix.into_iter().chain(stands_alone.then(|| exactly(&line(words)))).collect()
        };
        Some(Self {
            is_confined: has_sandbox && !input.outside,
            whole: exactly(input.command.trim()),
            parts: parts.iter().map(ways).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn always(command: &str) -> BTreeSet<String> {
        for_work(SHELL, &json!({ "command": command }).into(), false).into_iter().collect()
    }

    fn covers(grants: &BTreeSet<String>, command: &str) -> bool {
        cover(grants, SHELL, &json!({ "command": command }).into(), false)
    }

    #[test]
    fn always_remembers_a_prefix_of_a_known_program_and_the_whole_of_any_other() {
        for (command, grants) in [
            ("git status -s", &["shell: git status"][..]),
            ("cargo test a 2>&1 | tail -n 5", &["shell: cargo test", "shell: tail"]),
            ("npm run build -- -v", &["shell: npm run build"]),
            ("uv run python -m pytest -x", &["shell: uv run python -m pytest"]),
            ("rm -rf 'a b' && ls", &["shell exactly: rm -rf 'a b'", "shell: ls"]),
            ("python -c 1", &["shell exactly: python -c 1"]),
            ("git -c a=b status", &["shell exactly: git -c 'a=b' status"]),
            ("echo ls | sh", &["shell exactly: echo ls | sh"]),
            ("cargo test *", &["shell exactly: cargo test *"]),
            ("A=1 ls", &["shell exactly: A=1 ls"]),
        ] {
            assert_eq!(Vec::from_iter(always(command)), grants);
            assert!(covers(&always(command), command), "{command}");
        }
    }

    #[test]
    fn a_filter_that_may_leave_the_sandbox_may_not_read_files_there() {
        let outside = |command: &str| Json::from(json!({ "command": command, "outside": true }));
        let grants = for_work(SHELL, &outside("npm i | tail -3 | grep a"), true).into_iter().collect();
        for command in ["npm i b | tail -n 5", "npm i | grep -iv 'some words'"] {
            assert!(cover(&grants, SHELL, &outside(command), true), "{command}");
        }
        for command in ["tail link", "tail 5", "grep a link", "grep -ea link", "tail -- -n", "grep -fx"] {
            assert!(!cover(&grants, SHELL, &outside(command), true), "{command}");
        }
        assert!(
            !covers(&always("git diff"), "git diff /a ../b") && covers(&always("git diff"), "git diff a..b")
        );
    }

    #[test]
    fn a_line_is_covered_only_if_each_part_is() {
        let grants = always("git diff; cat a; echo b; grep c d; cd e");
        let grants = &grants | &always("rm -r build; sh");
        for command in
            ["git  diff --stat \"a b\"", "cat x | grep -i y >/dev/null", "rm -r build && echo 'a;$b'"]
        {
            assert!(covers(&grants, command), "{command}");
        }
        #[rustfmt::skip]
        let uncovered = [
            "git push", "git difftool", "git diff; rm a", "git diff && rm a", "git diff & rm a", "git diff\nrm a",
            "echo $(rm a)", "echo \"`rm a`\"", "echo a > b", "echo a >/dev/nullx", "cat <(rm a)", "echo a\\\nb",
            "echo a &>b", "X=1 git diff", "git diff --output=a", "cat .env", "cat .e*", "cat ~/a", "cat '.e'nv",
            "cat /proc/1/environ", "grep -rn KEY .", "cd .ssh && cat config", "rm -r build /", "echo 'a", "",
            "cd / && rm -r build", "echo rm a | sh", "echo rm a |& sh", "echo rm a |\nsh", "echo a #'\nrm a #'",
        ];
        uncovered.iter().for_each(|command| assert!(!covers(&grants, command), "{command}"));
        for input in
            [json!({ "command": "rm -r build", "cwd": "/" }), json!({ "command": "cat a", "cwd": ".aws" })]
        {
            assert!(!cover(&grants, SHELL, &input.into(), false));
        }
    }

    #[test]
    fn a_grant_inside_the_sandbox_does_not_reach_outside_it() {
        let [inside, outside] = [false, true].map(|it| Json::from(json!({ "command": "ls", "outside": it })));
        let grants = |input| BTreeSet::from_iter(for_work(SHELL, input, true));
        assert!(cover(&grants(&outside), SHELL, &inside, true));
        assert!(cover(&grants(&inside), SHELL, &inside, true));
        assert!(!cover(&grants(&inside), SHELL, &outside, true));
        assert!(!cover(&grants(&inside), SHELL, &inside, false));
        assert!(!cover(&[SHELL.to_owned()].into(), SHELL, &outside, true));
    }
}
