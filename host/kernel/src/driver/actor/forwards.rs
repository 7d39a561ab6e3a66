//! Holds back a child's reports while an answer to its question is on the way to it.
//!
//! A report that the child sent before it had the answer still lists the question, and would make the
//! parent say that it is blocked. The child reports again just before it replies, so only the last is taken.

use std::collections::BTreeMap;

use crate::driver::{Reply, Report};

type HeldReport = Option<(Report, Reply<()>)>;

/// By child: how many answers it has yet to reply to, and its newest report.
#[derive(Default)]
pub(super) struct Forwards(BTreeMap<String, (usize, HeldReport)>);

impl Forwards {
    pub fn begin(&mut self, child: &str) {
        self.0.entry(child.to_owned()).or_default().0 += 1;
    }

    /// Where to keep the child's report, if it must wait.
    pub fn held_report(&mut self, child: &str) -> Option<&mut HeldReport> {
        self.0.get_mut(child).map(|(_, held)| held)
    }

    /// Notes one reply. After the last, it gives what was held back.
    pub fn end(&mut self, child: &str) -> Option<HeldReport> {
        match self.0.get_mut(child) {
            Some((open @ 2.., _)) => {
                *open -= 1;
                None
            }
            _ => Some(self.0.remove(child).and_then(|(_, held)| held)),
        }
    }
}
