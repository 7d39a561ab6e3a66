//! How each record changes the state and the tables.

use std::sync::Arc;

use super::charges::{INHERITED, RECORD_BYTES};
use super::values::leave_in_journal;
use super::{
    Asked, FoldJob, HOST_DIED, Id, Outgoing, Pending, Phase, Queued, SHUTTING_DOWN, State, Tables, Turn,
};
use crate::condition::{Condition, Restart};
use crate::context::StoredCell;
use crate::json::Json;
use crate::line::Line;
use crate::names::HOST;
use crate::program::{Control, Event, Joined, Message, Seal, Settlement, Signal};
use crate::record::{Admitted, Alarm, ApprovalDetails, Deferral, FileSeen, FoldRequest, Holder, Record};
use crate::report::{Abort, LastTurn, answer_in};
use crate::setup::STRATEGY;
use crate::setup::executor::{ECHO, IN_KERNEL, MODEL};
use crate::shapes::ApprovalMeta;

/// A record that cannot follow those before it.
#[derive(Debug, thiserror::Error)]
#[error("record {0} does not follow from the records before it")]
pub struct Misfit(pub u64);

impl State {
    pub fn apply(&mut self, Line { seq, at, record }: Line, tables: &mut Tables) -> Result<(), Misfit> {
        if seq != self.seq + 1 {
            return Err(Misfit(seq));
        }
        (self.seq, self.at) = (seq, at);
        if let Some(failed) = self.failure_in(&record, at) {
            (self.unretried, self.failures_seq) = (Some(failed), seq);
        }
        if self.origin.parent.is_some()
            && let Some(answer) = answer_in(&self.id, &record)
            && self.parents_message().is_some_and(|id| self.answered_by(&record).contains(&id))
        {
            self.result = Some(answer);
        }
        self.change(record, tables).ok_or(Misfit(seq))?;
        if !self.charges.is_empty() {
            self.charge(RECORD_BYTES, tables);
        }
        Ok(())
    }

    /// The messages that `record` would end, if it is one that gives an answer.
    pub(crate) fn answered_by<'a>(&'a self, record: &'a Record) -> &'a [String] {
        match record {
            Record::MessageWithdrawn { id, .. }
            | Record::MessageRejected { id, .. }
            | Record::MessageFailed { id, .. } => std::slice::from_ref(id),
            _ => &self.inbox.answering,
        }
    }

