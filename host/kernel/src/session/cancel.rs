//! Cancelling work, and what an Abort or an interrupt takes with it.

use super::{Action, Scope, Session};
use crate::cell::{Cell, Content, ToolResult, Utterance};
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
        self.live.speech.remove(&work);
        if let Some(id) = question {
            self.record(Record::QuestionDropped { id: id.to_string(), reason: reason.to_owned() });
        }
    }

    pub(super) fn end(&mut self, scope: Scope) {
        if self.live.draining.insert(scope) {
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
            // An Abort by a person's word may come while a step is out, and the step may be on one of these.
            if self.state.lane.front().is_some_and(|head| events.contains(&head.id)) && !self.is_folding() {
                self.live.running = None;
            }
            self.record(Record::EventsDropped { events });
            self.drop_needless_fixes();
        }
    }

    pub(super) fn drop_questions(&mut self, reason: &str, which: impl Fn(&Asked) -> bool) {
        let ids: Vec<u64> =
            self.state.questions.holds().filter(|(_, asked)| which(asked)).map(|(id, _)| id).collect();
        for id in ids {
            self.record(Record::QuestionDropped { id: id.to_string(), reason: reason.to_owned() });
        }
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
        let speech = self.take_speech(|item| theirs(self.state.work.terms_of(item)), ends_turn);
        self.drop_batches("its program aborted", self.state.work.batches_where(false, theirs));
        self.drop_events(false, |queued| queued.program.as_deref() == Some(program));
        self.drop_questions(
            "its program aborted",
            |asked| matches!(&asked.holder, Holder::Program { name, .. } if name == program),
        );
        if ends_turn {
            self.close_calls("cancelled: the turn aborted");
        }
        self.keep_speech(speech);
    }

    /// An Abort for everyone: the reducer's, or the host's own.
    pub(super) fn abort_turn(&mut self, by: &str, reason: String) {
        self.record_abort(by, reason, true);
        self.clear_turn("the turn aborted", false);
    }

    fn record_abort(&mut self, program: &str, reason: String, ends_turn: bool) {
        if self.state.turn.is_some() {
            let reason = clip(reason);
            let undispatched =
                self.live.undispatched.iter().copied().filter(|work| self.state.holds_work(*work));
            let (program, undispatched) = (program.to_owned(), undispatched.collect());
            self.record(Record::ProgramAborted { program, reason, ends_turn, fault: false, undispatched });
        }
    }

    /// Leaves the turn with no work, event or obligation, and its transcript closed.
    pub(super) fn clear_turn(&mut self, reason: &str, background_too: bool) {
        self.live.running = None;
        let doomed = |terms: &BatchTerms| terms.program != STRATEGY && (background_too || !terms.background);
        let speech = self.take_speech(|item| doomed(self.state.work.terms_of(item)), true);
        self.drop_batches(reason, self.state.work.batches_where(background_too, doomed));
        self.drop_questions(reason, |asked| match asked.holder {
            Holder::Lane => asked.condition == Some(Condition::NeedFuelPause),
            Holder::Reducer { blocks, .. } => blocks,
            _ => true,
        });
        self.drop_events(background_too, |_| true);
        self.close_calls(&format!("cancelled: {reason}"));
        self.keep_speech(speech);
    }

    /// Gives a failed result to each open tool call that no work will answer.
    pub(super) fn close_calls(&mut self, text: &str) {
        let unanswered = self.state.transcript.unanswered.iter();
        let orphans: Vec<String> =
            unanswered.filter(|id| self.state.work.answering(id).is_none()).cloned().collect();
        for call_id in orphans {
            self.append(Cell::ToolResult(ToolResult { call_id, content: Content::text(text), failed: true }));
        }
    }

    /// What the model has said in a call that is about to be cut short, or in one whose join will never run.
    pub(super) fn take_speech(&self, cut: impl Fn(&Item) -> bool, unrecorded_too: bool) -> Option<String> {
        let call = self.state.work.speaking().filter(|call| cut(call));
        let streamed = call.and_then(|call| self.live.speech.get(&call.minted.work));
        streamed.or(self.live.unrecorded.as_ref().filter(|_| unrecorded_too)).cloned()
    }

    pub(super) fn keep_speech(&mut self, speech: Option<String>) {
        if let Some(text) =
            speech.filter(|text| !text.trim().is_empty() && self.state.transcript.unanswered.is_empty())
        {
            self.append(Cell::Assistant(Utterance { text, ..Utterance::default() }));
        }
    }

    /// Brings the boundary forward: cancels the model call and every tool that has not started.
    pub(super) fn interrupt(&mut self) {
        self.cut_short(self.state.work.unstarted_tools().collect());
    }

    /// While an interrupt waits for its boundary, the round under way starts no further tool.
    pub(super) fn press_interrupt(&mut self) {
        if self.state.inbox.has_interrupt() {
            let tools =
                self.state.transcript.unanswered.iter().filter_map(|call| self.state.work.answering(call));
            self.cut_short(tools.filter(|item| item.is_unstarted()).map(|item| item.minted.work).collect());
        }
    }

    fn cut_short(&mut self, mut work: Vec<u64>) {
        if !self.takes_steers() || self.is_folding() {
            return;
        }
        let table = &self.state.work;
        let foreground = |item: &Item| !table.terms_of(item).background;
        let speech = self.take_speech(foreground, false);
        work.extend(table.speaking().map(|call| call.minted.work));
        work.retain(|work| table.item(*work).is_some_and(foreground));
        for work in work {
            self.end_attempt(work, "interrupted");
            self.seal(work, Seal::Cancelled("interrupted".into()), None);
        }
        self.keep_speech(speech);
    }
}
