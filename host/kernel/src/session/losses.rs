//! Reads a journal for what a retry should bring back: the events on which programs aborted, all that
//! their Aborts took, and rejected messages. No session carries these in its state.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::conditions::HOST;
use crate::condition::Condition;
use crate::limits::PENDING_MESSAGES;
use crate::line::Line;
use crate::record::{Aborted, Alarm, BatchTerms, Holder, Minted, Record, RestoredBatch};
use crate::report::Failed;
use crate::setup::{REDUCER, STRATEGY};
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
    /// The failures that remain after the messages alone, and after the turn too.
    pub(super) left: [Option<Failed>; 2],
    /// The session's turns and failures as the journal was read.
    pub(super) turns: u64,
    pub(super) unretried: Option<Failed>,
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
    /// By turn, for those that have not been retried.
    losses: BTreeMap<u64, Loss>,
    retried_in: BTreeMap<u64, u64>,
    rejected: BTreeMap<String, Pending>,
    /// Each with the record that made it one.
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
        Self { wanted, state, disposed, losses, retried_in, rejected, failures }
    }

    pub fn read(&mut self, line: Line) -> Result<(), Misfit> {
        let failure = self.state.failure_in(&line.record, line.at).map(|failed| (line.seq, failed));
        let turn = self.state.turns;
        match &line.record {
            Record::TurnEnded(_) => self.failures.extend(failure.map(|it| (Subject::Turn(turn), it))),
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
            // They are the original's to mend.
            Record::SessionForked { .. } => (self.failures, self.rejected) = Default::default(),
            Record::EventDisposed { .. } => self.note_disposed(),
            // An Abort that follows one of these is on an event that is still waiting.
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
        self.disposed = self.state.lane.front().cloned();
        if let (Some(turn), Some(queued)) = (&self.state.turn, &self.disposed)
            && turn.lead_gave_up
            && let Some(loss) = self.losses.get_mut(&self.state.turns)
            && queued.program.as_ref().is_none_or(|program| *program == turn.lead)
        {
            loss.missed.push(Aborted { program: Some(turn.lead.clone()), ..self.state.lost(queued) });
        }
    }

    fn note_abort(&mut self, program: &str, is_fault: bool, undispatched: &[u64]) {
        let state = &self.state;
        let lead = state.turn.iter().map(|turn| turn.lead.clone()).collect();
        let loss = self.losses.entry(state.turns).or_insert_with(|| Loss { lead, ..Loss::default() });
        // The host aborts a turn for causes that lie in no event, and that event's effects stand.
        if let Some(mut aborted) = self.disposed.as_ref().filter(|_| program != HOST).map(|it| state.lost(it))
        {
            // What other mappers made of it stands too, unless the reducer's Abort overruled them.
            if program != REDUCER {
                aborted.program = Some(program.to_owned());
            }
            loss.events.push(aborted);
        }
        if !is_fault {
            loss.take_from(state, Some(program).filter(|by| ![HOST, REDUCER].contains(by)), undispatched);
        }
    }

    pub fn finish(mut self) -> Retry {
        let (wanted, state) = (self.wanted, &self.state);
        let covers = |seq: u64, at: u64| match wanted {
            Wanted::Oldest { since, through } => at >= since && seq <= through,
            Wanted::Newest => true,
            Wanted::Turn(_) => false,
        };
        let mut covered = Vec::from_iter(self.failures.iter().filter(|(_, (seq, it))| covers(*seq, it.at)));
        covered.sort_by_key(|(_, (seq, _))| *seq);
        let mut turns = covered.iter().filter_map(|(subject, _)| match subject {
            Subject::Turn(turn) => Some(*turn),
            Subject::Message(_) => None,
        });
        let turn = match wanted {
            Wanted::Turn(turn) => Some(turn),
            Wanted::Oldest { .. } => turns.next(),
            Wanted::Newest if self.losses.contains_key(&state.turns) && state.turn.is_none() => {
                Some(state.turns)
            }
            Wanted::Newest => turns.next_back(),
        };
        let messages = covered.iter().filter_map(|(subject, _)| match subject {
            Subject::Message(id) => self.rejected.remove(id),
            Subject::Turn(_) => None,
        });
        let messages = Vec::from_iter(messages.take(PENDING_MESSAGES.saturating_sub(state.inbox.len())));
        let mut faults =
            state.questions.faults().filter_map(|(id, _)| Some((id, state.questions.get(id)?.at)));
        let is_held =
            faults.any(|(id, at)| covers(id, at) || matches!(wanted, Wanted::Turn(it) if it == state.turns));

        messages.iter().for_each(|it| drop(self.failures.remove(&Subject::Message(it.message.id.clone()))));
        let after_messages = summary(&self.failures);
        turn.into_iter().for_each(|turn| drop(self.failures.remove(&Subject::Turn(turn))));
        Retry {
            turn: turn.filter(|_| !is_held).unwrap_or(state.turns),
            is_held,
            loss: turn.and_then(|turn| self.losses.remove(&turn)),
            retried_in: turn.and_then(|turn| self.retried_in.remove(&turn)),
            messages,
            left: [after_messages, summary(&self.failures)],
            turns: state.turns,
            unretried: state.unretried.clone(),
        }
    }
}

fn summary(failures: &BTreeMap<Subject, (u64, Failed)>) -> Option<Failed> {
    let (_, newest) = failures.values().max_by_key(|(seq, _)| *seq)?;
    Some(Failed { count: failures.len() as u64, ..newest.clone() })
}

impl Loss {
    /// Notes what an Abort of `program`, or with none of the whole turn, is about to take.
    fn take_from(&mut self, state: &State, program: Option<&str>, undispatched: &[u64]) {
        let is_theirs = |name: &str| program.map_or(name != STRATEGY, |program| program == name);
        let waiting = state.held.events().chain(&state.lane);
        let events = waiting.filter(|it| it.program.as_deref().map_or(program.is_none(), is_theirs));
        self.events.extend(events.map(|queued| state.lost(queued)));
        let questions = state.questions.holds().map(|(_, asked)| asked);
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
            };
            self.batches.push((restored, items.collect()));
        }
    }
}

impl State {
    fn lost(&self, queued: &Queued) -> Aborted {
        let Queued { program, event, at, stored, .. } = queued.clone();
        Aborted { turn: self.turns, program, event, now_ms: at, stored }
    }
}
