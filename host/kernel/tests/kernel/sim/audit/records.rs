//! What each kind of record may follow.

use flatrun_kernel::line::Line;
use flatrun_kernel::record::{Alarm, Deferral, Holder, Terminal};

use super::{Audit, Work};
use crate::driver::*;

impl Audit {
    fn take(&mut self, id: &str) -> (u64, Delivery) {
        let (&seq, &(_, delivery)) =
            self.pending.iter().find(|(_, (each, _))| each == id).expect("it is pending");
        self.pending.remove(&seq);
        (seq, delivery)
    }

    pub(super) fn messages(&mut self, Line { seq, record, .. }: &Line) {
        match record {
            Record::MessageAdmitted(message) => {
                assert!(self.admitted.insert(message.id.clone()), "an id is taken once");
                self.unanswered.push(message.id.clone());
                self.pending.insert(*seq, (message.id.clone(), message.delivery));
            }
            Record::MessageRetried { message, .. } => {
                assert!(self.admitted.contains(&message.id));
                self.answered.remove(&Id::Message(message.id.clone()));
                self.retried.insert(message.id.clone());
                self.unanswered.push(message.id.clone());
                self.pending.insert(*seq, (message.id.clone(), message.delivery));
            }
            Record::FailuresRetried { messages, .. } => {
                for id in messages {
                    self.answered.remove(&Id::Message(id.clone()));
                    self.retried.insert(id.clone());
                    self.unanswered.push(id.clone());
                }
            }
            Record::EventRetried(aborted) if matches!(aborted.event, Event::Message(_)) => {
                self.message_events.insert(*seq);
            }
            Record::EventHeld { event, copy: true, .. } if self.message_events.contains(event) => {
                self.message_events.insert(*seq);
            }
            Record::MessageDelivered { id, opens_turn, work } => {
                assert!(!self.is_folding(), "the inbox is frozen during a fold");
                let (admitted, delivery) = self.take(id);
                self.events.insert(admitted, *seq);
                self.message_events.insert(admitted);
                let queued = delivery == Delivery::Queue;
                let passed = self.pending.iter().any(|(&other, (_, its))| match *its == Delivery::Queue {
                    true => queued && other < admitted,
                    false => queued || other < admitted,
                });
                assert!(
                    work.is_some() || (!passed && (*opens_turn || !queued)),
                    "steers, then the queue, in order"
                );
            }
            Record::MessageWithdrawn { id, .. } | Record::MessageRejected { id, .. } => drop(self.take(id)),
            _ => {}
        }
    }

    pub(super) fn turns(&mut self, Line { seq, record, .. }: &Line) {
        match record {
            Record::TurnStarted { turn, .. } => {
                assert!(!self.in_turn && *turn == self.turns + 1, "a turn follows the last one's terminal");
                (self.in_turn, self.turns) = (true, *turn);
            }
            Record::TurnEnded(Terminal { turn, status, control, .. }) => {
                assert!(std::mem::take(&mut self.in_turn) && *turn == self.turns, "a turn has one terminal");
                if let Some(stop) = self.stopping.take() {
                    assert_eq!(
                        (*status, *control),
                        (Ending::Stopped, Some(stop)),
                        "a stopped turn ends as stopped"
                    );
                }
                assert!(self.batches.values().all(|terms| terms.background) && self.calls.is_empty());
                assert!(
                    !self
                        .questions
                        .values()
                        .flatten()
                        .any(|(_, holder)| matches!(holder, Holder::Program { .. } | Holder::Fault { .. }))
                );
            }
            Record::ControlOutcome(outcome)
                if outcome.method == "stop" && outcome.status == ControlStatus::Accepted =>
            {
                (self.stopped, self.stopping) = (*seq, self.in_turn.then_some(*seq));
            }
            Record::BatchJoined { .. } | Record::SignalEmitted { .. } | Record::ConditionSettled { .. } => {
                self.events.insert(*seq, *seq);
            }
            Record::CompactionQueued(_)
            | Record::EventRetried(_)
            | Record::ResultProposed { .. }
            | Record::ProgramSignalled { .. }
            | Record::EventHeld { copy: true, .. } => _ = self.events.insert(*seq, *seq),
            Record::Run(run) => {
                assert!(self.events[&run.event] > self.stopped, "nothing from before a stop runs after it");
                assert!(!self.is_held() && (self.in_turn || run.program == STRATEGY));
            }
            _ => {}
        }
    }

