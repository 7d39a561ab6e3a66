//! What becomes of the sessions of a host that dies, freezes, is cut off or shuts down.

use rustix::process::Signal;

use super::host::SERVE;
use super::*;

/// The host that is to lapse has a short lease, and the one that takes over cannot lapse.
fn pair() -> (Cluster, Project, Host) {
    let mut cluster = Cluster::new(LONG_LEASE);
    let heir = Host::apart(cluster.folder("heir"));
    cluster.lease = SHORT_LEASE;
    let folder = cluster.folder("first");
    (cluster, folder, heir)
}

#[test]
fn w3_a_dead_hosts_work_is_abandoned_or_tried_again_under_its_key_with_no_request() {
    let (cluster, folder, heir) = pair();
    let (first, once, again) = (Host::start(folder), Gate::new(), Gate::new());
    let quick = spawn_shell("true", json!([again.step(1)]));
    first.api.submit("once", json!([once.step(0)]));
    first.api.submit("again", json!([quick]));
    let before = [once.attempt(1), again.attempt(1)];
    first.kill();

    let after = again.attempt(2);
    assert_eq!([&before[1].host, &after.host], ["first", "heir"]);
    assert_eq!(after.key, before[1].key);
    again.open();
    assert_eq!(seal(&heir.api.await_record("again", "turn-ended", 1))["ok"]["stdout"], "through\n");
    assert_eq!(seal(&heir.api.await_record("once", "turn-ended", 1)), "abandoned");
    let started = heir.api.records("again", "work-started");
    assert_eq!(Vec::from_iter(started.iter().map(|each| &each["attempt"])), [1, 1, 2]);
    assert_eq!((once.attempts().len(), cluster.live_hosts().len()), (1, 1));
    assert_sound(&heir.project);
}

#[test]
fn callers_and_streams_on_another_host_outlast_the_owner() {
    let (_cluster, folder, heir) = pair();
    let (first, gate) = (Host::start(folder), Gate::new());
    let _held = first.hold("s");
    let events = heir.events("s");
    let caller = heir.begin("s", "m", json!([gate.step(1)]));
    assert_eq!(gate.attempt(1).host, "first");
    first.kill();
    gate.open();

    let (status, answer) = caller.join().unwrap();
    assert_eq!((status, &seal(&answer)["ok"]["exit"]), (200, &json!(0)), "{answer}");
    let journal = heir.api.journal("s");
    assert_eq!(Vec::from_iter(events.filter(|event| event["seq"].is_u64()).take(journal.len())), journal);
}

#[test]
fn a_dead_hosts_timers_ring_and_its_parents_find_their_children() {
    let (_cluster, folder, heir) = pair();
    let first = Host::start(folder);
    let gate = Gate::new();
    let nap = spawn_timer(1500, json!([{ "reply": "rested" }]));
    first.api.submit("s", json!([child(json!([gate.then(json!([nap]))]), json!(["reply-event"]))]));
    gate.attempt(1);
    first.kill();
    assert_eq!(seal(&heir.api.await_record("s", "turn-ended", 1))["ok"], "rested");
    assert_eq!(heir.project.run(&["sessions"]).exits(0).lines().len(), 2);
}

#[test]
fn a_thawed_host_writes_nothing_ends_its_command_and_joins_again() {
    let (_cluster, folder, heir) = pair();
    let (first, running, finished) = (Host::start(folder), Gate::new(), Gate::new());
    let caller = first.begin("running", "m", json!([running.step(0)]));
    first.api.submit("finished", json!([finished.step(0)]));
    let commands = [running.attempt(1), finished.attempt(1)];
    first.process.signal(Signal::STOP);
    // One command ends while its host is frozen, so that the host has a result to commit when it thaws.
    finished.open();
    commands[1].await_death();

    let sessions = ["running", "finished"];
    for session in sessions {
        assert_eq!(seal(&heir.api.await_record(session, "turn-ended", 1)), "abandoned");
    }
    let journals = sessions.map(|session| heir.api.journal(session));
    assert!(commands[0].is_alive());
    first.process.signal(Signal::CONT);
    commands[0].await_death();
    assert_unavailable(caller.join().unwrap());

    first.await_health(200);
    assert_eq!(first.hold("new").attempt(1).host, "first");
    assert_eq!(sessions.map(|session| heir.api.journal(session)), journals);
    assert_sound(&heir.project);
}

