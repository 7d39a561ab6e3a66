//! Stops and shutdown.

use serde_json::json;

use super::controls::Rejection;
use super::fold::{INTERRUPTED, SHUTTING_DOWN};
use super::{Handled, Request, Scope, Session};
use crate::condition::Condition;
use crate::json::Json;
use crate::limits::clip;
use crate::program::Ending;
use crate::record::Holder;
use crate::report::{ControlOutcome, ControlStatus, SessionState};

/// A control that may overtake ordinary input at a boundary.
#[derive(Clone, Debug, PartialEq)]
pub enum Priority {
    Shutdown,
    Stop(Request),
}

impl ControlOutcome {
    pub(crate) fn is_accepted_stop(&self) -> bool {
        self.method == "stop" && self.status == ControlStatus::Accepted
    }
}

impl Session {
    pub(super) fn stop(
        &mut self,
        request: &Request,
        turn: Option<u64>,
        reason: Option<String>,
        hold: bool,
    ) -> Result<ControlOutcome, Rejection> {
        let open = self.state.turn.is_some();
        match turn {
            Some(turn) if turn == 0 || turn > self.state.turns => {
                return Err(("unknown-turn", format!("turn {turn} has not started")));
            }
            Some(turn) if turn < self.state.turns || !open => {
                return Err(("turn-over", format!("turn {turn} is over")));
            }
            _ => {}
        }
        let had_work =
            open || self.state.work.len() > 0 || !self.state.later.is_empty() || self.state.fold.is_some();
        let control = self.next_seq();
        let outcome = self.accept(request, if had_work { "stopped" } else { "idle" }, None, reason.clone());
        self.volatile.holds_messages |= hold;
        let standing = self
            .state
            .open_programs_where(|item| item.minted.is_managed())
            .into_iter()
            .filter(|it| it.standing);
        let standing = Vec::from_iter(standing.map(|it| it.name));
        self.halt("the turn was stopped");
        if !standing.is_empty() {
            self.notify(format!(
                "The stop also ended the programs that were standing: `{}`.",
                standing.join("`, `")
            ));
        }
        let reason = reason.map_or_else(|| format!("stopped by {}", request.actor), clip);
        self.end_turn(Ending::Stopped, Some(reason), Some((control, request.actor.clone())));
        Ok(outcome)
    }

    /// Ends all that the session has started, and admits nothing until it is gone.
    pub(super) fn halt(&mut self, reason: &str) {
        self.give_up_fold(INTERRUPTED);
        self.clear_turn(reason, true);
        if self.state.reached_out {
            self.end(Scope::Session);
        }
        if !self.volatile.draining.is_empty()
            && self.state.questions.holding(Condition::NeedInterruptSettle).is_none()
        {
            self.raise(Condition::NeedInterruptSettle, Json::from(json!({ "reason": reason })), Holder::Lane);
        }
    }

    /// From now on nothing runs or starts. With `urgent`, a fold that is only queued is rejected too.
    pub fn handle_shutdown(&mut self, urgent: bool) {
        (self.volatile.closing, self.volatile.running) = (true, None);
        if urgent || self.is_folding() {
            self.give_up_fold(SHUTTING_DOWN);
        }
    }

    /// Records that a host's shutdown left the session in mid-turn, if it did.
    pub fn handle_cut_short(&mut self, actor: &str, reason: &str) {
        // Messages that a signal's stop holds back have not begun, so they are not cut short.
        let is_held = self.volatile.holds_messages && self.state.turn.is_none();
        let was_going =
            !self.volatile.rested && !is_held && self.state.session_state() == SessionState::Running;
        if self.state.seq > 0 && (self.is_busy() || was_going) {
            self.write_outcome(ControlOutcome {
                method: "shutdown".into(),
                outcome: "cut-short".into(),
                status: ControlStatus::Accepted,
                actor: actor.to_owned(),
                target: self.state.id.clone(),
                reason: Some(reason.to_owned()),
                turn: None,
                id: None,
            });
        }
    }

    /// Applies a shutdown before any stop, and gives each stop's outcome.
    pub(super) fn apply_priority(&mut self, controls: &[Priority]) -> Vec<Handled> {
        if controls.contains(&Priority::Shutdown) {
            self.handle_shutdown(true);
        }
        let stops = controls.iter().filter_map(|control| match control {
            Priority::Stop(request) => Some(request),
            Priority::Shutdown => None,
        });
        stops.map(|request| self.handle_control(request)).collect()
    }
}
