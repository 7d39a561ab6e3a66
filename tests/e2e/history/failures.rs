//! Finding failures, and retrying them all. Each `check_` takes a project whose config ends with the puppet's table.

use super::*;

const BROKEN: &str = "topics = ['chat']\nsettings.broken = true\n";

/// Breaks the program, and gives the config that mends it.
fn break_it(project: &Project) -> String {
    let sound = project.read("flatrun.toml");
    project.configure(&format!("{sound}{BROKEN}"));
    sound
}

fn bug() -> Value {
    json!([{ "fault-if-broken": "a bug" }, { "incr": "n" }])
}

fn failed(project: &Project, flags: &[&str]) -> Value {
    let listed = project.run(&[&["sessions", "--failed"], flags].concat()).exits(0).lines();
    listed.iter().map(|it| json!([it["session"], it["failed"]["kind"], it["failed"]["count"]])).collect()
}

/// How each session stands, in order of id.
#[track_caller]
fn retry_all(project: &Project, flags: &[&str], code: i32) -> Value {
    let mut lines = project.run(&[&["retry", "--all"], flags].concat()).exits(code).lines();
    lines.sort_by_key(|line| line["session"].to_string());
    lines.iter().map(|line| json!([line["session"], line["status"]])).collect()
}

pub fn check_failures_are_listed_and_mended(project: &Project) {
    let sound = break_it(project);
    project.tell("twice", bug()).exits(1);
    project.tell("twice", bug()).exits(1);
    project.tell("twice", json!([])).exits(0);
    project.tell("healthy", json!([])).exits(0);
    let counts = json!({ "do": [{ "incr": "n" }] }).to_string();
    project.run(&["send", "rejected", "--topic", "other", "--data", &counts]).exits(1);
    let body = json!({ "do": [spawn("echo", json!(1), bug())] }).to_string();
    let way_on =
        ["need-fix", "a bug", "Deploy a fix", "flatrun retry held", "flatrun settle held abort-turn"];
    assert_says(&project.run_plain(&["send", "held", "--data", &body]).exits(3).stderr, &way_on);

    let all = json!([["held", "need-fix", 1], ["rejected", "rejected", 1], ["twice", "aborted", 2]]);
    assert_eq!(failed(project, &["--since", "1h"]), all);
    assert_says(&project.run_plain(&["status", "held"]).exits(0).stdout, &way_on);
    let status = project.run_plain(&["status", "twice"]).exits(0).stdout;
    assert_says(&status, &["last turn done", "failed: aborted", "a bug", "flatrun retry twice --all"]);
    let table = project.run_plain(&["sessions"]).exits(0).stdout;
    let row = |id: &str| table.lines().find(|row| row.starts_with(id)).unwrap();
    assert!(row("healthy").ends_with("done"), "{table}");
    assert_says(&row("twice"), &["idle", "aborted: ", "a bug"]);
    assert_says(&row("held"), &["blocked", "need-fix: "]);
    let failed_table = project.run_plain(&["sessions", "--failed"]).exits(0).stdout;
    assert_says(&failed_table, &["REASON", "no mapper takes"]);

    let each = |status| json!([["held", status], ["rejected", status], ["twice", status]]);
    assert_eq!(retry_all(project, &[], 1), each("failed"));
    assert_eq!(project.run(&["retry", "held"]).exits(3).line()["condition"], "need-fix");
    assert_eq!(project.status("twice")["failed"]["count"], 2);
    assert_sound(project);

    project.configure(&sound);
    assert_eq!(retry_all(project, &["--since", "1h"], 0), each("mended"));
    assert_eq!(["held", "rejected", "twice"].map(|id| kv(project, id, "n")), [1, 1, 2].map(|n| json!([n])));
    assert_eq!((failed(project, &[]), retry_all(project, &[], 0)), (json!([]), json!([])));
    assert_sound(project);
}

#[test]
fn failures_are_listed_and_mended() {
    check_failures_are_listed_and_mended(&Project::puppet(""));
}

#[test]
fn a_retry_that_mends_only_a_part_is_no_success() {
    let project = Project::puppet("");
    let sound = break_it(&project);
    (0..3).for_each(|_| drop(project.tell("s", bug()).exits(1)));
    project.tell("held", json!([spawn("echo", json!(1), bug())])).exits(3);
    project.configure(&sound);

    let lines = project.run(&["retry", "s"]).exits(1).lines();
    assert_eq!((&lines[0]["status"], &lines[1]["error"]), (&json!("done"), &json!("not-mended")));
    assert_says(&project.run(&["retry", "s", "--turn", "1"]).exits(0).stderr, &["still has 1 failure"]);
    assert_eq!(project.run_plain(&["retry", "s", "--all"]).exits(0).stdout, "s: mended\n");
    assert_eq!(kv(&project, "s", "n"), json!([3]));
    assert_eq!(project.run(&["retry", "held"]).exits(0).line()["status"], "done");
}

