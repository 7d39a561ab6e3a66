//! Workers that call any host, lose answers, fall silent and come back late.

use std::sync::mpsc::{Receiver, Sender, channel};

use flatrun_kernel::tasks::{Assignment, Take, TaskResult, WorkerCall, WorkerReply};

use super::world::World;
use crate::driver::*;

pub const EXECUTOR: &str = "w_job";
/// Long enough for an offer to lapse.
const OFFER_MS: u64 = 2000;

pub struct Workers {
    leases: u64,
    running: Vec<Assignment>,
    replies: (Sender<WorkerReply>, Receiver<WorkerReply>),
}

impl Default for Workers {
    fn default() -> Self {
        Self { leases: 0, running: Vec::new(), replies: channel() }
    }
}

impl Workers {
    fn take(&mut self) -> Take {
        self.leases += 1;
        Take { worker: "w".into(), tasks: names(&["job"]), lease: self.leases.to_string() }
    }
}

impl World {
    /// Says whether a worker had anything to do.
    pub fn act_as_worker(&mut self) -> bool {
        for started in Vec::from_iter(self.workers.replies.1.try_iter().filter_map(|reply| reply.started)) {
            let is_stored = self.members()[&started.session]
                .store
                .text
                .contains(&format!("\"lease\":\"{}\"", started.lease));
            assert!(is_stored, "a worker is given only what has durably started");
            self.workers.running.push(started);
        }
        let held =
            self.rng.choice(0..self.workers.running.len()).filter(|_| self.whims.calm || self.rng.bool());
        let Some((session, call)) = held.map(|at| self.go_on_with(at)).or_else(|| self.poll()) else {
            return false;
        };
        for _ in 0..self.rng.choice([1, 1, 1, 2]).unwrap() {
            let tell = self.workers.replies.0.clone();
            let reply =
                Reply::new(move |reply| reply.into_iter().flatten().for_each(|reply| drop(tell.send(reply))));
            self.post(&session, Mail::Worker { call: call.clone(), reply });
        }
        true
    }

    fn poll(&mut self) -> Option<(String, WorkerCall)> {
        let ((tell, told), take) = (channel(), self.workers.take());
        let (reply, _interest) = Reply::with_interest(move |offers| drop(tell.send(offers)));
        self.hosts[self.rng.usize(..self.hosts.len())].driver.offers.poll(take.clone(), 1, reply);
        Some((told.try_recv().ok()??.unwrap()[0].to_string(), WorkerCall::Start(take)))
    }

    fn go_on_with(&mut self, at: usize) -> (String, WorkerCall) {
        let (Assignment { session, lease, .. }, worker) = (self.workers.running[at].clone(), "w".to_owned());
        if !self.whims.calm && self.rng.u8(..4) == 0 {
            return (session, WorkerCall::Heartbeat { worker, lease, progress: "so far".into() });
        }
        self.tally.count("worker's result");
        self.workers.running.swap_remove(at);
        let result = match self.rng.u8(..5) {
            0 => TaskResult::Failed {
                kind: "no".into(),
                message: "no".into(),
                may_retry: self.rng.bool(),
                wait_ms: None,
            },
            _ => TaskResult::Output("done".into()),
        };
        let next = self.rng.bool().then(|| self.workers.take());
        (session, WorkerCall::Finish { worker, lease, result, next, may_start: true })
    }

    /// For hosts that have done all that they can. Every one of them must know of the same work.
    pub fn has_offers(&self) -> bool {
        let counts = Vec::from_iter(self.hosts.iter().map(|host| host.driver.offers.counts()));
        assert!(
            counts.iter().all(|each| *each == counts[0]),
            "every host offers what waits on any: {counts:?}"
        );
        !counts[0].is_empty()
    }

    /// Says whether anything waited for a worker.
    pub fn serve_as_worker(&mut self) -> bool {
        let (has_offers, has_acted) = (self.has_offers(), self.act_as_worker());
        if has_offers && !has_acted {
            self.clock.set(self.now() + OFFER_MS);
        }
        has_offers || has_acted
    }
}
