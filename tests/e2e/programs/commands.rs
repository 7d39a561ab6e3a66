//! The everyday commands: what they print, and how they exit.

use super::*;

#[test]
fn init_writes_a_config_that_works_and_overwrites_nothing() {
    let project = Project::empty();
    project.run(&["sessions"]).exits(2);
    project.run(&["init"]).exits(0);
    assert_says(&project.run(&["send", "s", "hello"]).reply(), &["you said: hello"]);
    project.write("flatrun.toml", "# mine");
    assert_says(&project.run(&["init"]).exits(1).stderr, &["exists already"]);
    assert_eq!(project.read("flatrun.toml"), "# mine");
}

#[test]
fn reads_say_the_same_whoever_holds_the_store() {
    let project = Project::puppet("");
    project.tell("a", json!([{ "incr": "n" }])).exits(0);
    project.tell("b", json!([spawn("inbox", json!({ "topic": "go" }), json!([]))])).exits(3);
    send(&project, "b", json!(null), &["--id", "later", "--no-wait"]).exits(0);
    let read = || {
        [&["sessions"][..], &["status", "b"], &["log", "a"], &["kv", "a"]]
            .map(|args| project.run(args).exits(0).lines())
    };
    let alone = read();
    let [sessions, status, log, entries] = &alone;
    assert_eq!(column(sessions, "/state"), json!(["idle", "waiting"]));
    assert_eq!(status[0]["open_work"][0]["executor"], "inbox");
    assert_eq!(status[0]["pending"][0]["id"], "later");
    assert_eq!(log.last().unwrap()["kind"], "turn-ended");
    assert_eq!(entries[..], [json!({ "program": "p", "key": "n", "value": 1 })]);

    let _host = project.serve(&[]);
    assert_eq!(read(), alone);
    let table = project.run_plain(&["sessions"]).exits(0);
    assert_says(&table.stdout, &["SESSION", "waiting"]);
}

#[test]
fn the_exit_code_says_how_it_went() {
    let project = Project::puppet("topics = ['chat']");
    project.tell("s", json!([])).exits(0);
    for (args, code) in [
        (&["send", "s", "hi", "--topic", "nobodys"][..], 1),
        (&["status", "unknown"], 1),
        (&["log", "unknown"], 1),
        (&["kv", "s", "unknown"], 1),
        (&["resume", "s"], 1),
        (&["settle", "s", "confirm"], 1),
        (&["send", "s"], 2),
        (&["send", "s", "--data", "{"], 2),
        (&["send", "s", "--file", "missing.jsonl"], 2),
        (&["send", "", "hi"], 2),
    ] {
        project.run(args).exits(code);
    }
    let lines = json_lines([json!({ "do": [{ "abort": "no" }] }), json!({ "do": [] })]);
    let answers = project.send_lines("s", lines).exits(1).lines();
    assert_eq!(column(&answers, "/status"), json!(["aborted", "done"]));
}

#[test]
fn an_id_is_taken_once_and_answered_the_same() {
    let project = Project::puppet("");
    let body = json!({ "do": [{ "incr": "n" }, spawn("echo", json!(0), json!([{ "reply-get": "n" }]))] });
    let receipt = |duplicate| json!({ "session": "s", "id": "m", "duplicate": duplicate });
    for duplicate in [false, true] {
        assert_eq!(
            send(&project, "s", body.clone(), &["--id", "m", "--no-wait"]).exits(0).line(),
            receipt(duplicate)
        );
    }
    assert_eq!(send(&project, "s", body.clone(), &[]).reply(), 2);
    let again = send(&project, "s", body, &["--id", "m"]).exits(0).line();
    assert_eq!(again, json!({ "session": "s", "turn": 1, "status": "done", "reply": 1 }));
}

#[test]
fn an_odd_id_names_its_own_session() {
    let (project, _host) = Project::puppet("").served();
    let longest = "x".repeat(256);
    let mut ids =
        ["a/b", "a%2Fb", "../up", "/", " a b ", "100%", "%2e%2e", "a?b=c&d#e", "a\\b+c", "żółć 茶", &longest];
    for id in ids {
        let body = json!({ "do": [{ "kv-set": { "key": id, "value": id } }] });
        assert_eq!(send(&project, id, body, &["--id", id]).exits(0).line()["session"], id);
        assert_eq!(kv(&project, id, id), id);
    }
    ids.sort_unstable();
    assert_eq!(column(&project.run(&["sessions"]).lines(), "/session"), json!(ids));
    assert_says(&project.tell(&format!("{longest}x"), json!([])).exits(2).stderr, &["limit of 256"]);
}

#[test]
fn messages_can_come_from_stdin() {
    let project = Project::of("steps", "");
    let lines = json_lines([json!({ "chain": 3 }), json!({ "fanout": 4 })]);
    let ran = project.start_with_input(&["send", "s", "--file", "-", "--json"], lines).wait().exits(0);
    assert_eq!(column(&ran.lines(), "/reply"), json!([3, 6]));
}

#[test]
fn check_says_what_a_program_is_and_needs_no_config() {
    let checked = Project::empty().run(&["check", guest("steps").to_str().unwrap()]).exits(0).line();
    assert_eq!(checked["sha256"], digest_of("steps"));
    assert_says(&checked["world"], &["flatrun:program"]);
}
