//! Makes sure that a model call on the transcript fits its window.

use super::{Next, Session};
use crate::attempt::kind::CONTEXT_OVERFLOW;
use crate::cell;
use crate::context::{Fit, Floors, StoredCell, fit, window_trim};
use crate::limits::OVERFLOWS;
use crate::names::HOST;
use crate::program::{CompactReason, Seal};
use crate::record::{Deferral, FoldRequest, Record};
use crate::setup::executor::MODEL;
use crate::shapes::ModelInput;
use crate::state::{FoldJob, Item, Phase};

/// A fold may always keep this many tokens, since so few cannot be what overfills a window.
const SMALLEST_ROOM: u64 = 256;

impl Session {
    /// Just before a model call on the transcript: folds if one is due, and only then starts it.
    pub(super) fn model_boundary(&mut self) -> Option<Next> {
        let can_start = |call: &&Item| call.phase == Phase::Ready && self.has_room(call);
        let call = self.state.work.transcript_calls().find(can_start)?;
        let (work, window) = (call.minted.work, self.window_of(call));
        let model = model_of(call);
        if window.is_some() && model != self.state.transcript.model {
            self.record(Record::ModelChosen { model });
            return Some(Next::Rest);
        }
        let transcript = &self.state.transcript;
        let least = transcript.estimate.saturating_add(input_tokens(call));
        let tokens = transcript.tokens().max(least);
        let is_due = |window: u64| match call.folded {
            false => tokens as f64 > window as f64 * self.setup.compact.trigger,
            // This call has had its fold, but cells that were appended since have filled the window again.
            true => least > window && self.volatile.appended_since_fold && self.state.fold.is_none(),
        };
        if window.is_some_and(is_due) {
            self.queue_fold(CompactReason::Overflow, None, Some(FoldRequest::Work(work)));
        }
        if self.state.fold.is_some() {
            return Some(Next::Boundary);
        }
        match window.filter(|window| least > *window) {
            Some(window) => {
                self.overflow(work, &format!("about {least} tokens do not fit the window of {window}"))
            }
            None if !self.passes_gate(work) || self.awaits_permit(work) => {}
            None if self.has_place(MODEL) => self.start(work),
            None => self.volatile.wants_model_place = true,
        }
        Some(Next::Rest)
    }

    /// The provider refused the transcript as too long. Each refusal gets a fold and another try.
    pub(super) fn provider_overflow(&mut self, work: u64, message: String) {
        let earlier = |item: &Item| u32::from(item.overflowed) + item.overflows_again;
        if self.state.work.item(work).is_some_and(|item| earlier(item) >= OVERFLOWS) {
            return self.overflow(work, &message);
        }
        self.defer(work, Deferral::Overflow, message, None);
        self.queue_fold(CompactReason::Overflow, None, Some(FoldRequest::Work(work)));
    }

    pub(super) fn overflow(&mut self, work: u64, detail: &str) {
        let background =
            self.state.work.item(work).is_some_and(|item| self.state.work.terms_of(item).background);
        self.seal(work, Seal::failed(CONTEXT_OVERFLOW, detail), None);
        if !background {
            self.abort_turn(HOST, CONTEXT_OVERFLOW.to_owned());
        }
    }

    fn window_of(&self, call: &Item) -> Option<u64> {
        self.setup.window(model_of(call).as_deref())
    }

    /// The window of the model that reads the transcript.
    pub(super) fn window(&self) -> Option<u64> {
        self.setup.window_or_default(self.state.model())
    }

    /// The model calls that wait for the fold.
    pub(super) fn calls_of(&self, job: &FoldJob) -> impl Iterator<Item = &Item> {
        job.requests.iter().filter_map(|request| match request {
            FoldRequest::Work(work) => self.state.work.item(*work),
            _ => None,
        })
    }

    /// The window of the model that the fold is for. Whatever the config says, it is no larger than
    /// a context that the provider has refused.
    pub(super) fn window_for(&self, job: &FoldJob) -> Option<u64> {
        let windows = self.calls_of(job).flat_map(|call| {
            [self.window_of(call), call.overflowed.then_some(self.state.transcript.estimate)]
        });
        windows.flatten().min().or(self.window())
    }

    /// The most tokens that the fold may keep. `None` if no call waits for the fold, or if keeping less would
    /// not help.
    pub(super) fn room_for(&self, job: &FoldJob) -> Option<u64> {
        let transcript = &self.state.transcript;
        let beside_input = |call: &Item| {
            let window = self.window_of(call)?;
            let free = window.checked_sub(input_tokens(call) + window / 8)?;
            // The overhead may be another model's, or belong to cells that are about to go.
            let counted = window.saturating_sub(transcript.overhead.saturating_add(window / 8));
            Some(free.min(counted.max(free / 4)) * 7 / 8)
        };
        let rooms = self
            .calls_of(job)
            .flat_map(|call| [beside_input(call), call.overflowed.then_some(transcript.estimate / 2)]);
        rooms.flatten().min().map(|room| room.max(SMALLEST_ROOM))
    }

    /// Lowers the floors and cuts cells, as far as it takes to keep no more than `room`. Gives the
    /// floors, and `stored` as a model is shown it.
    pub(super) fn make_room(
        &mut self,
        floors: Floors,
        room: Option<u64>,
        stored: Vec<StoredCell>,
    ) -> (Floors, Vec<StoredCell>) {
        let Some(room) = room else { return (floors, self.state.transcript.trimmed(stored)) };
        let live = self.state.transcript.trimmed(stored.clone());
        let Fit { floors, mut trims } = fit(self.state.cutoff(), &live, floors, room);
        // Also cut any cell that was stored before there was a cap, or under a wider window, so that the
        // strategy can take it.
        if let Some(&widest) = self.setup.windows.values().max() {
            trims.extend(live.iter().filter_map(|each| window_trim(each.index, &each.cell, widest)));
        }
        (floors, self.trim(trims, &stored))
    }
}

fn model_of(call: &Item) -> Option<String> {
    call.minted.input.read::<ModelInput>().ok()?.model.filter(|name| !name.is_empty())
}

/// Estimates the system prompt and tools from the call's input, for use until a provider has counted them.
fn input_tokens(call: &Item) -> u64 {
    cell::text_tokens(call.minted.input.as_str().len())
}
