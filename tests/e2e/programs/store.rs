//! The store: when it fails, when it is not ours, and where it lies.

use std::fs;
use std::process::Stdio;

use super::*;

#[test]
fn d3_a_write_that_fails_is_not_acknowledged_and_ends_the_host() {
    const MESSAGES: usize = 60;
    let project = Project::puppet("");
    project.tell("s", json!([])).exits(0);
    let message = |n| json!({ "do": [{ "incr": "n" }], "noise": noise(n as u64, 50_000) });
    project.write("in.jsonl", json_lines((0..MESSAGES).map(message)));

    // With its signal ignored, a write past the limit fails as one to a full disk does.
    let args = ["send", "s", "--file", "in.jsonl", "--id", "f"];
    let limit = ["sh", "-c", "trap '' XFSZ; ulimit -f 2048; exec \"$@\"", "sh"];
    let limited = project.command_under(&limit, &[&args[..], &["--json", "--no-wait"]].concat());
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
    let waits = in_background(spawn("inbox", json!({ "topic": "go" }), json!([{ "reply-get": "n" }])));
    project.tell("s", json!([waits])).exits(0);

    // Several checkpoints' worth of journal.
    let message = json!({ "do": [{ "incr": "n" }, { "reply-bytes": 2000 }] });
    project.send_lines("s", json_lines(vec![message; 60])).exits(0);
    assert_eq!(first().exits(0).line(), answer);
    assert_eq!(send(&project, "s", json!(null), &["--topic", "go"]).reply(), 61);
}

#[test]
fn a_store_too_deep_for_a_sockets_path_is_still_shared() {
    let deep = vec!["d".repeat(200); 4].join("/");
    let project =
        Project::new(&format!("store = '{deep}'\n[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/steps.wasm'"));
    assert_eq!(send(&project, "s", json!({ "chain": 3 }), &[]).reply(), 3);
    let (_host, ready) = project.serve(&[]);
    assert_says(&ready["store"], &[&deep]);
    assert_eq!(send(&project, "s", json!({ "chain": 3 }), &[]).exits(0).line()["turn"], 2);
}

#[test]
fn commands_that_race_for_a_new_store_each_count_once() {
    let project = Project::puppet("");
    let body = json!({ "do": [spawn_timer(20, json!([{ "incr": "n" }]))] }).to_string();
    let senders: Vec<_> = (0..8).map(|_| project.start(&["send", "s", "--data", &body])).collect();
    let mut turns: Vec<_> =
        senders.into_iter().map(|sender| sender.wait().exits(0).line()["turn"].as_u64().unwrap()).collect();
    turns.sort_unstable();
    assert_eq!(turns, Vec::from_iter(1..=8));
    assert_eq!(kv(&project, "s", "n"), 8);
}
