//! Cancelling work, and what an Abort or an interrupt takes with it.

use super::{Action, Scope, Session};
use crate::condition::Condition;
use crate::limits::clip;
use crate::names::child_id;
use crate::program::Seal;
use crate::record::{BatchTerms, Holder, Record};
use crate::setup::executor::{IN_KERNEL, SESSION};
use crate::setup::{REDUCER, STRATEGY};
use crate::state::{Asked, Item, Phase, Queued};

impl Session {
    /// Ends whatever the work has under way, and leaves it unsealed.
    pub(super) fn end_attempt(&mut self, work: u64, reason: &str) {
        let Some(item) = self.state.work.item(work) else { return };
        let (question, attempt) = (item.question, item.attempts);
        match (item.phase, item.minted.executor.as_str()) {
            (Phase::Started, SESSION) => {
                let target = child_id(&self.state.id, work, attempt);
                self.record(Record::ChildStopping { target, reason: reason.to_owned() });
            }
            (Phase::Started, executor) if !IN_KERNEL.contains(&executor) => {
                self.end(Scope::Attempt { work, attempt })
            }
            _ => {}
        }
        self.volatile.streamed.remove(&work);
        if let Some(id) = question {
            self.drop_question(id, reason);
        }
    }

    pub(super) fn end(&mut self, scope: Scope) {
        if self.volatile.draining.insert(scope) {
            self.actions.push(Action::End(scope));
        }
    }

    pub(super) fn cancel_items(&mut self, batch: u64, reason: &str) {
        for work in self.state.work.open_in(batch) {
            self.end_attempt(work, reason);
            self.write_seal(work, Seal::Cancelled(reason.to_owned()), None);
        }
    }

    /// Cancels the batches' work. No join follows.
    pub(super) fn drop_batches(&mut self, reason: &str, batches: Vec<u64>) {
        for batch in batches {
            self.cancel_items(batch, reason);
            self.record(Record::BatchClosed { batch });
        }
    }

    pub(super) fn drop_events(&mut self, background_too: bool, which: impl Fn(&Queued) -> bool) {
        let later = self.state.later.iter().filter(|_| background_too);
        let waiting = self.state.held.events().chain(&self.state.lane).chain(later);
        let events: Vec<u64> = waiting.filter(|each| which(each)).map(|each| each.id).collect();
        if !events.is_empty() {
            // A person may cause an Abort while a step is running. If that step's event is dropped, discard
            // the step.
            if self.state.lane.front().is_some_and(|head| events.contains(&head.id)) && !self.is_folding() {
                self.volatile.running = None;
            }
            self.record(Record::EventsDropped { events });
            self.drop_needless_fixes();
        }
    }

    pub(super) fn drop_questions(&mut self, reason: &str, which: impl Fn(&Asked) -> bool) {
        let questions = self.state.questions.not_about_work().filter(|(_, asked)| which(asked));
        for id in Vec::from_iter(questions.map(|(id, _)| id)) {
            self.drop_question(id, reason);
        }
    }

    pub(super) fn drop_question(&mut self, id: u64, reason: &str) {
        self.record(Record::QuestionDropped { id: id.to_string(), reason: reason.to_owned() });
    }

    /// A join that is queued already is dropped too, or a cancel could lose a race with it.
    pub(super) fn cancel_label(&mut self, program: &str, label: &str) {
        self.drop_batches("its program cancelled it", self.state.work.batches_labelled(program, label));
        if self.state.join_labels.get(label) > 0 {
            self.drop_events(true, |queued| {
                queued.program.as_deref() == Some(program) && queued.label() == Some(label)
            });
        }
    }

