//! The URL: where it comes from, that it is never shown, and TLS.

use std::fs;
use std::process::Stdio;

use super::host::SERVE;
use super::postgres::PASSWORD;
use super::*;

#[track_caller]
fn assert_hidden(shown: &str) {
    assert!(!shown.contains(PASSWORD) && !shown.contains("@127.0.0.1"), "{shown}");
}

#[track_caller]
fn discreet(ran: Ran) -> Ran {
    assert_hidden(&format!("{}{}", ran.stdout, ran.stderr));
    ran
}

#[test]
fn the_url_comes_from_the_config_a_variable_or_a_file_and_is_never_shown() {
    let cluster = Cluster::new(LONG_LEASE);
    let url = cluster.database.url();
    let stores = [&cluster.store(), "{ env = 'DATABASE_URL' }", "{ file = 'database.url' }"];
    for (session, store) in ["inline", "variable", "file"].into_iter().zip(stores) {
        let folder = Project::new(&cluster.config("a", store));
        folder.write("database.url", format!("\u{feff}{url}\r\n\r\n"));
        folder.write("password", PASSWORD);
        let mut serve = folder.command(&SERVE);
        serve.env("DATABASE_URL", &url).env("FLATRUN_LOG_LEVEL", "debug");
        let host = Host::run(serve, folder);

        let command = "echo said; env; cat flatrun.toml database.url password";
        let answer = host.tell(session, json!([spawn_shell(command, json!(["reply-event"]))]));
        assert_says(&seal(&answer)["ok"]["stdout"], &["said"]);
        for args in [&["status", session][..], &["log", session], &["log"], &["verify"]] {
            discreet(host.project.run(args).exits(0));
        }
        host.process.signal(rustix::process::Signal::TERM);
        discreet(host.process.wait().exits(143));
    }
}

#[test]
fn a_missing_secret_or_a_wrong_setting_is_an_error_of_the_config() {
    let cluster = Cluster::new(LONG_LEASE);
    let url = cluster.database.url();
    let with_store = |store: &str| cluster.config("a", store);
    let with_lease = |lease| with_store(&cluster.store()).replace(LONG_LEASE, lease);
    for (config, word) in [
        (with_store("{ env = 'DATABASE_URL' }"), "DATABASE_URL"),
        (with_store("{ file = 'database.url' }"), "database.url"),
        (with_store(&format!("'{url}?sslmode=perhaps'")), "sslmode"),
        (with_store(&format!("'{url}?sslmode=verify-full&sslrootcert=absent.pem'")), "absent.pem"),
        (with_store(&format!("'{}'", url.replace("1:", "1:port"))), "store"),
        (with_lease("0s"), "lease"),
        (with_lease("500ms"), "lease"),
    ] {
        let refusal = discreet(Project::new(&config).run(&["serve"]).exits(2)).line();
        assert_eq!(refusal["error"], "config");
        assert_says(&refusal["message"], &[word]);
    }
    assert_eq!(cluster.database.sql("select count(*) from pg_namespace where nspname = 'flatrun'"), "0");
}

#[test]
fn a_wrong_password_or_database_is_an_error_that_serve_does_not_wait_out() {
    let cluster = Cluster::new(LONG_LEASE);
    let url = cluster.database.url();
    for (url, word) in [(url.replace('@', "x@"), "password"), (url + "_absent", "does not exist")] {
        for command in ["sessions", "serve"] {
            let refusal = discreet(cluster.folder_at("a", &url).run(&[command]).exits(1)).line();
            assert_eq!(refusal["error"], "store");
            assert_says(&refusal["message"], &[word]);
        }
    }
}

#[test]
fn each_sslmode_checks_what_it_does_in_libpq() {
    let mut cluster = Cluster::new(LONG_LEASE);
    let folder = Project::empty();
    fs::create_dir(folder.path("below")).unwrap();
    // From below the config, which is what `sslrootcert` is relative to.
    let connects = |cluster: &Cluster, name: &str, query: &str| {
        let url = cluster.database.url().replace("127.0.0.1", name);
        folder.configure(&cluster.config("a", &format!("'{url}{query}'")));
        let mut command = folder.command(&["--json", "sessions"]);
        command.current_dir(folder.path("below"));
        let ran = discreet(Running::start(command, Stdio::null()).wait());
        assert!(ran.code == Some(0) || ran.line()["error"] == "store", "{query}: {ran:?}");
        ran.code == Some(0)
    };
    let (certified, other) = ("127.0.0.1", "localhost");
    for (query, expected) in [("", true), ("?sslmode=disable", true), ("?sslmode=require", false)] {
        assert_eq!(connects(&cluster, certified, query), expected, "{query}, to a server with no TLS");
    }

    let authority = cluster.database.require_tls();
    fs::copy(authority.with_file_name("server.pem"), folder.path("own.pem")).unwrap();
    let authority = fs::read_to_string(authority).unwrap();
    folder.write("ca.pem", &authority);
    folder.write("windows.pem", format!("\u{feff}{}", authority.replace('\n', "\r\n")));
    fs::copy(cluster.database.authority("stranger"), folder.path("stranger.pem")).unwrap();
    for (name, query, expected) in [
        (certified, "?sslmode=disable", false),
        (other, "", true),
        (other, "?sslmode=prefer", true),
        (other, "?sslmode=require", true),
        (certified, "?sslmode=require&sslrootcert=stranger.pem", false),
        (other, "?sslmode=verify-ca&sslrootcert=ca.pem", true),
        (certified, "?sslmode=verify-ca&sslrootcert=stranger.pem", false),
        (certified, "?sslmode=verify-full&sslrootcert=ca.pem", true),
        (certified, "?sslrootcert=windows.pem&sslmode=verify-full", true),
        (other, "?sslmode=verify-full&sslrootcert=ca.pem", false),
        (certified, "?sslmode=verify-full&sslrootcert=stranger.pem", false),
        (certified, "?sslmode=verify-full", false),
        (other, "?sslmode=verify-full&sslrootcert=own.pem", true),
    ] {
        assert_eq!(connects(&cluster, name, query), expected, "{name}{query}");
    }
}

