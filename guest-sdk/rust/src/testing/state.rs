//! What effects and seals do to a test's session.
//!
//! These are copies of the kernel's rules, with its wording. In flatrun's repository, the cases in
//! `host/kernel/tests/kernel/sdk_harness` run on both and demand the same results.

use std::collections::VecDeque;

use super::store::Store;
use crate::context::REDUCER;
use crate::executor::{Inbox, Received};
use crate::{Batch, Cell, Effect, Event, Join, Joined, Json, Message, Proposal, Seal, Sealed, Signal, Work};

/// The name that the host gives every strategy.
pub(super) const STRATEGY: &str = "compact";

#[derive(Clone, Default)]
pub(super) struct State {
    pub store: Store,
    pub batches: Vec<OpenBatch>,
    /// The events of the open turn that have yet to run.
    pub lane: VecDeque<Queued>,
    /// Each waits to open a turn of its own.
    pub background_joins: VecDeque<Queued>,
    /// The messages that neither the program nor `inbox` work has taken yet.
    pub inbox: VecDeque<Message>,
    pub reply: Option<Json>,
    pub card: Option<String>,
}

/// An event that waits for its run.
#[derive(Clone)]
pub(super) struct Queued {
    pub event: Event,
    pub proposals: Vec<Proposal>,
}

#[derive(Clone)]
pub(super) struct OpenBatch {
    pub batch: Batch,
    seals: Vec<Option<Seal>>,
}

impl From<Event> for Queued {
    fn from(event: Event) -> Self {
        Self { event, proposals: Vec::new() }
    }
}

impl OpenBatch {
    /// Each unsealed item with its index.
    fn open(&self) -> impl Iterator<Item = (usize, &Work)> {
        self.batch.work.iter().enumerate().filter(|(item, _)| self.seals[*item].is_none())
    }
}

impl State {
    /// Each unsealed item, oldest first, with its batch's and its own index.
    pub fn open(&self) -> impl Iterator<Item = (usize, usize, &Work)> {
        let batches = self.batches.iter().enumerate();
        batches.flat_map(|(at, open)| open.open().map(move |(item, work)| (at, item, work)))
    }

    pub fn foreground_work(&self) -> impl Iterator<Item = &Work> {
        self.open().filter(|(at, ..)| !self.batches[*at].batch.background).map(|(.., work)| work)
    }

