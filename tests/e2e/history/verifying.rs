//! `verify`, on stores that are sound and on stores that are not.

use super::*;

fn damage(project: &Project) -> Value {
    let found = project.run(&["verify"]).exits(1).line();
    found["damage"].as_array().unwrap().iter().map(|it| json!([it["session"], it["table"]])).collect()
}

#[test]
fn each_damaged_table_is_named_and_an_export_mends_them() {
    let project = Project::puppet("");
    project.write("note.txt", "attached");
    let cell = json!({ "append": { "user": { "text": "said" } } });
    let timer = in_background(spawn_timer(HOUR, json!([])));
    let body = json!({ "do": [{ "incr": "n" }, cell, timer, { "reply-bytes": 40_000 }] }).to_string();
    project.run(&["send", "s", "--data", &body, "--attach", "note.txt"]).exits(0);
    project.tell("sound", json!([{ "incr": "n" }])).exits(0);
    assert_says(&project.run_plain(&["verify"]).exits(0).stdout, &["2 sessions with", "every table matches"]);

    tamper(&project, "tables", |tables| {
        let first = |prefix: &[u8]| tables.prefix(prefix).next().unwrap().into_inner().unwrap();
        let edit = |prefix, from, to| {
            let (key, row) = first(prefix);
            tables.insert(key, str::from_utf8(&row).unwrap().replace(from, to)).unwrap();
        };
        edit(b"hs\0", r#""turn":1"#, r#""turn":7"#);
        edit(b"ss\0", r#""turns":1"#, r#""turns":7"#);
        edit(b"cs\0", "said", "sang");
        tables.insert(b"ks\0p\0stray", "1").unwrap();
        [&b"d"[..], b"es\0", b"as\0", b"ps\0"]
            .into_iter()
            .for_each(|row| tables.remove(first(row).0).unwrap());
    });
    let tables = ["head", "due", "checkpoint", "kv", "cells", "ended", "attached", "components"];
    assert_eq!(damage(&project), json!(tables.map(|table| ["s", table])));
    assert_says(
        &project.run_plain(&["verify", "s"]).exits(1).stdout,
        &["the key `stray` of `p` is not in the journal"],
    );
    project.run(&["verify", "sound"]).exits(0);

    for args in [&["export", "s", "-o", "s.jsonl"][..], &["delete", "s"], &["import", "s.jsonl"]] {
        project.run(args).exits(0);
    }
    assert_sound(&project);
}

#[test]
fn the_indexes_of_failures_and_blobs_are_checked() {
    let project = Project::puppet("");
    project.tell("aborted", json!([{ "abort": "no" }])).exits(1);
    project.tell("held", json!([spawn("echo", json!(1), json!([{ "fault": "a bug" }]))])).exits(3);
    project.tell("sound", json!([])).exits(0);
    tamper(&project, "tables", |tables| {
        for prefix in [b"f", b"w", b"u"] {
            tables.remove(tables.prefix(prefix).next().unwrap().key().unwrap()).unwrap();
        }
        tables.insert(b"f\0\0\0\0\0\0\0\x01sound", "").unwrap();
        tables.insert(b"wsound\0", "").unwrap();
    });
    assert_eq!(
        damage(&project),
        json!([
            ["sound", "failed"],
            ["sound", "held"],
            ["aborted", "failed"],
            ["aborted", "blob-users"],
            ["held", "held"]
        ])
    );
    assert_eq!(project.run(&["sessions", "--failed"]).exits(0).line()["session"], "held");
}

#[test]
fn a_broken_journal_or_blob_is_reported_and_its_session_can_be_deleted() {
    let project = Project::puppet("");
    project.write("note.txt", "attached");
    project.run(&["send", "blob", "hello", "--attach", "note.txt"]).exits(0);
    (0..3).for_each(|_| drop(project.tell("gap", json!([])).exits(0)));
    project.tell("junk", json!([])).exits(0);
    tamper(&project, "journal", |journal| {
        let key = |prefix: &[u8], at| journal.prefix(prefix).nth(at).unwrap().key().unwrap();
        journal.remove(key(b"jgap\0", 1)).unwrap();
        journal.insert(key(b"jjunk\0", 0), "not a record\n").unwrap();
        journal.insert(format!("b{}\0", sha256("attached")), "replaced").unwrap();
    });
    assert_eq!(damage(&project), json!([["blob", "blobs"], ["gap", "journal"], ["junk", "journal"]]));
    assert_says(&project.run(&["export", "gap", "-o", "gap.jsonl"]).exits(1).stderr, &["damaged", "`gap`"]);
    assert!(!project.path("gap.jsonl").exists());
    for session in ["blob", "gap", "junk"] {
        project.run(&["delete", session]).exits(0);
    }
    assert_sound(&project);
}

#[test]
fn a_journal_that_has_lost_its_head_is_reported_and_can_be_deleted() {
    let project = Project::puppet("");
    for session in ["a", "lost", "z"] {
        project.tell(session, json!([{ "incr": "n" }])).exits(0);
    }
    tamper(&project, "tables", |tables| tables.remove(b"hlost\0").unwrap());
    assert_eq!(damage(&project), json!([["lost", "head"]]));
    project.run(&["delete", "lost"]).exits(0);
    assert_sound(&project);
    assert_eq!(project.tell("lost", json!([{ "reply-get": "n" }])).reply(), Value::Null);
}

#[test]
fn a_session_that_is_being_written_is_found_sound() {
    let (project, _host) = Project::puppet("").served();
    let tick = json!({ "do": [{ "incr": "n" }, { "again": { "executor": "timer", "input": { "ms": 5 } } }] });
    project.run(&["send", "s", "--data", &tick.to_string(), "--no-wait"]).exits(0);
    let mut records = std::collections::BTreeSet::new();
    wait_until("five checks at different records", || {
        records.insert(project.run(&["verify"]).exits(0).line()["records"].as_u64());
        records.len() == 5
    });
    project.run(&["replay"]).exits(0);
}
