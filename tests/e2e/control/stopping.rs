//! What a stop ends, and what it leaves alone.

use std::process::{Command, Stdio};

use super::*;

#[test]
fn s1_no_run_or_dispatch_follows_a_stop_in_mid_loop() {
    let (project, _host) = Project::puppet("[limits]\nlane_depth = 1_000_000_000").served();
    let sender = begin(&project, "s", json!([{ "incr": "laps" }, { "again": { "executor": "echo" } }]), &[]);
    let laps = || project.run(&["kv", "s", "laps"]).lines().first()?["value"].as_u64();
    until("some laps", || laps().filter(|laps| *laps > 5));

    let outcome = project.run(&["stop", "s"]).exits(0).line();
    let laps_at_stop = laps();
    assert_eq!(sender.wait().exits(1).line()["status"], "stopped");
    // A loop that was still going would have its share of these passes.
    project.tell("other", json!([spawn_timer(200, json!([]))])).exits(0);

    let journal = journal(&project, "s");
    let stop = journal.iter().position(|record| record["kind"] == "control-outcome").unwrap();
    let after = |kind: &str| journal[stop..].iter().filter(|record| record["kind"] == kind).count();
    assert_eq!(
        (after("run"), after("work-minted"), after("work-started"), after("turn-ended")),
        (0, 0, 0, 1)
    );
    assert_eq!(laps(), laps_at_stop);
    let terminal = journal.iter().find(|record| record["kind"] == "turn-ended").unwrap();
    assert_eq!((&terminal["control"], &terminal["actor"]), (&journal[stop]["seq"], &outcome["actor"]));
    assert!(outcome["actor"].as_str().unwrap().starts_with("cli:"), "{outcome}");
}

#[test]
fn s1_a_stop_ends_spinning_guests_and_applies_nothing_of_their_runs() {
    let (project, _host) = Project::puppet("fuel = 1_000_000_000_000_000").served();
    let sessions = ["a", "b", "c", "d"];
    let senders = sessions.map(|session| begin(&project, session, json!([{ "incr": "n" }, "spin"]), &[]));
    sessions.iter().for_each(|session| drop(project.await_record(session, "turn-started", 1)));
    project.tell("free", json!([])).exits(0);
    for (session, sender) in sessions.into_iter().zip(senders) {
        project.run(&["stop", session]).exits(0);
        assert_eq!(sender.wait().exits(1).line()["status"], "stopped");
    }
    assert_eq!(project.tell("a", json!([{ "reply-get": "n" }])).reply(), Value::Null);
}

#[test]
fn s2_a_stop_for_an_unknown_session_is_recorded_and_touches_nothing() {
    let project = Project::puppet(TRUSTING);
    let sender = begin(&project, "live", json!([shell(GATE)]), &[]);
    project.await_file("began");

    let refused = project.run(&["stop", "liv"]).exits(1);
    assert_eq!([&refused.line()["status"], &refused.line()["outcome"]], ["rejected", "unknown-session"]);
    assert!(refused.stderr.contains("no session `liv`"), "{refused:?}");
    let recorded = project.run(&["log"]).exits(0).lines().pop().unwrap();
    assert_eq!([&recorded["kind"], &recorded["target"]], ["control-outcome", "liv"]);
    assert_eq!(project.run(&["sessions"]).line()["session"], "live");

    project.write("go", "");
    assert_eq!(sender.wait().exits(0).line()["status"], "done");
    assert!(project.records("live", "control-outcome").is_empty());
}

#[test]
fn s1_processes_are_kept_under_the_very_id_that_a_stop_names() {
    let (project, _host) = Project::puppet(TRUSTING).served();
    // Each could pass for another by a prefix, a change of case or a careless encoding.
    let ids = ["job", "job/1", "job%2F1", "JOB", "job é?#"];
    let mut sleepers = Vec::new();
    for (number, id) in ids.into_iter().enumerate() {
        let name = number.to_string();
        let command = Sleeper::command(&name) + "; printf %s \"$FLATRUN_SESSION\"";
        let answer = project.tell(id, json!([shell(&command)])).exits(0).line();
        assert_eq!(seal(&answer)["ok"]["stdout"], id);
        sleepers.push(Sleeper::find(&project, &name));
    }
    for (number, id) in ids.into_iter().enumerate() {
        assert_eq!(project.run(&["stop", id]).exits(0).line()["target"], id);
        sleepers[number].await_death();
        // The next turn waits until the stop has ended all that it is going to.
        project.tell(id, json!([])).exits(0);
        assert!(sleepers[number + 1..].iter().all(Sleeper::is_alive), "stopping `{id}` hit another session");
    }
}

#[test]
fn w4_a_stop_reaches_background_work_and_child_sessions() {
    let (project, _host) = Project::puppet(TRUSTING).served();
    let busy = |name| json!({ "command": format!("trap '' TERM; {}; {GATE}", Sleeper::command(name)) });
    let background =
        json!({ "work": [{ "executor": "shell", "input": busy("own") }], "join": "all", "background": true });
    let child = json!({ "body": { "do": [spawn("shell", busy("below"), json!([]))] } });
    submit(&project, "s", json!([{ "spawn": background }, spawn("session", child, json!([]))]), &[]);
    let sleepers = ["own", "below"].map(|name| Sleeper::find(&project, name));

    project.run(&["stop", "s"]).exits(0);
    sleepers.iter().for_each(Sleeper::await_death);
    let sessions = until("both sessions to rest", || {
        Some(project.run(&["sessions"]).lines()).filter(|all| all.iter().all(|each| each["state"] == "idle"))
    });
    assert_eq!(sessions.len(), 2);
    for session in sessions.iter().map(|each| each["session"].as_str().unwrap()) {
        assert_eq!(project.await_record(session, "turn-ended", 1)["status"], "stopped");
        assert_eq!(project.status(session)["open_work"], json!([]));
    }
}

#[test]
fn s1_the_script_for_anyone_finds_all_three_guarantees() {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/check-stop"));
    script.arg(env!("CARGO_BIN_EXE_flatrun")).arg(guest("puppet"));
    script.env("FLATRUN_CACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/compiled"));
    let ran = Running::start(script, Stdio::null()).wait().exits(0);
    assert_eq!(ran.stdout.lines().filter(|line| line.starts_with("ok ")).count(), 3, "{ran:?}");
}
