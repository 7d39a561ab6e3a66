//! Tells a child's stale reports from its newer ones.
//!
//! When a child moves between hosts, a report from its old host can arrive after one from the new. The
//! parent would then show an old state for good, and could hide a question that the child is blocked on.

use std::collections::BTreeMap;

use crate::driver::{Report, Storage};
use crate::error::Result;
use crate::session::Session;

pub(super) struct ReportOrder {
    /// The parent's newest record when it was loaded. An earlier actor may have taken reports for work up to there.
    loaded_at: u64,
    /// By child, the least [`Report::seq`] that is still taken.
    least: BTreeMap<String, u64>,
}

impl ReportOrder {
    pub fn new(loaded_at: u64) -> Self {
        Self { loaded_at, least: BTreeMap::new() }
    }

    pub fn is_stale(
        &mut self,
        report: &Report,
        session: &mut Session,
        storage: &dyn Storage,
    ) -> Result<bool> {
        // A final report is never out of date.
        if report.result.is_some() {
            self.least.remove(&report.child);
            return Ok(false);
        }
        let least = match self.least.get(&report.child) {
            Some(least) => *least,
            None if report.work > self.loaded_at => 0,
            // It is not known which report was taken last, so a child that has moved on is asked for a new one.
            None => {
                let newest = storage.head(&report.child)?.map_or(0, |head| head.seq);
                if newest > report.seq {
                    session.reopen_child(&report.child, report.work);
                }
                newest
            }
        };
        self.least.insert(report.child.clone(), least.max(report.seq));
        Ok(report.seq < least)
    }

    /// Cancelled children send no final report, so their entries go once the session has no child.
    pub fn prune(&mut self, session: &Session) {
        if !self.least.is_empty() && !session.has_children() {
            self.least.clear();
        }
    }
}
