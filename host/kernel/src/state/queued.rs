//! The work that waits for a rate or a queue, and the rows by which a host finds it while the session sleeps.

use std::collections::{BTreeMap, BTreeSet};

use super::{Counts, Item, Phase, State, Tables};
use crate::queues::{InQueue, Scope, WaitList, Waiter};
use crate::record::Minted;

/// An index of the items that are queued.
#[derive(Clone, Debug, Default)]
pub(crate) struct QueuedWork {
    /// By the key of their waiter.
    by_waiter: BTreeMap<String, BTreeSet<u64>>,
    by_batch: BTreeMap<u64, u32>,
    /// By queue, and then by executor.
    by_queue: BTreeMap<String, Counts>,
}

impl QueuedWork {
    /// Adds the work if `enter` is true, and otherwise removes it.
    pub(super) fn track(&mut self, minted: &Minted, enter: bool) {
        let (key, queue) = (minted.waiter_key(), minted.queue_name());
        let members = self.by_waiter.entry(key.clone()).or_default();
        let in_batch = self.by_batch.entry(minted.batch).or_default();
        let executors = self.by_queue.entry(queue.to_owned()).or_default();
        executors.adjust(&minted.executor, enter);
        if enter {
            members.insert(minted.work);
            *in_batch += 1;
            return;
        }
        members.remove(&minted.work);
        *in_batch -= 1;
        if members.is_empty() {
            self.by_waiter.remove(&key);
        }
        if *in_batch == 0 {
            self.by_batch.remove(&minted.batch);
        }
        if executors.names().next().is_none() {
            self.by_queue.remove(queue);
        }
    }

    pub fn oldest(&self, waiter: &str) -> Option<u64> {
        self.by_waiter.get(waiter)?.first().copied()
    }

    pub fn in_batch(&self, batch: u64) -> u32 {
        self.by_batch.get(&batch).copied().unwrap_or(0)
    }

    pub fn on_executor(&self, executor: &str) -> u32 {
        self.by_queue.values().map(|executors| executors.get(executor)).sum()
    }

    /// Each executor and queue for which some work waits.
    pub fn awaited(&self) -> impl Iterator<Item = (&str, &str)> {
        self.by_queue.iter().flat_map(|(queue, executors)| executors.names().map(move |it| (it, &**queue)))
    }
}

impl State {
    pub(super) fn queue(&mut self, work: u64, tables: &mut Tables) -> Option<()> {
        let item = self.work.item(work).filter(|item| item.phase == Phase::Ready && !item.is_queued)?;
        let key = item.minted.waiter_key();
        self.work.update(work, |item| item.is_queued = true)?;
        if !self.waiters.contains_key(&key) {
            self.set_waiter(key, Some(self.at), tables);
        }
        Some(())
    }

    /// Before the work is unqueued, deferred or sealed.
    pub(super) fn leave_queue(&mut self, work: u64, tables: &mut Tables) -> Option<()> {
        let Item { minted, phase, is_queued, .. } = self.work.item(work)?;
        if *phase == Phase::Started {
            tables.queued.extend(minted.running_key().map(|key| (key, None)));
        }
        if *is_queued {
            let key = minted.waiter_key();
            self.work.update(work, |item| item.is_queued = false)?;
            if self.work.queued().oldest(&key).is_none() {
                self.set_waiter(key, None, tables);
            }
        }
        Some(())
    }

    /// Before an attempt starts. If the session has more such work, it goes behind the other sessions.
    pub(super) fn start_from_queue(&mut self, work: u64, tables: &mut Tables) -> Option<()> {
        let Item { minted, .. } = self.work.item(work).filter(|item| item.is_queued)?;
        let (key, running) = (minted.waiter_key(), minted.running_key());
        self.leave_queue(work, tables)?;
        tables.queued.extend(running.map(|key| (key, Some(self.id.clone()))));
        let since = *self.waiters.get(&key)?;
        self.set_waiter(key, Some(self.at.max(since.saturating_add(1))), tables);
        Some(())
    }

    fn set_waiter(&mut self, key: String, since: Option<u64>, tables: &mut Tables) {
        match since {
            Some(since) => self.waiters.insert(key.clone(), since),
            None => self.waiters.remove(&key),
        };
        tables.queued.insert(key, since.map(|since| Waiter::row_value(since, &self.id)));
    }

    pub fn has_queued_work_of(&self, executor: &str) -> bool {
        self.work.queued().on_executor(executor) > 0
    }

    pub fn has_queued_work(&self) -> bool {
        !self.waiters.is_empty()
    }
}

impl Minted {
    /// The key of the waiter that stands for this work while it is queued.
    pub(crate) fn waiter_key(&self) -> String {
        let InQueue { name, key, priority } = self.queue.as_deref().cloned().unwrap_or_default();
        WaitList { queue: name, priority, executor: self.executor.clone() }.row_key(&key)
    }

    /// There is none unless it has joined a queue.
    pub(crate) fn running_key(&self) -> Option<String> {
        self.queue.as_ref().map(|queue| Scope::key(&queue.name, &queue.key).running_key(self.work))
    }

    /// Empty if it has joined none.
    pub(crate) fn queue_name(&self) -> &str {
        self.queue.as_ref().map_or("", |queue| &queue.name)
    }
}
