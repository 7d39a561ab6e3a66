//! The work that waits for workers, on this host and on its peers, and the workers that wait for work.
//!
//! An offer only tells a worker which session to ask. The session decides, so a wrong offer costs one request.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Clock, HostId, Placement, Reply};
use crate::tasks::Take;

/// How long work that was offered to one worker is offered to no other.
const OFFER_MS: u64 = 2000;

/// How much work one session has for one executor. It replaces what the session said before.
#[derive(Clone, Serialize, Deserialize)]
pub struct Offer {
    pub session: Arc<str>,
    pub executor: String,
    pub count: u32,
    /// How many earlier offers have been taken up since.
    pub taken: u32,
    pub is_declared: bool,
}

pub struct Offers {
    clock: Arc<dyn Clock>,
    placement: Arc<dyn Placement>,
    table: Mutex<Table>,
    is_open: AtomicBool,
}

/// A session, and the peer that has it.
type Source = (Option<HostId>, Arc<str>);

/// What a worker can do, the most offers that it wants, and where they go.
type Poll = (Take, usize, Reply<Vec<Arc<str>>>);

#[derive(Default)]
struct Table {
    /// By executor. None is empty.
    queues: BTreeMap<String, Queue>,
    /// Oldest first.
    polls: Vec<Poll>,
    /// The last position that was given. A session goes to the back with each offer, so that all take turns.
    back: u64,
}

#[derive(Default)]
struct Queue {
    is_declared: bool,
    positions: BTreeMap<Source, u64>,
    waiting: BTreeMap<u64, Waiting>,
}

struct Waiting {
    source: Source,
    count: u32,
    /// When each offer that is out was made.
    offered: VecDeque<u64>,
}

impl Waiting {
    fn is_available(&self, now: u64) -> bool {
        // The clock may have gone back.
        self.offered.len() < self.count as usize || self.offered[0].abs_diff(now) >= OFFER_MS
    }
}

impl Offers {
    pub(super) fn new(clock: Arc<dyn Clock>, placement: Arc<dyn Placement>) -> Arc<Self> {
        let is_open = AtomicBool::new(placement.is_shared());
        Arc::new(Self { clock, placement, table: Mutex::default(), is_open })
    }

    /// Whether workers can reach the sessions of this host.
    pub fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Acquire)
    }

    /// Says whether it was open already.
    pub(super) fn open(&self) -> bool {
        self.is_open.swap(true, Ordering::AcqRel)
    }

    /// With no `peer`, the session is this host's.
    pub(super) fn set(&self, peer: Option<HostId>, offer: Offer) {
        let (mut table, has_work) = (self.table.lock(), offer.count > 0);
        // Under the lock, so that peers get a session's offers in order.
        if peer.is_none() {
            self.placement.offer(&offer);
        }
        table.set(peer, offer);
        drop(table);
        if has_work {
            self.hand_out();
        }
    }

    /// `reply` gets from one to `most` sessions that have work for `wanted`, as soon as there are any.
    pub fn poll(&self, wanted: Take, most: usize, reply: Reply<Vec<Arc<str>>>) {
        self.table.lock().polls.push((wanted, most, reply));
        self.hand_out();
    }

    /// Answers the polls that can be answered. While one waits, this must be called now and then, since offers lapse.
    pub fn hand_out(&self) {
        let (mut table, now, mut answered) = (self.table.lock(), self.clock.now_ms(), Vec::new());
        for (wanted, most, reply) in std::mem::take(&mut table.polls) {
            if reply.is_abandoned() {
                continue;
            }
            match Vec::from_iter(std::iter::from_fn(|| table.offer(&wanted, now)).take(most)) {
                sessions if sessions.is_empty() => table.polls.push((wanted, most, reply)),
                sessions => answered.push((reply, sessions)),
            }
        }
        drop(table);
        answered.into_iter().for_each(|(reply, sessions)| reply.send(Ok(sessions)));
    }

    /// Whether any session but this one has work for `wanted` that no worker is about to start.
    pub fn others_wait(&self, wanted: &Take, session: &str) -> bool {
        let (table, now) = (self.table.lock(), self.clock.now_ms());
        let mut waiting = table.covered(wanted).flat_map(|(_, queue)| queue.waiting.values());
        waiting.any(|it| *it.source.1 != *session && it.is_available(now))
    }

    /// How much work waits for each executor.
    pub fn counts(&self) -> BTreeMap<String, u64> {
        let count = |queue: &Queue| queue.waiting.values().map(|it| u64::from(it.count)).sum();
        self.table.lock().queues.iter().map(|(executor, queue)| (executor.clone(), count(queue))).collect()
    }

    /// Gives each of this host's own offers to `send`, before any later change to it.
    pub(super) fn repeat(&self, mut send: impl FnMut(Offer)) {
        let table = self.table.lock();
        table.each().filter(|(peer, _)| peer.is_none()).for_each(|(_, offer)| send(offer));
    }

    pub(super) fn peers(&self) -> BTreeSet<HostId> {
        let table = self.table.lock();
        // The sessions of this host sort first, so it skips them.
        let first: Source = (Some(HostId::MIN), "".into());
        table.queues.values().flat_map(|it| it.positions.range(&first..)).filter_map(|(it, _)| it.0).collect()
    }

    pub fn forget_peers(&self, is_gone: impl Fn(HostId) -> bool) {
        let mut table = self.table.lock();
        for (peer, offer) in Vec::from_iter(table.each().filter(|(peer, _)| peer.is_some_and(&is_gone))) {
            table.set(peer, Offer { count: 0, ..offer });
        }
    }
}