    pub(super) fn abort(&mut self, program: &str, reason: String) {
        if program == REDUCER {
            return self.abort_turn(program, reason);
        }
        let ends_turn = self.state.turn.as_ref().is_some_and(|turn| turn.lead == program);
        self.record_abort(program, reason, ends_turn);
        let theirs = |terms: &BatchTerms| terms.program == program && !terms.background;
        let partial = self.streamed_text(|item| theirs(self.state.work.terms_of(item)), ends_turn);
        self.drop_batches("its program aborted", self.state.work.batches_where(false, theirs));
        self.drop_events(false, |queued| queued.program.as_deref() == Some(program));
        self.drop_questions(
            "its program aborted",
            |asked| matches!(&asked.holder, Holder::Program { name, .. } if name == program),
        );
        if ends_turn {
            self.close_calls("cancelled: the turn aborted");
        }
        self.append_partial_answer(partial);
    }

    /// Aborts the turn for all programs. The reducer and the host do this.
    pub(super) fn abort_turn(&mut self, by: &str, reason: String) {
        self.record_abort(by, reason, true);
        self.clear_turn("the turn aborted", false);
    }

    fn record_abort(&mut self, program: &str, reason: String, ends_turn: bool) {
        if self.state.turn.is_some() {
            let reason = clip(reason);
            let undispatched =
                self.volatile.undispatched.iter().copied().filter(|work| self.state.holds_work(*work));
            let (program, undispatched) = (program.to_owned(), undispatched.collect());
            self.record(Record::ProgramAborted { program, reason, ends_turn, fault: false, undispatched });
        }
    }

    /// Leaves the turn with no work, event or obligation, and its transcript closed.
    pub(super) fn clear_turn(&mut self, reason: &str, background_too: bool) {
        self.volatile.running = None;
        let is_cancelled =
            |terms: &BatchTerms| terms.program != STRATEGY && (background_too || !terms.background);
        let partial = self.streamed_text(|item| is_cancelled(self.state.work.terms_of(item)), true);
        self.drop_batches(reason, self.state.work.batches_where(background_too, is_cancelled));
        self.drop_questions(reason, |asked| match asked.holder {
            Holder::Lane => asked.condition == Some(Condition::NeedFuelPause),
            Holder::Reducer { blocks, .. } => blocks,
            _ => true,
        });
        self.drop_events(background_too, |_| true);
        self.close_calls(&format!("cancelled: {reason}"));
        self.append_partial_answer(partial);
    }

    /// Gives a failed result to each open tool call that no work will answer.
    pub(super) fn close_calls(&mut self, text: &str) {
        let unanswered = self.state.transcript.unanswered.iter();
        let orphans: Vec<String> =
            unanswered.filter(|id| self.state.work.answering(id).is_none()).cloned().collect();
        for call_id in orphans {
            self.close_call(call_id, text);
        }
    }

    /// Brings the boundary forward: cancels the model call and every tool that has not started.
    pub(super) fn interrupt(&mut self) {
        self.cancel_for_interrupt(self.state.work.unstarted_tools().collect());
    }

    /// While an interrupt waits for its boundary, the round under way starts no further tool.
    pub(super) fn continue_interrupt(&mut self) {
        if self.state.inbox.has_interrupt() {
            let tools =
                self.state.transcript.unanswered.iter().filter_map(|call| self.state.work.answering(call));
            let unstarted = tools.filter(|item| item.is_unstarted());
            self.cancel_for_interrupt(unstarted.map(|item| item.minted.work).collect());
        }
    }

    fn cancel_for_interrupt(&mut self, mut work: Vec<u64>) {
        if !self.takes_steers() || self.is_folding() {
            return;
        }
        let table = &self.state.work;
        let foreground = |item: &Item| !table.terms_of(item).background;
        let partial = self.streamed_text(foreground, false);
        work.extend(table.running_call().map(|call| call.minted.work));
        work.retain(|work| table.item(*work).is_some_and(foreground));
        for work in work {
            self.end_attempt(work, "interrupted");
            self.seal(work, Seal::Cancelled("interrupted".into()), None);
        }
        self.append_partial_answer(partial);
    }
}
