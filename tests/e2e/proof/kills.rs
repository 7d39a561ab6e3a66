//! Rounds of `kill -9` under load. `FLATRUN_KILLS` gives their number.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use fastrand::Rng;
use rustix::process::Signal;

use super::load::{Acknowledged, SESSIONS, check_messages, check_that_each_counts_once, message};
use super::*;

/// Each check reads the whole store, so a new store is begun after this many rounds.
const ROUNDS_ON_A_STORE: usize = 5;

struct Trial {
    project: Project,
    rng: Rng,
    acknowledged: Acknowledged,
}

fn kill(process: Running) {
    process.signal(Signal::KILL);
    process.wait();
}

impl Trial {
    /// The kill comes while the host makes, recovers, tidies or closes the store.
    fn kill_a_host_that_starts_or_ends(&mut self) {
        let host = if self.rng.bool() {
            self.project.start(&["serve"])
        } else {
            let (host, _) = self.project.serve(&[]);
            host.signal(Signal::TERM);
            host
        };
        thread::sleep(Duration::from_micros(self.rng.u64(..60_000)));
        kill(host);
    }

    fn kill_under_load(&mut self, host: Running, round: usize) {
        let (store, count) = (&self.project.path(".flatrun"), &AtomicUsize::new(0));
        thread::scope(|scope| {
            for (session, ids) in SESSIONS.into_iter().zip(&mut self.acknowledged) {
                let mut rng = self.rng.fork();
                scope.spawn(move || {
                    let each = (0..).map(|number| format!("{round}-{number}"));
                    for id in each.take_while(|id| try_send(store, session, &message(&mut rng, session, id)))
                    {
                        ids.insert(id);
                        count.fetch_add(1, Relaxed);
                    }
                });
            }
            let enough = self.rng.usize(1..40);
            wait_until("some acknowledgements", || count.load(Relaxed) >= enough);
            kill(host);
        });
    }

    /// Gives how many messages were acknowledged.
    fn run(mut self, rounds: usize) -> usize {
        self.kill_a_host_that_starts_or_ends();
        let (mut host, client) = (self.project.serve(&[]).0, Client::local(&self.project));
        for round in 0..rounds {
            self.kill_under_load(host, round);
            if self.rng.u8(..3) == 0 {
                self.kill_a_host_that_starts_or_ends();
            }
            // Either `verify` or the next host is the one to recover the store.
            let first = self.rng.bool().then(|| verify(&self.project));
            host = self.project.serve(&[]).0;
            first.unwrap_or_else(|| verify(&self.project));
            check_messages(&client, &self.acknowledged);
        }
        check_that_each_counts_once(&self.project, &client, &self.acknowledged);
        verify(&self.project);
        self.acknowledged.iter().map(BTreeSet::len).sum()
    }
}

#[test]
fn no_kill_loses_or_repeats_an_acknowledged_message() {
    let rounds = std::env::var("FLATRUN_KILLS").map_or(5, |rounds| rounds.parse().unwrap());
    let mut messages = 0;
    for done in (0..rounds).step_by(ROUNDS_ON_A_STORE) {
        let trial = Trial { project: Project::puppet(""), rng: Rng::new(), acknowledged: Default::default() };
        messages += trial.run(ROUNDS_ON_A_STORE.min(rounds - done));
    }
    println!("{rounds} rounds, {messages} messages acknowledged");
}