impl Table {
    fn set(&mut self, peer: Option<HostId>, Offer { session, executor, count, taken, is_declared }: Offer) {
        let (queue, source) = (self.queues.entry(executor.clone()).or_default(), (peer, session));
        if count == 0 {
            queue.positions.remove(&source).and_then(|position| queue.waiting.remove(&position));
            if queue.waiting.is_empty() {
                self.queues.remove(&executor);
            }
            return;
        }
        self.back += 1;
        queue.is_declared = is_declared;
        let position = *queue.positions.entry(source.clone()).or_insert(self.back);
        let waiting =
            queue.waiting.entry(position).or_insert(Waiting { source, count, offered: VecDeque::new() });
        let out = waiting.offered.len();
        waiting.count = count;
        waiting.offered.drain(..out - out.saturating_sub(taken as usize).min(count as usize));
    }

    fn covered<'a>(&'a self, wanted: &'a Take) -> impl Iterator<Item = (&'a String, &'a Queue)> {
        self.queues.iter().filter(|(executor, queue)| wanted.covers(executor, queue.is_declared))
    }

    fn offer(&mut self, wanted: &Take, now: u64) -> Option<Arc<str>> {
        let firsts = self.covered(wanted).filter_map(|(executor, queue)| {
            Some((*queue.waiting.iter().find(|(_, it)| it.is_available(now))?.0, executor))
        });
        let (position, executor) = firsts.min().map(|(position, executor)| (position, executor.clone()))?;
        let queue = self.queues.get_mut(&executor)?;
        let mut waiting = queue.waiting.remove(&position)?;
        waiting.offered.retain(|at| at.abs_diff(now) < OFFER_MS);
        waiting.offered.push_back(now);
        let session = Arc::clone(&waiting.source.1);
        self.back += 1;
        queue.positions.insert(waiting.source.clone(), self.back);
        queue.waiting.insert(self.back, waiting);
        Some(session)
    }

    fn each(&self) -> impl Iterator<Item = (Option<HostId>, Offer)> {
        self.queues.iter().flat_map(|(executor, Queue { is_declared, waiting, .. })| {
            waiting.values().map(|Waiting { source: (peer, session), count, .. }| {
                let (session, executor) = (Arc::clone(session), executor.clone());
                (*peer, Offer { session, executor, count: *count, taken: 0, is_declared: *is_declared })
            })
        })
    }
}
