//! Rates and queues under a real host. The kernel's tests have their rules, in virtual time.

use super::*;

fn echo(extra: Value) -> Value {
    in_queue("echo", json!(1), extra)
}

#[test]
fn a_rate_holds_over_all_sessions_and_through_kills() {
    let (project, mut host) = Project::puppet("[executor.echo]\nrate = '5/s'").served();
    let (api, sessions) = (Client::local(&project), Vec::from_iter((0..8).map(|n| format!("s{n}"))));
    sessions.iter().for_each(|id| api.submit(id, json!([spawn_all(vec![echo(json!({})); 2])])));
    for started in [3, 9] {
        wait_until("more starts", || times(&api, &sessions, "work-started").len() >= started);
        drop(host);
        (host, _) = project.serve(&[]);
    }
    sessions.iter().for_each(|id| _ = api.await_record(id, "turn-ended", 1));
    assert_at_most(5, 1000, &times(&api, &sessions, "work-started"));
    assert_sound(&project);
}

#[test]
fn commands_with_no_server_keep_to_a_rate_between_them() {
    let project = Project::puppet("[queue.q]\nper_key.rate = '1/s'");
    let step = json!([spawn_all(vec![echo(json!({ "queue": "q", "key": "ada" })); 2])]);
    let starts = ["one", "two"].map(|id| {
        project.tell(id, step.clone()).exits(0);
        project.records(id, "work-started")
    });
    assert_at_most(1, 1000, &Vec::from_iter(starts.concat().iter().map(|it| it["at"].as_u64().unwrap())));
}

#[test]
fn waiting_sessions_leave_memory_say_what_they_wait_for_and_move_with_an_export() {
    let config = "[queue.mail]\nlimit = 1\n[executor.echo]\nrate = '1000/s'";
    let (project, _host) = Project::puppet(config).served();
    let api = Client::local(&project);
    api.submit(
        "holder",
        json!([spawn_all([in_queue("inbox", json!({ "topic": "go" }), json!({ "queue": "mail" }))])]),
    );
    api.await_record("holder", "work-started", 1);
    (0..50).for_each(|n| {
        api.submit(&format!("s{n}"), json!([spawn_all([echo(json!({ "queue": "mail", "key": n }))])]))
    });
    wait_until("all to sleep", || api.text("/metrics").contains("sessions_in_memory 0\n"));
    assert_says(
        &project.run_plain(&["status", "s7"]).stdout,
        &["waits for queue mail (key 7) and the rate of echo"],
    );
    assert_sound(&project);

    let (moved, _host) = Project::puppet(config).served();
    moved.import(project.run_plain(&["export"]).exits(0).stdout).exits(0);
    moved.run(&["delete", "s8"]).exits(0);
    assert!(moved.records("s7", "work-started").is_empty());
    moved.run(&["stop", "holder"]).exits(0);
    (0..50)
        .filter(|n| *n != 8)
        .for_each(|n| _ = Client::local(&moved).await_record(&format!("s{n}"), "turn-ended", 1));
    assert_sound(&moved);
}

#[test]
fn work_keeps_waiting_when_its_queue_is_removed_and_goes_when_its_rate_is() {
    let (project, _host) = Project::puppet("[queue.q]\nrate = '1/d'").served();
    let api = Client::local(&project);
    api.submit("s", json!([spawn_all(vec![echo(json!({ "queue": "q" })); 3])]));
    api.await_record("s", "work-sealed", 1);
    project.reconfigure("[queue.q]\nrate = '1/d'", "[queue.other]");
    assert_eq!(project.status("s")["open_work"][0]["waits_for"], "queue q, which the config lacks");
    assert_says(
        &project.tell("s", json!([])).exits(3).line()["reason"],
        &["the queue `q`, which the config lacks"],
    );
    project.reconfigure("other", "q");
    api.await_record("s", "work-sealed", 3);
}

#[test]
fn a_command_does_not_wait_behind_an_attempt_that_died_with_its_host() {
    let (project, host) = Project::puppet("[queue.q]\nlimit = 1\n[shell]\napproval = 'allow'").served();
    let hangs = in_queue("shell", json!({ "command": "touch started; sleep 600" }), json!({ "queue": "q" }));
    Client::local(&project).submit("dead", json!([spawn_all([hangs])]));
    project.await_file("started");
    drop(host);
    project.tell("next", json!([spawn_all([echo(json!({ "queue": "q" }))])])).exits(0);
    assert_eq!(project.records("dead", "work-sealed")[0]["seal"], "abandoned");
}

#[test]
fn a_workers_rate_saves_nothing_up_while_it_is_away() {
    let project = Project::puppet("[worker.w]\nrate = '2/s'");
    let (_host, ready) = project.serve(&["--listen", "127.0.0.1:0"]);
    let (api, sessions) = (Client::authorized(&ready), Vec::from_iter((0..6).map(|n| format!("s{n}"))));
    sessions.iter().for_each(|id| api.submit(id, json!([spawn("w_pay", json!(1), json!([]))])));
    assert_eq!(project.status("s5")["open_work"][0]["waits_for"], "the rate of w and worker w");
    std::thread::sleep(std::time::Duration::from_millis(2500));
    let worker = api.scoped("w", &[], &["work:w"]).0;
    worker.declare(json!([{ "name": "pay" }]));
    (0..6).for_each(|n| assert_eq!(worker.finish(&worker.take(&n.to_string()), json!(1)).0, 200));
    assert_at_most(2, 1000, &times(&api, &sessions, "work-started"));

    // The host's own journal now has a declaration, which an export must carry.
    Project::puppet("").import(project.run_plain(&["export"]).exits(0).stdout).exits(0);
}
