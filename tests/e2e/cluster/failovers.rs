//! The database comes back within the lease, but without its last commits.

use super::*;

/// Starts a command in the session `s`, and waits until the database has its start on disk.
fn begin(cluster: &Cluster, host: &Host) -> Gate {
    let gate = Gate::new();
    host.api.submit("s", json!([gate.step(0)]));
    gate.attempt(1);
    cluster.database.sql("checkpoint");
    gate
}

/// Lets the command end, and waits until the host has released the session.
fn finish(cluster: &Cluster, host: &Host, gate: &Gate) {
    gate.open();
    assert_eq!(seal(&host.api.await_record("s", "turn-ended", 1))["ok"]["stdout"], "through\n");
    cluster.await_unclaimed("s");
}

/// For when the database says that the host still owns the session and that its command still runs.
#[track_caller]
fn assert_recovered(cluster: &Cluster, host: &Host) {
    let state = || cluster.database.sql("select state from flatrun.sessions where id = 's'");
    wait_until("the session to be recovered with no request", || state() == "idle");
    host.await_health(200);
    assert_eq!(seal(&host.api.await_record("s", "turn-ended", 1)), "abandoned");
    assert_says(&host.process.stderr(), &["may have lost commits"]);
    assert_eq!(host.tell("s", json!([]))["turn"], 2);
    assert_sound(&host.project);
}

fn fail_over_to_a_standby_that_is_behind(mut cluster: Cluster, role: &str) {
    let mut standby = cluster.database.standby();
    let both = format!(",127.0.0.1:{}/postgres", standby.port());
    let url = cluster.database.url().replace("/postgres", &both).replace("tester", role);
    let host = Host::start(cluster.folder_at("a", &url));
    let gate = begin(&cluster, &host);
    let so_far = cluster.database.sql("select pg_current_wal_flush_lsn()");
    let has_it = format!("select pg_last_wal_replay_lsn() >= '{so_far}'");
    wait_until("the standby to catch up", || standby.sql(&has_it) == "t");
    standby.stop();
    finish(&cluster, &host, &gate);

    cluster.database.stop();
    standby.resume();
    standby.promote();
    cluster.database = standby;
    assert_recovered(&cluster, &host);
}

#[test]
fn w3_hosts_go_on_from_what_a_standby_has() {
    fail_over_to_a_standby_that_is_behind(Cluster::new(LONG_LEASE), "tester");
}

#[test]
fn a_fail_over_is_noticed_on_a_server_that_does_not_show_its_log() {
    let cluster = Cluster::new(LONG_LEASE);
    cluster.database.sql(&format!(
        "create role app login password '{}'; grant create on database postgres to app;
         revoke execute on function pg_current_wal_lsn from public",
        postgres::PASSWORD
    ));
    fail_over_to_a_standby_that_is_behind(cluster, "app");
}

/// Whether this crash loses a commit is up to the server, so no host may trust the state that it has in memory.
#[test]
fn a_crash_ends_the_lease_of_a_host_that_does_not_wait_for_the_disk_and_a_restart_does_not() {
    let mut cluster = Cluster::new(LONG_LEASE);
    let config = format!("durability = 'process'\n{}", cluster.config("a", &cluster.store()));
    let host = Host::start(Project::new(&config));
    let gate = begin(&cluster, &host);
    cluster.database.configure("");
    wait_until("an answer", || host.api.get("/v1/sessions/s").0 == 200);
    assert!(gate.attempt(1).is_alive());

    cluster.database.stop();
    cluster.database.resume();
    assert_recovered(&cluster, &host);
    assert!(!gate.attempt(1).is_alive());
}
