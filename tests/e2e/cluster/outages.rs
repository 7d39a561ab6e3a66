//! While the database is away, and once it is back.

use super::*;

#[test]
fn hosts_refuse_every_request_and_go_on_by_themselves() {
    let (mut cluster, [owner, other]) = Cluster::with_hosts(["owner", "other"]);
    let _held = owner.hold("s");
    let before = owner.api.journal("s");
    cluster.database.stop();

    let message = json!({ "body": { "do": [] } });
    for host in [&owner, &other] {
        host.await_health(503);
        for path in ["/healthz", "/v1/sessions", "/v1/sessions/s", "/v1/sessions/s/log", "/v1/sessions/s/kv"]
        {
            assert_unavailable(host.api.get(path));
        }
        assert_unavailable(host.api.send("s", &message));
        assert_unavailable(host.api.send("new", &message));
        assert_unavailable(host.api.post("/v1/sessions/s/stop", ""));
        assert_unavailable(host.api.call("DELETE /v1/sessions/s", &[], ""));
    }
    for folder in [&owner.project, &cluster.folder("alone")] {
        let refused = folder.tell("s", json!([])).exits(1);
        assert_eq!(refused.line()["error"], "unavailable");
        assert!(!format!("{refused:?}").contains(postgres::PASSWORD), "{refused:?}");
    }

    cluster.database.resume();
    for host in [&owner, &other] {
        host.await_health(200);
        assert!(!host.process.stderr().contains(postgres::PASSWORD));
    }
    assert_eq!(other.api.journal("s"), before);
    assert_eq!(other.tell("s", json!([]))["turn"], 2);
    assert_eq!(other.api.get("/v1/sessions/new").0, 404);
}

#[test]
fn an_outage_within_the_lease_interrupts_no_work() {
    let (mut cluster, [a, b]) = Cluster::with_hosts(["a", "b"]);
    let gates = [("during", Gate::new()), ("after", Gate::new())];
    let commands = gates.each_ref().map(|(session, gate)| {
        a.api.submit(session, json!([gate.step(0)]));
        gate.attempt(1)
    });
    cluster.database.stop();
    a.await_health(503);
    gates[0].1.open();
    commands[0].await_death();
    cluster.database.resume();
    [&a, &b].iter().for_each(|host| host.await_health(200));
    gates[1].1.open();
    for (session, _) in &gates {
        assert_eq!(seal(&b.api.await_record(session, "turn-ended", 1))["ok"]["stdout"], "through\n");
    }
}

#[test]
fn w3_an_outage_past_the_lease_is_as_a_crash() {
    let mut cluster = Cluster::new(SHORT_LEASE);
    let ([host], gate) = (cluster.hosts(["a"]), Gate::new());
    let caller = host.begin("s", "m", json!([gate.step(0)]));
    let command = gate.attempt(1);
    cluster.database.stop();
    command.await_death();
    assert_unavailable(caller.join().unwrap());

    cluster.database.resume();
    host.await_health(200);
    assert_eq!(seal(&host.api.await_record("s", "turn-ended", 1)), "abandoned");
    assert_eq!(gate.attempts().len(), 1);
}

#[test]
fn connections_that_the_server_ends_are_made_again() {
    let (cluster, [a, b]) = Cluster::with_hosts(["a", "b"]);
    let held = a.hold("s");
    cluster.database.sql(
        "select pg_terminate_backend(pid) from pg_stat_activity \
         where backend_type = 'client backend' and pid <> pg_backend_pid()",
    );
    let message = json!({ "id": "m", "body": { "do": [] }, "wait": true });
    let answer = until("an answer", || Some(b.api.send("s", &message)).filter(|(status, _)| *status != 503));
    assert_eq!((answer.0, &answer.1["turn"]), (200, &json!(2)), "{answer:?}");
    assert!(held.attempt(1).is_alive());
}

#[test]
fn a_serve_that_starts_in_an_outage_waits_for_its_end() {
    let mut cluster = Cluster::new(LONG_LEASE);
    let folder = cluster.folder("a");
    cluster.database.stop();
    let address = format!("127.0.0.1:{}", postgres::free_port());
    let host = folder.start(&["serve", "--listen", &address]);
    wait_until("it to say that it waits", || !host.stderr().is_empty());
    assert_unavailable(Client::tcp(&json!({ "url": address })).get("/healthz"));
    assert_eq!(host.stdout(), "");
    cluster.database.resume();
    assert_eq!(Client::authorized(&host.ready()).get("/v1/sessions"), (200, json!([])));
}

#[test]
fn sigterm_ends_a_host_and_its_commands_in_an_outage() {
    let (mut cluster, [host]) = Cluster::with_hosts(["a"]);
    let held = host.hold("s");
    cluster.database.stop();
    host.await_health(503);
    host.shut_down();
    assert!(!held.attempt(1).is_alive());
}

#[test]
fn a_host_goes_on_to_the_next_server_when_the_first_hangs() {
    let cluster = Cluster::new(SHORT_LEASE);
    let relay = Relay::to(&cluster.database);
    let url = relay.url.replace("/postgres?", &format!(",127.0.0.1:{}/postgres?", cluster.database.port()));
    let host = Host::start(cluster.folder_at("a", &url));
    host.tell("s", json!([{ "incr": "n" }]));
    relay.cut_after(0);
    let message = json!({ "id": "m", "wait": true, "body": { "do": [{ "incr": "n" }] } });
    wait_until("an answer", || host.api.send("s", &message).0 == 200);
    assert_eq!(host.tell("s", json!([{ "reply-get": "n" }]))["reply"], 2);
    assert_sound(&cluster.folder_at("b", &url));
}
