//! A session that the host cannot drive.

use rustix::process::{Pid, test_kill_process};

use super::*;
use crate::history::tamper;

/// The puppet's key `n` in the session `s` cannot be read.
fn damaged() -> Project {
    let project = Project::puppet("[shell]\napproval = 'allow'");
    project.tell("s", json!([{ "incr": "n" }])).exits(0);
    tamper(&project, "tables", |tables| tables.insert(b"ks\0p\0n", "{").unwrap());
    project
}

#[test]
fn a_read_error_in_a_long_run_ends_its_sessions_processes_and_is_tried_again_later() {
    let project = damaged();
    let ((host, _), client) = (project.serve(&[]), Client::local(&project));
    let command = json!({ "command": "echo $$ > command.pid; exec sleep 120" });
    client.submit("s", json!([in_background(spawn("shell", command, json!([])))]));
    let command = Pid::from_raw(project.await_pid("command.pid")).unwrap();

    client.submit("s", json!([{ "burn": 30_000_000 }, { "incr": "n" }]));
    until("the command to be ended", || test_kill_process(command).err());
    wait_until("a second try", || host.stderr().contains("retry_in_ms=2000"));
    assert_says(&host.stderr(), &["cannot drive the session `s`", "damaged", "retry_in_ms=1000"]);
    project.tell("other", json!([{ "incr": "n" }])).exits(0);
}

#[test]
fn the_sender_of_a_message_that_cannot_be_run_is_not_told_that_the_host_is_closing() {
    let (project, _host) = damaged().served();
    assert_eq!(project.tell("s", json!([{ "incr": "n" }])).exits(1).line()["error"], "store");
}

#[test]
fn a_child_that_is_given_up_before_its_first_commit_is_opened_again() {
    let project = damaged();
    tamper(&project, "tables", |tables| {
        (0..20).for_each(|work| tables.insert(format!("kparent~{work}\0p\0n"), "{").unwrap())
    });
    let (host, _) = project.serve(&[]);
    Client::local(&project).submit("parent", json!([child(json!([{ "incr": "n" }]), json!([]))]));
    wait_until("a second try", || host.stderr().contains("retry_in_ms=2000"));
    assert_says(&host.stderr(), &["cannot drive the session `parent~"]);
}
