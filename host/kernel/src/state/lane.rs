//! Events that wait to run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::State;
use crate::cell::{Cell, ToolResult};
use crate::json::Json;
use crate::names::HOST;
use crate::program::{Effect, Event, Outcome, Signal};
use crate::record::{Aborted, StoredValue};
use crate::setup::{Program, REDUCER, unconfigured};

const RESULT_SIGNAL: &str = "tool-result";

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
    /// Who sent the message that led to it.
    pub sender: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Box<ProposedResult>>,
}

/// A tool's result, which the host proposes to the reducer in the name of `program`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ProposedResult {
    pub program: String,
    pub result: ToolResult,
}

impl Queued {
    /// What the host proposes to the reducer on this event, and in which program's name. That program had the
    /// right to a result when it made the call, so it need not have it now, or be in the config at all.
    pub fn proposal(&self) -> Option<(Arc<Program>, Outcome)> {
        let ProposedResult { program, result } = self.result.as_deref()?;
        let append = Effect::Append(Cell::ToolResult(result.clone()));
        let caller = Program { allow: vec!["transcript".to_owned()], ..unconfigured(program) };
        Some((Arc::new(caller), Outcome::Done(vec![append])))
    }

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
        let ((stored, answers, fuel, faulted, result), sender) =
            (Default::default(), Arc::clone(&self.sender));
        let queued = Queued { id, at, depth, event, stored, program, fuel, faulted, answers, sender, result };
        self.count_label(&queued, true);
        queued
    }

    pub(super) fn dispose_event(&mut self, event: u64, again: Vec<String>) -> Option<()> {
        let done = self.lane.pop_front().filter(|head| head.id == event)?;
        self.count_label(&done, false);
        self.sender = Arc::clone(&done.sender);
        for program in again.into_iter().rev() {
            let program = if program == REDUCER { done.program.clone() } else { Some(program) };
            self.count_label(&done, true);
            self.lane.push_front(Queued { program, faulted: true, ..done.clone() });
        }
        Some(())
    }

    pub(super) fn retry_event(&mut self, Aborted { program, event, now_ms, stored, sender, .. }: Aborted) {
        let queued = self.event(event, 0, program);
        self.lane.push_back(Queued { at: now_ms, stored, sender: sender.unwrap_or_default(), ..queued });
    }

    pub(super) fn propose_result(
        &mut self,
        work: u64,
        batch: u64,
        executor: &str,
        result: ToolResult,
    ) -> Option<()> {
        let batch = self.work.batch(batch)?;
        let (program, depth, sender) =
            (batch.terms.program.clone(), batch.terms.depth, Arc::clone(&batch.sender));
        let payload = json!({ "work": work, "executor": executor, "call_id": result.call_id }).into();
        let signal = Event::Signal(Signal { source: HOST.into(), name: RESULT_SIGNAL.into(), payload });
        let queued = self.event(signal, depth, Some(REDUCER.into()));
        self.lane.push_back(Queued {
            sender,
            result: Some(Box::new(ProposedResult { program, result })),
            ..queued
        });
        Some(())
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
