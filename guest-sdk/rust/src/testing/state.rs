//! What effects and seals do to a test's session.

use std::collections::VecDeque;

use super::store::Store;
use crate::context::REDUCER;
use crate::{Batch, Cell, Effect, Event, Join, Joined, Json, Proposal, Seal, Sealed, Signal, Work};

#[derive(Clone, Default)]
pub(super) struct State {
    pub store: Store,
    pub batches: Vec<OpenBatch>,
    pub events: VecDeque<Queued>,
    pub reply: Option<Json>,
    pub card: Option<String>,
}

/// An event that waits for its run.
#[derive(Clone)]
pub(super) struct Queued {
    pub event: Event,
    pub proposals: Vec<Proposal>,
    /// Whether it is a message or a background join, which an Abort leaves alone.
    pub outlives_abort: bool,
}

#[derive(Clone)]
pub(super) struct OpenBatch {
    pub batch: Batch,
    seals: Vec<Option<Seal>>,
}

impl Queued {
    pub fn new(event: Event) -> Self {
        Self { outlives_abort: matches!(event, Event::Message(_)), event, proposals: Vec::new() }
    }

    fn join(joined: Joined, batch: &Batch) -> Self {
        Self { outlives_abort: batch.background, ..Self::new(Event::Joined(joined)) }
    }
}

impl State {
    /// Each unsealed item, oldest first, with its batch's and its own index.
    pub fn open(&self) -> impl Iterator<Item = (usize, usize, &Work)> {
        self.batches.iter().enumerate().flat_map(|(at, open)| {
            let items = open.batch.work.iter().enumerate();
            items.filter(|(item, _)| open.seals[*item].is_none()).map(move |(item, work)| (at, item, work))
        })
    }

    /// Applies the effects that are the program's own, up to the first that the host would refuse.
    pub fn apply(&mut self, name: &str, effects: &[Effect]) -> Result<(), String> {
        let mut own = true;
        for effect in effects.iter().cloned() {
            match effect {
                Effect::OnBehalfOf(program) => own = program == REDUCER,
                _ if !own => {}
                Effect::Spawn(batch) => self.spawn(batch)?,
                Effect::Cancel(label) => {
                    self.cancel(|batch| batch.after.as_ref().is_some_and(|it| it.label == label))
                }
                Effect::Set { key, value } => drop(self.store.kv.insert(key, value)),
                Effect::Delete(key) => drop(self.store.kv.remove(&key)),
                Effect::Emit { name: signal, payload } => {
                    let signal = Signal { source: name.to_owned(), name: signal, payload };
                    self.events.push_back(Queued::new(Event::Signal(signal)));
                }
                Effect::Append(cell) => self.append(cell)?,
                Effect::Reply(value) => self.reply = Some(value),
                Effect::Card(text) => self.card = Some(text),
                Effect::Post { .. } | Effect::NeedContext(_) | Effect::Accept(_) => {}
            }
        }
        Ok(())
    }

    fn spawn(&mut self, batch: Batch) -> Result<(), String> {
        if batch.limit == Some(0) {
            return Err("a batch's limit is 0".to_owned());
        }
        if matches!(batch.join, Join::First(n) if n == 0 || n as usize > batch.work.len()) {
            return Err(format!("{:?} cannot join {} items", batch.join, batch.work.len()));
        }
        let mut claimed = Vec::new();
        for id in batch.work.iter().filter_map(|work| work.call_id.as_deref()) {
            if batch.background || claimed.contains(&id) || !self.awaits_result(id) {
                return Err(format!("this work cannot answer the tool call `{id}`"));
            }
            claimed.push(id);
        }
        self.batches.push(OpenBatch { seals: vec![None; batch.work.len()], batch });
        self.join_if_met(self.batches.len() - 1);
        Ok(())
    }

    fn awaits_result(&self, id: &str) -> bool {
        self.store.unanswered().contains(&id)
            && self.open().all(|(.., work)| work.call_id.as_deref() != Some(id))
    }

    fn append(&mut self, cell: Cell) -> Result<(), String> {
        let refusal = match &cell {
            Cell::Card(_) => "only a fold adds a card",
            Cell::User(_) | Cell::Assistant(_) if !self.store.unanswered().is_empty() => {
                "a tool call is still unanswered"
            }
            Cell::Assistant(said) if said.text.is_empty() && said.calls.is_empty() => {
                "an assistant cell is empty"
            }
            Cell::ToolResult(result) if !self.awaits_result(&result.call_id) => {
                "a result answers no open call"
            }
            _ => {
                self.store.cells.push(cell);
                return Ok(());
            }
        };
        Err(refusal.to_owned())
    }

    /// Cancels the foreground work, and drops the events that came of it.
    pub fn abort(&mut self) {
        self.cancel(|batch| !batch.background);
        self.events.retain(|queued| queued.outlives_abort);
    }

    pub fn cancel(&mut self, doomed: impl Fn(&Batch) -> bool) {
        while let Some(at) = self.batches.iter().position(|open| doomed(&open.batch)) {
            self.close(at);
        }
    }

    pub fn seal(&mut self, at: usize, item: usize, seal: Seal) {
        self.record(at, item, &seal);
        let open = &self.batches[at];
        if let (Join::Each, Some(after)) = (open.batch.join, open.batch.after.clone()) {
            let remaining = open.seals.iter().filter(|seal| seal.is_none()).count() as u32;
            let seals = vec![Sealed { index: item as u32, seal }];
            self.events.push_back(Queued::join(Joined { after, seals, remaining }, &open.batch));
        }
        self.join_if_met(at);
    }

    fn record(&mut self, at: usize, item: usize, seal: &Seal) {
        let open = &mut self.batches[at];
        open.seals[item] = Some(seal.clone());
        if let Some(id) = &open.batch.work[item].call_id {
            self.store.cells.push(match seal {
                Seal::Ok(value) => Cell::tool_result(id, value.parse().unwrap_or_else(|_| value.to_string())),
                other => Cell::tool_error(id, format!("the work {other}")),
            });
        }
    }

    fn join_if_met(&mut self, at: usize) {
        let OpenBatch { batch, seals } = &self.batches[at];
        let unsealed = seals.iter().filter(|seal| seal.is_none()).count();
        let ok = seals.iter().filter(|seal| matches!(seal, Some(Seal::Ok(_)))).count();
        let met = match batch.join {
            Join::First(n) => ok >= n as usize || ok + unsealed < n as usize,
            Join::All | Join::Each => unsealed == 0,
        };
        if !met {
            return;
        }
        let OpenBatch { batch, seals } = self.close(at);
        if let Some(after) = batch.after.clone().filter(|_| batch.join != Join::Each || seals.is_empty()) {
            let seals =
                seals.into_iter().flatten().zip(0..).map(|(seal, index)| Sealed { index, seal }).collect();
            self.events.push_back(Queued::join(Joined { after, seals, remaining: 0 }, &batch));
        }
    }

    /// Removes a batch, cancelling what is left of it.
    fn close(&mut self, at: usize) -> OpenBatch {
        for item in 0..self.batches[at].seals.len() {
            if self.batches[at].seals[item].is_none() {
                self.record(at, item, &Seal::Cancelled("its batch ended".to_owned()));
            }
        }
        self.batches.remove(at)
    }
}
