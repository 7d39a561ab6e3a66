//! Tools' results that a reducer screens. Each is an event for the reducer alone, and its call stays open meanwhile.

use super::Session;
use crate::cell::{Cell, Content, ToolResult};
use crate::record::Record;
use crate::setup::REDUCER;

pub(super) const UNANSWERED: &str = "no program answered this call";
/// A model that was told "cancelled" would make the call again.
const WITHHELD: &str =
    "withheld: this call ended and may have taken effect, but its result did not pass the checks";

impl Session {
    /// If the event at the head of the lane is a result that cannot go to the reducer, this ends it and says so.
    pub(super) fn skips_screening(&mut self) -> bool {
        let Some(head) = self.state.lane.front() else { return false };
        let (event, Some(proposed)) = (head.id, &head.result) else { return false };
        if !self.is_left_open(&proposed.result.call_id) {
            self.record(Record::EventsDropped { events: vec![event] });
        } else if self.setup.reducer.is_none() {
            let cell = Cell::ToolResult(proposed.result.clone());
            self.record(Record::EventDisposed { event, again: Vec::new() });
            self.append(cell);
        } else {
            return false;
        }
        true
    }

    /// Fails a call whose result the reducer has dropped, so that the join behind it finds the round complete.
    pub(super) fn close_if_dropped(&mut self, call_id: String) {
        let may_come = self.state.work.open_of(REDUCER) > 0
            || self.state.questions.hold_turn()
            || self.state.lane.iter().any(|it| it.result.is_none() && it.program.as_deref() == Some(REDUCER))
            || self.state.waits_for_fold();
        if self.is_left_open(&call_id) && !may_come {
            self.close_call(call_id, UNANSWERED);
        }
    }

    /// Gives the call a failed result, which has `text` unless the call has ended.
    pub(super) fn close_call(&mut self, call_id: String, text: &str) {
        let text = if self.state.transcript.unchecked.contains(&call_id) { WITHHELD } else { text };
        self.append(Cell::ToolResult(ToolResult { call_id, content: Content::text(text), failed: true }));
    }

    /// Whether the call has no result, and no work that will give it one.
    fn is_left_open(&self, call: &String) -> bool {
        self.state.transcript.unanswered.contains(call) && self.state.work.answering(call).is_none()
    }
}
