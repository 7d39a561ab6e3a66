//! An export of a whole store, imported into one that has no sessions.

use std::fs;

use super::transfers::{export, sessions_only};
use super::*;

const BUDGET: &str = "[reducer]\ncomponent = '$GUESTS/budget.wasm'\nsettings = { work = 9 }\n";

/// Without `seq`.
fn host_journal(project: &Project) -> Vec<Value> {
    let mut records = project.run(&["log"]).exits(0).lines();
    for record in &mut records {
        record.as_object_mut().unwrap().retain(|key, _| key != "seq");
    }
    records
}

fn kinds(records: &[Value]) -> Vec<&str> {
    records.iter().map(|record| record["kind"].as_str().unwrap()).collect()
}

/// It has `s`, a reducer that a person confirmed, a deletion, and a control that found no session.
fn deployment() -> Project {
    let project = Project::puppet(BUDGET);
    project.tell("s", json!([])).exits(3);
    project.run(&["settle", "s", "confirm"]).exits(0);
    project.tell("gone", json!([])).exits(0);
    project.run(&["delete", "gone"]).exits(0);
    project.run(&["stop", "gone"]).exits(1);
    project
}

#[test]
fn the_hosts_journal_and_the_confirmation_move_and_move_again() {
    let mut from = deployment();
    for kind in ["program-adopted", "reducer-decided", "sessions-deleted", "control-outcome"] {
        assert!(kinds(&host_journal(&from)).contains(&kind), "{kind}");
    }
    for is_served in [false, true] {
        let to = Project::puppet(BUDGET);
        let host = is_served.then(|| to.serve(&[]));
        let (own, history) = (host_journal(&to), host_journal(&from));
        to.import(export(&from, &[])).exits(0);
        let journal = host_journal(&to);
        assert!(journal.starts_with(&own) && journal.windows(history.len()).any(|part| part == history));
        assert!(!journal.iter().any(|record| record["program"] == "p" && record["digest"].is_null()));
        for session in ["s", "new"] {
            assert_eq!(to.tell(session, json!([{ "reply": "unasked" }])).reply(), "unasked");
            assert_eq!(to.records(session, "run").pop().unwrap()["program"], "reducer");
        }
        assert_sound(&to);
        drop(host);
        from = to;
    }
}

#[test]
fn open_work_goes_on_under_the_reducer_in_a_host_that_is_running() {
    let from = deployment();
    let timer = json!({ "do": [spawn_timer(1000, json!([{ "reply": "rang" }]))] });
    from.run(&["send", "waiting", "--data", &timer.to_string(), "--no-wait"]).exits(0);
    let (to, _host) = Project::puppet(BUDGET).served();
    to.import(export(&from, &[])).exits(0);
    assert_eq!(to.await_record("waiting", "turn-ended", 1)["reply"], "rang");
    assert_eq!(to.status("waiting")["obligations"], json!([]));
}

#[test]
fn a_confirmation_serves_only_for_the_reducer_that_the_config_names() {
    let whole = export(&deployment(), &[]);
    let pinned_otherwise = format!("{BUDGET}sha256 = '{}'", "0".repeat(64));
    for reducer in ["", "[reducer]\ncomponent = '$GUESTS/puppet.wasm'", &pinned_otherwise] {
        let to = Project::puppet(reducer);
        to.import(&whole).exits(0);
        to.tell("s", json!([])).exits(if reducer.is_empty() { 0 } else { 3 });
        // The confirmation is not kept for a later config either.
        to.configure(&format!("[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'\n{BUDGET}"));
        to.tell("new", json!([])).exits(3);
    }
}

#[test]
fn a_reducer_that_nobody_confirmed_is_asked_about_after_a_move() {
    let (from, to) = (Project::puppet(BUDGET), Project::puppet(BUDGET));
    from.tell("s", json!([])).exits(3);
    to.import(export(&from, &[])).exits(0);
    to.tell("new", json!([])).exits(3);
}

#[test]
fn only_sessions_come_to_a_store_that_has_some_or_from_an_export_with_no_host() {
    let from = deployment();
    let whole = export(&from, &[]);
    assert!(export(&from, &["s"]) == sessions_only(&whole));
    for (has_sessions, export) in [(false, sessions_only(&whole)), (true, whole)] {
        let to = Project::puppet(BUDGET);
        if has_sessions {
            to.tell("resident", json!([])).exits(3);
        }
        let own = host_journal(&to).len();
        to.import(export).exits(0);
        assert_eq!(kinds(&host_journal(&to)[own..]), ["sessions-imported"]);
        to.tell("s", json!([])).exits(3);
    }
}

#[test]
fn a_move_that_is_refused_brings_neither_history_nor_confirmation() {
    let (whole, to) = (export(&deployment(), &[]), Project::puppet(BUDGET));
    to.import(&whole[..whole.len() - 9]).exits(2);
    assert_eq!(host_journal(&to), [] as [Value; 0]);
    to.tell("s", json!([])).exits(3);
}

#[test]
fn a_store_that_takes_its_own_export_back_has_its_history_once() {
    let project = deployment();
    let whole = export(&project, &[]);
    project.run(&["delete", "s"]).exits(0);
    let own = host_journal(&project).len();
    project.import(whole).exits(0);
    assert_eq!(kinds(&host_journal(&project)[own..]), ["sessions-imported"]);
}

#[test]
fn a_deployment_that_comes_back_brings_only_what_happened_while_it_was_away() {
    let (home, away) = (deployment(), Project::puppet(BUDGET));
    away.import(export(&home, &[])).exits(0);
    home.run(&["delete", "s"]).exits(0);
    away.run(&["stop", "nobody"]).exits(1);
    home.import(export(&away, &[])).exits(0);
    let journal = host_journal(&home);
    for record in host_journal(&away) {
        assert_eq!(journal.iter().filter(|held| **held == record).count(), 1, "{record}");
    }
}

#[test]
fn the_code_in_force_outlives_the_adoptions_that_a_move_brings() {
    let to = Project::new("[[mapper]]\nname = 'p'\ncomponent = 'p.wasm'");
    to.write("p.wasm", fs::read(guest("steps")).unwrap());
    drop(to.serve(&[]));
    to.import(export(&deployment(), &[])).exits(0);
    // A new process does the delete, since a running host keeps code that it has only just replaced.
    to.run(&["delete", "s"]).exits(0);
    let stored = ["steps", "puppet", "budget"].map(|name| {
        let key = format!("b{}\0", sha256(fs::read(guest(name)).unwrap()));
        tamper(&to, "journal", |blobs| blobs.contains_key(key).unwrap())
    });
    assert_eq!(stored, [true, false, false]);
    fs::remove_file(to.path("p.wasm")).unwrap();
    assert_eq!(to.run(&["send", "new", "--data", r#"{"chain": 3}"#]).reply(), 3);
    assert_sound(&to);
}
