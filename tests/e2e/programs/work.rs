//! Batches, joins, and the executors that the host carries out itself.

use super::*;
use crate::support::{spawn, until};

/// The join events that a batch gives.
fn joins(work: Value, join: Value) -> Vec<Value> {
    let project = Project::puppet("");
    let after = json!({ "label": "seen", "captured": ["reply-event"] });
    project.tell("s", json!([{ "spawn": { "work": work, "join": join, "after": after } }])).exits(0);
    project.records("s", "replied").into_iter().map(|mut record| record["reply"]["joined"].take()).collect()
}

fn echo(value: &str) -> Value {
    json!({ "executor": "echo", "input": value })
}

fn timer(ms: u64) -> Value {
    json!({ "executor": "timer", "input": { "ms": ms } })
}

fn place(project: &Project, timeout_ms: u64) {
    let order = json!({ "item": "tea", "price": 450, "timeout_ms": timeout_ms });
    assert_eq!(send(project, "o", order, &[]).exits(3).line()["status"], "waiting");
}

fn pay(project: &Project, amount: u64) -> Ran {
    send(project, "o", json!({ "amount": amount }), &["--topic", "payment"])
}

#[test]
fn w1_all_joins_once_with_the_seals_in_item_order() {
    let began = now_ms();
    let joins = joins(json!([timer(100), echo("b")]), json!("all"));
    assert_eq!(joins.len(), 1);
    assert!(joins[0]["seals"][0]["seal"]["ok"].as_u64().unwrap() >= began + 100);
    assert_eq!(joins[0]["seals"][1], json!({ "index": 1, "seal": { "ok": "b" } }));
}

#[test]
fn w1_each_joins_once_for_every_seal() {
    let joins = joins(json!([echo("a"), echo("b"), echo("c")]), json!("each"));
    assert_eq!(column(&joins, "/seals/0/seal/ok"), json!(["a", "b", "c"]));
    assert_eq!(column(&joins, "/remaining"), json!([2, 1, 0]));
}

#[test]
fn w1_first_cancels_the_rest() {
    let joins = joins(json!([echo("a"), timer(3_600_000), echo("c")]), json!({ "first": 2 }));
    assert_eq!(joins.len(), 1);
    let seals = joins[0]["seals"].as_array().unwrap();
    assert_eq!(column(seals, "/seal/ok"), json!(["a", null, "c"]));
    assert!(seals[1]["seal"]["cancelled"].is_string());
}

#[test]
fn w7_an_order_is_paid_in_parts_with_a_new_host_for_each() {
    let project = project_of("order", "");
    place(&project, 3_600_000);
    pay(&project, 400).exits(3);
    assert_eq!(
        reply(pay(&project, 50)),
        json!({ "status": "paid", "item": "tea", "price": 450, "paid": 450 })
    );
    assert_eq!(project.status("o")["open_work"], json!([]));
}

#[test]
fn w7_an_order_that_expired_with_no_host_running_takes_no_late_payment() {
    let project = project_of("order", "");
    place(&project, 3000);
    let deadline = now_ms() + 3000;
    until("the deadline", || (now_ms() > deadline).then_some(()));
    assert_says(&pay(&project, 450).exits(1).line()["reason"], &["no order is waiting"]);
    assert_eq!(kv(&project, "o", "order")["status"], "expired");
}

#[test]
fn a_session_that_sleeps_under_serve_wakes_on_its_timer() {
    let project = Project::puppet("");
    let nap = json!({ "do": [spawn("timer", json!({ "ms": 4000 }), json!([{ "incr": "woke" }]))] });
    send(&project, "before", nap.clone(), &["--no-wait"]).exits(0);
    let _host = project.serve(&[]);
    // A session with no mail for two seconds leaves memory, and reading its log does not load it.
    send(&project, "during", nap, &["--no-wait"]).exits(0);
    for session in ["before", "during"] {
        assert_eq!(project.await_record(session, "turn-ended", 1)["status"], "done");
        assert_eq!(kv(&project, session, "woke"), 1);
    }
}
