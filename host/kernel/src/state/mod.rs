//! A session's open state, which is the result of applying its journal's records in order.
//!
//! [`State::apply`] is the only way to change it, and decides nothing. So a checkpoint and the
//! records after it always give the same state, whatever the config says by then.

mod apply;
mod charges;
mod counts;
mod failures;
mod held;
mod inbox;
mod item;
mod lane;
mod programs;
mod questions;
mod queued;
mod status;
mod tables;
mod transcript;
mod values;
mod work;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

pub use apply::Misfit;
pub(crate) use charges::{Charges, RECORD_BYTES};
pub(crate) use counts::Counts;
pub(crate) use failures::{NO_MAPPER, headline};
pub(crate) use held::Held;
pub(crate) use inbox::{Inbox, Pending};
pub(crate) use item::{Activity, Item, Phase};
pub(crate) use lane::Queued;
pub(crate) use programs::PROGRAM_REPORT;
pub(crate) use questions::{Asked, Questions};
use serde::{Deserialize, Serialize};
pub use tables::{Id, Tables};
pub(crate) use transcript::{FoldJob, HOST_DIED, SHUTTING_DOWN, Transcript};
pub(crate) use work::WorkTable;

use crate::cell::Cell;
use crate::context::{Cutoff, StoredCell, Trimmed, project_with_indexes};
use crate::json::{Json, present};
use crate::names::opening_id;
use crate::program::Ending;
use crate::record::{FoldRequest, Origin, ProgramNews};
use crate::report::{Abort, Answer, Failed, LastTurn, Usage};
use crate::setup::executor::INBOX;
use crate::shapes::InboxInput;
use crate::spending::{Cost, Spending};

/// A checkpoint that lacks a field is ignored and the journal is read instead, so a new field needs no
/// default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub(crate) id: String,
    pub(crate) seq: u64,
    pub(crate) at: u64,
    pub(crate) origin: Origin,
    pub(crate) adopted: BTreeMap<String, (String, Json)>,
    pub(crate) turns: u64,
    pub(crate) turn: Option<Turn>,
    pub(crate) last_terminal: Option<Ending>,
    pub(crate) last_turn: Option<LastTurn>,
    pub(crate) unretried: Option<Failed>,
    /// The record that last changed `unretried`.
    pub(crate) failures_seq: u64,
    /// Who sent the message that led to the last event that was disposed. Its effects are on their behalf.
    pub(crate) sender: Arc<str>,
    /// The open turn's events, in the order that they will run.
    pub(crate) lane: VecDeque<Queued>,
    /// Background joins, each of which will open a turn.
    pub(crate) later: VecDeque<Queued>,
    pub(crate) held: Held,
    /// How many joins in `lane`, `later` and `held` have each label, so that a cancel seldom has to search
    /// them.
    pub(crate) join_labels: Counts,
    pub(crate) inbox: Inbox,
    pub(crate) work: WorkTable,
    /// By its key, the `since` of each of the session's [waiters](crate::queues).
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) waiters: BTreeMap<String, u64>,
    pub(crate) questions: Questions,
    /// What a person approved for good. See [`crate::grants`].
    pub(crate) approved: BTreeSet<String>,
    pub(crate) outbox: BTreeMap<String, VecDeque<Outgoing>>,
    /// How much the outbox holds in all.
    pub(crate) outgoing: usize,
    pub(crate) transcript: Transcript,
    pub(crate) fold: Option<FoldJob>,
    pub(crate) usage: Usage,
    #[serde(default, skip_serializing_if = "Spending::is_empty")]
    pub(crate) by_model: Spending,
    /// Whether work has started, since the last stop, that could leave something running.
    pub(crate) reached_out: bool,
    /// In a child session, the answer to its parent's message.
    pub(crate) result: Option<Answer>,
    #[serde(default, skip_serializing_if = "Charges::is_empty")]
    pub(crate) charges: Charges,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub lead: String,
    /// Who sent the message that led to it.
    #[serde(default)]
    pub sender: Arc<str>,
    #[serde(default)]
    pub started_at: u64,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub reply: Option<Json>,
    /// Set once the turn is bound to end `aborted`. Other mappers' work may still be open.
    pub aborted: Option<String>,
    /// Whether an Abort set `aborted`, and not a fault. After an Abort the lead runs no more in this turn.
    pub lead_gave_up: bool,
    pub aborts: Vec<Abort>,
    /// The id of the last event that a retry brought into this turn.
    pub last_retried: Option<u64>,
}

