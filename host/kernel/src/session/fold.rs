//! The fold as a job: its one slot, its boundary, the strategy's runs and its one terminal.

use super::check::{check_batch, check_size};
use super::conditions::HOST;
use super::controls::Rejection;
use super::{Action, Handled, Next, Priority, Request, Session};
use crate::attempt::kind::CONTEXT_OVERFLOW;
use crate::cell::{self, Cell};
use crate::context::{Cutoff, Floors, StoredCell, Zones, project, zones};
use crate::limits::{FOLD_RUNS, FOLD_WAITERS, PRIORITY_CONTROLS};
use crate::names::check_name;
use crate::program::{Batch, Call, CompactReason, Effect, Fold, Join, Outcome, Seal};
use crate::record::{Deferral, FoldRequest, FoldTerms, Record};
use crate::report::ControlOutcome;
use crate::setup::executor::MODEL;
use crate::setup::{Program, STRATEGY};
use crate::shapes::ModelInput;
use crate::state::{HOST_DIED, Id, Phase};

pub(super) use crate::state::SHUTTING_DOWN;
pub(super) const INTERRUPTED: &str = "interrupted";

/// What a started fold works on. A crash loses it, and so fails the fold.
pub(super) struct Plan {
    zones: Zones,
    live: Vec<StoredCell>,
    started_at: u64,
}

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
        self.queue_fold(CompactReason::User, focus, Some(command));
        Ok(outcome)
    }

    /// Takes the slot, or joins the job that has it.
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
                self.record(Record::CompactionQueued(FoldTerms {
                    trigger,
                    keep_turns,
                    keep_rounds: rules.keep_rounds,
                    focus,
                }))
            }
        };
        if let Some(request) = request {
            self.record(Record::CompactionRequested { job, request });
        }
    }

    /// Just before a model call on the transcript: folds if one is due, and only then starts it.
    pub(super) fn model_boundary(&mut self) -> Option<Next> {
        let call = self
            .state
            .work
            .transcript_calls()
            .find(|call| call.phase == Phase::Ready && self.has_room(call))?;
        let (work, folded) = (call.minted.work, call.folded);
        let window =
            self.setup.window(call.minted.input.read::<ModelInput>().unwrap_or_default().model.as_deref());
        // Until a provider has counted them, the input stands for the system prompt and tools.
        let transcript = &self.state.transcript;
        let least = transcript.estimate + cell::text_tokens(call.minted.input.as_str().len());
        let tokens = transcript.tokens().max(least);
        if !folded && window.is_some_and(|window| tokens as f64 > window as f64 * self.setup.compact.trigger)
        {
            self.queue_fold(CompactReason::Overflow, None, Some(FoldRequest::Work(work)));
        }
        if self.state.fold.is_some() {
            return Some(Next::Boundary);
        }
        match window.filter(|window| least > *window) {
            Some(window) => {
                self.overflow(work, &format!("about {least} tokens do not fit the window of {window}"))
            }
            None if self.passes_gate(work) => self.start(work),
            None => {}
        }
        Some(Next::Rest)
    }

    /// The provider refused the transcript as too long: one fold, and one more try.
    pub(super) fn provider_overflow(&mut self, work: u64, message: String) {
        if self.state.work.item(work).is_some_and(|item| item.overflowed) {
            return self.overflow(work, &message);
        }
        self.defer(work, Deferral::Overflow, message, None);
        self.queue_fold(CompactReason::Overflow, None, Some(FoldRequest::Work(work)));
    }

    fn overflow(&mut self, work: u64, detail: &str) {
        let background =
            self.state.work.item(work).is_some_and(|item| self.state.work.terms_of(item).background);
        self.seal(work, Seal::failed(CONTEXT_OVERFLOW, detail), None);
        if !background {
            self.abort_turn(HOST, CONTEXT_OVERFLOW.to_owned());
        }
    }

    /// The reply to [`Next::Boundary`]. `live` is the cutoff's pinned cells, then all from its
    /// squeeze zone on. Gives the outcome of each stop among the first eight controls.
    pub fn handle_boundary(&mut self, controls: &[Priority], live: Vec<StoredCell>) -> Vec<Handled> {
        let stops = self.apply_priority(&controls[..controls.len().min(PRIORITY_CONTROLS)]);
        let Some(job) = self.state.fold.as_ref().filter(|job| !job.started) else { return stops };
        let transcript = &self.state.transcript;
        let FoldTerms { trigger, keep_turns, keep_rounds, .. } = job.terms;
        let floors = Floors { keep_turns, keep_rounds, window: self.setup.window(None) };
        match zones(transcript.cutoff.as_ref(), &live, floors) {
            _ if transcript.estimate == 0 => self.reject_fold("empty"),
            _ if !transcript.fresh => self.reject_fold("already-compacted"),
            None => self.reject_fold("keep-all"),
            Some(zones) => {
                let (cells, tokens) = (zones.fold.len(), cell::tokens(&zones.fold));
                self.record(Record::CompactionStarted { job: job.id, trigger, cells, tokens });
                self.live.fold = Some(Plan { zones, live, started_at: self.now });
            }
        }
        stops
    }

    pub(super) fn strategy_step(&mut self) -> Next {
        let (Some(job), Some(plan)) = (&self.state.fold, &self.live.fold) else { return Next::Rest };
        if job.runs == 0 && !self.journal.is_empty() {
            return Next::Commit;
        }
        if job.runs > 0 && job.joined.is_none() {
            return Next::Rest;
        }
        let tokens = cell::tokens(&plan.zones.fold);
        let fold = Fold {
            reason: job.terms.trigger,
            cells: plan.zones.fold.clone(),
            full: project(self.state.cutoff(), &plan.live),
            focus: job.terms.focus.clone(),
            tokens,
            target_tokens: self
                .setup
                .window(None)
                .map_or(tokens / 4, |window| window / 8)
                .min(tokens / 2)
                .max(1),
            joined: job.joined.clone(),
        };
        let seat = self.seat(
            &self.setup.strategy,
            Call::Compact(fold),
            job.id + u64::from(job.runs),
            plan.started_at,
            None,
        );
        self.issue(job.id, vec![seat], None)
    }

    pub(super) fn dispose_strategy(&mut self, strategy: &Program, outcome: Option<Outcome>) {
        let runs = self.state.fold.as_ref().map_or(0, |job| job.runs);
        let mut effects = match outcome {
            None => return self.fail_fold("out-of-fuel", "the strategy spent its fuel"),
            Some(Outcome::Abort(why)) => return self.fail_fold("aborted", &why),
            Some(Outcome::Control(_)) => {
                return self.fail_fold("bad-outcome", "a strategy cannot raise a condition");
            }
            Some(Outcome::Done(effects)) => effects,
        };
        match (effects.pop(), effects.is_empty()) {
            (None, _) => self.fail_fold("empty-card", "the strategy returned no card"),
            (Some(Effect::Card(card)), true) => self.commit_fold(card),
            (Some(Effect::Spawn(_)), true) if runs >= FOLD_RUNS => {
                self.fail_fold(
                    "too-many-runs",
                    &format!("the strategy gave no card within the limit of {FOLD_RUNS} runs"),
                );
            }
            (Some(Effect::Spawn(batch)), true) => {
                match check_batch(&batch).and_then(|()| check_strategy_batch(&batch)) {
                    Ok(()) => self.spawn(strategy, batch, 0),
                    Err(why) => self.fail_fold("bad-outcome", &why),
                }
            }
            _ => self
                .fail_fold("bad-outcome", "a strategy returns one card, or spawns one batch of model work"),
        }
    }

    fn commit_fold(&mut self, card: String) {
        let (Some(job), Some(plan)) = (&self.state.fold, &self.live.fold) else { return };
        let (size, folded) = (Cell::Card(card.clone()).tokens(), cell::tokens(&plan.zones.fold));
        if card.trim().is_empty() {
            return self.fail_fold("empty-card", "the card is empty");
        }
        if size >= folded {
            return self
                .fail_fold("did-not-shrink", &format!("a card of {size} tokens would replace {folded}"));
        }
        let regeneratable = self.setup.executors.iter().filter(|(_, rules)| rules.regeneratable);
        let regeneratable = regeneratable.map(|(name, _)| name.clone()).collect();
        let cutoff = Cutoff { card, regeneratable, ..plan.zones.cutoff.clone() };
        let tokens_before = self.state.transcript.estimate;
        let arrived_since =
            tokens_before.saturating_sub(cell::tokens(&project(self.state.cutoff(), &plan.live)));
        let tokens_after = cell::tokens(&project(Some(&cutoff), &plan.live)) + arrived_since;
        let terminal = Record::CompactionCommitted {
            job: job.id,
            trigger: job.terms.trigger,
            cutoff,
            tokens_before,
            tokens_after,
        };
        self.end_fold(terminal, None);
    }

    fn reject_fold(&mut self, reason: &str) {
        if let Some(job) = &self.state.fold {
            self.end_fold(
                Record::CompactionRejected { job: job.id, trigger: job.terms.trigger, reason: reason.into() },
                Some(reason),
            );
        }
    }

    fn fail_fold(&mut self, reason: &str, detail: &str) {
        self.live.running = None;
        self.drop_batches("the fold is over", |terms| terms.program == STRATEGY);
        self.append(Cell::Notice(format!("The fold failed ({reason}): {detail}")));
        if let Some(job) = &self.state.fold {
            let (job, trigger) = (job.id, job.terms.trigger);
            self.end_fold(
                Record::CompactionFailed { job, trigger, reason: reason.into(), detail: detail.into() },
                Some(reason),
            );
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

    /// `unchanged` is why the fold made no cutoff.
    fn end_fold(&mut self, terminal: Record, unchanged: Option<&str>) {
        let requests = self.state.fold.as_ref().map(|job| job.requests.clone()).unwrap_or_default();
        self.live.fold = None;
        let seq = self.record(terminal);
        let unchanged = unchanged.filter(|reason| ![INTERRUPTED, SHUTTING_DOWN, HOST_DIED].contains(reason));
        let mut ids = Vec::new();
        for request in requests {
            match (request, unchanged) {
                (FoldRequest::Command(id), _) => ids.push(id),
                (FoldRequest::Work(work), Some(reason))
                    if self.state.work.item(work).is_some_and(|item| item.overflowed) =>
                {
                    self.overflow(
                        work,
                        &format!("the provider refused the context, and the fold ended as {reason}"),
                    );
                }
                (FoldRequest::Fault, Some(reason)) => {
                    self.abort_faulted(&format!("need-compact: the fold ended as {reason}"))
                }
                _ => {}
            }
        }
        self.actions.push(Action::Folded { ids, seq });
    }

    fn abort_faulted(&mut self, reason: &str) {
        if self.state.lane.front().is_some_and(|head| head.faulted) {
            self.abort_turn(HOST, reason.to_owned());
        }
    }
}

fn check_strategy_batch(batch: &Batch) -> Result<(), String> {
    let own_cells = |work: &crate::program::Work| {
        work.executor == MODEL
            && work.call_id.is_none()
            && work.input.read::<ModelInput>().is_ok_and(|input| input.cells.is_some())
    };
    if !batch.work.iter().all(own_cells) {
        return Err("a strategy may spawn only `model` work with `cells` of its own".into());
    }
    if batch.after.is_none() || batch.join == Join::Each || batch.background {
        return Err("a strategy's batch needs a continuation and one join, in the foreground".into());
    }
    Ok(())
}
