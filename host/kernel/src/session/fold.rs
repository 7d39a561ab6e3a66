//! Queues, starts and ends folds. A session has at most one, and each ends with exactly one record.

use super::check::check_size;
use super::controls::Rejection;
use super::strategy::FoldPlan;
use super::{Action, Handled, Priority, Request, Session};
use crate::cell::{self, Cell};
use crate::context::{Floors, StoredCell, zones};
use crate::limits::{FOLD_WAITERS, PRIORITY_CONTROLS, clip};
use crate::names::{HOST, check_name};
use crate::program::CompactReason;
use crate::record::{FoldRequest, FoldTerms, Record};
use crate::report::ControlOutcome;
use crate::setup::STRATEGY;
pub(super) use crate::state::SHUTTING_DOWN;
use crate::state::{HOST_DIED, Id};
pub(super) const INTERRUPTED: &str = "interrupted";

impl Session {
    pub(super) fn is_folding(&self) -> bool {
        self.state.fold.as_ref().is_some_and(|job| job.started)
    }

    pub(super) fn compact(
        &mut self,
        request: &Request,
        id: &str,
        focus: Option<String>,
        stored: Option<u64>,
    ) -> Result<ControlOutcome, Rejection> {
        let sized = check_size("the focus", focus.as_ref().map_or(0, String::len));
        check_name("a command id", id).and(sized).map_err(|why| ("invalid", why))?;
        let command = FoldRequest::Command(id.to_owned());
        let requests = self.state.fold.as_ref().map_or(&[][..], |job| &job.requests);
        if requests.contains(&command) || self.ended(&Id::Compact(id.to_owned()), stored).is_some() {
            return Err(("duplicate", format!("the command `{id}` has been taken already")));
        }
        if requests.iter().filter(|each| matches!(each, FoldRequest::Command(_))).count() >= FOLD_WAITERS {
            return Err(("lane-full", format!("the limit of {FOLD_WAITERS} requests wait on this fold")));
        }
        let outcome =
            self.accept(request, if self.state.fold.is_some() { "joined" } else { "queued" }, Some(id), None);
        // Like a message, this lifts the hold after a signal: a person has sent it and waits for the result.
        (self.volatile.holds_messages, self.volatile.rested) = (false, false);
        self.queue_fold(CompactReason::User, focus, Some(command));
        Ok(outcome)
    }

    /// Queues a fold, or adds `request` to the one that is already queued or running.
    pub(super) fn queue_fold(
        &mut self,
        trigger: CompactReason,
        focus: Option<String>,
        request: Option<FoldRequest>,
    ) {
        let job = match &self.state.fold {
            Some(job) => job.id,
            None => {
                let (need, rules) = (&self.state.transcript.need, self.setup.compact);
                let keep_turns = need.keep_turns.unwrap_or(rules.keep_turns);
                let focus = focus.or_else(|| need.focus.clone());
                let terms = FoldTerms { trigger, keep_turns, keep_rounds: rules.keep_rounds, focus };
                self.record(Record::CompactionQueued(terms))
            }
        };
        if let Some(request) = request {
            self.record(Record::CompactionRequested { job, request });
        }
    }

    /// The reply to [`Next::Boundary`]. `live` is the cutoff's pinned cells, then all from its
    /// squeeze zone on. Gives the outcome of each stop among the first eight controls.
    pub fn handle_boundary(&mut self, controls: &[Priority], live: Vec<StoredCell>) -> Vec<Handled> {
        let stops = self.apply_priority(&controls[..controls.len().min(PRIORITY_CONTROLS)]);
        let Some(job) = self.state.fold.as_ref().filter(|job| !job.started) else { return stops };
        let (id, FoldTerms { trigger, keep_turns, keep_rounds, .. }) = (job.id, job.terms.clone());
        let (window, is_refused) = (self.window_for(job), self.calls_of(job).any(|call| call.overflowed));
        let asked = Floors { keep_turns, keep_rounds, window };
        let (floors, live) = self.make_room(asked, self.room_for(job), live);
        let transcript = &self.state.transcript;
        match zones(transcript.cutoff.as_ref(), &live, floors) {
            _ if transcript.estimate == 0 => self.reject_fold("empty"),
            _ if !transcript.fresh && !is_refused && floors == asked => self.reject_fold("already-compacted"),
            None => self.reject_fold("keep-all"),
            Some(zones) => {
                let (cells, tokens) = (zones.fold.len(), cell::tokens(&zones.fold));
                let floors = (floors != asked).then_some((floors.keep_turns, floors.keep_rounds));
                let record = Record::CompactionStarted { job: id, trigger, cells, tokens, window, floors };
                let started = self.record(record);
                self.volatile.fold = Some(FoldPlan { zones, live, window, started, started_at: self.now });
            }
        }
        stops
    }