#[test]
fn a_certificate_stands_in_for_the_password_and_can_be_renewed_under_a_running_host() {
    let mut cluster = Cluster::new(LONG_LEASE);
    cluster.database.require_certificates();
    cluster.database.authority("stranger");
    let url = cluster.database.url().replace(&format!(":{PASSWORD}"), "");
    let folder = cluster.folder_at("a", &format!("{url}?sslcert=me.pem&sslkey=me.key"));
    let give = |folder: &Project, [certificate, key]: [&str; 2]| {
        folder.write("me.pem", certificate);
        folder.write("me.key", key);
    };
    let [certificate, key] = cluster.database.identity("tester", "ca", false);
    let [other_role, other_key] = cluster.database.identity("guest", "ca", false);
    let [unknown, unknown_key] = cluster.database.identity("tester", "stranger", false);
    for (files, code, words) in [
        ([&certificate, &other_key], 2, "not the key"),
        ([&certificate, &certificate], 2, "no private key"),
        ([&key, &key], 2, "no certificate"),
        ([&other_role, &other_key], 1, "certificate authentication failed"),
        ([&unknown, &unknown_key], 1, "does not take the `sslcert`"),
    ] {
        give(&folder, files.map(String::as_str));
        assert_says(&folder.run(&["sessions"]).exits(code).line()["message"], &[words]);
    }
    assert_says(&cluster.folder_at("a", &url).run(&["sessions"]).exits(1).stderr, &["client certificate"]);

    let [certificate, key] =
        [certificate, key].map(|pem| format!("\u{feff}{}\r\n", pem.replace('\n', "\r\n")));
    give(&folder, [&certificate, &key]);
    let host = Host::start(folder);
    let held = host.hold("s");
    // The authority is made anew, so the certificate that the host began with is refused.
    cluster.database.require_certificates();
    host.await_health(503);
    let [certificate, key] = cluster.database.identity("tester", "ca", true);
    give(&host.project, [&certificate, &key]);
    host.await_health(200);
    host.tell("s", json!([]));
    assert!(held.attempt(1).is_alive());
}

#[test]
fn a_host_keeps_to_its_pool_and_one_connection_more() {
    let cluster = Cluster::new(LONG_LEASE);
    let role = format!("create role app login password '{PASSWORD}' connection limit 3");
    cluster.database.sql(&format!("{role}; grant create on database postgres to app"));
    let config = cluster.config("a", &cluster.store().replace("tester:", "app:"));
    let host = Host::start(Project::new(&config.replace("[postgres]", "[postgres]\nconnections = 2")));
    let steps = json!([{ "incr": "n" }, spawn("echo", json!(0), json!([{ "reply-get": "n" }]))]);
    let callers =
        ["a", "b", "c", "d", "e", "f", "g", "h"].map(|session| host.begin(session, "m", steps.clone()));
    for caller in callers {
        assert_eq!(caller.join().unwrap().1["reply"], 1);
    }
    host.project.run(&["export"]).exits(0);
    assert_sound(&host.project);
}

#[test]
fn a_password_in_a_file_can_change_under_a_running_host() {
    let cluster = Cluster::new(LONG_LEASE);
    cluster.database.sql("create role app login password 'old'; grant create on database postgres to app");
    let url =
        |password| cluster.database.url().replace(&format!("tester:{PASSWORD}"), &format!("app:{password}"));
    let folder = Project::new(&cluster.config("a", "{ file = 'database.url' }"));
    folder.write("database.url", url("old"));
    let host = Host::start(folder);
    let held = host.hold("s");

    cluster.database.sql("alter role app password 'n@w/100%é'");
    cluster.database.sql("select pg_terminate_backend(pid) from pg_stat_activity where usename = 'app'");
    host.await_health(503);
    host.project.write("database.url", url("n%40w%2F100%25é"));
    host.await_health(200);
    let step = spawn_shell("printf 'n%sw/100%%é' @", json!(["reply-event"]));
    let shown = seal(&host.tell("s", json!([step])))["ok"]["stdout"].as_str().unwrap().to_owned();
    assert!(!shown.contains("n@w"), "{shown}");
    assert!(held.attempt(1).is_alive());
}

#[test]
fn a_commit_is_durable_though_the_server_is_set_not_to_wait() {
    let mut cluster = Cluster::new(LONG_LEASE);
    cluster.database.configure("synchronous_commit = off\nwal_writer_delay = 10s");
    let [host] = cluster.hosts(["a"]);
    (0..5).for_each(|_| drop(host.tell("s", json!([]))));
    cluster.database.stop();
    let folder = host.kill();
    cluster.database.resume();
    assert_eq!(folder.records("s", "turn-ended").len(), 5);
}
