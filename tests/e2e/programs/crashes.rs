//! `kill -9` at work: nothing acknowledged is lost, and nothing is applied twice.

use std::collections::BTreeSet;

use super::*;

/// Runs a command again and again, killed ever later, until it ends by itself. Gives that last run.
fn despite_kills(project: &Project, args: &[&str], mut after_kill: impl FnMut(Ran)) -> Ran {
    // So that the first commit is the command's own.
    project.run(&["adopt"]).exits(0);
    // Each count is used twice. strace counts per thread, so only a count of 1 is exact: it stops the first
    // run after the message's commit, and the second after the commit of the program's first run.
    for commits in (2..200).map(|n| n / 2) {
        match project.start_to_die_after(commits, args).wait() {
            killed @ Ran { code: None, .. } => after_kill(killed),
            ended => return ended,
        }
    }
    panic!("it starts over after each kill");
}

/// Sends `request` for `items` pieces of work.
fn survives(request: &str, items: usize) {
    let (project, body) = (Project::of("steps", ""), json!({ request: items }).to_string());
    let mut kills_amid_work = 0;
    let last = despite_kills(&project, &["send", "s", "--data", &body, "--id", "m"], |_| {
        kills_amid_work += usize::from(project.status("s")["open_work"] != json!([]));
    });
    assert_ne!(kills_amid_work, 0);
    assert_eq!(last.reply(), (0..items).sum::<usize>());

    let journal = project.run(&["log", "s"]).lines();
    assert_eq!(column(&journal, "/seq"), Value::from_iter(1..=journal.len()));
    let of = |kind| journal.iter().filter(move |record| record["kind"] == kind);
    let sealed: BTreeSet<_> = of("work-sealed").map(|record| record["work"].as_u64()).collect();
    assert_eq!([of("work-minted").count(), of("work-sealed").count(), sealed.len()], [items; 3]);
    assert_eq!([of("message-admitted").count(), of("turn-ended").count()], [1, 1]);
}

#[test]
fn d1_a_chain_goes_on_after_each_kill() {
    survives("chain", 500);
}

#[test]
fn d1_a_fan_out_goes_on_after_each_kill() {
    survives("fanout", 3000);
}

#[test]
fn d2_a_file_that_is_sent_again_after_each_kill_counts_once() {
    const MESSAGES: usize = 300;
    let project = Project::puppet("");
    project.write("in.jsonl", json_lines(vec![json!({ "do": [{ "incr": "n" }] }); MESSAGES]));
    let args = ["send", "s", "--file", "in.jsonl", "--id", "f"];
    let mut kills_before_a_receipt = 0;
    despite_kills(&project, &[&args[..], &["--no-wait"]].concat(), |killed| {
        let (receipts, admitted) = (killed.lines(), project.records("s", "message-admitted"));
        assert_eq!(column(&admitted[..receipts.len()], "/id"), column(&receipts, "/id"));
        kills_before_a_receipt += usize::from(receipts.len() < admitted.len());
    })
    .exits(0);
    assert_ne!(kills_before_a_receipt, 0);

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
    let host = project.start_to_die_after(5, &["serve"]);
    host.ready();
    let sender = project.start(&["send", "a", "--file", "in.jsonl"]);
    assert_eq!(host.wait().code, None);
    assert_eq!(sender.wait().exits(0).lines().len(), POSTS / 2);

    let _host = project.serve(&[]);
    project.await_record("b", "turn-ended", POSTS);
    assert_eq!(column(&project.records("b", "turn-ended"), "/reply"), Value::from_iter(0..POSTS));
    assert_eq!(project.records("b", "message-admitted").len(), POSTS);
}

#[test]
fn w4_a_parent_finds_its_child_again_after_each_kill() {
    let project = Project::puppet("");
    let below =
        (0..10).fold(json!([{ "reply": "rested" }]), |then, n| json!([spawn("echo", json!(n), then)]));
    let body = json!({ "do": [child(below, json!(["reply-event"]))] }).to_string();
    let mut kills_amid_child = 0;
    let last = despite_kills(&project, &["send", "s", "--data", &body, "--id", "m"], |_| {
        let states = column(&project.run(&["sessions"]).lines(), "/state");
        kills_amid_child += usize::from(states == json!(["running", "running"]));
    });
    assert_ne!(kills_amid_child, 0);
    assert_eq!(seal(&last.exits(0).line())["ok"], "rested");
    assert_eq!(column(&project.run(&["sessions"]).lines(), "/turn"), json!([1, 1]));
}
