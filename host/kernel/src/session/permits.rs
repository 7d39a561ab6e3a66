//! Work under a rate or in a queue starts only with a permit. They are an input: see [`crate::driver::Permits`].
//!
//! A permit is good for a short time, and is only in memory. So a session that has none can sleep.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Session;
use super::output::SHORT_WAIT_MS;
use crate::queues::Scope;
use crate::record::{Minted, Record};
use crate::state::Phase;

/// The right to start the oldest work of one waiter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Permit {
    /// The key of the waiter's row.
    pub waiter: String,
    /// As the row had it. It changes with each start, so a permit that arrives twice is used once.
    pub since: u64,
    pub expires: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PermitUse {
    Started,
    /// The work still waits, for a place or a worker.
    Expired,
    /// The work does not wait any more.
    Unneeded,
    /// The session can start nothing for now.
    Refused,
}

#[derive(Default)]
pub(super) struct HeldPermits {
    /// Each one's expiry, by work.
    expiries: BTreeMap<u64, u64>,
    /// What came of those that are over, by work.
    ended: Vec<(u64, PermitUse)>,
}

impl HeldPermits {
    pub fn is_empty(&self) -> bool {
        self.expiries.is_empty()
    }

    pub fn has(&self, work: u64) -> bool {
        self.expiries.contains_key(&work)
    }

    pub fn next_expiry(&self) -> Option<u64> {
        self.expiries.values().min().copied()
    }

    pub fn end(&mut self, work: u64, how: PermitUse) {
        self.ended.extend(self.expiries.remove(&work).map(|_| (work, how)));
    }
}

impl Session {
    /// Gives the work that now holds the permit. [`Session::take_ended_permits`] says what comes of it.
    pub fn handle_permit(&mut self, Permit { waiter, since, expires }: &Permit) -> Result<u64, PermitUse> {
        let work =
            self.state.work.queued().oldest(waiter).filter(|_| self.state.waiters.get(waiter) == Some(since));
        let work = work.ok_or(PermitUse::Unneeded)?;
        if self.volatile.closing
            || self.volatile.unrecovered
            || self.volatile.permits.has(work)
            || *expires <= self.now
        {
            return Err(PermitUse::Refused);
        }
        self.volatile.permits.expiries.insert(work, *expires);
        self.volatile.ready.push_back(work);
        self.volatile.rested = false;
        Ok(work)
    }

    /// By work. Each may be told once the next commit is durable.
    pub fn take_ended_permits(&mut self) -> Vec<(u64, PermitUse)> {
        std::mem::take(&mut self.volatile.permits.ended)
    }

    /// Queues the work if it needs a permit, and says whether it must wait for one.
    pub(super) fn awaits_permit(&mut self, work: u64) -> bool {
        let Some(item) = self.state.work.item(work) else { return false };
        if item.is_queued {
            return !self.volatile.permits.has(work);
        }
        let needs_one =
            item.minted.queue.is_some() || self.setup.rates_of(&item.minted.executor).next().is_some();
        if needs_one {
            self.record(Record::WorkQueued { work });
        }
        needs_one
    }

    /// As an attempt starts. Its time is stored with it, so that the rates hold after a restart.
    pub(super) fn use_permit(&mut self, work: u64) {
        let Some(item) = self.state.work.item(work).filter(|item| item.is_queued) else { return };
        let (Minted { executor, queue, .. }, setup) = (&item.minted, &self.setup);
        let of_key = queue.as_ref().and_then(|queue| setup.bounds_of_key(&queue.name, &queue.key));
        let all = setup.bounds_of(executor, item.minted.queue_name()).into_iter().chain(of_key);
        let rated = all.filter(|(_, bounds)| bounds.rate.is_some());
        let rows = rated.map(|(scope, _)| (scope.start_key(), Some(Scope::start_value(self.now))));
        Arc::make_mut(&mut self.tables).starts.extend(rows);
        self.volatile.permits.end(work, PermitUse::Started);
    }

    pub(super) fn expire_permits(&mut self) {
        let expiries = self.volatile.permits.expiries.iter();
        let expired = expiries.filter(|(_, at)| **at <= self.now || self.volatile.closing);
        for work in Vec::from_iter(expired.map(|(work, _)| *work)) {
            self.state
                .work
                .item(work)
                .into_iter()
                .for_each(|item| self.volatile.unplaced.remove(&item.minted));
            self.volatile.permits.end(work, PermitUse::Expired);
        }
    }

    /// For a session that has nothing else to do. Work that has a permit, and lacks more than a place or a worker,
    /// leaves its queue. Otherwise it would be first in that queue for as long as it is held.
    pub(super) fn return_permits(&mut self) {
        for work in Vec::from_iter(self.volatile.permits.expiries.keys().copied()) {
            let Some(item) = self.state.work.item(work) else { continue };
            let is_unplaced = self.volatile.unplaced.has(&item.minted);
            let is_call =
                item.minted.transcript && item.phase == Phase::Ready && self.volatile.wants_model_place;
            if (is_unplaced || is_call) && !self.state.questions.hold_lane() {
                continue;
            }
            self.volatile.unplaced.remove(&item.minted);
            self.volatile.ready.extend(is_unplaced.then_some(work));
            self.volatile.freed.insert(item.minted.batch);
            self.volatile.permits.end(work, PermitUse::Unneeded);
            self.record(Record::WorkUnqueued { work });
        }
    }

    /// A queue that its work waits for, and the config lacks.
    pub(super) fn missing_queue(&self) -> Option<&str> {
        self.state.work.queued().awaited().map(|(_, queue)| queue).find(|queue| self.setup.lacks_queue(queue))
    }

    /// Whether it has queued work under no slow rate, which a command that is about to exit should wait for.
    pub(super) fn awaits_quick_permit(&self) -> bool {
        self.state.work.queued().awaited().any(|(executor, queue)| {
            let all =
                self.setup.bounds_of(executor, queue).into_iter().chain(self.setup.bounds_of_key(queue, ""));
            let mut rates = all.filter_map(|(_, bounds)| bounds.rate);
            !self.setup.lacks_queue(queue) && rates.all(|rate| rate.interval_us() <= SHORT_WAIT_MS * 1000)
        })
    }
}
