//! `kill -9` at work: nothing acknowledged is lost, and nothing is applied twice.

use std::collections::BTreeSet;

use rustix::process::Signal;

use super::*;
use crate::support::{Running, until};

fn kill(process: Running) -> Ran {
    process.signal(Signal::KILL);
    process.wait()
}

fn await_seq(project: &Project, session: &str, seq: u64) {
    until("the journal to grow", || {
        (project.run(&["status", session]).line()["seq"].as_u64()? > seq).then_some(())
    });
}

/// Sends `request` for `items` pieces of work, kills the host past record `seq`, and has the next finish.
fn survives(request: &str, items: usize, seq: u64) {
    let body = json!({ request: items });
    let project = until("a kill that lands inside the turn", || {
        let project = project_of("steps", "");
        let (host, _) = project.serve(&[]);
        send(&project, "s", body.clone(), &["--id", "m", "--no-wait"]).exits(0);
        await_seq(&project, "s", seq);
        kill(host);
        (project.status("s")["state"] == "running").then_some(project)
    });
    assert_eq!(reply(send(&project, "s", body, &["--id", "m"])), (0..items).sum::<usize>());

    let journal = project.run(&["log", "s"]).lines();
    assert_eq!(column(&journal, "/seq"), Value::from_iter(1..=journal.len()));
    let of = |kind| journal.iter().filter(move |record| record["kind"] == kind);
    let sealed: BTreeSet<_> = of("work-sealed").map(|record| record["work"].as_u64()).collect();
    assert_eq!([of("work-minted").count(), of("work-sealed").count(), sealed.len()], [items; 3]);
    assert_eq!([of("message-admitted").count(), of("turn-ended").count()], [1, 1]);
}

#[test]
fn d1_a_chain_goes_on_after_a_kill() {
    survives("chain", 500, 50);
}

#[test]
fn d1_a_fan_out_goes_on_after_a_kill() {
    survives("fanout", 3000, 3000);
}

#[test]
fn d2_a_file_that_is_sent_again_after_a_kill_counts_once() {
    const MESSAGES: usize = 300;
    let project = Project::puppet("");
    project.write("in.jsonl", json_lines(vec![json!({ "do": [{ "incr": "n" }] }); MESSAGES]));
    let args = ["send", "s", "--file", "in.jsonl", "--id", "f"];
    let sender = project.start(&[&args[..], &["--no-wait"]].concat());
    until("some receipts", || (sender.stdout().lines().count() > 20).then_some(()));
    let receipts = kill(sender).lines();
    assert_eq!(
        column(&project.records("s", "message-admitted")[..receipts.len()], "/id"),
        column(&receipts, "/id")
    );

    assert_eq!(column(&project.run(&args).exits(0).lines(), "/turn"), Value::from_iter(1..=MESSAGES));
    assert_eq!(kv(&project, "s", "n"), MESSAGES);
}

#[test]
fn w5_posts_arrive_once_and_in_order_though_the_holder_is_killed_under_a_sender() {
    const POSTS: usize = 300;
    let project = Project::puppet("");
    let numbered = |n| post("b", json!([{ "reply": n }]));
    let pairs = (0..POSTS).step_by(2).map(|n| json!({ "do": [numbered(n), numbered(n + 1)] }));
    project.write("in.jsonl", json_lines(pairs));
    let (host, _) = project.serve(&[]);
    let sender = project.start(&["send", "a", "--file", "in.jsonl"]);
    await_seq(&project, "b", 50);
    kill(host);
    assert_eq!(sender.wait().exits(0).lines().len(), POSTS / 2);

    let _host = project.serve(&[]);
    project.await_record("b", "turn-ended", POSTS);
    assert_eq!(column(&project.records("b", "turn-ended"), "/reply"), Value::from_iter(0..POSTS));
    assert_eq!(project.records("b", "message-admitted").len(), POSTS);
}

#[test]
fn w4_a_parent_finds_its_child_again_after_a_kill() {
    let project = Project::puppet("");
    let (host, _) = project.serve(&[]);
    let spawn = crate::support::spawn;
    let below = json!({ "do": [spawn("timer", json!({ "ms": 1500 }), json!([{ "reply": "rested" }]))] });
    let body = json!({ "do": [spawn("session", json!({ "body": below }), json!(["reply-event"]))] });
    send(&project, "s", body.clone(), &["--id", "m", "--no-wait"]).exits(0);
    until("the child", || (project.run(&["sessions"]).lines().len() == 2).then_some(()));
    kill(host);
    assert_eq!(
        reply(send(&project, "s", body, &["--id", "m"]))["joined"]["seals"][0]["seal"]["ok"],
        "rested"
    );
    assert_eq!(column(&project.run(&["sessions"]).lines(), "/turn"), json!([1, 1]));
}
