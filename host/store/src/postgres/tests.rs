//! The store on a real server: conformance, and what two hosts may do to each other.

use std::time::Duration;

use flatrun_config::Config;
use flatrun_kernel::json::Json;

use super::schema::{self, FORMAT, STEPS};
use super::*;
use crate::conformance::{Subject, conformance, write};
use crate::postgres_server::Postgres as Server;
use crate::{CHANGING, Claim, Cluster, Due, Erase, HOST, Store, UNFINISHED, Write};

conformance!(|| {
    let server = Server::start();
    Subject::new(join(&server), server)
});

/// The lease is long enough to outlast the test.
fn config(server: &Server) -> DatabaseConfig {
    let text =
        format!("store = '{}'\npostgres.lease = '1h'\n[[mapper]]\nname = 'p'\ncomponent = 'p'", server.url());
    Config::parse(&text, "/".as_ref()).unwrap().database.unwrap()
}

fn join(server: &Server) -> Postgres {
    Postgres::open(&config(server), Durability::Sync).unwrap()
}

fn one(session: &str, after: u64) -> Write {
    let mut write = write(session, after, &[format!("after {after}")], &[]);
    write.head.due = Some(0);
    write
}

fn owns(host: &Postgres, session: &str) -> bool {
    matches!(host.claim(session).unwrap(), Claim::Mine(_))
}

/// Ends a lease by the database's clock alone, as if the host's own clock had stood still.
fn expire(server: &Server, host: &Postgres) {
    server.sql(&format!("UPDATE flatrun.hosts SET expires = now() WHERE id = {}", host.current_lease().host));
}

#[test]
fn a_host_that_has_lost_its_claim_writes_nothing() {
    let server = Server::start();
    let (old, new) = (join(&server), join(&server));
    assert!(owns(&old, "s") && !owns(&new, "s"));
    old.commit(&[&one("s", 0)]).unwrap();
    assert_eq!(new.due(&Due::default(), 0, 9).unwrap(), []);

    expire(&server, &old);
    let census = new.census().unwrap();
    assert_eq!((census.peers, census.departures), (vec![], 1));
    assert_eq!(new.due(&Due::default(), 0, 9).unwrap(), [(0, "s".to_owned())]);
    assert!(owns(&new, "s"));
    // The record is the expected one, so only the claim can stop it.
    assert!(matches!(old.commit(&[&one("s", 1)]), Err(Error::Unavailable(_))));
    assert!(old.lease_ended().is_cancelled() && old.claim("other").is_err());

    old.rejoin().unwrap();
    old.erase(&["s".to_owned()]).unwrap();
    old.release(&["s".to_owned()], false).unwrap();
    assert!(matches!(old.commit(&[&one("s", 1)]), Err(Error::Unavailable(_))));
    new.commit(&[&one("s", 1)]).unwrap();
    assert_eq!(new.journal("s", 0, usize::MAX).unwrap(), ["after 0", "after 1"]);
}

#[test]
fn of_many_who_claim_at_once_one_wins() {
    let server = Server::start();
    let hosts = [(); 4].map(|()| join(&server));
    let wins = std::thread::scope(|scope| {
        let race =
            |host| scope.spawn(move || Vec::from_iter((0..100).filter(|n| owns(host, &n.to_string()))));
        hosts.each_ref().map(race).map(|thread| thread.join().unwrap())
    });
    let mut wins = wins.concat();
    wins.sort_unstable();
    assert_eq!(wins, Vec::from_iter(0..100));
}

#[test]
fn what_a_dead_host_had_half_made_is_erased_before_anyone_can_claim_it() {
    let server = Server::start();
    let (dead, heir) = (join(&server), join(&server));
    assert!([CHANGING, "half", "whole"].iter().all(|session| owns(&dead, session)));
    let mut note = write(HOST, 0, &[], &[]);
    let listed = [(UNFINISHED.1.to_owned(), Some(Json::of(&["half"])))];
    Arc::get_mut(&mut note.tables).unwrap().kv.insert(UNFINISHED.0.to_owned(), listed.into());
    dead.commit(&[&note, &one("half", 0), &one("whole", 0)]).unwrap();
    expire(&server, &dead);
    heir.census().unwrap();
    assert!(matches!(heir.claim("half"), Ok(Claim::Mine(None))));
    assert!(matches!(heir.claim("whole"), Ok(Claim::Mine(Some(_)))));
    assert_eq!(server.sql("SELECT count(*) FROM flatrun.entries"), "0");
    assert_eq!(server.sql("SELECT session FROM flatrun.journal"), "whole");
}

