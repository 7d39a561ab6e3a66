//! The manual's steps for a restore, read from the manual.

use std::path::Path;
use std::process::Stdio;

use super::*;

const MANUAL: &str = include_str!("../../../docs/operations.md");

/// What is run as the service's user, between its stop and its start.
fn steps() -> &'static str {
    let (_, rest) =
        MANUAL.split_once("systemctl stop flatrun\nrunuser -u flatrun -- sh -e <<'END'\n").unwrap();
    rest.split_once("END\nsystemctl start flatrun\n").unwrap().0
}

fn shell(project: &Project, script: &str) -> Running {
    let folder = Path::new(env!("CARGO_BIN_EXE_flatrun")).parent().unwrap().display();
    let script = format!("PATH='{folder}':$PATH\n{script}");
    Running::start(project.command_under(&["sh", "-ec", &script], &[]), Stdio::null())
}

/// The backup has `n` at 5, and the store that it replaces has it at 100.
fn check_restore(back_up: &str, restore: &str) {
    let project = Project::puppet("");
    let set = |value| project.tell("s", json!([{ "kv-set": { "key": "n", "value": value } }])).exits(0);
    // It replies with the count before its own.
    let count =
        || project.tell("s", json!([{ "incr": "n" }, { "reply-get": "n" }])).reply().as_u64().unwrap();
    set(5);
    shell(&project, back_up).wait().exits(0);
    set(100);

    let mut counts = Vec::new();
    std::thread::scope(|scope| {
        let restoring = scope.spawn(|| shell(&project, restore).wait().exits(0));
        while !restoring.is_finished() {
            counts.push(count());
        }
    });
    let _host = project.serve(&[]);
    counts.push(count());
    let (before, after) = counts.split_at(counts.partition_point(|&count| count >= 100));
    assert!(before.iter().copied().eq((100..).take(before.len())), "{counts:?}");
    assert!(!after.is_empty() && after.iter().copied().eq((5..).take(after.len())), "{counts:?}");
    assert_sound(&project);
}

#[test]
fn a_client_that_sends_during_a_restore_never_starts_from_nothing() {
    check_restore("flatrun export --output backup.jsonl", steps());

    let line = |start: &str| MANUAL.lines().find(|line| line.starts_with(start)).unwrap();
    let from_a_copy =
        steps().replace(line("flatrun --config restore.toml import"), line("mkdir .flatrun.new &&"));
    check_restore(line("flock .flatrun/lock tar --create"), &from_a_copy);
}
