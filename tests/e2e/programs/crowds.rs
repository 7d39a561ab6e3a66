//! More sessions than a host keeps in memory, or reads from its store at once.

use super::*;

fn timer(ms: u64) -> Value {
    spawn_timer(ms, json!([post("tally", json!([{ "incr": "woken" }]))]))
}

#[test]
fn every_alarm_of_a_crowd_that_fell_due_with_no_host_rings_once() {
    const SESSIONS: usize = 2500;
    let project = Project::puppet("");
    // The command exits once each session has nothing but its timer.
    let posts: Value = (0..SESSIONS).map(|n| post(&format!("s{n}"), json!([timer(5000)]))).collect();
    project.send_lines("first", json_lines([json!({ "do": posts })])).exits(0);
    std::thread::sleep(std::time::Duration::from_secs(5));

    let _host = project.serve(&[]);
    wait_until("every timer", || kv(&project, "tally", "woken") == SESSIONS);
    let sessions = project.run(&["sessions"]).exits(0).lines();
    assert_eq!(sessions.iter().filter(|session| session["state"] == "idle").count(), SESSIONS + 2);
}

#[test]
fn a_far_timer_rings_after_its_session_has_left_memory() {
    let (project, _host) = Project::puppet("").served();
    let began = now_ms();
    Client::local(&project).submit("s", json!([timer(8000)]));
    wait_until("the timer", || kv(&project, "tally", "woken") == 1);
    assert!(project.records("s", "work-sealed")[0]["at"].as_u64().unwrap() >= began + 8000);
}