    fn change(&mut self, record: Record, tables: &mut Tables) -> Option<()> {
        let (seq, at) = (self.seq, self.at);
        match record {
            Record::SessionOpened(origin) => {
                self.approved.extend(origin.parent.iter().flat_map(|parent| parent.approved.clone()));
                self.charges
                    .set_owner(INHERITED.into(), origin.parent.as_ref().and_then(|it| it.owner.clone()));
                self.origin = origin;
            }
            // A fork does not inherit the original's outbox, running processes, grants, key or failures.
            Record::SessionForked { salt, .. } => {
                (self.origin.salt, self.outgoing, self.reached_out) = (salt, 0, false);
                (self.outbox, self.approved, self.origin.key, self.unretried) = Default::default();
            }
            Record::SessionKeyed { key } => self.origin.key = Some(key),
            Record::ProgramAdopted { program, digest, settings } => match digest {
                Some(digest) => {
                    tables.components.insert(digest.clone());
                    self.adopted.insert(program, (digest, settings));
                }
                None => drop(self.adopted.remove(&program)),
            },

            Record::OwnerChanged { program, owner } => self.charges.set_owner(program, owner),
            Record::StorageCharged { bytes } => self.charge(bytes, tables),

            Record::MessageAdmitted(message) | Record::MessageRetried { message, .. }
                if self.inbox.holds(&message.id) =>
            {
                return None;
            }
            Record::MessageAdmitted(mut message) => {
                tables.attached.extend(message.attachments.iter().map(|each| each.digest.clone()));
                tables.ended.extend(message.fingerprint.map(|it| (Id::Content(message.id.clone()), it)));
                let stored = leave_in_journal(&mut message.body, seq, tables);
                self.inbox.admit(seq, Pending { at, message, stored });
            }
            Record::MessageRetried { message, stored } => {
                self.inbox.admit(seq, Pending { at, message, stored })
            }
            Record::MessageFailed { id, .. } => {
                self.inbox.answer_one(&id)?;
                tables.ended.insert(Id::Message(id), seq);
            }
            Record::MessageDelivered { id, opens_turn, work } => self.deliver(id, opens_turn, work)?,
            Record::MessageWithdrawn { id, .. } | Record::MessageRejected { id, .. } => {
                self.inbox.remove(&id)?;
                tables.ended.insert(Id::Message(id), seq);
            }

            Record::TurnStarted { turn, lead, event } => {
                self.turns = turn;
                let sender = event.and(self.later.front()).map(|join| Arc::clone(&join.sender));
                let sender = sender.unwrap_or_default();
                self.turn = Some(Turn { lead, sender, started_at: at, ..Turn::default() });
                if event.is_some() {
                    let mut join = self.later.pop_front()?;
                    self.inbox.answering.append(&mut join.answers);
                    self.lane.push_back(join);
                }
            }
            Record::TurnEnded(terminal) => {
                self.turn.take()?;
                self.last_terminal = Some(terminal.status);
                let reason = terminal.reason.as_deref().map(super::headline);
                self.last_turn = Some(LastTurn { status: terminal.status.into(), reason, at });
                tables.ended.insert(Id::Turn(terminal.turn), seq);
                tables.ended.extend(self.inbox.answer().into_iter().map(|id| (Id::Message(id), seq)));
            }

            Record::Run(run) if run.program == STRATEGY => {
                let job = self.fold.as_mut()?;
                (job.runs, job.joined) = (job.runs + 1, None);
            }
            Record::EventDisposed { event, again } => self.dispose_event(event, again)?,
            Record::EventsDropped { events } => self.drop_events(events),
            Record::EventHeld { event, program, copy } => self.hold_event(event, program, copy)?,
            Record::EventsReleased { program } => self.release_events(&program)?,
            Record::EventRetried(aborted) => {
                self.count_retry()?;
                self.retry_event(aborted);
            }
            Record::FailuresRetried { left, messages, .. } => {
                (self.unretried, self.failures_seq) = (left, seq);
                messages.into_iter().for_each(|id| self.inbox.reopen(id));
            }
            Record::FailuresDismissed { .. } => (self.unretried, self.failures_seq) = (None, seq),
            Record::ProgramAborted { program, reason, ends_turn, fault, .. } => {
                let turn = self.turn.as_mut()?;
                if ends_turn {
                    turn.lead_gave_up |= !fault;
                    turn.aborted.get_or_insert(reason);
                } else {
                    turn.aborts.push(Abort { program, reason });
                }
            }
            Record::KvSet { program, key, value } => {
                drop(tables.kv.entry(program).or_default().insert(key, Some(value)))
            }
            Record::KvDeleted { program, key } => {
                drop(tables.kv.entry(program).or_default().insert(key, None))
            }
            Record::CellAppended { index, cell, .. } => {
                self.transcript.append(&cell);
                // A program cannot reach another session's bytes by naming their digest.
                if std::mem::take(&mut self.transcript.result_follows) {
                    tables.attached.extend(cell.attachments().iter().map(|each| each.digest.clone()));
                }
                tables.cells.push(StoredCell { index, turn: self.turns, cell });
            }
            Record::ResultProposed { work, batch, executor, result } => {
                self.transcript.result_follows = false;
                self.transcript.unchecked.insert(result.call_id.clone());
                tables.attached.extend(result.content.attachments.iter().map(|each| each.digest.clone()));
                self.propose_result(work, batch, &executor, result)?;
            }
            Record::SignalEmitted { program, name, payload, depth } => {
                let signal = Event::Signal(Signal { source: program, name, payload });
                let signal = self.event(signal, depth, None);
                self.lane.push_back(signal);
            }
            Record::Replied { reply, .. } => self.turn.as_mut()?.reply = Some(reply),
            Record::ContextNeeded(need) => self.transcript.need = need,
            Record::ModelChosen { model } => self.transcript.model = model,
            Record::ContextTrimmed(trimmed) => {
                self.fold.iter_mut().for_each(|job| job.has_cut |= trimmed.saved_tokens > 0);
                self.transcript.trim(trimmed);
            }

            Record::MessagePosted { target, topic, body, depth } => {
                self.send(target, Outgoing::Post { seq, mark: self.mark(at), topic, body, depth });
            }
            Record::ChildStopping { target, reason } => self.send(target, Outgoing::Stop { reason }),
            Record::PostsTaken { target, count } => {
                let waiting = self.outbox.get_mut(&target).filter(|waiting| waiting.len() >= count)?;
                waiting.drain(..count);
                self.outgoing -= count;
                if waiting.is_empty() {
                    self.outbox.remove(&target);
                }
            }
            Record::ChildReported { work, report } => {
                let before = self.work.item(work)?.child.clone().unwrap_or_default();
                self.usage.add(report.usage.since(before.usage));
                self.by_model.add_growth(&before.by_model, &report.by_model);
                self.work.update(work, |item| item.child = Some(report))?;
            }

            Record::ProgramAwaited { work, child } => {
                self.work.update(work, |item| item.awaits = Some(child))?;
            }
            Record::SourceSent { work, target, source, depth } => {
                self.work
                    .update(work, |item| (item.source, item.fault) = (Some(Arc::clone(&source)), None))?;
                target.into_iter().for_each(|target| {
                    self.send(target, Outgoing::Source { source: Arc::clone(&source), depth })
                });
            }
            Record::SourceReplaced { source } => {
                self.origin.parent.as_mut()?.program.as_mut()?.source = source
            }
            Record::ParentTold { target, news, depth } => {
                self.send(
                    target,
                    Outgoing::News { seq, work: self.origin.parent.as_ref()?.work, news, depth },
                );
            }
            Record::ProgramHeard { work, told, fault } => {
                self.work.update(work, |item| (item.heard, item.fault) = (told, fault))?;
            }
            Record::ProgramSignalled { program, name, payload, sender, depth } => {
                let signal = Event::Signal(Signal { source: HOST.into(), name, payload });
                let signal = self.event(signal, depth, Some(program));
                self.later.push_back(Queued { sender, ..signal });
            }

            Record::BatchOpened(mut terms) => {
                let sender = terms.sender.take().unwrap_or_else(|| Arc::clone(&self.sender));
                self.work.open_batch(seq, terms, sender);
            }
            Record::BatchRestored(restored) => self.work.restore_batch(seq, restored)?,
            Record::BatchJoined { batch } => self.join(batch)?,
            Record::BatchClosed { batch } => {
                self.inbox.answering.extend(self.work.remove_batch(batch)?.answers)
            }
            Record::WorkMinted(minted) => self.work.mint(seq, at, minted)?,
            Record::WorkQueued { work } => self.queue(work, tables)?,
            Record::WorkUnqueued { work } => self.leave_queue(work, tables)?,
            Record::WorkStarted { work, executor, attempt, alarm, lease } => {
                if self.has_queued_work() {
                    self.start_from_queue(work, tables);
                }
                self.reached_out |=
                    lease.is_none() && !IN_KERNEL.iter().chain(&[ECHO, MODEL]).any(|name| *name == executor);
                self.work.update(work, |item| {
                    (item.phase, item.attempts, item.started_at) = (Phase::Started, attempt, at);
                    (item.alarm, item.lease) = (alarm, lease);
                })?;
            }
            Record::WorkDeferred { work, cause, until, .. } => {
                self.leave_queue(work, tables)?;
                self.work.update(work, |item| {
                    item.phase = if until.is_some() { Phase::Backoff } else { Phase::Ready };
                    (item.alarm, item.child, item.lease) = (until.map(Alarm::Retry), None, None);
                    (item.heard, item.fault, item.awaits) = (0, None, None);
                    item.failures += u32::from(cause == Deferral::Failure);
                    item.overflows_again += u32::from(item.overflowed && cause == Deferral::Overflow);
                    item.overflowed |= cause == Deferral::Overflow;
                })?;
            }
            Record::WorkDue { work } => {
                self.work.update(work, |item| (item.phase, item.alarm) = (Phase::Ready, None))?;
            }
            Record::WorkSealed { work, mut seal, usage, charge, depth, attachments, .. } => {
                let is_for_fold = self.work.terms_of(self.work.item(work)?).program == STRATEGY;
                let stored = match &mut seal {
                    Seal::Ok(value) if !is_for_fold => leave_in_journal(value, seq, tables),
                    _ => None,
                };
                self.leave_queue(work, tables)?;
                let item = self.work.seal(work, seal, stored, depth)?;
                tables.attached.extend(attachments.into_iter().map(|each| each.digest));
                self.transcript.result_follows = item.minted.call_id.is_some();
                self.usage.add(usage.unwrap_or_default());
                if let Some((usage, charge)) = usage.zip(charge) {
                    self.by_model.add_call(usage, charge);
                }
                if let Some(usage) = usage.filter(|_| item.minted.transcript) {
                    self.transcript.calls += 1;
                    self.transcript.overhead = usage.input_tokens.saturating_sub(self.transcript.estimate);
                }
            }

            Record::FileSeen(FileSeen { path, sha256, written }) => {
                tables.ended.insert(Id::file(&path, &sha256), if written { 0 } else { seq });
            }
            Record::FileChanging(change) => tables.attached.extend(change.replaced.map(|it| it.blob)),

            Record::ApprovalRequested { work, executor, input, details, .. } => {
                let ApprovalDetails { always, outside, path, diff } = details;
                let meta = Json::of(&ApprovalMeta { executor, input, always, outside, path, diff });
                self.ask(Asked { condition: None, meta, holder: Holder::Work(work), at })?;
            }
            Record::ApprovalDecided { id, approved, remember, grants, .. } => {
                let Holder::Work(work) = self.release(&id)?.holder else { return None };
                self.work.update(work, |item| item.approved = approved)?.cause = Some(0);
                if remember {
                    let executor = self.work.item(work)?.minted.executor.clone();
                    self.approved.extend(grants.unwrap_or_else(|| vec![executor]));
                }
            }
            Record::GrantsRevoked { grants } => self.approved.retain(|grant| !grants.contains(grant)),
            Record::ConditionRaised { condition, meta, holder, .. } => {
                self.ask(Asked { condition: Some(condition), meta, holder, at })?;
            }
            Record::ConditionSettled { id, restart, payload, depth, .. } => {
                self.settle(&id, restart, payload, depth)?
            }
            Record::QuestionDropped { id, .. } => drop(self.release(&id)?),

            Record::CompactionQueued(terms) => {
                let (id, requests, joined) = (seq, Vec::new(), None);
                self.fold =
                    Some(FoldJob { id, terms, requests, started: false, runs: 0, joined, has_cut: false });
            }
            Record::CompactionRequested { request, .. } => {
                if let FoldRequest::Work(work) = request {
                    self.work.update(work, |item| item.folded = true)?;
                }
                self.fold.as_mut()?.requests.push(request);
            }
            Record::CompactionStarted { .. } => self.fold.as_mut()?.started = true,
            Record::CompactionCommitted { cutoff, tokens_after, .. } => {
                self.transcript.cut_off(cutoff, tokens_after);
                self.end_fold(false, tables)?;
            }
            Record::CompactionRejected { reason, .. } | Record::CompactionFailed { reason, .. } => {
                self.end_fold(reason == HOST_DIED || reason == SHUTTING_DOWN, tables)?;
            }

            Record::Run(_)
            | Record::ControlOutcome(_)
            | Record::FilesUndone { .. }
            | Record::LoadFailed { .. }
            | Record::ReducerDecided { .. }
            | Record::ProgramsPublished { .. }
            | Record::CodeAdopted { .. }
            | Record::TokenRevoked { .. }
            | Record::WorkerDeclared { .. }
            | Record::SessionsImported { .. }
            | Record::SessionsDeleted { .. } => {}
        }
        Some(())
    }

