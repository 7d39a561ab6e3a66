//! What the kernel hands its driver.

use std::sync::Arc;

use super::{Incoming, Session};
use crate::json::Json;
use crate::record::Origin;
use crate::report::{Answer, AnswerStatus, ChildReport};
use crate::state::{Activity, Outgoing, Phase, Tables};

/// A CLI command that is about to exit waits for a back-off, or for the interval of a rate, of up to this long.
pub(super) const SHORT_WAIT_MS: u64 = 30_000;

/// One atomic write, and what follows from it.
#[derive(Debug)]
pub struct Commit {
    /// The session's newest stored record before this commit.
    pub after: u64,
    /// Whole lines. If it is empty, there is nothing to write.
    pub journal: Vec<u8>,
    pub tables: Arc<Tables>,
    /// To be taken in order, once the write is durable.
    pub actions: Vec<Action>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Reply with `handle_attempt`. If its executor has a limit, it holds a place until it is over.
    Start(Dispatch),
    /// A worker has taken this attempt. If its executor has a limit, it holds a place until it is over.
    Leased { work: u64, attempt: u32, executor: String },
    /// End everything that runs in the scope, and reply with `handle_drained` once it is gone.
    End(Scope),
    /// Give these to the target in order, and reply with `handle_taken`.
    Send { target: String, items: Vec<Outgoing> },
    /// Give the child its message, unless it has it. It replies with reports.
    OpenChild { child: String, origin: Origin, message: Incoming },
    /// Give the parent `handle_report`, and once that is durable, reply with `handle_reported`.
    Report { parent: String, work: u64, report: ChildReport, result: Option<Answer> },
    /// Give this final answer to whoever waits on the messages with these ids.
    Answer { ids: Vec<String>, answer: Answer },
    /// The fold that these `compact` commands asked for has ended, with the record `seq`.
    Folded { ids: Vec<String>, seq: u64 },
    /// Confirm or reject the reducer for the whole host, and reply with `set_setup`.
    DecideReducer { digest: String, confirmed: bool, actor: String },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dispatch {
    pub work: u64,
    pub attempt: u32,
    pub executor: String,
    pub input: Json,
    /// The program that spawned it.
    pub program: String,
    /// Who sent the message that led to it.
    pub sender: Arc<str>,
    /// For a model call on the transcript, how many cells there were as it started.
    pub cells: Option<u64>,
    /// For work that answers a model's tool call, how many bytes of its result the model is shown whole.
    pub room: Option<usize>,
    /// The work is not approved, so an executor with `asks_itself` must ask before it changes anything.
    pub must_ask: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Attempt {
        work: u64,
        attempt: u32,
    },
    /// Whatever the session's sealed work left running.
    Session,
}

impl Session {
    /// Bytes of journal that wait to be committed.
    pub fn uncommitted(&self) -> usize {
        self.journal.len()
    }

    pub fn take_commit(&mut self) -> Commit {
        self.milestones.clear();
        self.return_places();
        self.forget_takes();
        self.volatile.undispatched.clear();
        self.send_outbox();
        self.report_to_parent();
        self.charge_storage();
        let mut actions = std::mem::take(&mut self.actions);
        // Work that was started and cancelled within one commit is never dispatched.
        actions.retain(|action| match action {
            Action::Start(start) => self.attempt_is_live(start.work, start.attempt),
            Action::Leased { work, attempt, .. } => self.attempt_is_live(*work, *attempt),
            Action::OpenChild { child, origin, .. } => {
                origin.parent.as_ref().is_some_and(|parent| self.is_live_child(child, parent.work))
            }
            _ => true,
        });
        Commit {
            after: std::mem::replace(&mut self.committed, self.state.seq),
            journal: std::mem::take(&mut self.journal),
            tables: std::mem::take(&mut self.tables),
            actions,
        }
    }

    /// When the session must next be advanced, even if no input comes.
    pub fn alarm(&self) -> Option<u64> {
        let expiry = self.volatile.leases.next_expiry().map(|(at, _)| at);
        let expiries = expiry.into_iter().chain(self.volatile.permits.next_expiry());
        self.state.alarm().into_iter().chain(expiries).min().filter(|_| !self.volatile.unrecovered)
    }

    /// Whether work, a run or a delivery is under way, or is about to be.
    pub fn is_busy(&self) -> bool {
        (self.state.work.is_busy_by(self.now.saturating_add(SHORT_WAIT_MS))
            || self.needs_driver()
            || self.awaits_quick_permit())
            && !self.awaits_only_unheard_workers()
    }

    fn needs_driver(&self) -> bool {
        self.state.work.has_dispatched()
            || self.volatile.running.is_some()
            || self.is_finishing()
            || self.awaits_host()
            || !self.volatile.permits.is_empty()
    }

    /// Whether it waits for the host to act on a person's decision about the reducer.
    pub fn is_deciding(&self) -> bool {
        self.volatile.deciding
    }

    /// Whether something that it sent or ended is still to be confirmed.
    pub fn is_finishing(&self) -> bool {
        !self.volatile.draining.is_empty() || !self.state.outbox.is_empty()
    }

    /// Whether it can be dropped from memory until its alarm, or until something is sent to it.
    pub fn can_sleep(&self) -> bool {
        let questions = &self.state.questions;
        self.volatile.rested
            && !self.needs_driver()
            && !self.is_folding()
            && self.volatile.unreported.is_empty()
            && self.volatile.reports_in_flight == 0
            && questions.watched().next().is_none()
            && !questions.hold_lane_for_reducer()
    }

    /// When a host that drives every session must load this one. 0 means at once.
    pub fn due(&self) -> Option<u64> {
        if self.can_sleep() { self.alarm() } else { Some(0) }
    }

    /// The answer for any open message, while the session cannot go on by itself.
    pub fn standstill(&self) -> Option<Answer> {
        if self.volatile.holds_messages && self.state.turn.is_none() && !self.is_finishing() {
            return Some(Answer::new(&self.state.id, Some(self.state.turns), AnswerStatus::Waiting));
        }
        if self.turn_awaits_unheard_workers() {
            let waiting = Answer::new(&self.state.id, Some(self.state.turns), AnswerStatus::Waiting);
            let reason = "it waits for a worker, and workers connect to `flatrun serve --listen`".to_owned();
            return Some(Answer { reason: Some(reason), ..waiting });
        }
        let turn_has_unstarted =
            self.state.work.any(Activity::Parked, false) || self.volatile.wants_model_place;
        let awaits_place = turn_has_unstarted && self.awaits_host();
        let standstill = self.state.standstill().filter(|_| self.volatile.rested && !awaits_place);
        let turn_may_be_queued = turn_has_unstarted || self.state.work.any(Activity::Queued, false);
        let has_question = standstill.as_ref().is_some_and(|answer| answer.status != AnswerStatus::Waiting);
        if !(turn_may_be_queued && self.state.has_queued_work() && self.volatile.rested) || has_question {
            return standstill;
        }
        let reason =
            format!("its work waits for the queue `{}`, which the config lacks", self.missing_queue()?);
        let waiting = Answer::new(&self.state.id, Some(self.state.turns), AnswerStatus::Waiting);
        Some(Answer { reason: Some(reason), ..waiting })
    }

    pub(super) fn attempt_is_live(&self, work: u64, attempt: u32) -> bool {
        let item = self.state.work.item(work);
        item.is_some_and(|item| item.phase == Phase::Started && item.attempts == attempt)
    }
}
