//! PgBouncer between the hosts and the database.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use super::*;

struct Pooler {
    supervisor: Child,
    url: String,
}

impl Pooler {
    fn start(database: &Postgres, settings: &str) -> Self {
        let (folder, port) = (Project::empty(), postgres::free_port());
        // PgBouncer refuses to run as root.
        let user = if rustix::process::geteuid().is_root() { "user = nobody" } else { "" };
        let config = format!(
            "[databases]\npostgres = host=127.0.0.1 port={} user=tester password={}\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
             server_login_retry = 1\n{user}\n{settings}\n",
            database.port(),
            postgres::PASSWORD
        );
        folder.write("pgbouncer.ini", config);
        // The pipe closes when the test ends, however it does.
        let script = r#"PATH=$PATH:/usr/sbin; pgbouncer --quiet "$0" & read -r _; kill -KILL $!"#;
        let mut supervisor = Command::new("sh");
        supervisor.args(["-c", script]).arg(folder.path("pgbouncer.ini")).stdin(Stdio::piped());
        let url = database.url().replace(&format!(":{}/", database.port()), &format!(":{port}/"));
        let pooler = Self { supervisor: supervisor.spawn().unwrap(), url };
        until("PgBouncer, which `make postgres` installs", || TcpStream::connect(("127.0.0.1", port)).ok());
        pooler
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _reaped = self.supervisor.wait();
    }
}

#[test]
fn hosts_share_sessions_and_outlast_a_crash_through_a_pooler_in_session_mode() {
    let mut cluster = Cluster::new(LONG_LEASE);
    let pooler = Pooler::start(&cluster.database, "pool_mode = session");
    let [owner, other] = ["a", "b"].map(|name| Host::start(cluster.folder_at(name, &pooler.url)));
    let held = owner.hold("s");
    other.tell("s", json!([{ "incr": "n" }]));

    cluster.database.stop();
    owner.await_health(503);
    other.await_health(503);
    cluster.database.resume();
    owner.await_health(200);
    other.await_health(200);
    assert_eq!(other.tell("s", json!([{ "reply-get": "n" }]))["reply"], 1);
    assert!(held.attempt(1).is_alive());
}

#[test]
fn a_pooler_in_transaction_mode_is_named_as_the_cause() {
    let cluster = Cluster::new(LONG_LEASE);
    // With one connection to share, a command meets what the last one left, unless the pooler replaced it.
    let pooler = Pooler::start(&cluster.database, "pool_mode = transaction\ndefault_pool_size = 1");
    let folder = cluster.folder_at("a", &pooler.url);
    let refused = until("a refusal", || Some(folder.run(&["sessions"])).filter(|ran| ran.code != Some(0)));
    let refusal = refused.exits(1).line();
    assert_eq!(refusal["error"], "store");
    assert_says(&refusal["message"], &["session mode"]);
}
