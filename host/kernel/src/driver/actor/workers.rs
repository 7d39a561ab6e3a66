//! One session's dealings with workers: their calls, and the work that it offers them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Actor;
use crate::driver::{Environment, Offer, Offers, Reply, Update};
use crate::session::Session;
use crate::tasks::{Take, WorkerCall, WorkerReply};

/// On a busy host a pass may end before the run that spawns the next task. A result waits this many passes for it.
const MORE_PASSES: u8 = 3;

/// Dropping it takes the session's offers back.
pub(super) struct WorkerCalls {
    offers: Arc<Offers>,
    /// By executor, what the session last offered.
    offered: BTreeMap<String, Offer>,
    /// The calls of this pass that may be given work.
    waiting: Vec<Waiting>,
}

struct Waiting {
    take: Take,
    follows_offer: bool,
    was_over: bool,
    passes_left: u8,
    reply: Reply<WorkerReply>,
}

impl WorkerCalls {
    pub fn new(offers: &Arc<Offers>) -> Self {
        Self { offers: Arc::clone(offers), offered: BTreeMap::new(), waiting: Vec::new() }
    }

    /// `takes` took up offers in this pass. Each may have been offered for any of its tasks.
    fn offer(&mut self, id: &Arc<str>, session: &Session, takes: &[Take]) {
        let mut before = std::mem::take(&mut self.offered);
        for (executor, count, is_declared) in session.offers() {
            let taken = takes.iter().filter(|take| take.has(executor)).count() as u32;
            let offer =
                Offer { session: Arc::clone(id), executor: executor.to_owned(), count, taken, is_declared };
            let was = before.remove(executor).map(|it| (it.count, it.is_declared));
            if was != Some((count, is_declared)) || taken > 0 {
                self.offers.set(None, offer.clone());
            }
            self.offered.insert(executor.to_owned(), offer);
        }
        self.take_back(before);
    }

    fn take_back(&self, offered: BTreeMap<String, Offer>) {
        offered.into_values().for_each(|offer| self.offers.set(None, Offer { count: 0, ..offer }));
    }
}

impl Drop for WorkerCalls {
    fn drop(&mut self) {
        let offered = std::mem::take(&mut self.offered);
        self.take_back(offered);
    }
}

impl<L: Send + 'static> Actor<L> {
    pub(super) fn take_worker_call(
        &mut self,
        env: &mut impl Environment<Local = L>,
        call: WorkerCall,
        reply: Reply<WorkerReply>,
    ) {
        match call {
            WorkerCall::Start(take) => {
                self.session.handle_heartbeat(&take.worker, &take.lease);
                self.session.handle_take(take.clone());
                self.workers.waiting.push(Waiting {
                    take,
                    follows_offer: true,
                    was_over: false,
                    passes_left: 0,
                    reply,
                });
            }
            WorkerCall::Heartbeat { worker, lease, progress } => {
                let work = self.session.handle_heartbeat(&worker, &lease);
                if let Some(work) = work.filter(|_| !progress.is_empty()) {
                    let text = Arc::<str>::from(progress);
                    env.publish(self.id(), &|| Update::Progress {
                        work,
                        text: text.clone(),
                        is_reasoning: false,
                    });
                }
                self.reply(reply, WorkerReply { was_over: work.is_none(), started: None });
            }
            WorkerCall::Finish { worker, lease, result, next, may_start } => {
                let ended = self.session.handle_task_result(&worker, &lease, result);
                ended.into_iter().for_each(|(work, attempt)| drop(self.places.take(work, attempt)));
                let was_over = ended.is_none();
                let Some(take) = next else {
                    return self.reply(reply, WorkerReply { was_over, started: None });
                };
                let passes_left = if may_start && !was_over { MORE_PASSES } else { 0 };
                if passes_left > 0 {
                    self.session.handle_take(take.clone());
                }
                self.workers.waiting.push(Waiting {
                    take,
                    follows_offer: false,
                    was_over,
                    passes_left,
                    reply,
                });
            }
        }
    }

    /// At the start of a pass, since a session forgets the takes at each commit.
    pub(super) fn repeat_takes(&mut self) {
        self.workers.waiting.iter().for_each(|waiting| self.session.handle_take(waiting.take.clone()));
    }

    /// At the end of a pass: tells each worker what it has started, and offers the work that is left.
    pub(super) fn answer_workers(&mut self) {
        let mut takes = Vec::new();
        for waiting in std::mem::take(&mut self.workers.waiting) {
            let started = self.session.assignment(&waiting.take.worker, &waiting.take.lease);
            if started.is_none() && waiting.passes_left > 0 && self.is_unfinished() {
                self.workers.waiting.push(Waiting { passes_left: waiting.passes_left - 1, ..waiting });
                continue;
            }
            let Waiting { take, follows_offer, was_over, reply, .. } = waiting;
            takes.extend((follows_offer && started.is_some()).then_some(take));
            // If the next lease stands, an earlier try of this call was stored.
            self.reply(reply, WorkerReply { was_over: was_over && started.is_none(), started });
        }
        self.workers.offer(&self.mailbox.id, &self.session, &takes);
    }
}