    fn send(&mut self, target: String, item: Outgoing) {
        self.outbox.entry(target).or_default().push_back(item);
        self.outgoing += 1;
    }

    fn deliver(&mut self, id: String, opens_turn: bool, work: Option<u64>) -> Option<()> {
        let (seq, Pending { at, message: admitted, stored }) = self.inbox.deliver(&id)?;
        // A child works for whomever its parent does.
        let parent = self.origin.parent.as_ref().filter(|_| self.parents_message().as_ref() == Some(&id));
        let from = parent.and_then(|it| it.sender.clone()).unwrap_or_else(|| admitted.sender.as_str().into());
        match work {
            Some(work) => {
                let batch = self.work.update(work, |_| ())?;
                batch.last_heard = Some(from);
                if batch.terms.background { &mut batch.answers } else { &mut self.inbox.answering }.push(id);
            }
            None => {
                if let Some(turn) = self.turn.as_mut().filter(|_| opens_turn) {
                    turn.sender = Arc::clone(&from);
                }
                self.inbox.answering.push(id);
                let Admitted { id, sender, topic, body, attachments, delivery, depth, .. } = admitted;
                let message = Message { id, sender, topic, body, attachments, delivery, opens_turn };
                let event = self.event(Event::Message(message), depth, None);
                self.lane.push_back(Queued {
                    id: seq,
                    at,
                    stored: Vec::from_iter(stored),
                    sender: from,
                    ..event
                });
            }
        }
        Some(())
    }

