//! Several real hosts on one real PostgreSQL.

mod adoption;
mod backend;
mod bad_deploys;
mod connecting;
mod failovers;
mod faults;
mod foreign;
mod gate;
mod history;
mod host;
mod mishaps;
mod outages;
mod poolers;
#[path = "../../support/postgres.rs"]
mod postgres;
mod relay;
mod routing;
mod schema;
mod scripts;
mod takeovers;
mod workers;

use std::time::Duration;

use serde_json::{Value, json};

use self::gate::Gate;
use self::host::Host;
use self::postgres::Postgres;
use self::relay::Relay;
use crate::support::*;

/// This lease outlasts the test, so nothing that the test sees can be caused by its lapsing.
const LONG_LEASE: &str = "600s";
/// For a test that waits for a lease to lapse. On a busy machine, other hosts' leases may lapse too.
const SHORT_LEASE: &str = "3s";
const PAST_THE_SHORT_LEASE: Duration = Duration::from_secs(4);

struct Cluster {
    database: Postgres,
    lease: &'static str,
}

impl Cluster {
    fn new(lease: &'static str) -> Self {
        Self { database: Postgres::start(), lease }
    }

    /// A cluster whose leases cannot lapse, with a host of each name.
    fn with_hosts<const N: usize>(names: [&str; N]) -> (Self, [Host; N]) {
        let cluster = Self::new(LONG_LEASE);
        let hosts = cluster.hosts(names);
        (cluster, hosts)
    }

    /// `store` is the value of the config's `store` key. The commands that the host runs have `name` in
    /// `$HOST`. The puppet's table comes last, so that a test can append keys to it.
    fn config(&self, name: &str, store: &str) -> String {
        format!(
            "store = {store}\nserve.grace = '5s'\n[postgres]\nlease = '{}'\n[shell]\napproval = 'allow'\nenv.HOST = '{name}'\n\
             [[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'\nallow = ['*']\n",
            self.lease
        )
    }

    fn store(&self) -> String {
        format!("'{}'", self.database.url())
    }

    fn folder(&self, name: &str) -> Project {
        self.folder_at(name, &self.database.url())
    }

    fn folder_at(&self, name: &str, url: &str) -> Project {
        Project::new(&self.config(name, &format!("'{url}'")))
    }

    /// Each host has a folder of its own.
    fn hosts<const N: usize>(&self, names: [&str; N]) -> [Host; N] {
        names.map(|name| Host::start(self.folder(name)))
    }

    fn live_hosts(&self) -> Vec<String> {
        self.database.sql("select id from flatrun.hosts").lines().map(str::to_owned).collect()
    }

    #[track_caller]
    fn await_unclaimed(&self, session: &str) {
        let query = format!("select owner is null from flatrun.sessions where id = '{session}'");
        wait_until("the session to be let go", || self.database.sql(&query) == "t");
    }
}

/// A step that asks a person, and replies with its join.
fn ask(question: &str) -> Value {
    spawn_ask(question, json!(["reply-event"]))
}

#[track_caller]
fn assert_sound(project: &Project) {
    assert_eq!(project.run(&["verify"]).exits(0).line()["damage"], json!([]));
}

#[track_caller]
fn assert_unavailable((status, refusal): (u16, Value)) {
    assert_eq!((status, refusal["error"].as_str()), (503, Some("unavailable")), "{refusal}");
}
