//! What a host makes of the database that it is given.

use super::host::SERVE;
use super::*;
use crate::history::upgrades;
use crate::proof::fixtures::{assert_goes_on, first_versions_files, unzipped};

const TABLES: &str = "select table_schema, table_name from information_schema.tables \
                      where table_schema not in ('pg_catalog', 'information_schema') order by 1, 2";

#[test]
fn hosts_that_start_at_once_on_an_empty_database_make_one_store() {
    let cluster = Cluster::new(LONG_LEASE);
    cluster.database.sql("create table public.sessions (theirs int)");
    let folders = ["a", "b", "c"].map(|name| cluster.folder(name));
    let hosts: Vec<_> = folders.iter().chain(&folders).map(|folder| folder.start_plain(&SERVE)).collect();
    for (number, host) in hosts.iter().enumerate() {
        let ready = host.ready();
        assert_eq!(ready["store"], "postgres");
        let message = json!({ "body": { "do": [] }, "wait": true });
        assert_eq!(Client::authorized(&ready).send("s", &message).1["turn"], number + 1);
    }
    assert_eq!(cluster.live_hosts().len(), hosts.len());
    assert_eq!(cluster.database.sql("select count(*) from flatrun.meta"), "1");
    let tables = cluster.database.sql(TABLES);
    assert!(
        tables.lines().filter(|table| !table.starts_with("flatrun|")).eq(["public|sessions"]),
        "{tables}"
    );

    let adoptions = folders[0].run(&["log"]).exits(0).lines();
    assert_eq!(adoptions.iter().filter(|record| record["program"] == "p").count(), 1, "{adoptions:?}");
}

#[test]
fn the_first_versions_database_goes_on_and_becomes_like_a_new_one() {
    let (old, new) = (Cluster::new(LONG_LEASE), Cluster::new(LONG_LEASE));
    old.database.restore(&unzipped("0.1/postgres.sql.gz"));
    assert_goes_on(first_versions_files(&format!("store = {}\n", old.store())));

    new.folder("a").run(&["sessions"]).exits(0);
    let (old, new) = (old.database.definitions(), new.database.definitions());
    let difference = old.iter().zip(&new).find(|(old, new)| old != new);
    assert!(old == new, "a change to the schema needs a step of its own in `STEPS`: {difference:?}");
}

