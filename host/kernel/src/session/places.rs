//! The places that work needs under a host's limits. They are an input: see [`crate::driver::Places`].
//!
//! After an advance that rests, a driver asks for [`Session::wanted_places`], gives those that it
//! can at once, and advances again. So work that need not wait starts in the commit that minted it.

use std::collections::BTreeMap;

use super::Session;
use crate::record::Minted;
use crate::setup::executor::{IN_KERNEL, MODEL};
use crate::state::Item;

/// Work that waits only for a place or a worker. It counts against its batch's limit, so later items cannot overtake it.
#[derive(Default)]
pub(super) struct Unplaced {
    /// Each with whether it is counted in `by_batch`. Work that is queued has been counted by the state.
    by_executor: BTreeMap<String, BTreeMap<u64, bool>>,
    by_batch: BTreeMap<u64, u32>,
}

impl Unplaced {
    pub fn insert(&mut self, Item { minted: Minted { work, batch, executor, .. }, is_queued, .. }: &Item) {
        let waiting = self.by_executor.entry(executor.clone()).or_default();
        if waiting.insert(*work, !is_queued).is_none() && !is_queued {
            *self.by_batch.entry(*batch).or_default() += 1;
        }
    }

    pub fn remove(&mut self, Minted { work, batch, executor, .. }: &Minted) {
        if let Some(is_counted) = self.by_executor.get_mut(executor).and_then(|waiting| waiting.remove(work))
        {
            self.by_executor.retain(|_, waiting| !waiting.is_empty());
            if is_counted && let Some(count @ 2..) = self.by_batch.remove(batch) {
                self.by_batch.insert(*batch, count - 1);
            }
        }
    }

    pub fn has(&self, Minted { work, executor, .. }: &Minted) -> bool {
        self.by_executor.get(executor).is_some_and(|waiting| waiting.contains_key(work))
    }

    pub fn in_batch(&self, batch: u64) -> u32 {
        self.by_batch.get(&batch).copied().unwrap_or(0)
    }

    pub fn on_executor(&self, executor: &str) -> u32 {
        self.by_executor.get(executor).map_or(0, |waiting| waiting.len() as u32)
    }

    pub fn oldest(&self, executor: &str) -> Option<u64> {
        self.by_executor.get(executor)?.keys().next().copied()
    }

    pub fn into_work(self) -> impl Iterator<Item = u64> {
        self.by_executor.into_values().flat_map(BTreeMap::into_keys)
    }
}

impl Session {
    /// For each executor, how many more places its work could start with now.
    pub fn wanted_places(&self) -> Vec<(String, u32)> {
        let executors = self.awaited_executors().filter(|it| !self.volatile.closing && !self.is_loading(it));
        let wanted = executors.filter(|executor| self.is_limited(executor)).filter_map(|executor| {
            let call = u32::from(executor == MODEL && self.volatile.wants_model_place);
            let waiting = self.volatile.unplaced.on_executor(executor) + call;
            let wanted = waiting.saturating_sub(self.unused_places(executor));
            (wanted > 0).then(|| (executor.to_owned(), wanted))
        });
        wanted.collect()
    }

    /// Whether work could start but for a place, a worker, or its executor's code.
    pub(super) fn awaits_host(&self) -> bool {
        self.awaited_executors().next().is_some()
    }

    pub(super) fn awaited_executors(&self) -> impl Iterator<Item = &str> {
        let waiting = &self.volatile.unplaced.by_executor;
        let call = (self.volatile.wants_model_place && !waiting.contains_key(MODEL)).then_some(MODEL);
        let executors = waiting.keys().map(String::as_str).chain(call);
        executors.filter(|_| !self.state.questions.hold_lane())
    }

    /// Starts the oldest work for which there are places.
    pub(super) fn fill_places(&mut self) {
        while let Some((_, waiting)) =
            self.volatile.unplaced.by_executor.iter().find(|(it, _)| self.has_place(it))
            && let Some(item) = waiting.keys().next().and_then(|work| self.state.work.item(*work))
        {
            self.volatile.unplaced.remove(&item.minted);
            self.start(item.minted.work);
        }
    }

    /// Gives the session places, until the next commit is taken. Each `Start` action in that commit for an
    /// executor with a limit has used one, and the rest go back to the driver.
    pub fn handle_places(&mut self, executor: &str, count: u32) {
        *self.volatile.places.entry(executor.to_owned()).or_default() += count;
    }

    /// Whether its work can start now. A worker's starts only when it is taken.
    pub(super) fn has_place(&self, executor: &str) -> bool {
        self.setup.rules(executor).is_none_or(|rules| !rules.loading && rules.worker.is_none())
            && (!self.is_limited(executor) || self.unused_places(executor) > 0)
    }

    fn is_limited(&self, executor: &str) -> bool {
        self.setup.rules(executor).is_some_and(|it| it.limit.is_some()) && !IN_KERNEL.contains(&executor)
    }

    /// At a commit. Only work that is offered to workers keeps its places.
    pub(super) fn return_places(&mut self) {
        let limited = self.offers().filter(|(executor, ..)| self.is_limited(executor));
        self.volatile.places = limited.map(|(executor, count, _)| (executor.to_owned(), count)).collect();
    }

    pub(super) fn is_loading(&self, executor: &str) -> bool {
        self.setup.rules(executor).is_some_and(|rules| rules.loading)
    }

    pub(super) fn use_place(&mut self, executor: &str) {
        if let Some(unused) = self.volatile.places.get_mut(executor) {
            *unused = unused.saturating_sub(1);
        }
    }

    pub fn unused_places(&self, executor: &str) -> u32 {
        self.volatile.places.get(executor).copied().unwrap_or(0)
    }
}