/// What waits to be taken by another session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outgoing {
    Post {
        seq: u64,
        mark: u64,
        topic: String,
        body: Json,
        depth: u32,
    },
    Stop {
        reason: String,
    },
    /// To a child that runs a program of its own.
    Source {
        source: Arc<str>,
        depth: u32,
    },
    /// From such a child, which its parent's `work` opened.
    News {
        seq: u64,
        work: u64,
        news: ProgramNews,
        depth: u32,
    },
}

impl State {
    /// A session with no records yet.
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    pub fn checkpoint(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("the state is JSON")
    }

    pub fn from_checkpoint(bytes: &[u8]) -> Result<Self, serde_json::Error> {
        let mut state: Self = serde_json::from_slice(bytes)?;
        state.inbox.reindex();
        state.work.reindex();
        state.questions.reindex();
        Ok(state)
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// The newest record's number; 0 for a session that does not exist.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// The newest record's time.
    pub fn at(&self) -> u64 {
        self.at
    }

    pub fn turns(&self) -> u64 {
        self.turns
    }

    pub fn open_turn(&self) -> Option<u64> {
        self.turn.as_ref().map(|_| self.turns)
    }

    /// Whether no turn, message, work, fold or post is open.
    pub fn is_at_rest(&self) -> bool {
        self.is_halted() && self.inbox.len() == 0
    }

    /// As a stop leaves it: nothing is open but pending messages.
    pub fn is_halted(&self) -> bool {
        let is_waiting = self.work.len() > 0 || self.fold.is_some() || self.questions.hold_lane();
        self.turn.is_none() && !is_waiting && self.later.is_empty() && self.outbox.is_empty()
    }

    /// Whether it has started work, since its last stop, that could have left something running.
    pub fn has_reached_out(&self) -> bool {
        self.reached_out
    }

    pub fn holds_work(&self, work: u64) -> bool {
        self.work.item(work).is_some()
    }

    /// The time of its earliest alarm.
    pub fn alarm(&self) -> Option<u64> {
        self.work.next_alarm().map(|(at, _)| at)
    }

    /// Whether the command with this id waits on the fold.
    pub fn holds_compact(&self, id: &str) -> bool {
        self.fold.as_ref().is_some_and(|job| job.requests.contains(&FoldRequest::Command(id.to_owned())))
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn cutoff(&self) -> Option<&Cutoff> {
        self.transcript.cutoff.as_ref()
    }

    /// What a model sees. `live` is the cutoff's pinned cells, then all from its squeeze zone on.
    pub fn context(&self, live: Vec<StoredCell>) -> Vec<Cell> {
        self.context_with_indexes(live).into_iter().map(|(_, cell)| cell).collect()
    }

    /// As `context`, with the index of the stored cell that each comes from. The card has none.
    pub fn context_with_indexes(&self, live: Vec<StoredCell>) -> Vec<(Option<u64>, Cell)> {
        project_with_indexes(self.cutoff(), &self.transcript.trimmed(live))
    }

    /// The one of the config's `[models]` that the transcript was last sent to.
    pub fn model(&self) -> Option<&str> {
        self.transcript.model.as_deref()
    }

    /// Whether a model is shown only a part of this cell, because of its size.
    pub fn is_cut(&self, cell: u64) -> bool {
        self.transcript.trims.get(&cell).is_some_and(|trim| trim.bytes.is_some() && !trim.refused)
    }

    /// What single models have refused of the context and the tools.
    pub fn refusals(&self) -> &[Trimmed] {
        &self.transcript.refusals
    }

    pub fn cells(&self) -> u64 {
        self.transcript.cells
    }

    /// How many model calls on the transcript have completed.
    pub fn model_calls(&self) -> u64 {
        self.transcript.calls
    }

    pub(crate) fn cost(&self) -> Option<Cost> {
        self.by_model.cost(self.usage)
    }

    /// Whether this message is pending, or was delivered and has no answer yet.
    pub fn holds_message(&self, id: &str) -> bool {
        self.inbox.holds(id)
    }

    /// Whether this message is still in the inbox.
    pub fn has_pending(&self, id: &str) -> bool {
        self.inbox.pending(id).is_some()
    }

    /// Whether it has `inbox` work on this topic, started or not.
    pub fn awaits_topic(&self, topic: &str) -> bool {
        let inputs =
            self.work.items().filter(|item| item.minted.executor == INBOX).map(|item| &item.minted.input);
        inputs.filter_map(|input| input.read::<InboxInput>().ok()).any(|input| input.topic == topic)
    }

    /// In a child session that has yet to answer its parent, the id of the parent's message.
    pub(crate) fn parents_message(&self) -> Option<String> {
        let parent = self.origin.parent.as_ref().filter(|_| self.result.is_none())?;
        Some(opening_id(&parent.session, parent.work))
    }
}
