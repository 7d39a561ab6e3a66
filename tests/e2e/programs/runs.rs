//! What one run may do and see, and what stops it.

use super::*;

#[test]
fn r2_nothing_in_guest_memory_reaches_the_next_run() {
    let (project, _host) = Project::puppet("").served();
    assert_eq!(project.tell("a", json!(["reply-static", "reply-static"])).reply(), 2);
    assert_eq!(
        project.tell("a", json!(["reply-static", spawn("echo", json!(0), json!(["reply-static"]))])).reply(),
        1
    );
    assert_eq!(project.tell("b", json!(["reply-static"])).reply(), 1);
}

#[test]
fn r6_a_guest_that_misbehaves_aborts_alone_and_nothing_of_it_is_applied() {
    let (project, _host) = Project::puppet("").served();
    for (fault, words) in [
        (json!({ "panic": "out of tea" }), &["out of tea"][..]),
        (json!({ "hoard": 300 }), &["memory_mb = 256"]),
        (json!({ "reply-bytes": 9 << 20 }), &["limit"]),
        (json!({ "reply-bytes": 65 << 20 }), &["64 MiB"]),
        (json!({ "reply-raw": "{" }), &["not valid JSON"]),
    ] {
        let answer = project.tell("s", json!([{ "incr": "n" }, fault])).exits(1).line();
        assert_eq!(answer["status"], "aborted");
        assert_says(&answer["reason"], words);
    }
    assert_eq!(project.tell("s", json!([{ "reply-get": "n" }])).reply(), Value::Null);
}

#[test]
fn r6_a_guest_that_loops_holds_up_no_other_session() {
    let (project, _host) = Project::puppet("fuel = 1_000_000_000_000_000").served();
    for session in ["a", "b", "c", "d"] {
        send(&project, session, json!({ "do": ["spin"] }), &["--no-wait"]).exits(0);
    }
    assert_eq!(project.tell("other", json!([{ "reply": 1 }])).reply(), 1);
    assert_eq!(project.status("a")["state"], "running");
}

#[test]
fn r7_a_run_reads_stored_and_staged_kv_as_one() {
    let project = Project::puppet("");
    let set = |key: &str, value: u64| json!({ "kv-set": { "key": key, "value": value } });
    let stored: Vec<_> =
        (0..250).map(|n| set(&format!("k/{n:03}"), n)).chain([set("k", 0), set("l", 0)]).collect();
    project.tell("s", stored.into()).exits(0);

    // An empty batch joins at once, so its run can come before the commit.
    let at_once =
        |then| json!({ "spawn": { "work": [], "join": "all", "after": { "label": "x", "captured": then } } });
    let mut steps: Vec<_> = (0..120).map(|n| json!({ "kv-delete": format!("k/{n:03}") })).collect();
    steps.extend([set("k/200", 7), set("k/250", 250), at_once(json!([{ "reply-scan": "k/" }]))]);
    let entry = |n| json!({ "key": format!("k/{n:03}"), "value": if n == 200 { 7 } else { n } });
    let expected: Value = (120..=250).map(entry).collect();
    assert_eq!(project.tell("s", steps.into()).reply(), expected);
    assert_eq!(project.tell("s", json!([{ "reply-scan": "k/" }])).reply(), expected);
    assert_eq!(project.tell("s", json!([set("l", 9), at_once(json!([{ "reply-get": "l" }]))])).reply(), 9);
    assert_eq!(project.tell("another", json!([{ "reply-scan": "" }])).reply(), json!([]));
}

#[test]
fn r7_only_a_program_with_the_grant_reads_the_transcript() {
    let project = Project::puppet(
        "topics = ['chat']\n[[mapper]]\nname = 'q'\ncomponent = '$GUESTS/puppet.wasm'\ntopics = ['q']",
    );
    let cell = json!({ "user": { "text": "private" } });
    project.tell("s", json!([{ "append": cell }])).exits(0);
    assert_eq!(project.tell("s", json!(["reply-cells"])).reply(), json!([cell]));
    assert_eq!(send(&project, "s", json!({ "do": ["reply-cells"] }), &["--topic", "q"]).reply(), json!([]));
}

#[test]
fn c1_spent_fuel_pauses_the_session_until_a_person_resumes_it() {
    let project = Project::puppet("fuel = 1_000_000");
    let steps = json!([{ "incr": "n" }, { "burn": 2_000_000 }, { "reply": "through" }]);
    let paused = project.tell("s", steps).exits(3).line();
    assert_eq!((&paused["status"], &paused["condition"]), (&json!("paused"), &json!("need-fuel-pause")));

    let _host = project.serve(&[]);
    assert_eq!(project.tell("s", json!([{ "incr": "n" }])).exits(3).line()["status"], "paused");
    assert_eq!((project.records("s", "run").len(), kv(&project, "s", "n")), (1, Value::Null));

    assert_eq!(project.run(&["resume", "s"]).exits(3).line()["status"], "paused");
    assert_eq!(project.run(&["resume", "s", "--fuel", "1000000000"]).reply(), "through");
    project.await_record("s", "turn-ended", 2);
    assert_eq!(kv(&project, "s", "n"), 2);
}
