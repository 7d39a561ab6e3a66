//! W3 on a real host: work that waits for a place under a limit has not started.

use rustix::process::Signal;

use super::*;

/// Each command notes its session, and then waits for as long as there is a file `closed`.
const COMMAND: &str = "echo $FLATRUN_SESSION >> ran; while [ -e closed ]; do sleep 0.02; done";

fn closed_project(shell: &str) -> Project {
    let project = Project::puppet(&format!("[shell]\napproval = 'allow'\n{shell}"));
    project.write("closed", "");
    project
}

fn submit(project: &Project, session: &str) {
    Client::local(project).submit(session, json!([spawn_shell(COMMAND, json!([]))]));
}

fn ran(project: &Project) -> Vec<String> {
    std::fs::read_to_string(project.path("ran")).unwrap_or_default().lines().map(str::to_owned).collect()
}

fn open(project: &Project) {
    std::fs::remove_file(project.path("closed")).unwrap();
}

fn await_idle(project: &Project) {
    wait_until("the end", || project.run(&["sessions"]).lines().iter().all(|it| it["state"] == "idle"));
}

#[test]
fn w3_commands_that_wait_for_a_place_all_run_once_after_a_restart_or_a_kill() {
    for (signal, abandoned) in [(Signal::TERM, 0), (Signal::KILL, 4)] {
        let (project, host) = closed_project("limit = 4").served();
        let sessions = Vec::from_iter((10..50).map(|n| format!("s{n}")));
        sessions.iter().for_each(|it| submit(&project, it));
        wait_until("the first four", || ran(&project).len() == 4);
        host.signal(signal);
        if signal == Signal::TERM {
            open(&project);
        }
        host.wait();
        if signal == Signal::KILL {
            open(&project);
        }

        let _host = project.serve(&[]);
        await_idle(&project);
        let api = Client::local(&project);
        let seals = Vec::from_iter(sessions.iter().flat_map(|it| api.records(it, "work-sealed")));
        assert_eq!(seals.iter().filter(|it| it["seal"].get("ok").is_none()).count(), abandoned, "{seals:?}");
        let mut ran = ran(&project);
        ran.sort();
        assert_eq!(ran, sessions);
    }
}

#[test]
fn a_stop_frees_its_places_and_a_higher_limit_is_used_at_once() {
    let (project, _host) = closed_project("limit = 1").served();
    for session in ["a", "b", "c", "d"] {
        submit(&project, session);
        wait_until("its work", || {
            project.status(session)["open_work"] != json!([]) && !ran(&project).is_empty()
        });
    }
    ["b", "a"].into_iter().for_each(|session| drop(project.run(&["stop", session]).exits(0)));
    wait_until("the next", || ran(&project) == ["a", "c"]);
    project.reconfigure("limit = 1", "limit = 2");
    wait_until("the last", || ran(&project) == ["a", "c", "d"]);
    open(&project);
}
