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
    /// The work in `open` that waits for earlier work, by group.
    waiting: BTreeSet<(u64, u64)>,
}

impl Session {
    pub(super) fn enter_order(&mut self, work: u64) {
        if let Some((group, kind)) = self.order_key(work) {
            self.volatile.order.open.insert((group, kind, work));
        }
    }

    /// Called when the session is loaded, and when the config changes, since the executors may differ.
    pub(super) fn rebuild_order(&mut self) {
        let waiting = std::mem::take(&mut self.volatile.order).waiting;
        self.volatile.ready.extend(waiting.into_iter().map(|(_, work)| work));
        for work in self.state.work.items().map(|item| item.minted.work).collect::<Vec<_>>() {
            self.enter_order(work);
        }
    }

    /// Whether the work must wait for earlier work. If so, it becomes ready again when that is sealed.
    pub(super) fn waits_in_order(&mut self, work: u64) -> bool {
        let group = self.blocking_group(work);
        self.volatile.order.waiting.extend(group.map(|group| (group, work)));
        group.is_some()
    }

    /// Called just before the work is sealed. Releases the work that waited for it.
    pub(super) fn leave_order(&mut self, work: u64) {
        let Some((group, kind)) = self.order_key(work) else { return };
        self.volatile.order.open.remove(&(group, kind, work));
        self.volatile.order.waiting.remove(&(group, work));
        let mut from = 0;
        while let Some(&(_, next)) =
            self.volatile.order.waiting.range((group, from)..=(group, u64::MAX)).next()
        {
            if self.blocking_group(next).is_none() {
                self.volatile.order.waiting.remove(&(group, next));
                self.volatile.ready.push_back(next);
            } else if group != CALLS || self.order_key(next) == Some((CALLS, Changes)) {
                // All that follows waits for this one.
                break;
            }
            from = next + 1;
        }
    }

    fn blocking_group(&self, work: u64) -> Option<u64> {
        let (group, kind) = self.order_key(work)?;
        let earlier: &[FileUse] = match kind {
            Reads => &[Changes, Commands],
            Changes => &[Changes, Commands, Reads, Unknown],
            Commands => &[Changes, Reads],
            Unknown => &[Changes],
        };
        let is_open =
            |&other| self.volatile.order.open.range((group, other, 0)..(group, other, work)).next().is_some();
        earlier.iter().any(is_open).then_some(group)
    }

    fn order_key(&self, work: u64) -> Option<(u64, FileUse)> {
        let Minted { executor, call_id, batch, .. } = &self.state.work.item(work)?.minted;
        match (self.setup.rules(executor)?.files.unwrap_or(Unknown), call_id) {
            (kind, Some(_)) => Some((CALLS, kind)),
            (Commands | Unknown, None) => None,
            (kind, None) => Some((*batch, kind)),
        }
    }
}
