//! From starting to the join: attempts, retries, alarms, seals and recovery.

use std::sync::Arc;

use super::{PermitUse, Scope, Session};
use crate::attempt::Attempt;
use crate::attempt::kind::{CONTEXT_OVERFLOW, TIMEOUT, TOO_LARGE};
use crate::cell::{Attachment, Cell};
use crate::condition::Condition;
use crate::context::{result_cell, whole_result_cell};
use crate::json::Json;
use crate::limits::{ATTACHMENTS, VALUE, clip};
use crate::program::{Failure, Join, Seal};
use crate::record::{Alarm, Deferral, Holder, Minted, Record};
use crate::retry_policy::{RetryPolicy, Retryable};
use crate::setup::executor::{HTTP, IN_KERNEL, MODEL};
use crate::shapes::{Awaited, ModelSeal, Remarks, is_safe_request};
use crate::state::{Item, Phase};

/// A timer at least this long resets the lane's depth, as any input from outside the session does.
const OUTSIDE_TIMER_MS: u64 = 1000;

impl Session {
    /// Takes an attempt's result. The first seal wins, so the result of an attempt that is over changes
    /// nothing.
    pub fn handle_attempt(&mut self, work: u64, attempt: u32, result: Attempt) {
        if !self.attempt_is_live(work, attempt) {
            return;
        }
        self.volatile.streamed.remove(&work);
        if let Attempt::Ok(value) | Attempt::Attached(value, _) = &result
            && let Some(Retryable { reason, wait_ms }) = self.retryable(work, value)
        {
            return self.back_off(work, reason, wait_ms);
        }
        match result {
            Attempt::Ok(value) => match super::check::check_size("the result", value.as_str().len()) {
                Ok(()) => self.seal(work, Seal::Ok(value), None),
                Err(why) => self.seal(work, Seal::failed(TOO_LARGE, why), None),
            },
            Attempt::Attached(value, attachments) => {
                let bytes: usize = attachments.iter().map(|(_, bytes)| bytes.len()).sum();
                if attachments.len() > ATTACHMENTS || bytes > VALUE {
                    let why =
                        format!("the result is over the limit of {ATTACHMENTS} attachments or {VALUE} bytes");
                    return self.seal(work, Seal::failed(TOO_LARGE, why), None);
                }
                self.volatile.attaching = attachments;
                self.handle_attempt(work, attempt, Attempt::Ok(value));
            }
            Attempt::Failed(failure) => self.fail(work, failure, 0, None),
            Attempt::Transient { failure, wait_ms } => {
                let executor =
                    self.state.work.item(work).and_then(|item| self.setup.rules(&item.minted.executor));
                self.fail(work, failure, executor.map_or(0, |rules| rules.transient_retries), wait_ms);
            }
            Attempt::NeedCredential { secret } => {
                let reason = Some(format!("the secret `{secret}` is not set"));
                let awaited = Awaited { secret: Some(secret), model: None, reason };
                self.hold(work, Condition::NeedCredential, &awaited);
            }
            Attempt::NeedApproval { change } => self.hold_for_approval(work, change),
            Attempt::NeedAttach { model, why } => {
                self.hold(work, Condition::NeedAttach, &Awaited { secret: None, model, reason: Some(why) });
            }
        }
    }

    /// The attempts that the next advance will time out, by work and attempt.
    pub fn overdue(&self) -> Vec<(u64, u32)> {
        let due =
            self.state.work.alarms_due(self.now).filter(|item| matches!(item.alarm, Some(Alarm::Timeout(_))));
        due.map(|item| (item.minted.work, item.attempts)).collect()
    }

    /// What an `overdue` attempt has printed. It becomes part of the time-out's message.
    pub fn handle_output(&mut self, work: u64, text: String) {
        self.volatile.printed.insert(work, text);
    }

    pub fn handle_drained(&mut self, scope: Scope) {
        self.volatile.rested &= !self.volatile.draining.remove(&scope);
    }

    fn hold(&mut self, work: u64, condition: Condition, awaited: &Awaited) {
        self.defer(work, Deferral::Condition, condition.name().to_owned(), None);
        self.raise(condition, Json::of(awaited), Holder::Work(work));
    }

