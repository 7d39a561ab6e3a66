//! Whole sessions: moved between stores, and forked, deleted and pruned through a host that does not own them.

use super::*;
use crate::history::{deleting, exporting, failures};

fn export(project: &Project) -> String {
    project.run(&["export"]).exits(0).stdout
}

/// The export's lines without the host's own journal, which an import adds to, and without the checksum.
fn sessions_in(export: &str) -> Vec<&str> {
    let sessions = export.lines().skip_while(|line| !line.starts_with(r#"{"kind":"session""#));
    sessions.take_while(|line| !line.starts_with(r#"{"kind":"end""#)).collect()
}

#[track_caller]
fn assert_holds(project: &Project, expected: &str) {
    let (export, expected) = (export(project), sessions_in(expected));
    assert!(!expected.is_empty() && sessions_in(&export) == expected);
    assert_sound(project);
}

fn sessions(host: &Host) -> Value {
    host.project.run(&["sessions"]).exits(0).lines().iter().map(|each| each["session"].clone()).collect()
}

#[test]
fn a_deployment_moves_from_fjall_and_back_byte_for_byte() {
    let from = Project::puppet("");
    from.write("large.bin", Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(1 << 20)));
    let steps = json!([{ "incr": "n" }, child(json!([]), json!([])), post("T", json!([]))]);
    let body = format!(r#"{{"z":18446744073709551617,"nul":"\u0000","do":{steps}}}"#);
    from.run(&["send", "s", "--data", &body, "--attach", "large.bin"]).exits(0);
    from.tell("asking", json!([child(json!([ask("Go?")]), json!([{ "reply": "went" }]))])).exits(3);
    let whole = export(&from);

    let (_cluster, [a, b]) = Cluster::with_hosts(["a", "b"]);
    assert_eq!(a.project.import(&whole).exits(0).line()["sessions"], 5);
    assert_holds(&b.project, &whole);
    assert_says(&a.project.import(&whole).exits(1).stderr, &["already"]);
    assert_eq!(b.project.run(&["settle", "asking", "confirm"]).reply(), "went");
    assert_eq!(b.tell("s", json!([{ "reply-get": "n" }]))["reply"], 1);
    assert_sound(&b.project);
    assert_eq!(b.project.run(&["replay"]).exits(0).line()["changed"], 0);

    let (back, grown) = (Project::puppet(""), export(&a.project));
    back.import(&grown).exits(0);
    assert_holds(&back, &grown);
}

#[test]
fn an_import_whose_host_dies_leaves_nothing() {
    let from = Project::puppet("");
    for session in ["a", "b", "c", "d"] {
        from.tell(session, json!([{ "reply-bytes": 1 << 20 }])).exits(0);
    }
    let whole = export(&from);
    let (mut cluster, [heir]) = Cluster::with_hosts(["heir"]);
    cluster.lease = SHORT_LEASE;
    let relay = Relay::to(&cluster.database);
    let doomed = Host::start(cluster.folder_at("doomed", &relay.url));
    [&doomed, &heir].iter().for_each(|host| host.project.write("in.jsonl", &whole));

    relay.cut_after(whole.len() as i64 * 3 / 4);
    let importing = doomed.project.start(&["import", "in.jsonl"]);
    wait_until("most of the import", || relay.is_cut());
    assert_ne!(cluster.database.sql("select count(*) from flatrun.journal where session = 'a'"), "0");
    drop((importing, doomed, relay));
    wait_until("it to be undone", || cluster.live_hosts().len() == 1 && sessions(&heir) == json!([]));

    heir.project.run(&["import", "in.jsonl"]).exits(0);
    assert_holds(&heir.project, &whole);
}

#[test]
fn another_host_forks_a_session_and_leaves_it_running() {
    let (_cluster, [a, b]) = Cluster::with_hosts(["a", "b"]);
    let held = a.hold("s");
    a.tell("s", json!([{ "incr": "n" }]));
    assert_eq!(b.project.run(&["fork", "s", "f"]).exits(0).line()["open_work"], json!([]));
    a.tell("f", json!([{ "incr": "n" }]));
    assert_eq!(b.tell("f", json!([{ "reply-get": "n" }]))["reply"], 2);
    assert_eq!(b.tell("s", json!([{ "reply-get": "n" }]))["reply"], 1);
    assert_says(&b.project.run(&["fork", "f", "s"]).exits(1).stderr, &["a session `s` already"]);
    assert!(held.attempt(1).is_alive());
    assert_sound(&b.project);
}

#[test]
fn another_host_deletes_a_busy_session_with_its_child_and_its_processes() {
    let cluster = Cluster::new(LONG_LEASE);
    let ([a], b) = (cluster.hosts(["a"]), Host::apart(cluster.folder("b")));
    let (held, below) = (a.hold("s"), Gate::new());
    let caller = a.begin("s", "m", json!([{ "incr": "n" }, child(json!([below.step(0)]), json!([]))]));
    let commands = [held.attempt(1), below.attempt(1)];

    assert_eq!(b.project.run(&["delete", "s"]).exits(0).line(), json!({ "sessions": 2 }));
    assert_eq!(caller.join().unwrap().1["status"], "stopped");
    commands.iter().for_each(|command| command.await_death());
    assert_eq!(sessions(&a), json!([]));
    let anew = a.tell("s", json!([{ "reply-get": "n" }]));
    assert_eq!((&anew["turn"], &anew["reply"]), (&json!(1), &Value::Null));
    assert_sound(&b.project);
}

#[test]
fn another_host_prunes_only_what_has_nothing_open() {
    let (_cluster, [a, b]) = Cluster::with_hosts(["a", "b"]);
    let held = a.hold("busy");
    a.tell("napping", json!([in_background(spawn_timer(3_600_000, json!([])))]));
    a.tell("over", json!([child(json!([]), json!([]))]));
    wait_until("the old sessions to go", || {
        b.project.run(&["prune", "--older-than", "1s"]).exits(0);
        sessions(&a) == json!(["busy", "napping"])
    });
    assert!(held.attempt(1).is_alive());
    assert_eq!(b.project.run(&["replay"]).exits(0).line()["changed"], 0);
    assert_sound(&b.project);
}

#[test]
fn messages_that_race_with_deletes_and_forks_on_another_host_each_get_an_answer() {
    let (_cluster, [a, b]) = Cluster::with_hosts(["a", "b"]);
    a.tell("seed", json!([]));
    deleting::race_messages_with_deletes_and_forks(30, &a.api, &b.api);
    assert_sound(&a.project);
}

#[test]
fn an_export_outlasts_deletions_on_another_host() {
    let (cluster, [a, b]) = Cluster::with_hosts(["a", "b"]);
    exporting::check_an_export_outlasts_deletions(&a.api, &b.project);
    assert_eq!(
        cluster.database.sql("select count(*) from flatrun.blobs where length(bytes) >= 1 << 20"),
        "0"
    );
}

#[test]
fn failures_are_listed_and_mended() {
    let cluster = Cluster::new(LONG_LEASE);
    failures::check_failures_are_listed_and_mended(&cluster.folder("a"));
}