    pub(super) fn work(&mut self, Line { seq, at, record }: &Line) {
        match record {
            Record::BatchOpened(terms) => drop(self.batches.insert(*seq, terms.clone())),
            Record::BatchRestored(restored) => drop(self.batches.insert(*seq, restored.terms.clone())),
            Record::BatchJoined { batch } | Record::BatchClosed { batch } => {
                let each =
                    self.batches[batch].join == Join::Each && matches!(record, Record::BatchJoined { .. });
                if self.work.values().any(|work| work.minted.batch == *batch) {
                    assert!(each, "a batch ends after its work");
                } else {
                    self.batches.remove(batch);
                }
            }
            Record::WorkMinted(minted) => {
                self.work.insert(
                    *seq,
                    Work {
                        minted: minted.clone(),
                        running: false,
                        attempts: 0,
                        dispatched: 0,
                        fires: 0,
                        waits_until: 0,
                        approved: false,
                    },
                );
            }
            Record::WorkStarted { work, attempt, alarm, .. } => {
                assert!(
                    *work > self.stopped && !self.is_held(),
                    "nothing starts after a stop, or past a barrier"
                );
                let work = self.work.get_mut(work).expect("sealed work does not start");
                assert!(!work.running && *attempt == work.attempts + 1);
                (work.running, work.attempts) = (true, *attempt);
                work.fires = if let Some(Alarm::Fire(at)) = alarm { *at } else { 0 };
                let (batch, transcript) = (work.minted.batch, work.minted.transcript);
                let running = self.work.values().filter(|work| work.running && work.minted.batch == batch);
                assert!(running.count() as u32 <= self.batches[&batch].limit.unwrap_or(u32::MAX));
                assert!(!transcript || (self.calls.is_empty() && self.fold.is_none()), "a fold comes first");
            }
            Record::WorkDue { work } => {
                assert!(self.work[work].waits_until <= *at, "a back-off is waited out")
            }
            Record::WorkDeferred { work, cause, until, .. } => {
                let work = self.work.get_mut(work).unwrap();
                work.waits_until = until.unwrap_or(0);
                let is_unsafe = work.minted.executor == "shell"
                    || (work.minted.executor == "http"
                        && work.minted.input.as_str().contains("\"method\":\"POST\""));
                assert!(std::mem::take(&mut work.running));
                assert!(*cause != Deferral::Crash || !is_unsafe, "only what is safe repeats");
            }
            Record::WorkSealed { work, seal, .. } => {
                let work = self.work.remove(work).expect("work has one seal");
                assert!(work.running || *seal != Seal::Abandoned, "only work that started is abandoned");
                if matches!(seal, Seal::Ok(_)) {
                    assert!(work.running && work.fires <= *at, "work succeeds only once it has run");
                }
            }
            _ => {}
        }
    }

    pub(super) fn questions(&mut self, Line { record, .. }: &Line) {
        match record {
            Record::ApprovalRequested { id, work, .. } => {
                assert!(self.work.contains_key(work), "sealed work needs no approval");
                self.approvals.insert(id.clone(), *work);
                self.questions.insert(id.clone(), None);
            }
            Record::ConditionRaised { id, condition, holder, .. } => {
                self.questions.insert(id.clone(), Some((*condition, holder.clone())));
            }
            Record::ConditionSettled { id, condition, restart, .. } => {
                assert!(condition.restarts().contains(restart) || *restart == Restart::Drained);
                assert!(self.questions.remove(id).is_some(), "a question has one answer");
            }
            Record::ApprovalDecided { id, .. } | Record::QuestionDropped { id, .. } => {
                assert!(self.questions.remove(id).is_some(), "a question has one answer");
                self.approvals.remove(id);
            }
            _ => {}
        }
    }

    pub(super) fn context(&mut self, Line { seq, record, .. }: &Line, durable: u64) {
        match record {
            Record::CellAppended { cell: Cell::Notice(_), .. } => {}
            Record::CellAppended { cell: Cell::ToolResult(result), .. } => {
                let call = self.calls.iter().position(|call| *call == result.call_id);
                self.calls.remove(call.expect("a result answers an open call"));
            }
            Record::CellAppended { cell, .. } => {
                assert!(self.calls.is_empty(), "a round is whole before the next cell");
                if let Cell::Assistant(said) = cell {
                    self.calls = said.calls.iter().map(|call| call.id.clone()).collect();
                }
            }
            Record::CompactionQueued(_) => {
                assert!(self.fold.replace((*seq, None)).is_none(), "there is one slot")
            }
            Record::CompactionStarted { job, .. } => {
                assert_eq!(self.fold.replace((*job, Some(*seq))), Some((*job, None)));
                assert!(
                    !self
                        .work
                        .values()
                        .any(|work| work.minted.call_id.is_some() || work.running && work.minted.transcript)
                );
            }
            Record::Run(run) if run.program == STRATEGY => {
                assert!(
                    matches!(self.fold, Some((_, Some(started))) if started <= durable),
                    "started comes first"
                );
            }
            Record::Run(_) => assert!(!self.is_folding()),
            Record::CompactionRejected { job, .. } => assert_eq!(self.fold.take(), Some((*job, None))),
            Record::CompactionCommitted { job, .. } | Record::CompactionFailed { job, .. } => {
                assert!(
                    self.is_folding() && self.fold.take().is_some_and(|(id, _)| id == *job),
                    "one terminal"
                );
            }
            _ => {}
        }
    }
}
