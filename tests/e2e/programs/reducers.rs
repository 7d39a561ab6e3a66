//! A reducer decides only once it is confirmed.

use super::*;

const MAPPER: &str = "[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'\n";

fn with_reducer(guest: &str, more: &str) -> String {
    format!("{MAPPER}[reducer]\ncomponent = '$GUESTS/{guest}.wasm'\n{more}")
}

fn budget(work: u64) -> String {
    with_reducer("budget", &format!("settings = {{ work = {work} }}\nsha256 = '{}'", digest_of("budget")))
}

fn one_echo() -> Value {
    json!([{ "incr": "n" }, spawn("echo", json!(1), json!([{ "reply": "echoed" }]))])
}

fn last_reducer_to_run(project: &Project, session: &str) -> Value {
    project.records(session, "run").into_iter().rfind(|run| run["program"] == "reducer").unwrap()["digest"]
        .take()
}

#[test]
fn v5_a_reducer_that_is_confirmed_by_its_digest_keeps_a_budget() {
    let project = Project::new(&budget(1));
    assert_eq!(project.tell("s", one_echo()).reply(), "echoed");
    assert_says(&project.tell("s", one_echo()).exits(1).line()["reason"], &["work budget is spent"]);
    assert_eq!(kv(&project, "s", "n"), 1);
    let verdict = project.records("s", "run").pop().unwrap();
    assert_says(&verdict["proposals"], &["kv-set", "spawn"]);
    assert_says(&verdict["outcome"], &["abort"]);
}

#[test]
fn v2_events_wait_for_a_first_reducer_until_a_person_confirms_it() {
    let wrong = format!("sha256 = '{}'\n[restarts]\nneed-elicit = 'confirm'", "0".repeat(64));
    let project = Project::new(&with_reducer("puppet", &wrong));
    let blocked = project.tell("s", one_echo()).exits(3).line();
    assert_eq!((&blocked["status"], &blocked["condition"]), (&json!("blocked"), &json!("need-elicit")));
    assert_says(&project.status("s")["problems"], &[&digest_of("puppet"), "sha256"]);
    assert!(project.records("s", "run").is_empty());

    assert_eq!(project.run(&["settle", "s", "confirm"]).reply(), "echoed");
    assert_eq!(project.tell("another", one_echo()).reply(), "echoed");
    assert_eq!(column(&host_records(&project, "reducer-decided"), "/digest"), json!([digest_of("puppet")]));
}

#[test]
fn v2_the_old_reducer_goes_on_until_the_new_one_is_confirmed() {
    let project = Project::new(&budget(0));
    project.tell("s", one_echo()).exits(1);

    project.configure(&with_reducer("puppet", ""));
    assert_says(&project.tell("s", one_echo()).exits(1).line()["reason"], &["budget"]);
    assert_eq!(project.status("s")["obligations"][0]["meta"]["reducer"], digest_of("puppet"));

    project.run(&["settle", "s", "confirm"]).exits(0);
    assert_eq!(project.tell("s", one_echo()).reply(), "echoed");
    assert_eq!(last_reducer_to_run(&project, "s"), digest_of("puppet"));
}

#[test]
fn v2_a_message_that_follows_a_confirmation_at_once_meets_the_new_reducer() {
    let (project, _host) = Project::new(&budget(0)).served();
    let api = Client::local(&project);
    for (round, guest) in ["puppet", "budget"].into_iter().cycle().take(6).enumerate() {
        let (asked, next) = (format!("asked{round}"), format!("next{round}"));
        let message = json!({ "body": { "do": [] }, "wait": true });
        project.configure(&with_reducer(guest, "settings = { work = 1 }"));
        api.send(&asked, &message);
        assert_eq!(api.post(&format!("/v1/sessions/{asked}/settle"), r#"{"restart": "confirm"}"#).0, 200);
        api.send(&next, &message);
        assert_eq!(last_reducer_to_run(&project, &next), digest_of(guest));
    }
}

#[test]
fn v2_a_rejected_reducer_never_runs_and_a_removal_is_journaled() {
    let project = Project::new(&budget(0));
    project.tell("s", one_echo()).exits(1);
    project.configure(&with_reducer("puppet", ""));
    project.tell("s", one_echo()).exits(1);
    project.run(&["settle", "s", "reject"]).exits(0);
    project.tell("s", one_echo()).exits(1);
    assert_eq!(last_reducer_to_run(&project, "s"), digest_of("budget"));
    assert_eq!(project.status("s")["obligations"], json!([]));

    project.configure(MAPPER);
    assert_eq!(project.tell("s", one_echo()).reply(), "echoed");
    for mut adoptions in [host_records(&project, "program-adopted"), project.records("s", "program-adopted")]
    {
        adoptions.retain(|record| record["program"] == "reducer");
        assert_eq!(column(&adoptions, "/digest"), json!([digest_of("budget"), null]));
    }
}
