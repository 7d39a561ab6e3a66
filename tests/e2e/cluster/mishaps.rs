//! Trouble that stays with one session, one caller or one host.

use rustix::process::Signal;

use super::*;

#[test]
fn a_session_that_one_host_cannot_read_can_be_deleted_through_another() {
    let (cluster, [a, b]) = Cluster::with_hosts(["a", "b"]);
    a.tell("s", json!([]));
    cluster.await_unclaimed("s");
    cluster.database.sql("update flatrun.journal set lines = 'oops' || lines where session = 's'");
    let (status, refusal) = a.api.send("s", &json!({ "body": {} }));
    assert_eq!(status, 500);
    assert_says(&refusal, &["damaged"]);

    // The post is refused too, and arrives once the id is free.
    a.tell("sender", json!([post("s", json!([{ "incr": "n" }]))]));
    assert_eq!(b.project.run(&["delete", "s"]).exits(0).line()["sessions"], 1);
    b.api.await_record("sender", "posts-taken", 1);
    assert_eq!(b.tell("s", json!([{ "reply-get": "n" }]))["reply"], 1);
}

#[test]
fn a_session_that_cannot_be_read_is_tried_ever_less_often_and_goes_on_once_it_is_mended() {
    let (cluster, [host]) = Cluster::with_hosts(["a"]);
    host.tell("s", json!([{ "incr": "n" }]));
    let set =
        |value| format!("update flatrun.entries set value = '{value}' where session = 's' and kind = 'k'");
    cluster.database.sql(&set("{"));
    host.api.submit("s", json!([spawn_timer(50, json!([{ "reply-get": "n" }]))]));
    let log =
        until("a third try", || Some(host.process.stderr()).filter(|log| log.contains("retry_in_ms=4000")));
    assert_eq!(log.matches("cannot drive").count(), 3, "{log}");

    cluster.database.sql(&set("7"));
    assert_eq!(host.api.await_record("s", "turn-ended", 2)["reply"], 7);
}

#[test]
fn a_frozen_host_holds_up_no_stop_of_a_session_that_is_not_its_own() {
    let (_cluster, [frozen, owner]) = Cluster::with_hosts(["frozen", "owner"]);
    let gate = owner.hold("s");
    frozen.process.signal(Signal::STOP);
    owner.project.run(&["stop", "s"]).exits(0);
    gate.attempt(1).await_death();
    assert_eq!(owner.tell("s", json!([]))["status"], "done");
}

#[test]
fn closing_an_embedded_host_answers_those_who_wait_on_another() {
    let cluster = Cluster::new(LONG_LEASE);
    let ([owner], folder) = (cluster.hosts(["owner"]), cluster.folder("embedded"));
    let gate = Gate::new();
    owner.api.submit("s", json!([gate.step(0)]));
    gate.attempt(1);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let host = flatrun::Host::builder().config(folder.path("flatrun.toml")).open().await.unwrap();
        let session = host.session("s");
        // Mail keeps its order, so once the owner has this message it also has the request to wait for the turn.
        let closed = async {
            session.submit(flatrun::Message::new(json!({}))).await.unwrap();
            host.close().await
        };
        let both = tokio::time::timeout(PATIENCE, async { tokio::join!(session.turn(1), closed) });
        assert!(matches!(both.await.unwrap(), (Err(flatrun::Error::Closing), Ok(()))));
    });
    assert_eq!(cluster.live_hosts().len(), 1);
}

#[test]
fn a_host_is_reached_past_a_mistake_in_the_config_whichever_folder_it_has() {
    let cluster = Cluster::new(LONG_LEASE);
    let folder = cluster.folder("a");
    let (first, _second) = (folder.serve(&[]).0, folder.serve(&[]));
    folder.tell("s", json!([])).exits(0);
    first.signal(Signal::TERM);
    first.wait().exits(143);
    folder.configure(&(cluster.config("a", &cluster.store()) + "oops"));
    assert_eq!(folder.run(&["stop", "s"]).exits(0).line()["outcome"], "idle");
}

#[test]
#[cfg(feature = "plugins")]
fn v7_a_granted_folder_gives_up_neither_the_url_nor_its_certificates() {
    let mut cluster = Cluster::new(LONG_LEASE);
    let plugin = "[plugin.probe]\ncomponent = '$GUESTS/probe.wasm'\nwrite = { '/' = '{cwd}' }";
    let folder = Project::new(&(cluster.config("a", "{ file = 'database.url' }") + plugin));
    std::fs::copy(cluster.database.require_tls(), folder.path("ca.pem")).unwrap();
    folder.write("database.url", cluster.database.url() + "?sslmode=verify-full&sslrootcert=ca.pem");
    let host = Host::start(folder);
    for (file, outcome) in [("free", "ok"), ("ca.pem", "access"), ("database.url", "access")] {
        let write = spawn("probe_try", json!({ "do": ["write", file] }), json!(["reply-event"]));
        assert_says(seal(&host.tell("s", json!([write]))), &[outcome]);
    }
}

#[test]
fn a_control_whose_host_goes_before_it_replies_is_applied_once() {
    // When the request is lost, the owner never sees it. When the reply is lost, the asker is never answered.
    for lost in ["Ask", "Reply"] {
        let (cluster, [owner, other]) = Cluster::with_hosts(["owner", "other"]);
        // A timer that is always about to ring keeps the owner from releasing the session.
        owner.api.submit("s", json!([{ "again": { "executor": "timer", "input": { "ms": 50 } } }]));
        cluster.database.sql(&format!(
            r#"create table lost ();
            create function lose() returns trigger language plpgsql
                as 'begin insert into lost default values; return null; end';
            create trigger lose before insert on flatrun.mail for each row
                when (position('{{"{lost}"' in new.body) = 1) execute function lose()"#
        ));
        let api = other.api.clone();
        let stop = std::thread::spawn(move || api.post("/v1/sessions/s/stop", ""));
        wait_until("a letter to be lost", || cluster.database.sql("select count(*) from lost") != "0");
        owner.shut_down();
        assert_eq!(stop.join().unwrap().1["outcome"], "stopped");
        let outcomes = other.api.records("s", "control-outcome");
        assert_eq!(outcomes.iter().filter(|outcome| outcome["method"] == "stop").count(), 1, "{outcomes:?}");
    }
}
