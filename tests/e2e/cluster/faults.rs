//! Three hosts under load, and one fault after another. `FLATRUN_FAULTS` gives the rounds of each.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;

use super::*;
use crate::proof::load::{Acknowledged, SESSIONS, check_that_each_counts_once, message};

/// After this long with no answer, a sender gives its message to another host.
const SENDERS_PATIENCE: Duration = Duration::from_secs(2);
/// Each check reads the whole store, so a new store is begun after this many rounds.
const ROUNDS_ON_A_STORE: usize = 5;

#[derive(Default)]
struct Load {
    /// The hosts that senders choose from.
    clients: Mutex<Vec<Client>>,
    /// For each of `SESSIONS`, how many messages are acknowledged.
    counts: [AtomicUsize; SESSIONS.len()],
    is_over: AtomicBool,
}

impl Load {
    /// Sends each message, under its id, until some host acknowledges it.
    fn send(&self, session: &str, count: &AtomicUsize) {
        let (mut rng, path) = (Rng::new(), format!("/v1/sessions/{session}/messages"));
        let mut next = message(&mut rng, session, "0");
        while !self.is_over.load(SeqCst) {
            let client = rng.choice(self.clients.lock().unwrap().clone()).unwrap();
            match client.try_post(&path, next.to_string().as_bytes(), SENDERS_PATIENCE) {
                Some((200 | 202, _)) => {
                    next = message(&mut rng, session, &(count.fetch_add(1, SeqCst) + 1).to_string());
                }
                Some((429 | 503, _)) | None => {}
                Some(refusal) => panic!("`{session}`: {refusal:?}"),
            }
            thread::sleep(Duration::from_millis(rng.u64(..40)));
        }
    }

    fn aim_at(&self, hosts: &[Host]) {
        *self.clients.lock().unwrap() = hosts.iter().map(|host| host.api.clone()).collect();
    }

    /// Waits until every session has taken some more.
    #[track_caller]
    fn await_progress(&self) {
        let goals = self.counts.each_ref().map(|count| count.load(SeqCst) + fastrand::usize(3..10));
        let is_reached = || self.counts.iter().zip(goals).all(|(count, goal)| count.load(SeqCst) >= goal);
        wait_until("more acknowledgements", is_reached);
    }

    fn acknowledged(&self) -> Acknowledged {
        self.counts.each_ref().map(|count| (0..count.load(SeqCst)).map(|id| id.to_string()).collect())
    }
}

/// Ends the senders also when the test fails.
struct Ending<'a>(&'a Load);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
    }
}

struct Trial<'a> {
    hosts: Vec<Host>,
    cluster: Cluster,
    load: &'a Load,
}

impl Trial<'_> {
    /// Signals a random host. Senders no longer choose that host, but some are in the middle of a request to it.
    fn strike(&mut self, signal: Signal) -> Host {
        let victim = self.hosts.swap_remove(fastrand::usize(..self.hosts.len()));
        victim.process.signal(signal);
        self.load.aim_at(&self.hosts);
        victim
    }

    fn await_lapse(&self) {
        wait_until("its lease to lapse", || self.cluster.live_hosts().len() < 3);
    }
}

fn under_load(lease: &'static str, fault: fn(&mut Trial)) {
    let rounds = std::env::var("FLATRUN_FAULTS").map_or(1, |rounds| rounds.parse().unwrap());
    let stores = (0..rounds).step_by(ROUNDS_ON_A_STORE);
    let messages: usize =
        stores.map(|done| on_one_store(lease, ROUNDS_ON_A_STORE.min(rounds - done), fault)).sum();
    println!("{rounds} rounds, {messages} messages acknowledged");
}

/// Gives how many messages were acknowledged.
fn on_one_store(lease: &'static str, rounds: usize, fault: fn(&mut Trial)) -> usize {
    let (cluster, load) = (Cluster::new(lease), &Load::default());
    let mut trial = Trial { hosts: cluster.hosts(["a", "b", "c"]).into(), cluster, load };
    load.aim_at(&trial.hosts);
    thread::scope(|scope| {
        let _ending = Ending(load);
        for (session, count) in SESSIONS.into_iter().zip(&load.counts) {
            scope.spawn(move || load.send(session, count));
        }
        load.await_progress();
        for _ in 0..rounds {
            fault(&mut trial);
            trial.hosts.iter().for_each(|host| host.await_health(200));
            load.aim_at(&trial.hosts);
            load.await_progress();
        }
    });
    // Requests that their senders gave up on end with their hosts, and a lease that cannot lapse keeps the
    // checks from being refused.
    trial.hosts.drain(..).for_each(|host| drop(host.shut_down()));
    trial.cluster.lease = LONG_LEASE;
    let ([judge], acknowledged) = (trial.cluster.hosts(["judge"]), load.acknowledged());
    check_that_each_counts_once(&judge.project, &judge.api, &acknowledged);
    assert_sound(&judge.project);
    acknowledged.iter().map(|ids| ids.len()).sum()
}

#[test]
fn nothing_is_lost_or_repeated_when_a_host_is_killed() {
    under_load(SHORT_LEASE, |trial| {
        let folder = trial.strike(Signal::KILL).kill();
        trial.load.await_progress();
        trial.hosts.push(Host::start(folder));
    });
}

#[test]
fn nothing_is_lost_or_repeated_when_a_host_is_frozen_past_its_lease() {
    under_load(SHORT_LEASE, |trial| {
        let victim = trial.strike(Signal::STOP);
        trial.await_lapse();
        trial.load.await_progress();
        victim.process.signal(Signal::CONT);
        trial.hosts.push(victim);
    });
}

#[test]
fn nothing_is_lost_or_repeated_when_a_host_shuts_down() {
    under_load(LONG_LEASE, |trial| {
        let Host { process, project, .. } = trial.strike(Signal::TERM);
        process.wait().exits(143);
        trial.load.await_progress();
        trial.hosts.push(Host::start(project));
    });
}

#[test]
fn nothing_is_lost_or_repeated_when_the_database_crashes_within_the_lease() {
    under_load(LONG_LEASE, |trial| {
        trial.cluster.database.stop();
        trial.cluster.database.resume();
    });
}

#[test]
fn nothing_is_lost_or_repeated_when_the_database_is_away_past_the_lease() {
    under_load(SHORT_LEASE, |trial| {
        trial.cluster.database.stop();
        thread::sleep(PAST_THE_SHORT_LEASE);
        trial.cluster.database.resume();
    });
}

#[test]
fn nothing_is_lost_or_repeated_when_a_synchronous_standby_takes_over() {
    under_load(LONG_LEASE, |trial| trial.cluster.database.fail_over());
}
