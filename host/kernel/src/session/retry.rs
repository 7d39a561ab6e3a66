//! A person's `retry`: it settles a `need-fix`, or brings back what [`super::AbortFinder`] found.
//! `dismiss` forgets those failures instead.

use serde_json::json;

use super::controls::Rejection;
use super::losses::{Loss, LostWork};
use super::{Request, Retry, Session};
use crate::condition::Restart;
use crate::json::Json;
use crate::limits::PENDING_MESSAGES;
use crate::program::{Delivery, Event, Seal};
use crate::record::{Admitted, Alarm, Minted, Record, RestoredBatch};
use crate::report::{ControlOutcome, ControlStatus};
use crate::setup::Program;
use crate::setup::executor::{ASK, INBOX, PROGRAM, SESSION, TIMER};
use crate::state::Pending;

const LOST: &str = "its program aborted, and it is not safe to run again";

impl Session {
    pub(super) fn retry(&mut self, request: &Request, retry: &Retry) -> Result<ControlOutcome, Rejection> {
        let accepted = request.outcome(&self.state.id, "retried", ControlStatus::Accepted, None);
        if retry.is_held {
            // No `need-fix` may be left, since the host settles it when it loads a session whose code has
            // changed.
            let outcome = self.write_outcome(ControlOutcome { turn: Some(retry.turn), ..accepted });
            for id in Vec::from_iter(self.state.questions.faults().map(|(id, _)| id)) {
                self.settle(id, Restart::Retry, Json::null(), &request.actor);
            }
            return Ok(outcome);
        }
        let loss = match self.loss_to_restore(retry) {
            Err(rejection) if retry.messages.is_empty() || retry.loss.is_some() => return Err(rejection),
            loss => loss.ok(),
        };
        let has_room = self.state.inbox.len() + retry.messages.len() <= PENDING_MESSAGES;
        if self.state.failures_seq > retry.seq || !has_room {
            return Err(("busy", "the session changed while its journal was read; retry again".to_owned()));
        }
        let (turn, id) =
            (loss.map(|_| retry.turns + 1), retry.messages.last().map(|it| it.message.id.clone()));
        let outcome = ControlOutcome { turn, id, ..accepted };
        self.record(Record::ControlOutcome(outcome.clone()));
        if let Some(loss) = loss {
            self.record(Record::TurnStarted { turn: retry.turns + 1, lead: loss.lead.clone(), event: None });
            self.restore(loss);
            self.volatile.may_steer = true;
        }
        for Pending { message, stored, .. } in retry.messages.iter().cloned() {
            self.volatile.topics.insert(message.topic.clone());
            let message = Admitted { delivery: Delivery::Queue, depth: 0, ..message };
            self.record(Record::MessageRetried { message, stored });
        }
        let (left, messages) = (retry.left.clone(), loss.map(|it| it.messages.clone()).unwrap_or_default());
        self.record(Record::FailuresRetried { turn: loss.map(|_| retry.turn), left, messages });
        self.volatile.holds_messages = false;
        Ok(outcome)
    }

    pub(super) fn dismiss(&mut self, request: &Request) -> Result<ControlOutcome, Rejection> {
        let nothing = || {
            ("nothing-failed", "the session has no aborted turn or rejected message to dismiss".to_owned())
        };
        let count = self.state.unretried.as_ref().ok_or_else(nothing)?.count;
        let outcome = self.accept(request, "dismissed", None, None);
        self.record(Record::FailuresDismissed { count });
        Ok(outcome)
    }

    fn loss_to_restore<'a>(&self, retry: &'a Retry) -> Result<&'a Loss, Rejection> {
        let Retry { turn, turns, .. } = retry;
        if *turn == 0 || turn > turns {
            return Err(("unknown-turn", format!("turn {turn} has not started")));
        }
        if let Some(later) = retry.retried_in {
            return Err(("duplicate", format!("turn {turn} has been retried already, as turn {later}")));
        }
        if retry.was_in_turn || self.state.turn.is_some() || self.state.turns != *turns || self.is_folding() {
            return Err(("busy", "a turn or a fold is under way; retry when it is over".to_owned()));
        }
        let loss =
            retry.loss.as_ref().ok_or(("nothing-aborted", format!("no program aborted in turn {turn}")))?;
        let mut items = loss.batches.iter().flat_map(|(_, items)| items);
        if items.any(|lost| lost.was_running && self.is_loading(&lost.minted.executor)) {
            return Err(("busy", "an executor is still being compiled; retry when it is ready".to_owned()));
        }
        let mut programs = loss.batches.iter().map(|(batch, _)| &batch.terms.program);
        match programs.find(|name| self.setup.program(name).is_none()) {
            Some(gone) => Err(("unknown-program", format!("the config no longer has the program `{gone}`"))),
            None => Ok(loss),
        }
    }

    fn restore(&mut self, loss: &Loss) {
        let setup = std::sync::Arc::clone(&self.setup);
        let heard = loss.missed.iter().filter(|missed| match (&missed.event, setup.program(&loss.lead)) {
            (Event::Signal(signal), Some(lead)) => lead.hears(&signal.source, &signal.name),
            (Event::Message(message), Some(lead)) => lead.takes(&message.topic),
            _ => true,
        });
        for aborted in loss.events.iter().chain(heard) {
            self.record(Record::EventRetried(aborted.clone()));
        }
        for (batch, items) in &loss.batches {
            if let Some(program) = setup.program(&batch.terms.program) {
                self.restore_batch(program, batch, items);
            }
        }
        for asked in &loss.questions {
            if let Some(condition) = asked.condition {
                self.raise(condition, asked.meta.clone(), asked.holder.clone());
            }
        }
    }

    fn restore_batch(&mut self, program: &Program, restored: &RestoredBatch, items: &[LostWork]) {
        let batch = self.record(Record::BatchRestored(restored.clone()));
        let mut seals = Vec::new();
        for lost in items {
            let work = self.next_seq();
            let mut minted = Minted { work, batch, call_id: None, ..lost.minted.clone() };
            match (minted.executor.as_str(), lost.alarm) {
                (TIMER, Some(Alarm::Fire(at))) => minted.input = json!({ "at": at }).into(),
                (TIMER | INBOX | ASK, Some(Alarm::Timeout(at))) if minted.retries == 0 => {
                    minted.timeout_ms = Some(at.saturating_sub(self.now))
                }
                _ => {}
            }
            let refusal = self.mint(program, minted);
            let seal = if self.can_restore(lost) { refusal } else { Some(Seal::Cancelled(LOST.to_owned())) };
            seals.extend(seal.map(|seal| (work, seal)));
        }
        seals.into_iter().for_each(|(work, seal)| self.seal(work, seal, None));
    }

    /// Whether the lost work can run again. A tool call cannot, since the Abort gave it a cancelled result.
    /// Nor can a child that had started, since it was stopped part of the way through.
    fn can_restore(&self, LostWork { minted, was_running, .. }: &LostWork) -> bool {
        minted.call_id.is_none()
            && (!was_running
                || (![SESSION, PROGRAM].contains(&minted.executor.as_str()) && self.is_repeatable(minted)))
    }
}
