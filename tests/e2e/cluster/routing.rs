//! Any host takes any request, whoever owns the session.

use super::*;

/// Has the session's owner say its name.
fn owner_of(session: &str, asked: &Host) -> Value {
    let step = spawn_shell("printf $HOST", json!(["reply-event"]));
    seal(&asked.tell(session, json!([step])))["ok"]["stdout"].clone()
}

#[test]
fn a_session_stays_with_its_running_work_and_is_let_go_when_it_only_waits() {
    let (cluster, [a, b]) = Cluster::with_hosts(["a", "b"]);
    let _held = a.hold("busy");
    a.tell("waits", json!([in_background(spawn_timer(3_600_000, json!([])))]));
    cluster.await_unclaimed("waits");
    assert_eq!([owner_of("busy", &b), owner_of("waits", &b)], ["a", "b"]);
}

#[test]
fn a_timer_rings_once_though_every_host_sees_it_come_due() {
    let (_cluster, [a, _b, c]) = Cluster::with_hosts(["a", "b", "c"]);
    let sessions = ["t1", "t2", "t3", "t4"];
    for session in sessions {
        a.api.submit(session, json!([spawn_timer(4000, json!([{ "incr": "n" }]))]));
    }
    for session in sessions {
        c.api.await_record(session, "turn-ended", 1);
        assert_eq!(c.tell(session, json!([{ "reply-get": "n" }]))["reply"], 1);
    }
}

#[test]
fn hosts_that_are_asked_at_once_about_a_new_session_agree_on_one_history() {
    let cluster = Cluster::new(LONG_LEASE);
    let hosts = cluster.hosts(["a", "b", "c"]);
    for session in ["s1", "s2", "s3", "s4", "s5"] {
        let begin = |(number, host): (usize, &Host)| {
            ["shared", &number.to_string()].map(|id| host.begin(session, id, json!([{ "incr": "n" }])))
        };
        let callers: Vec<_> = hosts.iter().enumerate().map(begin).collect();
        let answers: Vec<_> = callers.into_iter().map(|pair| pair.map(|it| it.join().unwrap())).collect();
        assert!(answers.iter().all(|[shared, own]| *shared == answers[0][0] && own.0 == 200), "{answers:?}");
        assert_eq!(hosts[0].tell(session, json!([{ "reply-get": "n" }]))["reply"], 4);
    }
    assert_sound(&hosts[1].project);
}

