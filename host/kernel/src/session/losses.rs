//! Reads a journal for what a retry should bring back: the events on which programs aborted, all that
//! their Aborts took, and rejected messages. No session carries these in its state.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::condition::Condition;
use crate::limits::PENDING_MESSAGES;
use crate::line::Line;
use crate::names::HOST;
use crate::program::Ending;
use crate::record::{Aborted, Alarm, BatchTerms, Holder, Minted, Record, RestoredBatch};
use crate::report::Failed;
use crate::setup::executor::INBOX;
use crate::setup::{REDUCER, STRATEGY};
use crate::shapes::InboxInput;
use crate::state::{Asked, Misfit, Pending, Phase, Queued, State, Tables};

/// What an [`AbortFinder`] found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    /// The turn that it is about.
    pub(super) turn: u64,
    /// Whether that turn is open, and waits for a fix.
    pub(super) is_held: bool,
    pub(super) loss: Option<Loss>,
    pub(super) retried_in: Option<u64>,
    pub(super) messages: Vec<Pending>,
    /// The failures that remain after it.
    pub(super) left: Option<Failed>,
    /// The session's turns and its newest record, as the journal was read.
    pub(super) turns: u64,
    pub(super) seq: u64,
    /// Whether a turn was open then. A later Abort in it would be missing from `loss`.
    pub(super) was_in_turn: bool,
}

/// What one turn's Aborts took.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Loss {
    pub lead: String,
    pub events: Vec<Aborted>,
    /// Events that went by after the lead's Abort. Some may be for other mappers alone.
    pub missed: Vec<Aborted>,
    pub batches: Vec<(RestoredBatch, Vec<LostWork>)>,
    pub questions: Vec<Asked>,
    /// The messages that were answered `aborted`.
    pub messages: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct LostWork {
    pub minted: Minted,
    pub was_running: bool,
    pub alarm: Option<Alarm>,
}

#[derive(Clone, Copy)]
enum Wanted {
    Turn(u64),
    Newest,
    Oldest { since: u64, through: u64 },
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Turn(u64),
    Message(String),
}

pub struct AbortFinder {
    wanted: Wanted,
    state: State,
    /// The event that the next Abort is on.
    disposed: Option<Queued>,
    /// Whether `disposed` is also the newest of its turn's `missed`.
    is_missed: bool,
    /// By turn, for those that have not been retried.
    losses: BTreeMap<u64, Loss>,
    retried_in: BTreeMap<u64, u64>,
    rejected: BTreeMap<String, Pending>,
    /// Each failure, with the `seq` of the record at which it failed.
    failures: BTreeMap<Subject, (u64, Failed)>,
}

impl AbortFinder {
    /// With no turn, it finds the `need-fix`, or else the rejected messages and the newest turn that aborted.
    pub fn new(turn: Option<u64>) -> Self {
        Self::wanting(turn.map_or(Wanted::Newest, Wanted::Turn))
    }

    /// For all that failed from the time `since` on, up to record `through`. It finds the `need-fix`,
    /// or else the rejected messages and the oldest turn, so it takes one retry for each turn.
    pub fn oldest(since: u64, through: u64) -> Self {
        Self::wanting(Wanted::Oldest { since, through })
    }

    fn wanting(wanted: Wanted) -> Self {
        let (state, disposed, losses, retried_in, rejected, failures) = Default::default();
        Self { wanted, state, disposed, is_missed: false, losses, retried_in, rejected, failures }
    }

    pub fn read(&mut self, line: Line) -> Result<(), Misfit> {
        let failure = self.state.failure_in(&line.record, line.at).map(|failed| (line.seq, failed));
        let turn = self.state.turns;
        match &line.record {
            Record::TurnEnded(terminal) => {
                self.failures.extend(failure.map(|it| (Subject::Turn(turn), it)));
                if let Some(loss) = self.losses.get_mut(&turn).filter(|_| terminal.status == Ending::Aborted)
                {
                    loss.messages.extend(self.state.inbox.answering.iter().cloned());
                }
            }
            Record::MessageFailed { id, .. } => {
                self.losses.get_mut(&turn).into_iter().for_each(|loss| loss.messages.push(id.clone()))
            }
            Record::MessageRejected { id, .. } if failure.is_some() => {
                self.failures.extend(failure.map(|it| (Subject::Message(id.clone()), it)));
                self.rejected.extend(self.state.inbox.pending(id).map(|it| (id.clone(), it.clone())));
            }
            Record::MessageRetried { message, .. } => {
                self.failures.remove(&Subject::Message(message.id.clone()));
                self.rejected.remove(&message.id);
            }
            Record::EventRetried(Aborted { turn: retried, .. })
            | Record::FailuresRetried { turn: Some(retried), .. } => {
                self.failures.remove(&Subject::Turn(*retried));
                self.losses.remove(retried);
                self.retried_in.insert(*retried, turn);
            }
            // A fork does not inherit the original's failures.
            Record::SessionForked { .. } | Record::FailuresDismissed { .. } => {
                (self.failures, self.rejected) = Default::default()
            }
            Record::EventDisposed { .. } => self.note_disposed(),
            // An Abort after one of these records is not about the event that was last disposed.
            Record::ConditionSettled { condition: Condition::NeedFix, .. }
            | Record::CompactionRejected { .. }
            | Record::CompactionFailed { .. } => self.disposed = None,
            Record::ProgramAborted { program, fault, undispatched, .. } => {
                self.note_abort(program, *fault, undispatched)
            }
            _ => {}
        }
        self.state.apply(line, &mut Tables::default())
    }