#[test]
fn an_upgrade_shuts_older_hosts_out_and_is_finished_by_others_after_a_kill() {
    let cluster = Cluster::new(LONG_LEASE);
    let (sql, project) =
        (|sql| cluster.database.sql(sql), upgrades::files(&format!("store = {}\n", cluster.store())));
    cluster.database.restore(&unzipped("0.1-failures/postgres.sql.gz"));
    // As a host of 0.1 that is running would have done.
    sql("select flatrun.add_host(7, 'old', 600); select flatrun.claim(7, 'aborted')");
    sql("create function public.hang() returns trigger language plpgsql as $$ begin perform pg_sleep(600); end $$;
        create trigger hang before update on flatrun.sessions for each row when (old.id = 'twice') execute function hang()");
    let first = project.start(&["sessions"]);
    let hanging = "from pg_stat_activity where wait_event = 'PgSleep'";
    wait_until("its last page", || cluster.database.sql(&format!("select count(*) {hanging}")) == "1");
    drop(first);
    cluster.database.sql(&format!("select pg_terminate_backend(pid) {hanging}; drop function hang cascade"));
    assert_eq!(sql("select format, upgraded from flatrun.meta"), "2|paid-254");
    for call in ["check_lease(7)", "add_host(8, 'old', 600)"] {
        let refused = "sqlstate 'FR001' or undefined_function";
        cluster.database.sql(&format!(
            "do $$ begin perform flatrun.{call}; raise 'taken'; exception when {refused} then end $$"
        ));
    }

    let others = [(); 3].map(|()| project.start(&["sessions"]));
    assert_eq!(others.map(|other| other.wait().exits(0).lines().len()), [303; 3]);
    // While the killed host's lease stands, a command would not publish its own programs.
    sql("update flatrun.hosts set expires = now()");
    upgrades::assert_upgraded(&project);
    upgrades::assert_goes_on(&project);

    sql("update flatrun.sessions set failed_at = null, held = true where id = 'twice'");
    let damage = project.run(&["verify"]).exits(1).line()["damage"].take();
    assert_eq!([&damage[0]["table"], &damage[1]["table"]], ["held", "failed"]);
}

#[track_caller]
fn assert_refused(folder: &Project, words: &str) {
    for command in ["sessions", "serve"] {
        let refusal = folder.run(&[command]).exits(1).line();
        assert_eq!(refusal["error"], "store");
        assert_says(&refusal["message"], &[words]);
    }
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let cluster = Cluster::new(LONG_LEASE);
    let folder = cluster.folder("a");
    folder.tell("s", json!([])).exits(0);
    cluster.database.sql("update flatrun.meta set format = format + 1");
    let everything = || cluster.database.sql("select schema_to_xml('flatrun', true, false, '')");
    let before = everything();
    assert_refused(&folder, "use a newer flatrun");
    assert!(everything() == before);

    cluster.database.sql("update flatrun.meta set format = format - 1");
    assert_eq!(folder.tell("s", json!([])).exits(0).line()["turn"], 2);
}

#[test]
fn a_schema_with_other_tables_is_refused_untouched_and_an_empty_one_is_used() {
    let cluster = Cluster::new(LONG_LEASE);
    let folder = cluster.folder("a");
    cluster.database.sql("create schema flatrun");
    for table in ["invoices", "meta"] {
        cluster.database.sql(&format!("create table flatrun.{table} (theirs int)"));
        assert_refused(&folder, "not a flatrun store");
        assert_eq!(cluster.database.sql(TABLES), format!("flatrun|{table}"));
        cluster.database.sql(&format!("drop table flatrun.{table}"));
    }
    folder.tell("s", json!([])).exits(0);
}

#[test]
fn a_database_that_is_not_utf8_is_refused() {
    let cluster = Cluster::new(LONG_LEASE);
    cluster.database.sql("create database postgres_latin encoding 'LATIN1' template template0");
    assert_refused(&cluster.folder_at("a", &(cluster.database.url() + "_latin")), "UTF8");
}

#[test]
fn a_role_that_owns_only_the_schema_is_enough() {
    let cluster = Cluster::new(LONG_LEASE);
    let role = format!("create role app login password '{}'", postgres::PASSWORD);
    cluster.database.sql(&format!("{role}; create schema flatrun authorization app"));
    let folder = cluster.folder_at("a", &cluster.database.url().replace("tester:", "app:"));
    folder.tell("s", json!([])).exits(0);
    assert_sound(&folder);
}

#[test]
fn ids_and_keys_are_in_the_order_of_their_bytes_whatever_the_collation() {
    let (_cluster, [host]) = Cluster::with_hosts(["a"]);
    let names = ["%", "'; --", "B", "\\x00", "_", "a", "a b", "é"];
    let sets = names.iter().rev().map(|key| json!({ "kv-set": { "key": key, "value": 1 } }));
    let steps = Value::from_iter(sets);
    names.iter().for_each(|session| drop(host.project.tell(session, steps.clone()).exits(0)));
    for (command, field) in [(&["sessions"][..], "session"), (&["kv", "%"], "key")] {
        let lines = host.project.run(command).exits(0).lines();
        assert_eq!(Vec::from_iter(lines.iter().map(|line| line[field].as_str().unwrap())), names);
    }
    let found = host.tell("a", json!([{ "reply-scan": "_" }]));
    assert_eq!(found["reply"], json!([{ "key": "_", "value": 1 }]));
}

#[test]
fn a_running_host_writes_no_more_once_a_newer_one_has_migrated_the_store() {
    let cluster = Cluster::new(SHORT_LEASE);
    let [host] = cluster.hosts(["a"]);
    let held = host.hold("s");
    cluster.database.sql("update flatrun.meta set format = format + 1");
    held.attempt(1).await_death();
    wait_until("it to ask for an upgrade", || host.process.stderr().contains("use a newer flatrun"));
    assert_eq!(host.api.get("/healthz").0, 503);
    assert_unavailable(host.api.send("s", &json!({ "body": null })));
}

#[test]
fn a_sessions_row_is_not_deleted_by_hand_and_one_that_is_lost_is_reported() {
    let cluster = Cluster::new(LONG_LEASE);
    let folder = cluster.folder("a");
    folder.tell("s", json!([{ "incr": "n" }])).exits(0);
    let delete = "delete from flatrun.sessions where id = 's'";
    cluster.database.sql(&format!("do $$ begin {delete}; exception when raise_exception then end $$"));
    assert_eq!(folder.status("s")["state"], "idle");

    cluster.database.sql(&format!("set session_replication_role = replica; {delete}"));
    let damage = folder.run(&["verify"]).exits(1).line()["damage"].take();
    assert_eq!((&damage[0]["session"], &damage[0]["table"]), (&json!("s"), &json!("head")));
    folder.run(&["delete", "s"]).exits(0);
    assert_sound(&folder);
    assert_eq!(folder.tell("s", json!([{ "reply-get": "n" }])).reply(), Value::Null);
}