    fn join(&mut self, id: u64) -> Option<()> {
        let batch = self.work.batch_mut(id)?;
        let mut seals = std::mem::take(&mut batch.seals);
        seals.sort_by_key(|sealed| sealed.index);
        let joined = Joined { after: batch.terms.after.clone()?, seals, remaining: batch.open };
        let over = batch.open == 0;
        if batch.terms.program == STRATEGY {
            self.fold.as_mut()?.joined = Some(joined);
        } else {
            let depth = batch.cause.take().unwrap_or(batch.terms.depth);
            let (program, background) = (Some(batch.terms.program.clone()), batch.terms.background);
            let (answers, stored) = (std::mem::take(&mut batch.answers), std::mem::take(&mut batch.stored));
            // Each join of an `each` batch follows from its own seal alone.
            let sender = batch.last_heard.take().unwrap_or_else(|| Arc::clone(&batch.sender));
            let event =
                Queued { answers, stored, sender, ..self.event(Event::Joined(joined), depth, program) };
            if background { &mut self.later } else { &mut self.lane }.push_back(event);
        }
        if over {
            self.work.remove_batch(id);
        }
        Some(())
    }

    fn ask(&mut self, asked: Asked) -> Option<()> {
        let id = self.seq;
        if let Holder::Work(work) = asked.holder {
            self.work.update(work, |item| {
                (item.question, item.awaits_approval) = (Some(id), asked.condition.is_none());
                if item.phase == Phase::Ready {
                    item.phase = Phase::Held;
                }
            })?;
        }
        self.questions.insert(id, asked);
        Some(())
    }

