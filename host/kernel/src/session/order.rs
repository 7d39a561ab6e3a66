//! Work on files takes effect in the order in which it was called.
//!
//! The tool calls of one answer are a group, and so is the rest of each batch. In a group, reads run together
//! and commands run together. A change waits for every call before it, and every later call for the change.

use std::collections::BTreeSet;

use super::Session;
use crate::record::Minted;
use crate::setup::FileUse::{self, Changes, Commands, Reads, Unknown};

/// The group of the tool calls. No batch has this id.
const CALLS: u64 = 0;

#[derive(Default)]
pub(super) struct Order {
    /// Unsealed work, by group and use.
    open: BTreeSet<(u64, FileUse, u64)>,
    /// Those of them that wait for an earlier one, by group.
    waiting: BTreeSet<(u64, u64)>,
}

impl Session {
    pub(super) fn enter_order(&mut self, work: u64) {
        if let Some((group, kind)) = self.place_in_order(work) {
            self.live.order.open.insert((group, kind, work));
        }
    }

    /// For a session that is taken up, and for a config that may have other executors.
    pub(super) fn rebuild_order(&mut self) {
        let waiting = std::mem::take(&mut self.live.order).waiting;
        self.live.ready.extend(waiting.into_iter().map(|(_, work)| work));
        for work in self.state.work.items().map(|item| item.minted.work).collect::<Vec<_>>() {
            self.enter_order(work);
        }
    }

    /// If it does, it is tried again when its turn has come.
    pub(super) fn waits_in_order(&mut self, work: u64) -> bool {
        let group = self.group_holding(work);
        self.live.order.waiting.extend(group.map(|group| (group, work)));
        group.is_some()
    }

    /// For work that is about to be sealed.
    pub(super) fn leave_order(&mut self, work: u64) {
        let Some((group, kind)) = self.place_in_order(work) else { return };
        self.live.order.open.remove(&(group, kind, work));
        self.live.order.waiting.remove(&(group, work));
        let mut from = 0;
        while let Some(&(_, next)) = self.live.order.waiting.range((group, from)..=(group, u64::MAX)).next() {
            if self.group_holding(next).is_none() {
                self.live.order.waiting.remove(&(group, next));
                self.live.ready.push_back(next);
            } else if group != CALLS || self.place_in_order(next) == Some((CALLS, Changes)) {
                // All that follows waits for this one.
                break;
            }
            from = next + 1;
        }
    }

    fn group_holding(&self, work: u64) -> Option<u64> {
        let (group, kind) = self.place_in_order(work)?;
        let earlier: &[FileUse] = match kind {
            Reads => &[Changes, Commands],
            Changes => &[Changes, Commands, Reads, Unknown],
            Commands => &[Changes, Reads],
            Unknown => &[Changes],
        };
        let is_open =
            |&other| self.live.order.open.range((group, other, 0)..(group, other, work)).next().is_some();
        earlier.iter().any(is_open).then_some(group)
    }

    fn place_in_order(&self, work: u64) -> Option<(u64, FileUse)> {
        let Minted { executor, call_id, batch, .. } = &self.state.work.item(work)?.minted;
        match (self.setup.rules(executor)?.files.unwrap_or(Unknown), call_id) {
            (kind, Some(_)) => Some((CALLS, kind)),
            (Commands | Unknown, None) => None,
            (kind, None) => Some((*batch, kind)),
        }
    }
}
