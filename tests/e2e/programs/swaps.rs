//! Code and config that change under a host, and under work in flight.

use super::*;

const LOCAL: &str = "[[mapper]]\nname = 'p'\ncomponent = 'p.wasm'\n";

fn with_local_puppet() -> Project {
    let project = Project::new(LOCAL);
    project.write("p.wasm", bytes_of("puppet"));
    project
}

/// The puppet opens work with a continuation that only the order guest understands.
fn hand_over(project: &Project, swap: impl FnOnce()) {
    let _host = project.serve(&[]);
    let order = json!({ "status": "waiting", "item": "tea", "price": 5, "paid": 0 });
    let after = json!({ "label": "PaidOrExpired", "captured": { "order": order, "deadline": 0 } });
    let timer = json!({ "executor": "timer", "input": { "ms": 3_600_000 } });
    let work = json!([{ "executor": "inbox", "input": { "topic": "payment" } }, timer]);
    project
        .tell("s", json!([{ "spawn": { "work": work, "join": { "first": 1 }, "after": after } }]))
        .exits(3);
    swap();
    assert_eq!(send(project, "s", json!({ "amount": 5 }), &["--topic", "payment"]).reply()["status"], "paid");
    let digests = json!([digest_of("puppet"), digest_of("order")]);
    assert_eq!(column(&project.records("s", "run"), "/digest"), digests);
    let mut adoptions = project.records("s", "program-adopted");
    adoptions.retain(|record| record["program"] == "p");
    assert_eq!(column(&adoptions, "/digest"), digests);
}

#[test]
fn v6_a_join_goes_to_the_component_that_the_config_now_names() {
    let project = with_local_puppet();
    hand_over(&project, || project.configure(&LOCAL.replace("p.wasm", "$GUESTS/order.wasm")));
}

#[test]
fn v6_a_join_goes_to_a_file_that_was_rebuilt_in_place() {
    let project = with_local_puppet();
    hand_over(&project, || std::fs::write(project.path("p.wasm"), bytes_of("order")).unwrap());
}

#[test]
fn v6_a_host_follows_the_config_with_no_command_to_prompt_it() {
    let (project, _host) = Project::puppet("settings = { edition = 1 }").served();
    let tick = json!({ "again": { "executor": "timer", "input": { "ms": 50 } } });
    send(&project, "s", json!({ "do": ["reply-env", tick] }), &["--no-wait"]).exits(0);
    assert_eq!(project.await_record("s", "replied", 1)["reply"]["settings"]["edition"], 1);
    project
        .configure("[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'\nsettings = { edition = 2 }");
    until("the new settings", || {
        project.records("s", "replied").pop().filter(|last| last["reply"]["settings"]["edition"] == 2)
    });
}

#[test]
fn v6_a_broken_component_leaves_the_old_one_running_also_after_a_restart() {
    let (project, host) = with_local_puppet().served();
    project
        .tell("s", json!([spawn("inbox", json!({ "topic": "go" }), json!([{ "reply": "old" }]))]))
        .exits(3);
    project.write("p.wasm", &bytes_of("puppet")[..1000]);
    assert_eq!(send(&project, "s", json!(null), &["--topic", "go"]).reply(), "old");
    drop(host);

    assert_eq!(project.tell("s", json!([{ "reply": "still" }])).reply(), "still");
    assert_says(&project.status("s")["problems"], &["p.wasm", "truncated"]);
    let failures = host_records(&project, "load-failed");
    assert_eq!(failures.len(), 1);
    assert_says(&failures[0]["reason"], &["p.wasm", "truncated"]);

    project.write("p.wasm", bytes_of("steps"));
    assert_eq!(send(&project, "s", json!({ "chain": 3 }), &[]).reply(), 3);
    assert_eq!(project.status("s")["problems"], json!([]));
}

#[test]
fn v6_a_broken_config_leaves_a_running_host_on_the_old_one() {
    let (project, host) = with_local_puppet().served();
    for (broken, line) in [(format!("{LOCAL}topcs = []"), "line 4"), ("[[mapper".to_owned(), "line 1")] {
        project.configure(&broken);
        assert_eq!(project.tell("s", json!([{ "reply": "old" }])).reply(), "old");
        assert_says(&project.status("s")["problems"], &[line]);
        assert_says(&host_records(&project, "load-failed").pop().unwrap()["reason"], &[line]);
    }
    drop(host);
    assert_says(&project.tell("s", json!([])).exits(2).stderr, &["flatrun.toml, line 1"]);
}
