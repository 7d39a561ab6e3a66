//! The worker protocol, call by call. The clients' own tests run real workers.

use super::*;

fn pay(input: Value) -> Value {
    spawn("w_pay", input, json!(["reply-event"]))
}

fn worker_of(api: &Client) -> Client {
    let (worker, _) = api.scoped("w", &[], &["work:w"]);
    assert_eq!(worker.declare(json!([{ "name": "pay" }])).0, 200);
    worker
}

fn answer(api: &Client, session: &str) -> Value {
    api.get(&format!("/v1/sessions/{session}/answer?turn=1")).1
}

#[test]
fn work_waits_through_hosts_and_a_result_is_taken_by_the_next_host() {
    let project = Project::puppet("[worker.w]\n[secrets]\nkey = { file = 'key' }");
    project.write("key", "sk-0123456789abcdef");
    let sent =
        project.tell("s", json!([child(json!([pay(json!(5))]), json!(["reply-event"]))])).exits(3).line();
    assert_says(&sent, &["waiting"]);

    let (host, api) = listening(&project);
    let listed =
        until("the offer", || Some(project.run(&["workers"]).line()).filter(|it| it["waiting"] != json!({})));
    assert_eq!(listed, json!({ "worker": "w", "tasks": [], "waiting": { "pay": 1 } }));
    let child = api.get("/v1/sessions?contains=~").1[0]["session"].as_str().unwrap().to_owned();
    assert_eq!(project.status(&child)["open_work"][0]["waits_for"], "worker w");
    let worker = worker_of(&api);
    let task = worker.take("1");
    assert_eq!((&task["input"], &task["attempt"]), (&json!(5), &json!(1)));
    let mut events = api.follow(&format!("/v1/sessions/{child}/events"));
    assert!(worker.heartbeat(&task, "using sk-0123456789abcdef"));
    assert!(!events.find(|event| event.name == "progress").unwrap().data.to_string().contains("sk-0123"));

    drop(host);
    let (_host, api) = listening(&project);
    assert_eq!(
        worker.at(&api).finish(&task, json!("paid with sk-0123456789abcdef")),
        (200, json!({ "task": null }))
    );
    let reply = answer(&api, "s").to_string();
    assert!(reply.contains("paid with") && !reply.contains("sk-0123"), "{reply}");
    assert_refused(worker.at(&api).finish(&task, json!(1)), 409, "task-over");
    project.run(&["verify"]).exits(0);
    project.run(&["replay", "s"]).exits(0);
}

#[test]
fn each_mistake_gets_a_typed_answer_and_loses_nothing() {
    let project = Project::puppet("[worker.w]\n[worker.v]");
    let (_host, api) = listening(&project);
    api.submit("s", json!([pay(json!(null))]));
    let poll = json!({ "tasks": ["pay"], "wait_ms": 0 });
    assert_refused(api.with_token("wrong").work("poll", poll.clone()), 401, "unauthorized");
    assert_refused(api.scoped("v", &[], &["work:v"]).0.work("poll", poll.clone()), 403, "forbidden");
    assert_refused(api.post("/v1/workers/x/poll", &poll.to_string()), 404, "unknown-worker");
    assert_refused(api.work("poll", poll), 409, "undeclared");
    for tasks in [
        json!([]),
        json!([{ "name": "a b" }]),
        json!([{ "name": "a" }, { "name": "a" }]),
        json!([{ "name": "a", "parameters": 1 }]),
    ] {
        assert_refused(api.declare(tasks), 400, "invalid");
    }

    let worker = worker_of(&api);
    let task = worker.take("1");
    assert_refused(worker.finish(&task, json!("x".repeat(8 << 20))), 413, "too-large");
    assert_refused(worker.work("result", json!({ "session": "s", "lease": "1" })), 400, "malformed");
    assert_refused(
        api.post("/v1/workers/v/result", r#"{"session": "s", "lease": "1", "output": 1}"#),
        409,
        "task-over",
    );
    assert_refused(worker.finish(&json!({ "session": "none", "lease": "1" }), json!(1)), 409, "task-over");
    assert_eq!(worker.finish(&task, json!(null)).0, 200);
    assert_eq!(*seal(&answer(&api, "s")), json!({ "ok": null }));

    api.submit("typo", json!([spawn("w_pya", json!(1), json!(["reply-event"]))]));
    assert_eq!(worker.work("poll", json!({ "tasks": ["pay"] })).1["offers"], json!(["typo"]));
    assert_eq!(
        worker.work("start", json!({ "session": "typo", "lease": "2", "tasks": ["pay"] })).1["task"],
        json!(null)
    );
    assert_says(seal(&answer(&api, "typo")), &["unknown-task", "no task `pya`", "`pay`"]);
    assert_eq!(api.get("/v1/sessions").1.as_array().unwrap().len(), 2);
}

#[test]
fn work_for_a_task_that_an_older_process_lacks_waits_for_a_newer_one() {
    let project = Project::puppet("[worker.w]");
    let (_host, api) = listening(&project);
    let worker = worker_of(&api);
    worker.declare(json!([{ "name": "look" }]));
    api.submit("s", json!([pay(json!(1))]));
    wait_until("the offer", || api.get("/v1/workers").1[0]["waiting"]["pay"] == 1);
    worker.work("start", json!({ "session": "s", "lease": "old", "tasks": ["look"] }));
    assert_eq!(worker.take("new")["attempt"], 1);
}

#[test]
fn a_misspelt_table_is_reported_and_lifts_no_approval() {
    for table in ["w_pya", "ww_pay"] {
        let project = Project::puppet(&format!("[worker.w]\n[executor.{table}]\napproval = 'ask'"));
        let (_host, api) = listening(&project);
        let worker = worker_of(&api);
        assert_eq!(api.send("s", &waiting_for(json!([pay(json!(1))]))).1["condition"], "approval");
        assert_says(&project.status("s")["problems"], &[table, "did you mean `w_pay`"]);

        project.reconfigure(table, "w_pay");
        assert_eq!(project.status("s")["problems"], json!([]));
        worker.declare(json!([{ "name": "charge" }]));
        assert_says(&project.status("s")["problems"], &["[executor.w_pay] names no executor"]);
        project.reconfigure("allow = [", "allow = ['w_chrage', ");
        assert_says(&project.status("s")["problems"], &["`w_chrage` in the `allow`", "`w_charge`"]);
    }
}

#[test]
fn serve_waits_for_the_address_of_a_host_that_is_going() {
    let (project, going) = (Project::puppet(""), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let address = going.local_addr().unwrap().to_string();
    assert_says(&project.run(&["serve", "--listen", &address]).exits(1).stderr, &["cannot listen"]);
    std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        drop(going);
    });
    assert_says(&project.serve(&["--listen", &address]).1, &[&address]);
}

