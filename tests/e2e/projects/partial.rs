//! Cases that match a part of a value.

use super::cases::{failure, passes, with_case};
use super::*;

/// A step that has the puppet reply, set keys, post and start work.
const STEP: &str = r#"
    [[step]]
    send.do = [
        { reply = { id = 7, note = "paid in full", by = { name = "Ada", age = 36 }, lines = [
            { n = 1, a = 1 },
            { n = 1, a = 2 },
        ] } },
        { kv-set = { key = "total", value = 5 } },
        { kv-set = { key = "odd", value = { "$has" = 1 } } },
        { post = { session = "other", topic = "chat", body.do = [] } },
        { append.user.text = "some words" },
        { spawn = { join = "all", background = true, work = [
            { executor = "shell", input = { command = "ls -l", cwd = "a" } },
        ] } },
    ]
"#;

fn puppet() -> Project {
    Project::puppet("[shell]\napproval = 'allow'")
}

#[test]
fn every_value_can_be_matched_in_part() {
    let expectations = [
        "reply.'$has' = { id = 7.0, by.name = 'Ada', note.'$has' = 'paid', error.'$exists' = false }",
        "reply.'$has'.lines = [{ a = 1 }, { a = 2 }]",
        // The first pattern fits both items, and has to leave the first to the second pattern.
        "reply.'$has'.lines.'$has' = [{ n = 1 }, { a = 1 }]",
        "reply = { id.'$exists' = true, note = 'paid in full', by.'$has'.age = 36, lines.'$has' = [] }",
        "kv.'$has'.total = 5",
        r#"kv = { total = 5, odd.'$json' = '{"$has": 1}' }"#,
        "work.'$has' = ['shell']",
        "work = [{ executor = 'shell', input.'$has'.command.'$has' = 'ls' }]",
        "posts.'$has' = [{ session = 'other' }]",
        "cells.'$has' = [{ user.text.'$has' = 'words' }]",
        "card.'$exists' = false",
    ];
    let project = passes(puppet(), STEP);
    for (number, expectation) in expectations.iter().enumerate() {
        project.write(&format!("cases/{number}.toml"), format!("{STEP}expect.{expectation}"));
    }
    assert_eq!(project.run(&["test"]).exits(0).lines().len(), expectations.len() + 1);
}

#[test]
fn a_difference_has_its_path_and_nothing_that_was_left_open() {
    for (expectation, what, expected, got) in [
        ("reply.'$has' = { id = 7, by.name = 'Bob' }", "reply.by.name", json!("Bob"), json!("Ada")),
        ("reply.'$has'.note = 'paid'", "reply.note", json!("paid"), json!("paid in full")),
        ("reply.'$has'.note.'$has' = 'due'", "reply.note", json!({ "$has": "due" }), json!("paid in full")),
        ("reply.'$has'.id.'$has' = '7'", "reply.id", json!({ "$has": "7" }), json!(7)),
        (
            "reply.'$has'.by.'$has'.gone = 1",
            "reply.by",
            json!({ "gone": 1 }),
            json!({ "name": "…", "age": "…" }),
        ),
        ("reply.'$has'.id.'$exists' = false", "reply", json!({}), json!({ "id": 7 })),
        ("reply.'$has'.lines = [{ a = 1 }, { a = 3 }]", "reply.lines[1].a", json!(3), json!(2)),
        (
            "reply.'$has'.lines = [{ a = 1 }]",
            "reply.lines",
            json!([{ "a": 1 }]),
            json!([{ "a": 1 }, { "n": 1, "a": 2 }]),
        ),
        (
            "reply.'$has'.lines.'$has' = [{ a = 2 }, { a = 2 }]",
            "reply.lines, some item",
            json!([{ "a": 2 }]),
            json!([{ "a": 1 }, { "a": 2 }]),
        ),
        ("kv.odd.'$exists' = true", "kv", json!({}), json!({ "total": 5 })),
        (
            "work.'$has' = ['http']",
            "work, some item",
            json!([{ "executor": "http" }]),
            json!([{ "executor": "shell" }]),
        ),
        ("card.'$exists' = true", "card", json!({ "$exists": true }), Value::Null),
    ] {
        let failure = failure(puppet(), &format!("{STEP}expect.{expectation}"));
        assert_eq!(failure["differences"], json!([{ "what": what, "expected": expected, "got": got }]));
    }
}

#[test]
fn a_table_is_matched_whole_unless_it_says_otherwise() {
    let failure = failure(puppet(), &format!("{STEP}expect.kv.total = 5"));
    assert_eq!(failure["differences"][0]["got"], json!({ "total": 5, "odd": { "$has": 1 } }));
}

#[test]
fn the_report_shows_only_what_differs() {
    let project = with_case(puppet(), format!("{STEP}expect.reply.'$has' = {{ id = 7, by.age = 37 }}"));
    let report = "FAILED  cases/a.toml:2, step 1\n  reply.by.age (- expected, + got):\n    - 37\n    + 36\n\
                  0 passed, 1 failed\n";
    assert_eq!(finish(project.command(&["test"])).exits(1).stdout, report);
}

#[test]
fn a_wrong_pattern_is_named() {
    for (expectation, said) in [
        ("reply.'$has' = 5", "must be a table, a list or a string"),
        ("reply = { '$has' = {}, id = 7 }", "must be the only key"),
        ("reply.'$exists' = 'yes'", "true or false"),
        ("work.'$has'.executor = 'shell'", "`step.expect.work` must be"),
    ] {
        let project = with_case(puppet(), format!("{STEP}expect.{expectation}"));
        assert_says(&project.run(&["test"]).exits(2).stderr, &[said]);
    }
}