#[test]
fn a_session_that_a_childs_bug_or_an_old_one_still_holds_is_not_mended() {
    let project = Project::puppet("");
    let mended = break_it(&project);
    let opens_a_buggy_child = json!([bug()[0], child(json!([{ "fault": "another" }]), json!([]))]);
    project.tell("s", opens_a_buggy_child).exits(1);
    project.configure(&mended);
    let retried = project.run(&["retry", "--all"]).exits(1).lines().remove(0);
    assert_eq!(
        (&retried["status"], &retried["reason"]),
        (&json!("failed"), &json!("turn 2 waits on need-fix"))
    );

    project.tell("old", json!([spawn("echo", json!(0), json!([{ "fault": "always" }]))])).exits(3);
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert_eq!(
        project.run(&["retry", "old", "--all", "--since", "1s"]).exits(1).lines()[0]["status"],
        "failed"
    );
}

#[test]
fn a_retried_message_answers_anew_and_a_dismissed_failure_is_left_alone() {
    let project = Project::puppet("");
    let sound = break_it(&project);
    let send = || project.run(&["send", "s", "--id", "m", "--data", &json!({ "do": bug() }).to_string()]);
    send().exits(1);
    project.tell("bad", json!([{ "fault": "a bad body" }])).exits(1);
    project.configure(&sound);
    assert_eq!(project.run(&["dismiss", "bad"]).exits(0).line()["outcome"], "dismissed");
    assert_eq!(retry_all(&project, &[], 0), json!([["s", "mended"]]));
    assert_eq!((send().exits(0).line()["turn"].take(), kv(&project, "s", "n")), (json!(2), json!([1])));
    assert_eq!(project.run(&["dismiss", "bad"]).exits(1).line()["outcome"], "nothing-failed");
    assert_sound(&project);
}

#[test]
fn after_an_incident_a_replay_passes_the_code_that_is_in_force() {
    let project = Project::of("steps", "");
    project.run(&["send", "s", "--data", r#"{"chain": 1}"#]).exits(0);
    let with = format!("p={}", guest("puppet").display());
    project.run(&["replay", "--with", &with]).exits(1);
    project.configure("[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'");
    project.tell("s", json!([])).exits(0);
    let report = project.run(&["replay", "--with", &with]).exits(0).line();
    assert_eq!((&report["changed"], &report["findings"][0]["kind"]), (&json!(2), &json!("in-force")));
}

#[test]
fn a_timer_that_comes_back_is_not_waited_for() {
    let project = Project::puppet("");
    let sound = break_it(&project);
    let naps = json!([{ "fault-if-broken": "a bug" }, spawn_timer(HOUR, json!([]))]);
    for session in ["once", "twice", "twice"] {
        project.tell(session, naps.clone()).exits(1);
    }
    project.configure(&sound);
    assert_eq!(retry_all(&project, &[], 1), json!([["once", "mended"], ["twice", "busy"]]));
    assert_eq!(failed(&project, &[]), json!([["twice", "aborted", 1]]));
}

#[test]
fn the_api_pages_failures_and_retries_those_since_a_time() {
    let project = Project::puppet("");
    let sound = break_it(&project);
    let _host = project.serve(&[]);
    let api = Client::local(&project);
    for session in ["b", "a", "c", "b"] {
        project.tell(session, bug()).exits(1);
    }
    let (mut listed, mut after) = (Vec::new(), String::new());
    while let Some(next) = api.get(&format!("/v1/sessions?failed=true&limit=1{after}")).1.get(0) {
        after = format!("&after={}&after_at={}", next["session"].as_str().unwrap(), next["failed"]["at"]);
        listed.push(next.clone());
    }
    assert_eq!(Value::from_iter(listed.iter().map(|it| it["session"].clone())), json!(["b", "c", "a"]));
    for query in ["failed=true&after=a", "since=1h", "failed=true&since=30", "failed=true&since=soon"] {
        assert_eq!(api.get(&format!("/v1/sessions?{query}")).0, 400, "{query}");
    }
    assert_eq!(api.post("/v1/retry-all", r#"{"since": 30}"#).0, 400);
    assert_eq!(api.post("/v1/sessions/absent/retry-all", "").0, 404);
    project.run(&["retry", "a", "--since", "1h"]).exits(2);

    project.configure(&sound);
    let mended = |session| json!({ "session": session, "status": "mended", "retries": 1 });
    let since = json!({ "since": listed[1]["failed"]["at"] }).to_string();
    assert_eq!(api.post("/v1/retry-all", &since), (200, json!([mended("b"), mended("c")])));
    assert_eq!(failed(&project, &[]), json!([["a", "aborted", 1], ["b", "aborted", 1]]));
}

#[test]
fn a_message_id_again_with_other_content_is_a_conflict_in_every_front() {
    let (project, _host) = Project::puppet("").served();
    project.run(&["send", "s", "first", "--id", "m-2"]).exits(0);
    project.run(&["send", "s", "first", "--id", "m-2"]).exits(0);
    for flags in [&[][..], &["--no-wait"]] {
        let refusal = project.run(&[&["send", "s", "second", "--id", "m-2"], flags].concat()).exits(1).line();
        assert_eq!(refusal["error"], "conflict");
    }
    project.write("two.jsonl", "\"one\"\n\"two\"\n");
    let refusal = project.run(&["send", "s", "--file", "two.jsonl", "--id", "m"]).exits(1).line();
    assert_says(&refusal, &["conflict", "only the first 1 of 2", "m-2"]);
    let (status, refusal) =
        Client::local(&project).post("/v1/sessions/s/messages", r#"{"body": 3, "id": "m-2"}"#);
    assert_eq!((status, &refusal["error"]), (409, &json!("conflict")));
    assert_eq!(project.records("s", "message-admitted").len(), 2);
}
