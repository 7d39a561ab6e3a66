//! A bad deploy holds work, and all of it goes on once the deploy is mended.

use super::*;

const SESSIONS: usize = 200;

/// The puppet as a mapper's table. `steps` knows none of its continuations, so it throws on each.
fn table(guest: &str) -> String {
    format!("[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/{guest}.wasm'\nallow = ['*']\ntopics = ['chat']\n")
}

fn submit(api: &Client, session: &str, topic: &str, body: Value) {
    assert_eq!(api.send(session, &json!({ "topic": topic, "body": body, "wait": false })).0, 202);
}

fn each_status(api: &Client, what: &str, is_there: impl Fn(&Value) -> bool) {
    for n in 0..SESSIONS {
        wait_until(what, || is_there(&api.get(&format!("/v1/sessions/s{n}")).1));
    }
}

/// `store` is the top of the config.
pub fn survive_a_bad_deploy_and_a_kill(store: &str) {
    let project = Project::new(&format!("{store}{}", table("puppet")));
    let start = || {
        let (host, ready) = project.serve(&["--listen", "127.0.0.1:0"]);
        (host, Client::authorized(&ready))
    };
    let (host, api) = start();
    let count = json!({ "incr": "total" });
    let wait = json!({ "executor": "inbox", "input": { "topic": "paid" } });
    let after = json!({ "label": "paid", "captured": [count, spawn_timer(100, json!([count]))] });
    let steps = json!([
        { "spawn": { "work": [wait, wait, wait], "join": "each", "after": after } },
        spawn_timer(10_000, json!([count])),
        in_background(spawn_timer(10_000, json!([count]))),
        child(json!([spawn_timer(10_000, json!([count, { "reply": 1 }]))]), json!([count])),
    ]);
    (0..SESSIONS).for_each(|n| submit(&api, &format!("s{n}"), "chat", json!({ "do": steps })));
    each_status(&api, "the work", |status| status["turn"] != 0);

    project.configure(&format!("{store}{}", table("steps")));
    (0..SESSIONS * 3).for_each(|n| submit(&api, &format!("s{}", n % SESSIONS), "paid", json!(n)));
    each_status(&api, "the fault, and the timers behind it", |status| {
        let has_timer =
            status["open_work"].as_array().unwrap().iter().any(|work| work["executor"] == "timer");
        status["state"] == "blocked" && status["failed"]["kind"] == "need-fix" && !has_timer
    });
    assert!(project.run(&["sessions", "--failed"]).lines().len() >= SESSIONS);
    drop(host);

    project.configure(&format!("{store}{}", table("puppet")));
    let (_host, api) = start();
    each_status(&api, "the end", |status| status["state"] == "idle" && status["turn"] == 2);
    for n in 0..SESSIONS {
        let journal = api.journal(&format!("s{n}"));
        let of = |kind: &str| Vec::from_iter(journal.iter().filter(|record| record["kind"] == kind).cloned());
        assert_eq!(column(&of("kv-set"), "/value"), json!([1, 2, 3, 4, 5, 6, 7, 8, 9]));
        assert_eq!(column(&of("turn-ended"), "/status"), json!(["done", "done"]));
        assert!(of("work-sealed").iter().all(|sealed| sealed["seal"].get("ok").is_some()));
        assert!(of("control-outcome").is_empty());
    }
    assert_eq!(project.run(&["sessions", "--failed"]).exits(0).stdout, "");
    assert_eq!(project.run(&["verify"]).exits(0).line()["damage"], json!([]));
}

#[test]
fn r6_two_hundred_sessions_finish_after_a_bad_deploy_a_kill_and_a_roll_back() {
    survive_a_bad_deploy_and_a_kill("");
}

#[test]
fn r6_sessions_that_sleep_on_a_fault_tick_again_once_it_is_fixed() {
    let (project, _host) = Project::puppet("").served();
    let api = Client::local(&project);
    let tick = (0..3).fold(json!([]), |then, _| {
        let then = [
            &[json!({ "fault-if-broken": "a bug" }), json!({ "incr": "ticks" })],
            &then.as_array().unwrap()[..],
        ];
        json!([in_background(spawn_timer(10, then.concat().into()))])
    });
    let config = project.read("flatrun.toml");
    project.configure(&format!("{config}settings.broken = true"));
    (0..20).for_each(|n| submit(&api, &format!("s{n}"), "chat", json!({ "do": tick })));
    wait_until("every fault", || project.run(&["sessions", "--failed"]).lines().len() == 20);
    await_all_asleep(&api);

    project.configure(&config);
    (0..20).for_each(|n| wait_until("the ticks", || kv(&project, &format!("s{n}"), "ticks") == 3));
}

#[test]
fn parents_sleep_while_their_children_do_and_get_their_answers_after_a_kill() {
    let (project, host) = Project::new(&table("puppet")).served();
    let api = Client::local(&project);
    let waits = json!([spawn("inbox", json!({ "topic": "go" }), json!([{ "reply": 7 }]))]);
    let steps = json!([child(waits, json!([{ "incr": "n" }]))]);
    (0..20).for_each(|n| submit(&api, &format!("s{n}"), "chat", json!({ "do": steps })));
    await_all_asleep(&api);
    drop(host);

    let _host = project.serve(&[]);
    let sessions = project.run(&["sessions"]).lines();
    let children =
        Vec::from_iter(sessions.iter().filter_map(|it| it["session"].as_str()).filter(|id| id.contains('~')));
    assert_eq!((children.len(), in_memory(&api)), (20, 0));
    children.iter().for_each(|child| submit(&api, child, "go", json!(0)));
    (0..20).for_each(|n| wait_until("the answer", || kv(&project, &format!("s{n}"), "n") == 1));
}

fn in_memory(api: &Client) -> usize {
    let metrics = api.text("/metrics");
    let count = metrics.lines().find_map(|line| line.strip_prefix("flatrun_sessions_in_memory "));
    count.unwrap().parse().unwrap()
}

fn await_all_asleep(api: &Client) {
    wait_until("every session to sleep", || in_memory(api) == 0);
}