#[test]
fn a_heartbeat_tells_of_a_stop_though_another_of_its_sessions_fails() {
    let project = Project::puppet("[worker.w]");
    let (_host, api) = listening(&project);
    let beats = [json!({ "session": "..", "lease": "1" }), json!({ "session": "s", "lease": "2" })];
    let worker = worker_of(&api);
    assert_refused(worker.work("heartbeat", json!({ "leases": beats[..1] })), 400, "invalid");
    assert_eq!(worker.work("heartbeat", json!({ "leases": beats })).1, json!({ "over": ["2"] }));
}

#[test]
fn a_worker_that_vanishes_abandons_its_task_unless_that_is_declared_repeatable() {
    let project = Project::puppet("[worker.w]\nlease_ms = 1000");
    let (_host, api) = listening(&project);
    let worker = worker_of(&api);
    api.submit("once", json!([pay(json!(1))]));
    let task = worker.take("1");
    assert_eq!(*seal(&answer(&api, "once")), "abandoned");
    assert_refused(worker.finish(&task, json!(1)), 409, "task-over");

    worker.declare(json!([{ "name": "pay", "repeatable": true }]));
    api.submit("again", json!([pay(json!(1))]));
    let [first, second] = ["2", "3"].map(|lease| worker.take(lease));
    assert_eq!((&first["idempotency_key"], &second["attempt"]), (&second["idempotency_key"], &json!(2)));
    assert!(!worker.heartbeat(&first, ""));
}

#[test]
fn a_chain_of_tasks_is_one_request_a_step_while_no_other_session_waits() {
    let project = Project::puppet("[worker.w]");
    let (_host, api) = listening(&project);
    let (worker, (ada, _)) = (worker_of(&api), api.scoped("ada", &["*"], &["send"]));
    ada.submit("s", (0..8).fold(json!([]), |then, _| json!([spawn("w_pay", json!(1), then)])));
    let next = |task: &Value, lease: &str| {
        let next = json!({ "lease": lease, "tasks": ["pay"] });
        worker.work("result", json!({ "session": "s", "lease": task["lease"], "output": 1, "next": next })).1
            ["task"]
            .take()
    };
    // A first run may outlast its pass, and the step after it is then offered in the usual way.
    let mut task = worker.take("0");
    let chained = (1..5).filter(|number| {
        let started = next(&task, &number.to_string());
        task = if started.is_null() { worker.take(&format!("again {number}")) } else { started.clone() };
        started["sender"] == "ada"
    });
    assert!(chained.count() > 0);
    api.submit("other", json!([pay(json!(1))]));
    wait_until("the offer", || api.get("/v1/workers").1[0]["waiting"]["pay"] == 1);
    assert_eq!(next(&task, "5"), json!(null));
    assert_eq!(worker.take("6")["session"], "other");
}

#[test]
fn a_case_seals_a_workers_task_like_any_other_work() {
    let project = Project::puppet("[worker.w]");
    let paying = json!({ "do": [spawn("w_pay", json!(1), json!([{ "reply": "paid" }]))] });
    let case =
        json!({ "step": [{ "send": paying }, { "seal": "w_pay", "ok": 1, "expect": { "reply": "paid" } }] });
    std::fs::create_dir(project.path("cases")).unwrap();
    project.write("cases/pays.toml", toml::to_string(&case).unwrap());
    project.run(&["test"]).exits(0);
}