    pub(super) fn fail(&mut self, work: u64, failure: Failure, least_retries: u32, wait_ms: Option<u64>) {
        let failure = Failure { message: clip(failure.message), ..failure };
        let Some(item) = self.state.work.item(work) else { return };
        if item.minted.transcript && failure.kind == CONTEXT_OVERFLOW {
            return self.provider_overflow(work, failure.message);
        }
        // If the program set a retry policy, the executor's own retries do not add to it.
        let least_retries = if item.minted.retry.is_some() { 0 } else { least_retries };
        if failure.is_final()
            || item.failures >= item.minted.retries.max(least_retries)
            || self.least_back_off(work).is_none()
        {
            return self.seal(work, Seal::Failed(failure), None);
        }
        self.back_off(work, format!("{}: {}", failure.kind, failure.message), wait_ms);
    }

    /// Whether the result is worth another attempt. The last attempt's result never is, whatever it says.
    fn retryable(&self, work: u64, result: &Json) -> Option<Retryable> {
        let minted = &self.state.work.item(work).filter(|item| item.failures < item.minted.retries)?.minted;
        self.least_back_off(work)?;
        let usual = RetryPolicy::default();
        minted.retry.as_deref().unwrap_or(&usual).retryable(&minted.executor, result, self.now)
    }

    /// `asked` is the wait that the server asked for.
    fn back_off(&mut self, work: u64, reason: String, asked: Option<u64>) {
        let Some(item) = self.state.work.item(work) else { return };
        let wait = match &item.minted.retry {
            Some(policy) => policy.wait(item.failures, asked, self.state.random_fraction()),
            None => asked.unwrap_or_else(|| RetryPolicy::default().backoff(item.failures)),
        };
        let wait = wait.max(self.least_back_off(work).unwrap_or(0));
        self.defer(work, Deferral::Failure, reason, Some(self.now.saturating_add(wait)));
    }

    pub(super) fn defer(&mut self, work: u64, cause: Deferral, reason: String, until: Option<u64>) {
        self.volatile.freed.extend(self.state.work.item(work).map(|item| item.minted.batch));
        self.volatile.unreported.remove(&work);
        self.end_lease(work);
        self.record(Record::WorkDeferred { work, cause, reason, until });
        self.volatile.ready.extend(until.is_none().then_some(work));
    }

    pub(super) fn fire_alarms(&mut self) {
        while let Some((_, work)) = self.state.work.next_alarm().filter(|(at, _)| *at <= self.now)
            && let Some(item) = self.state.work.item(work)
            && let Some(alarm) = item.alarm
        {
            let waited = alarm.at().saturating_sub(item.started_at);
            match alarm {
                Alarm::Fire(_) => {
                    self.seal(work, Seal::Ok(Json::of(&self.now)), (waited >= OUTSIDE_TIMER_MS).then_some(0))
                }
                Alarm::Timeout(_) => {
                    self.end_attempt(work, "it timed out");
                    let printed = self.volatile.printed.remove(&work).filter(|text| !text.trim().is_empty());
                    let printed =
                        printed.map(|text| format!("\nIt had printed:\n{text}")).unwrap_or_default();
                    let why = format!("no result within {waited} ms{printed}");
                    self.fail(work, Failure::new(TIMEOUT, why), 0, None);
                }
                Alarm::Retry(_) => {
                    self.record(Record::WorkDue { work });
                    self.volatile.ready.push_back(work);
                }
            }
        }
    }

    /// `depth` replaces the join's depth, if an input from outside the session caused the seal.
    pub(super) fn seal(&mut self, work: u64, seal: Seal, depth: Option<u32>) {
        let program = self.started_program(work).map(|started| (started, seal.clone()));
        self.seal_and_join(work, seal, depth);
        if let Some((started, seal)) = program {
            self.program_ended(&started, &seal);
        }
    }

    pub(super) fn seal_and_join(&mut self, work: u64, seal: Seal, depth: Option<u32>) {
        if let Some(batch) = self.write_seal(work, seal, depth) {
            self.join_if_due(batch);
        }
    }

