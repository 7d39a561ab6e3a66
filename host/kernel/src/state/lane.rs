//! Events that wait to run.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::State;
use crate::json::Json;
use crate::program::Event;
use crate::record::{Aborted, StoredValue};
use crate::setup::REDUCER;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Queued {
    pub id: u64,
    pub at: u64,
    pub depth: u32,
    pub event: Event,
    /// The large values that `event` lacks.
    pub stored: Vec<StoredValue>,
    /// The one program that it is for. Without it, every mapper that takes it runs.
    pub program: Option<String>,
    /// What a resume gave it in place of the config's fuel.
    pub fuel: Option<u64>,
    /// Whether it has raised `need-compact` before.
    pub faulted: bool,
    /// Messages that background `inbox` work took, which this event's turn answers.
    pub answers: Vec<String>,
}

impl Queued {
    /// The event as a program gets it. There is none if `values` lacks one of its large values.
    pub fn filled(&self, values: &BTreeMap<u64, Json>) -> Option<Event> {
        super::values::fill(&self.event, &self.stored, values)
    }

    pub fn label(&self) -> Option<&str> {
        match &self.event {
            Event::Joined(joined) => Some(&joined.after.label),
            _ => None,
        }
    }
}

impl State {
    /// Makes an event whose id and time are those of the newest record.
    pub(super) fn event(&mut self, event: Event, depth: u32, program: Option<String>) -> Queued {
        let (id, at) = (self.seq, self.at);
        let (stored, answers) = Default::default();
        let queued = Queued { id, at, depth, event, stored, program, fuel: None, faulted: false, answers };
        self.count_label(&queued, true);
        queued
    }

    pub(super) fn dispose_event(&mut self, event: u64, again: Vec<String>) -> Option<()> {
        let done = self.lane.pop_front().filter(|head| head.id == event)?;
        self.count_label(&done, false);
        for program in again.into_iter().rev() {
            let program = if program == REDUCER { done.program.clone() } else { Some(program) };
            self.count_label(&done, true);
            self.lane.push_front(Queued { program, faulted: true, ..done.clone() });
        }
        Some(())
    }

    pub(super) fn retry_event(&mut self, Aborted { program, event, now_ms, stored, .. }: Aborted) {
        let queued = self.event(event, 0, program);
        self.lane.push_back(Queued { at: now_ms, stored, ..queued });
    }

    pub(super) fn drop_events(&mut self, events: Vec<u64>) {
        let mut events = BTreeSet::from_iter(events);
        let waiting = self.lane.iter().chain(self.held.events());
        let mut dropped = Vec::from_iter(waiting.filter(|each| events.contains(&each.id)).cloned());
        self.held.retain(|each| !events.contains(&each.id));
        self.lane.retain(|each| !events.contains(&each.id));
        for each in &dropped {
            events.remove(&each.id);
        }
        if !events.is_empty() {
            dropped.extend(self.later.iter().filter(|each| events.contains(&each.id)).cloned());
            self.later.retain(|each| !events.contains(&each.id));
        }
        for each in dropped {
            self.count_label(&each, false);
            self.inbox.answering.extend(each.answers);
        }
    }

    pub(super) fn count_label(&mut self, queued: &Queued, enter: bool) {
        if let Some(label) = queued.label() {
            self.join_labels.adjust(label, enter);
        }
    }
}
