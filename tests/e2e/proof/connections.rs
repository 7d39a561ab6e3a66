//! More connections than the host has files for, and followers that do not read.

use std::io::BufRead;

use rustix::process::{Pid, Resource, Rlimit, prlimit};

use super::*;

const FOLLOW: &str = "GET /v1/sessions/s/events";
const SHELL: &str = "[shell]\napproval = 'allow'";

fn limit_of_commands(project: &Project) -> Value {
    let steps = json!([spawn_shell("ulimit -Sn", json!(["reply-event"]))]);
    seal(&project.tell("s", steps).exits(0).line())["ok"]["stdout"].clone()
}

fn await_line(follower: impl BufRead, text: &str) {
    assert!(follower.lines().any(|line| line.unwrap().contains(text)), "the stream ended before {text}");
}

#[test]
fn a_low_soft_limit_turns_no_follower_away_and_commands_keep_it() {
    let project = Project::puppet(SHELL);
    let host = Watched::serve(&project, "ulimit -Sn 64");
    let followers = Vec::from_iter((0..80).map(|_| Client::authorized(&host.ready).open(FOLLOW, &[], "")));
    assert_eq!(limit_of_commands(&project), "64\n");
    for (status, follower) in followers {
        assert_eq!(status, 200);
        await_line(follower, "turn-ended");
    }
}

#[test]
fn under_a_low_hard_limit_followers_are_refused_and_all_else_goes_on() {
    let project = Project::puppet(SHELL);
    let host = Watched::serve(&project, "ulimit -n 128");
    let (tcp, socket) = (Client::authorized(&host.ready), Client::local(&project));
    let served = |client: &Client| {
        let followers = (0..140).map(|_| client.open(FOLLOW, &[], ""));
        Vec::from_iter(followers.filter(|(status, _)| *status == 200).map(|(_, follower)| follower))
    };
    let followers = [served(&tcp), served(&socket)];
    assert_eq!(followers.each_ref().map(Vec::len), [28, 2]);

    let (status, refusal) = tcp.get("/v1/events");
    assert_eq!((status, &refusal["error"]), (503, &json!("too-many-connections")));
    for told in [refusal.to_string(), project.run(&["log", "--follow"]).exits(1).stderr, host.host.stderr()] {
        assert_says(&told, &["28 followers", "ulimit -n"]);
    }
    assert_eq!(limit_of_commands(&project), "128\n");
    assert_eq!(tcp.get("/v1/sessions/s").0, 200);
    followers.into_iter().flatten().for_each(|follower| await_line(follower, "turn-ended"));
    wait_until("room for a follower", || tcp.open(FOLLOW, &[], "").0 == 200);
}

#[test]
fn a_true_shortage_of_files_is_named_and_outlasted() {
    let project = Project::puppet("");
    let host = Watched::serve(&project, "ulimit -n 256");
    let set_limit = |files| {
        let limit = Rlimit { current: Some(files), maximum: Some(256) };
        prlimit(Pid::from_raw(host.pid), Resource::Nofile, limit).unwrap();
    };
    set_limit(3);
    let waiting = project.start(&["sessions"]);
    wait_until("a warning", || host.host.stderr().contains("its limit of 3 open files"));
    set_limit(256);
    waiting.wait().exits(0);
    project.tell("s", json!([{ "incr": "n" }])).exits(0);
}

#[test]
fn followers_that_stop_reading_hold_bounded_memory_and_one_that_reads_gets_every_byte() {
    const RECORD: usize = 4 << 20;
    let project = Project::puppet("");
    let (host, client) = (Watched::serve(&project, ""), Client::local(&project));
    project.tell("s", json!([{ "reply-bytes": RECORD }])).exits(0);
    let grown = host.growth(|| {
        let _stalled = Vec::from_iter((0..80).map(|_| client.open(FOLLOW, &[], "")));
        await_line(client.open(FOLLOW, &[], "").1, &"x".repeat(RECORD));
    });
    assert!(grown < 250, "{grown} MiB");
}
