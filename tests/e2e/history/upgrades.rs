//! A store in which 0.1 recorded failures. `scripts/make-failure-fixtures` says what is in it.

use std::fs;

use super::*;
use crate::proof::fixtures::{fixture, unpack};

/// With no store. `first_lines` go at the top of its config.
pub fn files(first_lines: &str) -> Project {
    let config = fs::read_to_string(fixture("0.1-failures/flatrun.toml")).unwrap();
    let project = Project::new(&(first_lines.to_owned() + &config));
    fs::copy(fixture("0.1/order.wasm"), project.path("order.wasm")).unwrap();
    project
}

#[track_caller]
pub fn assert_upgraded(project: &Project) {
    let failed = project.run(&["sessions", "--failed"]).exits(0).lines();
    let brief = |it: &Value| {
        json!([it["session"], it["failed"]["kind"], it["failed"]["count"], it["last_turn"]["status"]])
    };
    assert_eq!(
        Value::from_iter(failed.iter().map(brief)),
        json!([
            ["twice", "aborted", 2, "done"],
            ["rejected", "rejected", 1, null],
            ["aborted", "aborted", 1, "aborted"]
        ])
    );
    let found = project.run(&["verify"]).exits(0).line();
    assert_eq!((&found["sessions"], &found["damage"]), (&json!(303), &json!([])));
}

pub fn assert_goes_on(project: &Project) {
    assert_eq!(project.run(&["replay"]).exits(0).line()["changed"], 0);
    let water = r#"{"item": "water", "price": 0}"#;
    let again = project.run(&["send", "paid-299", "--topic", "order", "--id", "first", "--data", water]);
    assert_eq!(again.exits(0).line()["turn"], 1);

    let config = project.read("flatrun.toml");
    project.configure(&config.replace(r#""payment""#, r#""payment", "gift""#));
    assert_eq!(project.run(&["retry", "rejected"]).reply()["status"], "paid");

    // The old code is out of force, and stays only because the upgrade has noted who ran it.
    project.configure(&config.replace("order.wasm", "$GUESTS/puppet.wasm"));
    project.run(&["delete", "paid-000"]).exits(0);
    project.run(&["delete", "paid-001"]).exits(0);
    assert_sound(project);
}

#[test]
fn an_upgrade_that_is_killed_at_any_commit_is_finished_by_the_next_host() {
    let mut unfinished = 0;
    for commits in 1.. {
        let project = files("");
        unpack("0.1-failures/store.tar.gz", &project);
        let marker = || project.read(".flatrun/format");
        let upgraded = marker().replace("store 1", "store 2");
        let ran = project.start_to_die_after(commits, &["sessions"]).wait();
        unfinished += usize::from(marker().contains("upgraded through \"paid-"));
        assert_upgraded(&project);
        assert_eq!(marker(), upgraded);
        if ran.code.is_some() {
            assert_goes_on(&project);
            break;
        }
    }
    assert_ne!(unfinished, 0);
}

#[test]
fn a_damaged_session_does_not_hold_up_an_upgrade() {
    let project = files("");
    unpack("0.1-failures/store.tar.gz", &project);
    tamper(&project, "journal", |journal| {
        let key = journal.prefix(b"jpaid-007\0").next().unwrap().key().unwrap();
        journal.insert(key, "not a record\n").unwrap();
    });
    assert_says(&project.run(&["status", "twice"]).exits(0).stderr, &["`paid-007` is left as it is"]);
    let damage = project.run(&["verify"]).exits(1).line()["damage"].take();
    assert_eq!((damage.as_array().unwrap().len(), &damage[0]["session"]), (1, &json!("paid-007")));
}