    fn note_disposed(&mut self) {
        (self.disposed, self.is_missed) =
            (self.state.lane.front().filter(|it| it.result.is_none()).cloned(), false);
        if let (Some(turn), Some(queued)) = (&self.state.turn, &self.disposed)
            && turn.lead_gave_up
            && let Some(loss) = self.losses.get_mut(&self.state.turns)
            && queued.program.as_ref().is_none_or(|program| *program == turn.lead)
        {
            self.is_missed = true;
            loss.missed.push(Aborted { program: Some(turn.lead.clone()), ..self.state.lost(queued) });
        }
    }

    fn note_abort(&mut self, program: &str, is_fault: bool, undispatched: &[u64]) {
        let (state, is_missed) = (&self.state, self.is_missed);
        let lead = state.turn.iter().map(|turn| turn.lead.clone()).collect();
        let loss = self.losses.entry(state.turns).or_insert_with(|| Loss { lead, ..Loss::default() });
        // No event causes an Abort by the host, so the last event's effects stand and it is not run again.
        if let Some(mut aborted) = self.disposed.as_ref().filter(|_| program != HOST).map(|it| state.lost(it))
        {
            // Only the program that aborted runs the event again, unless the reducer's Abort overruled every
            // mapper.
            if program != REDUCER {
                aborted.program = Some(program.to_owned());
            } else if is_missed {
                loss.missed.pop();
            }
            loss.events.push(aborted);
        }
        if !is_fault {
            loss.take_from(state, Some(program).filter(|by| ![HOST, REDUCER].contains(by)), undispatched);
        }
    }

    /// The newest record that it has read. It can go on from there after a retry.
    pub fn seq(&self) -> u64 {
        self.state.seq
    }

    pub fn found(&self) -> Retry {
        let state = &self.state;
        let mut faults =
            state.questions.faults().filter_map(|(id, _)| Some((id, state.questions.get(id)?.at)));
        let is_this_turn = matches!(self.wanted, Wanted::Turn(turn) if turn == state.turns);
        let is_held = faults.any(|(id, at)| is_this_turn || self.covers(id, at));
        let mut turn = self.turn();
        // A turn cannot be retried while another is open, but messages can be taken in.
        if state.turn.is_some() && !self.messages(None).is_empty() {
            turn = None;
        }
        let messages = self.messages(turn);
        let retried = messages.iter().map(|it| Subject::Message(it.message.id.clone()));
        let retried = BTreeSet::from_iter(retried.chain(turn.map(Subject::Turn)));
        let left =
            Vec::from_iter(self.failures.iter().filter(|(it, _)| !retried.contains(it)).map(|(_, it)| it));
        let newest = left.iter().max_by_key(|(seq, _)| *seq);
        Retry {
            turn: turn.filter(|_| !is_held).unwrap_or(state.turns),
            is_held,
            loss: turn.and_then(|turn| self.losses.get(&turn).cloned()),
            retried_in: turn.and_then(|turn| self.retried_in.get(&turn).copied()),
            messages,
            left: newest.map(|(_, newest)| Failed { count: left.len() as u64, ..newest.clone() }),
            turns: state.turns,
            seq: state.seq,
            was_in_turn: state.turn.is_some(),
        }
    }

    fn covers(&self, seq: u64, at: u64) -> bool {
        match self.wanted {
            Wanted::Oldest { since, through } => at >= since && seq <= through,
            Wanted::Newest => true,
            Wanted::Turn(_) => false,
        }
    }

    /// In order, each with the record that ended it, and whether it is among those that are wanted.
    fn failed_turns(&self) -> impl DoubleEndedIterator<Item = (u64, u64, bool)> {
        self.failures.iter().filter_map(|(subject, (seq, failed))| match subject {
            Subject::Turn(turn) => Some((*turn, *seq, self.covers(*seq, failed.at))),
            Subject::Message(_) => None,
        })
    }