#[test]
fn a_host_that_is_cut_off_ends_its_command_with_no_word_from_the_database() {
    let (cluster, _, heir) = pair();
    let (relay, gate) = (Relay::to(&cluster.database), Gate::new());
    let first = Host::start(cluster.folder_at("first", &relay.url));
    let caller = first.begin("s", "m", json!([gate.step(0)]));
    let command = gate.attempt(1);
    relay.cut_after(0);

    command.await_death();
    assert_unavailable(caller.join().unwrap());
    first.await_health(503);
    assert_eq!(seal(&heir.api.await_record("s", "turn-ended", 1)), "abandoned");
    let journal = heir.api.journal("s");
    relay.mend();
    first.await_health(200);
    assert_eq!(first.api.journal("s"), journal);
}

#[test]
fn a_host_that_is_cut_off_in_mid_commit_holds_up_no_other() {
    let (cluster, _, heir) = pair();
    let relay = Relay::to(&cluster.database);
    let first = Host::start(cluster.folder_at("first", &relay.url));
    let _held = first.hold("s");
    relay.cut_after(100_000);
    let steps = json!([{ "incr": "n" }, { "reply-bytes": 500_000 }]);
    let caller = first.begin("s", "m", steps.clone());
    wait_until("the cut", || relay.is_cut());

    let again = json!({ "id": "m", "body": { "do": steps }, "wait": true });
    assert_eq!(heir.api.send("s", &again).0, 200);
    assert_unavailable(caller.join().unwrap());
    relay.mend();
    first.await_health(200);
    assert_eq!(heir.tell("s", json!([{ "reply-get": "n" }]))["reply"], 1);
    assert_sound(&heir.project);
}

#[test]
fn c1_a_fuel_stop_stays_when_its_session_moves() {
    let mut cluster = Cluster::new(LONG_LEASE);
    let start = |cluster: &Cluster, name| {
        Host::start(Project::new(&(cluster.config(name, &cluster.store()) + "fuel = 5_000_000")))
    };
    let heir = start(&cluster, "heir");
    cluster.lease = SHORT_LEASE;
    let first = start(&cluster, "first");
    let _held = first.hold("s");
    let hot = json!([{ "incr": "n" }, { "burn": 5_000_000 }]);
    assert_eq!(first.tell("s", hot)["condition"], "need-fuel-pause");
    let runs = first.api.records("s", "run");
    first.kill();

    assert_eq!(heir.api.await_record("s", "work-sealed", 1)["seal"], "abandoned");
    assert_eq!(heir.tell("s", json!([]))["status"], "paused");
    assert_eq!(heir.api.records("s", "run"), runs);
    heir.project.run(&["resume", "s", "--fuel", "2000000000"]).exits(0);
    assert_eq!(heir.tell("s", json!([{ "reply-get": "n" }]))["reply"], 1);
}

#[test]
fn a_host_that_shuts_down_hands_over_with_no_wait_for_its_lease() {
    let cluster = Cluster::new(LONG_LEASE);
    let ([first, heir], gate) = (cluster.hosts(["first", "heir"]), Gate::new());
    first.tell("s", json!([in_background(gate.step(1))]));
    let before = gate.attempt(1);
    first.shut_down();

    assert!(!before.is_alive());
    let after = gate.attempt(2);
    assert_eq!((&*before.host, &*after.host, &after.key), ("first", "heir", &before.key));
    assert_eq!(cluster.live_hosts().len(), 1);
    gate.open();
    assert_eq!(heir.api.await_record("s", "work-sealed", 1)["seal"]["ok"]["exit"], 0);
}

#[test]
fn a_host_that_starts_ends_what_a_dead_one_left_in_its_folder_and_spares_a_live_ones() {
    let (_cluster, [dead]) = Cluster::with_hosts(["a"]);
    let ((_live, ready), gate) = (dead.project.serve(&SERVE[2..]), Gate::new());
    Client::authorized(&ready).submit("spared", json!([gate.step(0)]));
    let held = dead.hold("left");
    let (spared, left) = (gate.attempt(1), held.attempt(1));
    let folder = dead.kill();
    assert!(left.is_alive());

    let _next = Host::start(folder);
    left.await_death();
    assert!(spared.is_alive());
}