#[test]
fn messages_attachments_and_refusals_pass_through_another_host() {
    let (_cluster, [a, b]) = Cluster::with_hosts(["a", "b"]);
    let _held = a.hold("s");
    // The reply and the attachment are each far larger than a PostgreSQL notification can be.
    let text = "é\0".repeat(100_000);
    assert!(b.tell("s", json!([{ "reply": text }]))["reply"] == text);
    b.project.write("picture.png", &text);
    let sent =
        b.project.run(&["send", "s", "--data", r#"{"do": ["reply-event"]}"#, "--attach", "picture.png"]);
    let message = &sent.reply()["message"];
    assert_eq!(message["attachments"][0]["media_type"], "image/png");
    assert_says(&message["sender"], &["cli:"]);

    let (status, refusal) = b.api.post("/v1/sessions/s/stop", r#"{"turn": 1}"#);
    assert_eq!((status, refusal["outcome"].as_str()), (409, Some("turn-over")));
    assert_eq!(b.api.get("/v1/sessions/s/answer?turn=3").1["reply"]["message"], *message);
    assert_eq!(b.api.post("/v1/sessions/absent/stop", "").0, 404);
    assert_eq!(b.project.run(&["sessions"]).exits(0).line()["session"], "s");
    assert_sound(&b.project);
}

#[test]
fn s1_a_withdrawal_and_a_stop_reach_the_owner() {
    let cluster = Cluster::new(LONG_LEASE);
    let ([a, b], gate) = (cluster.hosts(["a", "b"]), Gate::new());
    let c = Host::apart(cluster.folder("c"));
    let caller = a.begin("s", "m", json!([gate.step(0)]));
    let command = gate.attempt(1);
    let queued = b.begin("s", "queued", json!([]));
    b.api.await_record("s", "message-admitted", 2);

    c.project.run(&["withdraw", "s", "queued"]).exits(0);
    assert_eq!(queued.join().unwrap().1["status"], "rejected");
    assert_eq!(c.project.run(&["stop", "s"]).exits(0).line()["outcome"], "stopped");
    assert_eq!(caller.join().unwrap().1["status"], "stopped");
    command.await_death();
    assert_eq!(a.api.records("s", "control-outcome").len(), 2);
}

#[test]
fn s1_a_stop_ends_what_the_session_left_running_on_an_earlier_host() {
    let cluster = Cluster::new(LONG_LEASE);
    let ([a], b) = (cluster.hosts(["a"]), Host::apart(cluster.folder("b")));
    let gates = [Gate::new(), Gate::new()];
    for (session, gate) in ["s", "other"].into_iter().zip(&gates) {
        let command = format!("{} >/dev/null 2>&1 &", gate.command());
        a.tell(session, json!([spawn_shell(&command, json!([]))]));
    }
    let [left, spared] = gates.each_ref().map(|gate| gate.attempt(1));
    cluster.await_unclaimed("s");
    assert_eq!(owner_of("s", &b), "b");
    assert!(left.is_alive());

    b.project.run(&["stop", "s"]).exits(0);
    left.await_death();
    assert!(spared.is_alive());
}

#[test]
fn approvals_settlements_and_retries_reach_the_owner() {
    let cluster = Cluster::new(LONG_LEASE);
    let asking = |name| cluster.config(name, &cluster.store()).replace("'allow'", "'ask'");
    let [a, b] = ["a", "b"].map(|name| Host::start(Project::new(&asking(name))));
    let gate = Gate::new();
    a.tell("s", json!([in_background(gate.step(0))]));
    a.api.post("/v1/sessions/s/approve", "");
    assert_eq!(gate.attempt(1).host, "a");

    let step = json!([spawn_shell("printf $HOST", json!(["reply-event"]))]);
    assert_eq!(b.tell("s", step.clone())["condition"], "approval");
    assert_eq!(seal(&b.project.run(&["deny", "s"]).exits(0).line())["failed"]["kind"], "denied");
    b.tell("s", step);
    assert_eq!(seal(&b.project.run(&["approve", "s"]).exits(0).line())["ok"]["stdout"], "a");

    assert_eq!(b.tell("s", json!([ask("Which?")]))["condition"], "need-elicit");
    assert_eq!(b.status("s")["obligations"][0]["meta"]["question"], "Which?");
    let answer = b.project.run(&["settle", "s", "answer", "--payload", "[7]"]).exits(0).line();
    assert_eq!(seal(&answer)["ok"]["payload"], json!([7]));

    let aborted = b.tell("s", json!([{ "abort": "no" }]))["turn"].as_u64().unwrap();
    assert_eq!(b.project.run(&["retry", "s"]).exits(1).line()["turn"], aborted + 1);
    assert_eq!(b.project.run(&["compact", "s"]).line(), b.api.await_record("s", "compaction-rejected", 1));
}

#[test]
fn a_stream_on_another_host_has_every_record_and_the_live_output() {
    let (_cluster, [a, b]) = Cluster::with_hosts(["a", "b"]);
    let _held = a.hold("s");
    let mut events = b.events("s");
    // Progress is not stored, so the command goes on printing until the stream has shown some.
    let chatty = "while [ -e flatrun.toml ]; do echo live on $HOST; sleep 0.1; done";
    a.api.submit("s", json!([spawn_shell(chatty, json!([]))]));
    let mut records = Vec::new();
    let progress = events.find(|event| {
        records.extend(event["seq"].is_u64().then(|| event.clone()));
        event["text"].is_string()
    });
    assert_says(&progress.unwrap()["text"], &["live on a"]);

    a.project.run(&["stop", "s"]).exits(0);
    a.api.await_record("s", "turn-ended", 2);
    let journal = a.api.journal("s");
    records.extend(events.filter(|event| event["seq"].is_u64()).take(journal.len() - records.len()));
    assert_eq!(records, journal);
}

#[test]
fn reasoning_reaches_a_stream_on_another_host_as_reasoning() {
    let cluster = Cluster::new(LONG_LEASE);
    let [a, b] = ["a", "b"].map(|name| {
        let model = "[model]\nprovider = 'script'\nfile = 'script.jsonl'";
        let project = Project::new(&(cluster.config(name, &cluster.store()) + model));
        // The reasoning is long enough to still be streaming when the other host starts to follow the session.
        let line = json!({ "reasoning": "hm ".repeat(10_000), "delay_ms": 20, "summary": true });
        project.write("script.jsonl", line.to_string());
        Host::start(project)
    });
    let _held = a.hold("s");
    let (_, stream) = b.api.open("GET /v1/sessions/s/events", &[], "");
    a.api.submit("s", json!([spawn("model", json!({ "cells": [{ "user": { "text": "hi" } }] }), json!([]))]));
    let mut lines = std::io::BufRead::lines(stream).map(Result::unwrap);
    let live = lines.find(|line| line.starts_with("event: ") && line != "event: record");
    assert_eq!(live.unwrap(), "event: reasoning");
    assert_says(&lines.next().unwrap(), &[r#""text":"hm ""#]);
}

#[test]
fn w5_posts_cross_hosts_once_and_in_order_both_ways() {
    let (_cluster, [a, b]) = Cluster::with_hosts(["a", "b"]);
    let _held = [a.hold("here"), b.hold("there")];
    let there_and_back = |n| post("there", json!([post("here", json!([{ "reply": n }]))]));
    a.tell("here", (0..50).map(there_and_back).collect());
    b.api.await_record("here", "turn-ended", 52);
    let turns = b.api.records("here", "turn-ended");
    assert_eq!(
        Value::from_iter(turns[2..].iter().map(|turn| turn["reply"].clone())),
        Value::from_iter(0..50)
    );
}

/// The session `s` on `a`, waiting for a child that `b` has taken up and that does `steps`. Gives the
/// child's id, and the commands that keep it and its parent where they are.
fn family(cluster: &Cluster, a: &Host, b: &Host, steps: Value) -> (String, Gate, Gate) {
    let (below, above) = (Gate::new(), Gate::new());
    let moves = spawn_ask("Move?", json!([below.then(steps)]));
    let steps = json!([in_background(above.step(0)), child(json!([moves]), json!(["reply-event"]))]);
    assert_eq!(a.tell("s", steps)["status"], "blocked");
    let id = a.project.run(&["sessions"]).lines()[1]["session"].as_str().unwrap().to_owned();
    cluster.await_unclaimed(&id);
    assert_eq!(b.api.post(&format!("/v1/sessions/{id}/settle"), r#"{"restart": "confirm"}"#).0, 200);
    assert_eq!(below.attempt(1).host, "b");
    assert_eq!(cluster.database.sql("select count(distinct owner) from flatrun.sessions"), "2");
    (id, below, above)
}

#[test]
fn w4_a_childs_question_is_answered_at_its_root_on_another_host() {
    let cluster = Cluster::new(LONG_LEASE);
    let ([a, b, c], held) = (cluster.hosts(["a", "b", "c"]), Gate::new());
    let asks = spawn_ask("Go?", json!([{ "reply": "went" }]));
    let (_, below, _above) = family(&cluster, &a, &b, json!([in_background(held.step(0)), asks]));
    below.open();
    let command = held.attempt(1);
    assert_eq!(command.host, "b");
    wait_until("the question", || c.status("s")["obligations"][0]["meta"]["question"] == "Go?");
    assert_eq!(seal(&c.project.run(&["settle", "s", "confirm"]).exits(0).line())["ok"], "went");
    command.await_death();
}

#[test]
fn w4_a_stop_reaches_a_child_on_another_host() {
    let cluster = Cluster::new(LONG_LEASE);
    let (a, [b]) = (Host::apart(cluster.folder("a")), cluster.hosts(["b"]));
    let (child, below, _above) = family(&cluster, &a, &b, json!([]));
    a.project.run(&["stop", "s"]).exits(0);
    below.attempt(1).await_death();
    assert_eq!(a.api.await_record(&child, "turn-ended", 1)["status"], "stopped");
}

#[test]
fn s1_a_stop_is_answered_only_once_a_child_whose_host_has_died_is_stopped() {
    let (mut cluster, [a]) = Cluster::with_hosts(["a"]);
    cluster.lease = SHORT_LEASE;
    let [b] = cluster.hosts(["b"]);
    let (child, ..) = &family(&cluster, &a, &b, json!([]));
    b.kill();
    assert_eq!(a.api.post("/v1/sessions/s/stop", "{}").0, 200);
    // The child may not be idle yet, since it looks for processes to end once its turn has.
    assert_eq!(a.status(child)["last_turn"]["status"], "stopped");
}

#[test]
fn w4_a_parent_hears_from_a_child_whose_host_has_died() {
    let (mut cluster, [a]) = Cluster::with_hosts(["a"]);
    cluster.lease = SHORT_LEASE;
    let [b] = cluster.hosts(["b"]);
    let _family = family(&cluster, &a, &b, json!(["reply-event"]));
    b.kill();
    let answer = a.api.await_record("s", "turn-ended", 1);
    assert_eq!(seal(&answer)["ok"]["joined"]["seals"][0]["seal"], "abandoned");
}

#[test]
fn polling_carries_everything_when_notifications_are_lost() {
    let cluster = Cluster::new(LONG_LEASE);
    let relay = Relay::to(&cluster.database);
    relay.lose_notifications();
    let [a, b] = ["a", "b"].map(|name| Host::start(cluster.folder_at(name, &relay.url)));
    let (held, _there) = (a.hold("s"), b.hold("there"));
    let events = b.events("s");
    assert_eq!(owner_of("s", &b), "a");
    a.tell("s", json!([post("there", json!([{ "reply": "posted" }]))]));
    assert_eq!(a.api.await_record("there", "turn-ended", 2)["reply"], "posted");
    b.project.run(&["stop", "s"]).exits(0);
    held.attempt(1).await_death();

    let journal = b.api.journal("s");
    assert_eq!(Vec::from_iter(events.filter(|event| event["seq"].is_u64()).take(journal.len())), journal);
    assert!(relay.lost_notifications() > 0);
}

#[test]
fn a_command_with_no_serve_in_its_folder_is_a_host_for_a_moment() {
    let cluster = Cluster::new(LONG_LEASE);
    let ([a], folder) = (cluster.hosts(["a"]), cluster.folder("command"));
    let _held = a.hold("held");
    let step = json!([spawn_shell("printf $HOST", json!(["reply-event"]))]);
    for (session, owner) in [("held", "a"), ("free", "command")] {
        assert_eq!(seal(&folder.tell(session, step.clone()).exits(0).line())["ok"]["stdout"], owner);
    }
    assert_eq!((cluster.live_hosts().len(), owner_of("free", &a)), (1, json!("a")));

    let nap = json!({ "do": [spawn_timer(500, json!([{ "reply": "rested" }]))] });
    folder.run(&["send", "left", "--data", &nap.to_string(), "--no-wait"]).exits(0);
    assert_eq!(a.api.await_record("left", "turn-ended", 1)["reply"], "rested");
}