    fn reject_fold(&mut self, reason: &str) {
        if let Some(job) = &self.state.fold {
            let (job, trigger) = (job.id, job.terms.trigger);
            self.end_fold(Record::CompactionRejected { job, trigger, reason: reason.into() }, Some(reason));
        }
    }

    pub(super) fn fail_fold(&mut self, reason: &str, detail: &str) {
        let detail = clip(detail.to_owned());
        self.volatile.running = None;
        let batches = self.state.work.batches_where(false, |terms| terms.program == STRATEGY);
        self.drop_batches("the fold is over", batches);
        self.append(Cell::Notice(format!("The fold failed ({reason}): {detail}")));
        if let Some(job) = &self.state.fold {
            let (job, trigger) = (job.id, job.terms.trigger);
            let terminal = Record::CompactionFailed { job, trigger, reason: reason.into(), detail };
            self.end_fold(terminal, Some(reason));
        }
    }

    /// Ends the job, if there is one, for a cause that has nothing to do with the context.
    pub(super) fn give_up_fold(&mut self, reason: &str) {
        if self.is_folding() {
            self.fail_fold(reason, "it was cut short, and the context is as it was")
        } else {
            self.reject_fold(reason)
        }
    }

    pub(super) fn recover_fold(&mut self) {
        if self.is_folding() {
            self.give_up_fold(HOST_DIED);
        }
    }

    /// `unchanged` is the reason if the fold made no cutoff.
    pub(super) fn end_fold(&mut self, terminal: Record, unchanged: Option<&str>) {
        let requests = self.state.fold.as_ref().map(|job| job.requests.clone()).unwrap_or_default();
        let has_cut = self.state.fold.as_ref().is_some_and(|job| job.has_cut);
        (self.volatile.fold, self.volatile.appended_since_fold) = (None, false);
        let seq = self.record(terminal);
        let unchanged = unchanged.filter(|reason| ![INTERRUPTED, SHUTTING_DOWN, HOST_DIED].contains(reason));
        let mut ids = Vec::new();
        for request in requests {
            match (request, unchanged) {
                (FoldRequest::Command(id), _) => ids.push(id),
                (FoldRequest::Work(work), Some(reason))
                    if !has_cut && self.state.work.item(work).is_some_and(|item| item.overflowed) =>
                {
                    let why = format!("the provider refused the context, and the fold ended as {reason}");
                    self.overflow(work, &why);
                }
                (FoldRequest::Fault, Some(reason)) => {
                    self.abort_faulted(&format!("need-compact: the fold ended as {reason}"))
                }
                _ => {}
            }
        }
        self.actions.push(Action::Folded { ids, seq });
    }

    /// Aborts the programs that raised `need-compact`. With no reducer only the mapper aborts, since it must
    /// not end a turn that another mapper leads.
    fn abort_faulted(&mut self, reason: &str) {
        let faulted = self.state.lane.iter().take_while(|queued| queued.faulted);
        for program in faulted.map(|queued| queued.program.clone()).collect::<Vec<_>>() {
            match program.filter(|_| self.setup.reducer.is_none()) {
                Some(program) => self.abort(&program, reason.to_owned()),
                None => return self.abort_turn(HOST, reason.to_owned()),
            }
        }
    }
}
