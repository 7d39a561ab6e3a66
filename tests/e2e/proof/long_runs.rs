//! Runs that compete for threads and memory.

use super::*;

const ENDLESS_FUEL: &str = "[limits]\nfuel = 1_000_000_000_000_000";
/// Rounds of the puppet's loop that take about a millisecond.
const MS: u64 = 1_000_000;

/// Sets `count` sessions going at once, and gives their ids.
fn crowd(project: &Project, client: &Client, count: usize, steps: &Value) -> Vec<String> {
    let sessions = Vec::from_iter((0..count).map(|n| format!("s{n}")));
    project.tell("first", sessions.iter().map(|session| post(session, steps.clone())).collect()).exits(0);
    for session in &sessions {
        until("its message", || client.records(session, "message-admitted").pop());
    }
    sessions
}

#[test]
fn a_short_run_overtakes_a_crowd_of_long_ones_of_the_same_component() {
    let project = Project::puppet("");
    let (_host, client) = (project.serve(&[]), Client::local(&project));
    let sessions = crowd(&project, &client, 200, &json!([{ "burn": 100 * MS }]));
    // The second is too long for a pass thread, as a trivial run of an interpreter is.
    for burn in [0, 4 * MS] {
        project.tell("short", json!([{ "burn": burn }])).exits(0);
    }
    let idle = client.get("/v1/sessions?state=idle").1.as_array().unwrap().len();
    assert!(idle < sessions.len() / 2, "{idle} ended first");
}

#[test]
fn more_spinning_guests_than_threads_starve_no_run() {
    let project = Project::puppet(ENDLESS_FUEL);
    let (_host, client) = (project.serve(&[]), Client::local(&project));
    let threads = (3 * std::thread::available_parallelism().unwrap().get()).max(16);
    crowd(&project, &client, threads + 2, &json!(["spin"]));
    for burn in [4 * MS, 30 * MS] {
        assert_eq!(project.tell("s", json!([{ "burn": burn }, { "reply": burn }])).reply(), burn);
    }
}

#[test]
fn guests_together_stay_within_total_memory_and_none_fails_for_it() {
    let project = Project::puppet("[limits]\nmemory_mb = 256\ntotal_memory_mb = 256");
    let (host, client) = (Watched::serve(&project, ""), Client::local(&project));
    let steps = json!([{ "hoard": 200 }, { "burn": 10 * MS }, { "incr": "n" }]);
    let grown = host.growth(|| {
        for session in crowd(&project, &client, 8, &steps) {
            assert_eq!(client.await_record(&session, "turn-ended", 1)["status"], "done");
            assert_eq!(client.records(&session, "run").len(), 1);
        }
    });
    // Each may hold 32 MiB that is not counted. Without the bound they come to 1,600.
    assert!((200..256 + 8 * 32 + 64).contains(&grown), "{grown} MiB");
}

#[test]
fn a_small_run_does_not_wait_for_memory_and_a_large_one_gets_it_when_it_is_free() {
    let project = Project::puppet(&format!("{ENDLESS_FUEL}\nmemory_mb = 64\ntotal_memory_mb = 64"));
    let (_host, client) = (project.serve(&[]), Client::local(&project));
    for session in ["holder", "stopped"] {
        client.submit(session, json!([{ "hoard": 40 }, "spin"]));
    }
    client.submit("large", json!([{ "hoard": 40 }]));
    project.tell("small", json!([{ "hoard": 16 }, { "burn": 20 * MS }])).exits(0);
    for session in ["stopped", "holder"] {
        project.run(&["stop", session]).exits(0);
    }
    assert_eq!(client.await_record("large", "turn-ended", 1)["status"], "done");
}
