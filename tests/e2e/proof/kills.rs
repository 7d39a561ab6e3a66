//! Rounds of `kill -9` under load. `FLATRUN_KILLS` gives their number.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use fastrand::Rng;
use rustix::process::Signal;

use super::*;
use crate::support::spawn;

const SESSIONS: [&str; 4] = ["a", "b", "c", "d"];
/// Each check reads the whole store, so a new one is begun this often.
const ROUNDS_ON_A_STORE: usize = 5;

struct Trial {
    project: Project,
    rng: Rng,
    /// By session, the ids that were acknowledged.
    acknowledged: [BTreeSet<String>; SESSIONS.len()],
}

/// It counts itself, then the join of its work, and then by a post in the session `sum`.
fn message(rng: &mut Rng, id: &str) -> Value {
    let post = json!({ "post": { "session": "sum", "topic": "chat", "body": { "do": [{ "incr": "n" }] } } });
    let (executor, input) = if rng.bool() { ("echo", json!(1)) } else { ("timer", json!({ "ms": 2 })) };
    let steps = json!([{ "incr": "n" }, spawn(executor, input, json!([{ "incr": "joins" }, post]))]);
    // A large one takes several writes, so that a kill can fall between them.
    let size = if rng.u8(..16) == 0 { 200_000 } else { 10 };
    json!({ "id": id, "wait": rng.u8(..4) == 0, "body": { "do": steps, "noise": noise(rng, size) } })
}

fn kill(process: Running) {
    process.signal(Signal::KILL);
    process.wait();
}

impl Trial {
    /// While it makes, recovers, tidies or closes the store.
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
                    for id in each.take_while(|id| try_send(store, session, &message(&mut rng, id))) {
                        ids.insert(id);
                        count.fetch_add(1, Relaxed);
                    }
                });
            }
            let enough = self.rng.usize(1..40);
            until("some acknowledgements", || (count.load(Relaxed) >= enough).then_some(()));
            kill(host);
        });
    }

    /// Gives how many messages each session has.
    fn check_messages(&self) -> Vec<usize> {
        let client = Client::local(&self.project);
        let check = |(session, acknowledged): (&str, &BTreeSet<String>)| {
            let admitted = records(&client, session, "message-admitted");
            let ids: BTreeSet<_> =
                admitted.iter().map(|each| each["id"].as_str().unwrap().to_owned()).collect();
            assert_eq!(ids.len(), admitted.len(), "`{session}` took a message twice");
            assert!(acknowledged.is_subset(&ids), "`{session}` lost {:?}", acknowledged.difference(&ids));
            ids.len()
        };
        SESSIONS.into_iter().zip(&self.acknowledged).map(check).collect()
    }

    fn check_that_each_counts_once(&self) {
        let (client, counts) = (Client::local(&self.project), self.check_messages());
        let total: usize = counts.iter().sum();
        until("every post to arrive", || {
            (records(&client, "sum", "turn-ended").len() >= total).then_some(())
        });
        for (session, count) in SESSIONS.into_iter().zip(counts) {
            assert_eq!(["n", "joins"].map(|key| counter(&self.project, session, key)), [count as u64; 2]);
        }
        assert_eq!(counter(&self.project, "sum", "n"), total as u64);
    }

    /// Gives how many messages were acknowledged.
    fn run(mut self, rounds: usize) -> usize {
        self.kill_a_host_that_starts_or_ends();
        let mut host = self.project.serve(&[]).0;
        for round in 0..rounds {
            self.kill_under_load(host, round);
            if self.rng.u8(..3) == 0 {
                self.kill_a_host_that_starts_or_ends();
            }
            // Either `verify` or the next host is the one to recover the store.
            let first = self.rng.bool().then(|| verify(&self.project));
            host = self.project.serve(&[]).0;
            first.unwrap_or_else(|| verify(&self.project));
            self.check_messages();
        }
        self.check_that_each_counts_once();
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
