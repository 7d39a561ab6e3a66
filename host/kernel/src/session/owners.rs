//! Holds foreign code to its owner's bounds.

use std::collections::BTreeMap;

use super::{Action, Session};
use crate::condition::Restart;
use crate::foreign::Reached;
use crate::json::Json;
use crate::names::HOST;
use crate::record::{Holder, Record};
use crate::setup::Program;
use crate::state::RECORD_BYTES;

/// Ends the `code` of a fault that came while an owner was at a bound.
pub(super) const AT_A_BOUND: char = '+';
/// A commit may pass what its records count for by this much, and say nothing of it.
const UNCHARGED_BYTES: u64 = 1024;

const FOREIGN_BACK_OFF_MS: u64 = 100;

impl Session {
    /// Asks which bounds each owner of the session's code has reached. The events that those held run again
    /// once none is.
    pub fn update_bounds<E>(
        &mut self,
        mut reached_by: impl FnMut(&str) -> Result<Reached, E>,
    ) -> Result<(), E> {
        let mut reached = BTreeMap::new();
        for owner in self.setup.mappers.iter().filter_map(|mapper| mapper.owner()) {
            reached.extend(
                Some(reached_by(owner)?)
                    .filter(|it| *it != Reached::default())
                    .map(|it| (owner.to_owned(), it)),
            );
        }
        self.volatile.reached = reached;
        if self.volatile.reached.is_empty() && self.state.needs_fix() {
            let was_at_a_bound = |id: &u64| {
                let holder = self.state.questions.get(*id).map(|asked| &asked.holder);
                matches!(holder, Some(Holder::Fault { code, .. }) if code.ends_with(AT_A_BOUND))
            };
            for id in Vec::from_iter(self.state.questions.faults().map(|(id, _)| id).filter(was_at_a_bound)) {
                self.settle(id, Restart::Retry, Json::null(), HOST);
            }
        }
        Ok(())
    }

    pub(super) fn why_it_cannot_store(&self, program: &Program) -> Option<String> {
        let owner = program.owner()?;
        self.volatile.reached.get(owner)?.why_it_cannot_store(owner)
    }

    pub(super) fn why_it_cannot_spawn(&self, program: &Program) -> Option<String> {
        let owner = program.owner()?;
        self.volatile.reached.get(owner)?.why_it_cannot_spawn(owner)
    }

    /// Foreign code gets half of `lane_depth`, so that what it sets going in other programs does not pause them.
    pub(super) fn check_depth(&self, program: &Program) -> Result<(), String> {
        let most = self.setup.lane_depth / 2;
        match program.foreign.is_some() && self.state.lane.front().is_some_and(|head| head.depth > most) {
            true => {
                Err(format!("a chain of events has passed {most} with no timer of a second or more in it"))
            }
            false => Ok(()),
        }
    }

    /// The least wait before work is tried again. There is none if it may not be, since that too is stored.
    pub(super) fn least_back_off(&self, work: u64) -> Option<u64> {
        let item = self.state.work.item(work)?;
        let program = self.setup.program(&self.state.work.terms_of(item).program);
        match program.filter(|program| program.foreign.is_some()) {
            Some(program) => self.why_it_cannot_store(program).is_none().then_some(FOREIGN_BACK_OFF_MS),
            None => Some(0),
        }
    }

    pub(super) fn record_owner(&mut self, program: &Program) {
        if self.state.charges.owner_of(&program.name) != program.owner() {
            let owner = program.owner().map(str::to_owned);
            self.record(Record::OwnerChanged { program: program.name.clone(), owner });
        }
    }

    /// Called as a commit is taken.
    pub(super) fn charge_storage(&mut self) {
        if self.state.charges.owners().next().is_none() {
            return;
        }
        // Each session above may store a report too.
        let above = self.state.origin.parent.as_ref().map_or(0, |parent| parent.allow.len());
        let reported = self.actions.iter().map(|action| match action {
            Action::Report { report, .. } => {
                above * report.questions.iter().map(|it| it.meta.as_str().len()).sum::<usize>()
            }
            _ => 0,
        });
        let stored =
            self.journal.len() + self.tables.blobs.values().map(Vec::len).chain(reported).sum::<usize>();
        let bytes = (stored as u64).saturating_sub((self.state.seq - self.committed) * RECORD_BYTES);
        if bytes > UNCHARGED_BYTES && !self.journal.is_empty() {
            let rested = self.volatile.rested;
            self.record(Record::StorageCharged { bytes });
            self.volatile.rested = rested;
        }
    }
}