    fn release(&mut self, id: &str) -> Option<Asked> {
        let asked = self.questions.remove(id)?;
        if let Holder::Work(work) = asked.holder {
            self.work.update(work, |item| {
                (item.question, item.awaits_approval) = (None, false);
                if item.phase == Phase::Held {
                    item.phase = Phase::Ready;
                }
            })?;
        }
        Some(asked)
    }

    fn settle(&mut self, id: &str, restart: Restart, payload: Json, depth: u32) -> Option<()> {
        let Asked { condition, meta, holder, .. } = self.release(id)?;
        match (condition?, holder) {
            (Condition::NeedFuelPause, _) => {
                let head = self.lane.front_mut()?;
                (head.depth, head.fuel) = (0, payload.read().ok()?);
            }
            (Condition::NeedCompact, _)
            | (Condition::NeedInterruptSettle, Holder::Program { after: None, .. }) => {}
            (condition, Holder::Program { name, after, sender, .. }) => {
                let control = Control { condition, meta, after };
                let event =
                    Event::Settled(Settlement { control, restart: restart.name().to_owned(), payload });
                let event = self.event(event, depth, Some(name));
                self.lane.push_back(Queued { sender: sender.unwrap_or_default(), ..event });
            }
            (_, Holder::Work(work)) => self.work.update(work, |_| ())?.cause = Some(depth),
            (_, Holder::Lane) => self.reached_out = false,
            (_, Holder::Reducer { .. } | Holder::Fault { .. }) => {}
        }
        Some(())
    }

    /// With `untried`, the call or event that asked for the fold may ask again.
    fn end_fold(&mut self, untried: bool, tables: &mut Tables) -> Option<()> {
        for request in self.fold.take()?.requests {
            match request {
                FoldRequest::Command(id) => drop(tables.ended.insert(Id::Compact(id), self.seq)),
                FoldRequest::Work(work) if untried => {
                    self.work.update(work, |item| (item.folded, item.overflowed) = (false, false));
                }
                FoldRequest::Fault if untried => {
                    self.lane.iter_mut().for_each(|queued| queued.faulted = false)
                }
                FoldRequest::Work(_) | FoldRequest::Fault => {}
            }
        }
        Some(())
    }
}
