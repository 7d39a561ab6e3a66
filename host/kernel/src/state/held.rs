//! Events that wait for a program to be fixed.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::{Queued, State};

/// By program, each in the order in which they will run. No queue is empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Held(BTreeMap<String, VecDeque<Queued>>);

impl Held {
    pub fn has(&self, program: &str) -> bool {
        self.0.contains_key(program)
    }

    pub fn of(&self, program: &str) -> impl Iterator<Item = &Queued> {
        self.0.get(program).into_iter().flatten()
    }

    pub fn events(&self) -> impl Iterator<Item = &Queued> {
        self.0.values().flatten()
    }

    pub fn len(&self) -> usize {
        self.0.values().map(VecDeque::len).sum()
    }

    pub(super) fn retain(&mut self, mut keep: impl FnMut(&Queued) -> bool) {
        self.0.retain(|_, events| {
            events.retain(&mut keep);
            !events.is_empty()
        });
    }
}

impl State {
    /// A program whose events are held although its `need-fix` is settled.
    pub(crate) fn fixed_program(&self) -> Option<&String> {
        self.held.0.keys().find(|held| !self.questions.faults().any(|(_, program)| program == *held))
    }

    pub(super) fn hold_event(&mut self, event: u64, program: String, copy: bool) -> Option<()> {
        let head = self.lane.front().filter(|head| head.id == event)?;
        let mut events = Vec::new();
        if copy {
            let copy = Queued { id: self.seq, program: Some(program.clone()), ..head.clone() };
            self.count_label(&copy, true);
            events.push(copy);
        } else {
            // Hold the program's next events too, so that a fix which fails does not cost a record for each.
            let behind = self.lane.iter().skip(1).take_while(|it| it.program.as_ref() == Some(&program));
            events.extend(self.lane.drain(..=behind.count()));
        }
        let held = self.held.0.entry(program).or_default();
        held.extend(events.into_iter().map(|queued| Queued { faulted: false, ..queued }));
        Some(())
    }

    pub(super) fn release_events(&mut self, program: &str) -> Option<()> {
        let mut events = self.held.0.remove(program)?;
        events.append(&mut self.lane);
        self.lane = events;
        Some(())
    }
}