    fn turn(&self) -> Option<u64> {
        let mut turns = self.failed_turns().filter_map(|(turn, _, is_wanted)| is_wanted.then_some(turn));
        let last = self.state.turns;
        match self.wanted {
            Wanted::Turn(turn) => Some(turn),
            Wanted::Oldest { .. } => turns.next(),
            Wanted::Newest if self.losses.contains_key(&last) && self.state.turn.is_none() => Some(last),
            Wanted::Newest => turns.next_back(),
        }
    }

    /// The rejected messages to bring back with a retry of `turn`, oldest first. A message goes with the turn
    /// that waited for it, and never ahead of a turn that failed before it. Otherwise that turn's wait would
    /// time out.
    fn messages(&self, turn: Option<u64>) -> Vec<Pending> {
        if self.rejected.is_empty() {
            return Vec::new();
        }
        let topics = |turn: u64| self.losses.get(&turn).into_iter().flat_map(Loss::topics);
        let own = BTreeSet::from_iter(turn.into_iter().flat_map(topics));
        let others = BTreeSet::from_iter(self.failed_turns().flat_map(|(turn, ..)| topics(turn)));
        let next_turn = self
            .failed_turns()
            .find(|(other, _, is_wanted)| *is_wanted && turn.is_some_and(|it| *other > it));
        let end = next_turn.map_or(u64::MAX, |(_, seq, _)| seq);
        let mut messages = Vec::from_iter(self.rejected.iter().filter_map(|(id, pending)| {
            let (seq, failed) = self.failures.get(&Subject::Message(id.clone()))?;
            let topic = &pending.message.topic;
            let is_due = self.covers(*seq, failed.at) && *seq < end && !others.contains(topic);
            (is_due || own.contains(topic)).then_some((*seq, pending))
        }));
        messages.sort_by_key(|(seq, _)| *seq);
        let room = PENDING_MESSAGES.saturating_sub(self.state.inbox.len());
        messages.into_iter().take(room).map(|(_, pending)| pending.clone()).collect()
    }
}

impl Loss {
    /// The topics that its `inbox` work waited on.
    fn topics(&self) -> impl Iterator<Item = String> {
        let waits = self.batches.iter().flat_map(|(_, items)| items).filter(|it| it.minted.executor == INBOX);
        waits.filter_map(|wait| Some(wait.minted.input.read::<InboxInput>().ok()?.topic))
    }

    /// Notes what an Abort of `program`, or with none of the whole turn, is about to take.
    fn take_from(&mut self, state: &State, program: Option<&str>, undispatched: &[u64]) {
        let is_theirs = |name: &str| program.map_or(name != STRATEGY, |program| program == name);
        // A proposed result cannot come back, since the Abort closes its call.
        let waiting = state.held.events().chain(&state.lane).filter(|it| it.result.is_none());
        let events = waiting.filter(|it| it.program.as_deref().map_or(program.is_none(), is_theirs));
        self.events.extend(events.map(|queued| state.lost(queued)));
        let questions = state.questions.not_about_work().map(|(_, asked)| asked);
        let raised =
            questions.filter(|it| matches!(&it.holder, Holder::Program { name, .. } if is_theirs(name)));
        self.questions.extend(raised.cloned());

        let undispatched = BTreeSet::from_iter(undispatched);
        for id in state.work.batches_where(false, |terms| is_theirs(&terms.program)) {
            let (Some(batch), open) = (state.work.batch(id), state.work.open_in(id)) else { continue };
            let items = open.iter().filter_map(|work| state.work.item(*work)).map(|item| LostWork {
                minted: Minted { restores: Some(state.work_name(item.minted.work)), ..item.minted.clone() },
                was_running: item.phase == Phase::Started && !undispatched.contains(&item.minted.work),
                alarm: item.alarm,
            });
            let restored = RestoredBatch {
                terms: BatchTerms { size: batch.open, depth: 0, ..batch.terms.clone() },
                indexes: open.iter().map(|work| batch.index_of(id, *work)).collect(),
                ok: batch.ok,
                seals: batch.seals.clone(),
                stored: batch.stored.clone(),
                sender: Some(batch.sender.clone()),
                last_heard: batch.last_heard.clone(),
            };
            self.batches.push((restored, items.collect()));
        }
    }
}

impl State {
    fn lost(&self, queued: &Queued) -> Aborted {
        let Queued { program, event, at, stored, sender, .. } = queued.clone();
        Aborted { turn: self.turns, program, event, now_ms: at, stored, sender: Some(sender) }
    }
}
