//! The store: when it fails, when it is not ours, and where it lies.

use std::fs;
use std::process::{Command, Stdio};

use super::*;
use crate::support::{Running, spawn};

#[test]
fn d3_a_write_that_fails_is_not_acknowledged_and_ends_the_host() {
    const MESSAGES: usize = 60;
    let project = Project::puppet("");
    project.tell("s", json!([])).exits(0);
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = || (0..50_000).map(|_| random.alphanumeric()).collect::<String>();
    project.write(
        "in.jsonl",
        json_lines((0..MESSAGES).map(|_| json!({ "do": [{ "incr": "n" }], "noise": noise() }))),
    );

    // With its signal ignored, a write past the limit fails as one to a full disk does.
    let args = ["send", "s", "--file", "in.jsonl", "--id", "f"];
    let flatrun = project.command(&[&args[..], &["--json", "--no-wait"]].concat());
    let mut limited = Command::new("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 2048; exec \"$@\"", "sh"]);
    limited.arg(flatrun.get_program()).args(flatrun.get_args()).current_dir(project.path(""));
    limited.env_clear().envs(flatrun.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let ran = Running::start(limited, Stdio::null()).wait().exits(1);
    assert_says(&ran.stderr, &["cannot write to the store"]);

    let mut receipts = ran.lines();
    assert!(receipts.pop().unwrap()["error"].is_string());
    assert!((1..MESSAGES).contains(&receipts.len()));
    assert_eq!(
        column(&project.records("s", "message-admitted")[1..=receipts.len()], "/id"),
        column(&receipts, "/id")
    );
    project.run(&args).exits(0);
    assert_eq!(kv(&project, "s", "n"), MESSAGES);
}

#[test]
fn d4_a_store_that_is_newer_or_not_ours_is_refused_untouched() {
    for (file, text, words) in [
        ("format", "flatrun store 3\nabc\n", &["format 3", "newer"][..]),
        ("format", "A4, portrait", &["not a flatrun store"]),
        ("notes.txt", "mine", &["not a flatrun store"]),
    ] {
        let project = Project::puppet("");
        let store = project.path(".flatrun");
        fs::create_dir(&store).unwrap();
        fs::write(store.join(file), text).unwrap();
        assert_says(&project.tell("s", json!([])).exits(1).stderr, words);
        assert_eq!(fs::read_dir(&store).unwrap().count(), 1);
        assert_eq!(fs::read_to_string(store.join(file)).unwrap(), text);
    }
}

#[test]
fn a_long_session_keeps_its_open_work_and_its_old_answers() {
    let project = Project::puppet("");
    let first =
        || send(&project, "s", json!({ "do": [{ "incr": "n" }, { "reply": "first" }] }), &["--id", "m"]);
    let answer = first().exits(0).line();
    let mut waits = spawn("inbox", json!({ "topic": "go" }), json!([{ "reply-get": "n" }]));
    waits["spawn"]["background"] = true.into();
    project.tell("s", json!([waits])).exits(0);

    // Several checkpoints' worth of journal.
    project
        .write("in.jsonl", json_lines(vec![json!({ "do": [{ "incr": "n" }, { "reply-bytes": 2000 }] }); 60]));
    project.run(&["send", "s", "--file", "in.jsonl"]).exits(0);
    assert_eq!(first().exits(0).line(), answer);
    assert_eq!(reply(send(&project, "s", json!(null), &["--topic", "go"])), 61);
}

#[test]
fn a_store_too_deep_for_a_sockets_path_is_still_shared() {
    let deep = vec!["d".repeat(200); 4].join("/");
    let project =
        Project::new(&format!("store = '{deep}'\n[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/steps.wasm'"));
    assert_eq!(reply(send(&project, "s", json!({ "chain": 3 }), &[])), 3);
    let (_host, ready) = project.serve(&[]);
    assert_says(&ready["store"], &[&deep]);
    assert_eq!(send(&project, "s", json!({ "chain": 3 }), &[]).exits(0).line()["turn"], 2);
}

#[test]
fn commands_that_race_for_a_new_store_each_count_once() {
    let project = Project::puppet("");
    let body = json!({ "do": [spawn("timer", json!({ "ms": 20 }), json!([{ "incr": "n" }]))] }).to_string();
    let senders: Vec<_> = (0..8).map(|_| project.start(&["send", "s", "--data", &body])).collect();
    let mut turns: Vec<_> =
        senders.into_iter().map(|sender| sender.wait().exits(0).line()["turn"].as_u64().unwrap()).collect();
    turns.sort_unstable();
    assert_eq!(turns, Vec::from_iter(1..=8));
    assert_eq!(kv(&project, "s", "n"), 8);
}
