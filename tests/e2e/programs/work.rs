//! Timers and waits that outlast a host, or a session's time in memory.

use super::*;

fn place(project: &Project, timeout_ms: u64) {
    let order = json!({ "item": "tea", "price": 450, "timeout_ms": timeout_ms });
    assert_eq!(send(project, "o", order, &[]).exits(3).line()["status"], "waiting");
}

fn pay(project: &Project, amount: u64) -> Ran {
    send(project, "o", json!({ "amount": amount }), &["--topic", "payment"])
}

#[test]
fn w7_an_order_is_paid_in_parts_with_a_new_host_for_each() {
    let project = Project::of("order", "");
    place(&project, 3_600_000);
    pay(&project, 400).exits(3);
    assert_eq!(
        pay(&project, 50).reply(),
        json!({ "status": "paid", "item": "tea", "price": 450, "paid": 450 })
    );
    assert_eq!(project.status("o")["open_work"], json!([]));
}

#[test]
fn w7_an_order_that_expired_with_no_host_running_takes_no_late_payment() {
    let project = Project::of("order", "");
    place(&project, 3000);
    let deadline = now_ms() + 3000;
    wait_until("the deadline", || now_ms() > deadline);
    assert_says(&pay(&project, 450).exits(1).line()["reason"], &["no order is waiting"]);
    assert_eq!(kv(&project, "o", "order")["status"], "expired");
}

#[test]
fn a_session_that_sleeps_under_serve_wakes_on_its_timer() {
    let project = Project::puppet("");
    let nap = json!({ "do": [spawn_timer(4000, json!([{ "incr": "woke" }]))] });
    send(&project, "before", nap.clone(), &["--no-wait"]).exits(0);
    let _host = project.serve(&[]);
    // A session with no mail for two seconds leaves memory, and reading its log does not load it.
    send(&project, "during", nap, &["--no-wait"]).exits(0);
    for session in ["before", "during"] {
        assert_eq!(project.await_record(session, "turn-ended", 1)["status"], "done");
        assert_eq!(kv(&project, session, "woke"), 1);
    }
}