/// Each connection is cut after its statement has committed, and before it is answered.
#[test]
fn a_commit_or_a_send_whose_answer_is_lost_counts_once() {
    let mut server = Server::start();
    let (sender, recipient) = (join(&server), join(&server));
    assert!(owns(&sender, "s"));
    // A commit now waits, once it is durable, for a standby that never comes.
    server.configure("synchronous_standby_names = 'nobody'");
    let cut = "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    let parcel = (recipient.current_lease().host, b"once".to_vec());
    let cuts = std::thread::scope(|scope| {
        let calls = scope.spawn(|| sender.commit(&[&one("s", 0)]).and_then(|()| sender.send(&[parcel])));
        let mut cuts = 0;
        while !calls.is_finished() {
            cuts += server.sql(cut).parse::<u32>().unwrap();
            std::thread::sleep(Duration::from_millis(10));
        }
        calls.join().unwrap().map(|()| cuts).unwrap()
    });
    assert!(cuts >= 2);
    server.configure("synchronous_standby_names = ''");
    assert_eq!(recipient.journal("s", 0, usize::MAX).unwrap(), ["after 0"]);
    assert_eq!(recipient.receive().unwrap(), [(sender.current_lease().host, b"once".to_vec())]);
    assert_eq!(recipient.receive().unwrap(), []);
    assert_eq!(server.sql("SELECT count(*) FROM flatrun.mail"), "0");
}

#[test]
fn a_later_format_is_reached_once_however_many_migrate_and_older_hosts_are_shut_out() {
    let server = Server::start();
    let old = join(&server);
    assert!(owns(&old, "s"));
    old.commit(&[&one("s", 0)]).unwrap();
    // It would fail if it ran twice.
    let steps = [STEPS, &["ALTER TABLE flatrun.sessions ADD COLUMN later integer"]].concat();
    let connector = Connector::new(&config(&server), Durability::Sync, &Arc::default()).unwrap();
    let migrate = async |steps: &[&str]| schema::migrate(&mut connector.open().await.unwrap().0, steps).await;

    let broken = old.io.wait(migrate(&[&steps[..], &["SELECT nonsense"]].concat()));
    assert!(broken.is_err());
    assert_eq!(server.sql("SELECT format FROM flatrun.meta"), FORMAT.to_string());

    old.io.wait(futures_util::future::try_join_all((0..8).map(|_| migrate(&steps)))).unwrap();
    assert_eq!(
        server.sql("SELECT format, seq, later FROM flatrun.meta, flatrun.sessions WHERE id = 's'"),
        format!("{}|1|", FORMAT + 1)
    );
    old.resign(&Error::Closing);
    assert!(old.rejoin().unwrap_err().to_string().contains("use a newer flatrun"));
}

#[test]
fn a_commit_that_hangs_while_renewals_go_through_ends_the_lease() {
    let server = Server::start();
    let config = DatabaseConfig { lease: Duration::from_secs(2), ..config(&server) };
    let host = Postgres::open(&config, Durability::Sync).unwrap();
    assert!(owns(&host, "s"));
    let other = Connector::new(&config, Durability::Sync, &Arc::default()).unwrap();
    let (blocker, _driver) = host.io.wait(other.open()).unwrap();
    host.io.wait(blocker.batch_execute("BEGIN; LOCK TABLE flatrun.journal")).unwrap();
    assert!(matches!(host.commit(&[&one("s", 0)]), Err(Error::Unavailable(_))));

    // Joining again ends the statement too, or its lock would keep the session from everyone.
    host.rejoin().unwrap();
    assert!(matches!(host.claim("s"), Ok(Claim::Mine(None))));
}