    /// Applies the effects that are the program's own, up to the first that the host would refuse.
    pub fn apply(&mut self, name: &str, effects: &[Effect]) -> Result<(), String> {
        let mut own = true;
        for effect in effects.iter().cloned() {
            match effect {
                Effect::Accept(_) | Effect::OnBehalfOf(_) if name != REDUCER => {
                    return Err("only the reducer accepts proposals or acts for another program".to_owned());
                }
                Effect::OnBehalfOf(program) => own = program == REDUCER,
                _ if !own => {}
                Effect::Spawn(batch) => self.spawn(batch)?,
                Effect::Cancel(label) => {
                    let has_label = |batch: &Batch| batch.after.as_ref().is_some_and(|it| it.label == label);
                    self.cancel("its program cancelled it", has_label);
                    self.drop_joins(|joined| joined.after.label == label);
                }
                Effect::Set { key, value } => drop(self.store.kv.insert(key, value)),
                Effect::Delete(key) => drop(self.store.kv.remove(&key)),
                Effect::Emit { name: signal, payload } => {
                    let signal = Signal { source: name.to_owned(), name: signal, payload };
                    self.lane.push_back(Event::Signal(signal).into());
                }
                Effect::Append(cell) => self.append(cell)?,
                Effect::Reply(value) => self.reply = Some(value),
                Effect::Card(text) if name == STRATEGY => self.card = Some(text),
                Effect::Card(_) => return Err("only a compact strategy returns a card".to_owned()),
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
        for (id, work) in batch.work.iter().filter_map(|work| Some((work.call_id.as_deref()?, work))) {
            if batch.background || is_on_transcript(work) || claimed.contains(&id) || !self.awaits_result(id)
            {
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
        let repeats_an_id = |calls: &[crate::ToolCall]| {
            calls.iter().enumerate().any(|(at, call)| calls[..at].iter().any(|other| other.id == call.id))
        };
        let refusal = match &cell {
            Cell::Card(_) => "only a fold adds a card",
            Cell::User(_) | Cell::Assistant(_) if !self.store.unanswered().is_empty() => {
                "a tool call is still unanswered"
            }
            Cell::Assistant(said) if said.text.is_empty() && said.calls.is_empty() => {
                "an assistant cell is empty"
            }
            Cell::Assistant(said) if repeats_an_id(&said.calls) => "two tool calls have the same id",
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

    /// Gives a failed result to each tool call that has none. No work that answers one may be open.
    pub fn close_calls(&mut self, why: &str) {
        let results = Vec::from_iter(self.store.unanswered().into_iter().map(|id| Cell::tool_error(id, why)));
        self.store.cells.extend(results);
    }

    /// Hands each message that some `inbox` work waits for to that work, the oldest work first.
    pub fn match_inbox(&mut self) {
        while let Some((at, item, message)) = self.next_match() {
            let Some(Message { id, sender, topic, body, attachments, .. }) = self.inbox.remove(message)
            else {
                return;
            };
            self.seal(at, item, Seal::ok(Received { id, sender, topic, body, attachments }));
        }
    }

    /// The indexes of a batch, of its `inbox` item, and of the message that the item takes.
    fn next_match(&self) -> Option<(usize, usize, usize)> {
        self.batches.iter().enumerate().find_map(|(at, open)| {
            let started = open.open().take(open.batch.limit.map_or(usize::MAX, |limit| limit as usize));
            started.filter(|(_, work)| work.executor == "inbox").find_map(|(item, work)| {
                let Inbox { topic } = work.input.parse().ok()?;
                Some((at, item, self.inbox.iter().position(|message| message.topic == topic)?))
            })
        })
    }

    /// Cancels the batches' work. No join follows.
    pub fn cancel(&mut self, why: &str, doomed: impl Fn(&Batch) -> bool) {
        while let Some(at) = self.batches.iter().position(|open| doomed(&open.batch)) {
            self.close(at, why);
        }
    }

    pub fn drop_joins(&mut self, doomed: impl Fn(&Joined) -> bool) {
        for events in [&mut self.lane, &mut self.background_joins] {
            events.retain(|queued| !matches!(&queued.event, Event::Joined(joined) if doomed(joined)));
        }
    }

    pub fn seal(&mut self, at: usize, item: usize, seal: Seal) {
        self.record(at, item, &seal);
        let open = &self.batches[at];
        if let (Join::Each, Some(after)) = (open.batch.join, open.batch.after.clone()) {
            let (seals, remaining) = (vec![Sealed { index: item as u32, seal }], open.open().count() as u32);
            self.queue_join(open.batch.background, Joined { after, seals, remaining });
        }
        self.join_if_met(at);
    }

    fn record(&mut self, at: usize, item: usize, seal: &Seal) {
        let open = &mut self.batches[at];
        open.seals[item] = Some(seal.clone());
        if let Some(id) = &open.batch.work[item].call_id {
            self.store.cells.push(match seal {
                Seal::Ok(value) => Cell::tool_result(id, value.parse().unwrap_or_else(|_| value.to_string())),
                Seal::Failed(failure) => {
                    Cell::tool_error(id, format!("{}: {}", failure.kind, failure.message))
                }
                Seal::Cancelled(why) => Cell::tool_error(id, format!("cancelled: {why}")),
                Seal::Abandoned => Cell::tool_error(
                    id,
                    "abandoned: the host or worker died while this ran, so it may or may not have taken effect",
                ),
            });
        }
    }

    fn join_if_met(&mut self, at: usize) {
        let open = &self.batches[at];
        let unsealed = open.open().count();
        let ok = open.seals.iter().filter(|seal| matches!(seal, Some(Seal::Ok(_)))).count();
        let met = match open.batch.join {
            Join::First(n) => ok >= n as usize || ok + unsealed < n as usize,
            Join::All | Join::Each => unsealed == 0,
        };
        if !met {
            return;
        }
        let OpenBatch { batch, seals } = self.close(at, "its batch has joined");
        if let Some(after) = batch.after.filter(|_| batch.join != Join::Each || seals.is_empty()) {
            let seals =
                seals.into_iter().flatten().zip(0..).map(|(seal, index)| Sealed { index, seal }).collect();
            self.queue_join(batch.background, Joined { after, seals, remaining: 0 });
        }
    }

    fn queue_join(&mut self, background: bool, joined: Joined) {
        let events = if background { &mut self.background_joins } else { &mut self.lane };
        events.push_back(Event::Joined(joined).into());
    }

    /// Removes a batch, cancelling what is left of it.
    fn close(&mut self, at: usize, why: &str) -> OpenBatch {
        for item in 0..self.batches[at].seals.len() {
            if self.batches[at].seals[item].is_none() {
                self.record(at, item, &Seal::Cancelled(why.to_owned()));
            }
        }
        self.batches.remove(at)
    }
}

/// Whether it is a model call that is sent the transcript, having no `cells` of its own.
pub(super) fn is_on_transcript(work: &Work) -> bool {
    work.executor == "model" && work.input.parse::<serde_json::Value>().is_ok_and(|it| it["cells"].is_null())
}
