//! Which programs are in force, when hosts' files differ. The puppet's settings name an edition.

use super::*;

fn config(cluster: &Cluster, edition: u64) -> String {
    format!("{}settings.edition = {edition}", cluster.config("any", &cluster.store()))
}

fn start(cluster: &Cluster, edition: u64) -> Host {
    Host::start(Project::new(&config(cluster, edition)))
}

/// A new session each time, so that this host is the one to run it.
fn edition(host: &Host) -> Value {
    host.tell(&format!("probe-{}", fastrand::u64(..)), json!(["reply-env"]))["reply"]["settings"]["edition"]
        .take()
}

#[track_caller]
fn await_edition(hosts: &[&Host], wanted: u64) {
    wait_until("every host to run the edition", || hosts.iter().all(|host| edition(host) == wanted));
}

fn warns(host: &Host) -> bool {
    let session = format!("probe-{}", fastrand::u64(..));
    host.tell(&session, json!([]));
    host.status(&session)["problems"].to_string().contains("differ")
}

/// The editions that the store has had in force, in order.
fn history(host: &Host) -> Value {
    let records = host.project.run(&["log"]).exits(0).lines();
    records.iter().filter(|it| it["program"] == "p").map(|it| it["settings"]["edition"].clone()).collect()
}

#[test]
fn a_new_host_brings_new_programs_and_no_old_ones() {
    let cluster = Cluster::new(LONG_LEASE);
    let (old, new) = (start(&cluster, 1), start(&cluster, 2));
    await_edition(&[&old, &new], 2);
    assert!(warns(&old) && !warns(&new));
    assert_says(&old.process.stderr(), &["differ"]);

    let (restarted, latecomer) = (Host::start(old.shut_down()), start(&cluster, 1));
    for host in [&restarted, &latecomer] {
        assert_eq!((edition(host), warns(host)), (json!(2), true));
    }
    let command = Project::new(&config(&cluster, 1)).tell("s", json!(["reply-env"]));
    assert_eq!(command.reply()["settings"]["edition"], 2);
    assert_eq!(history(&new), json!([1, 2]));
}

#[test]
fn an_edit_holds_for_every_host_whether_its_own_runs_or_not() {
    let cluster = Cluster::new(LONG_LEASE);
    let (edited, other) = (start(&cluster, 1), start(&cluster, 1));
    edited.project.configure(&config(&cluster, 2));
    await_edition(&[&other, &edited], 2);
    assert!(warns(&other));

    // An edit can go back to an edition that the store has had before. A new host with those files could not.
    let folder = edited.shut_down();
    folder.configure(&config(&cluster, 1));
    let edited = Host::start(folder);
    await_edition(&[&other, &edited], 1);
    assert!(!warns(&other));
    assert_eq!(history(&other), json!([1, 2, 1]));
}

#[test]
fn an_edit_that_changes_no_program_flips_nothing() {
    let cluster = Cluster::new(LONG_LEASE);
    let (old, new) = (start(&cluster, 1), start(&cluster, 2));
    await_edition(&[&old], 2);
    old.project.configure(&config(&cluster, 1).replace("'any'", "'renamed'"));
    assert_eq!(old.hold("s").attempt(1).host, "renamed");
    assert_eq!((edition(&old), history(&new)), (json!(2), json!([1, 2])));
}

#[test]
fn adopt_puts_a_hosts_files_in_force() {
    let cluster = Cluster::new(LONG_LEASE);
    let (a, b) = (start(&cluster, 1), start(&cluster, 2));
    a.project.run(&["adopt"]).exits(0);
    await_edition(&[&a, &b], 1);
    assert!(warns(&b) && !warns(&a));
    assert_eq!(b.api.post("/v1/adopt", "").0, 200);
    await_edition(&[&a, &b], 2);
    assert_eq!(history(&a), json!([1, 2, 1, 2]));
}

#[test]
fn a_component_comes_from_the_store_to_a_host_that_has_no_such_file() {
    let (cluster, [old]) = Cluster::with_hosts(["old"]);
    let _held = old.hold("s");
    let folder = Project::new(&cluster.config("new", &cluster.store()).replace("$GUESTS/puppet", "own"));
    folder.write("own.wasm", std::fs::read(guest("steps")).unwrap());
    drop(Host::start(folder).shut_down());

    let chain = json!({ "body": { "chain": 4 }, "wait": true });
    wait_until("the new component", || old.api.send("s", &chain).1["reply"] == 6);
    let restarted = Host::start(old.kill());
    assert_eq!(restarted.api.send("t", &chain).1["reply"], 6);
    assert_eq!(restarted.project.run(&["replay"]).exits(0).line()["changed"], 0);
}

#[test]
fn a_command_publishes_its_draft_only_when_it_is_alone_or_told_to() {
    let cluster = Cluster::new(LONG_LEASE);
    let (host, laptop) = (start(&cluster, 1), Project::new(&config(&cluster, 2)));
    edition(&host);
    assert_says(&laptop.tell("s", json!([])).exits(0).stderr, &["differ", "flatrun adopt"]);
    assert_says(&laptop.status("s")["problems"], &["differ"]);
    assert_eq!(edition(&host), 1);
    laptop.run(&["adopt"]).exits(0);
    await_edition(&[&host], 2);

    let folder = host.shut_down();
    laptop.configure(&config(&cluster, 3));
    laptop.tell("s", json!([])).exits(0);
    assert_eq!(edition(&Host::start(folder)), 3);
}

#[test]
fn a_file_that_does_not_load_is_noted_once_each_time_that_it_breaks() {
    let cluster = Cluster::new(LONG_LEASE);
    let folder = Project::empty();
    let broken = |file: &str| config(&cluster, 1).replace("$GUESTS/puppet", file);
    let failures = || {
        let records = folder.run(&["log"]).exits(0).lines();
        records.iter().filter(|record| record["kind"] == "load-failed").count()
    };
    for expected in [1, 2] {
        folder.configure(&config(&cluster, 1));
        folder.tell("s", json!([])).exits(0);
        folder.configure(&broken("absent"));
        (0..3).for_each(|_| assert_says(&folder.tell("s", json!([])).exits(0).stderr, &["absent"]));
        assert_eq!(failures(), expected);
    }

    // Whenever one host loads its files, the others load theirs again too.
    let hosts = ["lost", "missing"].map(|file| Host::start(Project::new(&broken(file))));
    let _sound = start(&cluster, 2);
    await_edition(&[&hosts[0], &hosts[1]], 2);
    assert_eq!(failures(), 4);
}