    /// Seals the work without joining its batch, and returns the batch.
    pub(super) fn write_seal(&mut self, work: u64, seal: Seal, depth: Option<u32>) -> Option<u64> {
        self.leave_order(work);
        self.end_lease(work);
        let minted = &self.state.work.item(work)?.minted;
        let (batch, executor) = (minted.batch, minted.executor.clone());
        self.volatile.unplaced.remove(minted);
        self.volatile.permits.end(work, PermitUse::Unneeded);
        self.volatile.freed.insert(batch);
        self.volatile.unreported.remove(&work);
        let completion = match &seal {
            Seal::Ok(value) if executor == MODEL => Some(value.read::<ModelSeal>().unwrap_or_default()),
            _ => None,
        };
        let (usage, charge) = completion.as_ref().map(|call| (call.usage(), call.charge())).unzip();
        let remarks = match &seal {
            Seal::Ok(value) if minted.transcript => value.read::<Remarks>().unwrap_or_default(),
            _ => Remarks::default(),
        };
        if minted.transcript {
            self.volatile.unrecorded = completion.filter(|it| !it.is_withdrawn()).map(|it| it.text);
        }
        // The other seals have only the host's own words.
        let is_screened = self.setup.is_screened() && matches!(seal, Seal::Ok(_) | Seal::Failed(_));
        let (window, siblings) = (self.window(), self.state.transcript.round_width);
        let result = minted.call_id.as_ref().map(|call| match is_screened {
            true => (whole_result_cell(call, &seal), None),
            false => result_cell(call, &seal, window, siblings),
        });
        let (mut cell, whole) = result.unzip();
        let mut blobs = Vec::from_iter(whole.flatten().map(|(digest, text)| (digest, text.into_bytes())));
        let mut attachments = Vec::new();
        for (media_type, bytes) in std::mem::take(&mut self.volatile.attaching) {
            let attachment = Attachment::new(media_type, crate::digest(&bytes));
            // A program can reach only bytes whose digest it is told, in the result or in a cell.
            let is_named = matches!(&seal, Seal::Ok(value) if value.as_str().contains(&attachment.digest));
            blobs.extend((is_named || cell.is_some()).then(|| (attachment.digest.clone(), bytes)));
            attachments.extend(is_named.then(|| attachment.clone()));
            if let Some(Cell::ToolResult(result)) = &mut cell {
                result.content.attachments.push(attachment);
            }
        }
        Arc::make_mut(&mut self.tables).blobs.extend(blobs);
        let tool = cell.map(|cell| (cell, executor.clone()));
        self.record(Record::WorkSealed { work, executor, seal, usage, charge, depth, attachments });
        match tool {
            Some((Cell::ToolResult(result), executor)) if is_screened => {
                self.record(Record::ResultProposed { work, batch, executor, result });
            }
            Some((cell, _)) => self.append(cell),
            None => {}
        }
        self.record_remarks(remarks);
        Some(batch)
    }

    pub(super) fn join_if_due(&mut self, id: u64) {
        let Some(batch) = self.state.work.batch(id) else { return };
        let (join, joins) = (batch.terms.join, batch.terms.after.is_some());
        if let Join::First(wanted) = join
            && (batch.ok >= wanted || batch.ok + batch.open < wanted)
        {
            self.cancel_items(id, "its batch has joined");
        }
        let over = self.state.work.batch(id).is_some_and(|batch| batch.open == 0);
        if joins && (over || join == Join::Each) {
            self.record(Record::BatchJoined { batch: id });
        } else if over {
            self.record(Record::BatchClosed { batch: id });
        }
    }

    /// Whether it is safe to run again when nobody knows what came of an attempt.
    pub(super) fn is_repeatable(&self, Minted { executor, input, .. }: &Minted) -> bool {
        self.setup.rules(executor).is_some_and(|rules| rules.repeatable)
            || (executor == HTTP && is_safe_request(input))
    }

    /// Recovers the work that had started when the last host let go of the session.
    pub(super) fn recover_work(&mut self) {
        // Workers are heard even while the rest waits.
        let leased = self.state.work.items().filter(|item| item.lease.is_some());
        Vec::from_iter(leased.map(|item| item.minted.work)).into_iter().for_each(|work| self.renew(work));
        // Whether it may run again is known only once its executor is loaded.
        let is_unknown = |item: &Item| item.phase == Phase::Started && self.is_loading(&item.minted.executor);
        self.volatile.unrecovered =
            self.state.work.has_dispatched() && self.state.work.items().any(is_unknown);
        if self.volatile.unrecovered {
            return;
        }
        let ids: Vec<u64> = self.state.work.items().map(|item| item.minted.work).collect();
        for work in ids {
            let Some(item) = self.state.work.item(work) else { continue };
            let executor = item.minted.executor.as_str();
            let reason = "the host died while it ran".to_owned();
            match item.phase {
                Phase::Ready if !item.is_queued => self.volatile.ready.push_back(work),
                Phase::Ready | Phase::Held | Phase::Backoff => {}
                Phase::Started if IN_KERNEL.contains(&executor) || item.lease.is_some() => {}
                Phase::Started if self.is_repeatable(&item.minted) => {
                    self.defer(work, Deferral::Crash, reason, None);
                }
                Phase::Started if item.failures < item.minted.retries => {
                    self.defer(work, Deferral::Failure, reason, None)
                }
                Phase::Started => self.seal(work, Seal::Abandoned, None),
            }
        }
        self.volatile.topics.extend(self.state.work.topics().cloned());
    }
}
