//! The turn loop: what a session does next, given its state.

use super::results::UNANSWERED;
use super::{Session, Step};
use crate::names::HOST;
use crate::program::Ending;
use crate::record::{Record, Terminal};
use crate::state::Phase;

/// How often in a row work may end and start with no run, in one commit.
const MOST_ROUNDS: u32 = 1000;

#[derive(Debug)]
pub enum Next {
    /// Run this, and reply with `handle_step`. Other inputs may come in between.
    Run(Box<Step>),
    /// A fold is due. Give `handle_boundary` the waiting priority controls and the live cells.
    Boundary,
    /// Give `handle_loaded` each of these records, which are committed, and advance again.
    Load(Vec<u64>),
    /// Commit before advancing again.
    Commit,
    /// Nothing more, until another input or the alarm.
    Rest,
}

impl Session {
    pub fn advance(&mut self) -> Next {
        (self.volatile.rested, self.volatile.wants_model_place) = (false, false);
        self.expire_permits();
        loop {
            self.end_barrier();
            if self.volatile.closing || self.volatile.unrecovered {
                return Next::Rest;
            }
            if !self.advance_work() {
                return Next::Commit;
            }
            if let Some(load) = self.next_load() {
                return load;
            }
            if self.volatile.running.is_some() {
                return Next::Rest;
            }
            let before = self.state.seq;
            let next = self.decide();
            if matches!(next, Next::Rest) && self.state.seq == before {
                self.return_permits();
            }
            match next {
                Next::Rest if self.state.seq != before => {}
                Next::Rest => {
                    self.volatile.loaded.clear();
                    self.volatile.rested = !self.volatile.deciding && !self.is_holding_back();
                    return Next::Rest;
                }
                next => return next,
            }
        }
    }

    /// Does everything that needs no program to run. Alarms go first, so that a message which arrives after a
    /// time-out loses to it, even if no host was running when the time-out was due.
    ///
    /// Returns false if it must commit before it goes on, as when work times out and starts again with no wait.
    fn advance_work(&mut self) -> bool {
        // The exception: a message that only waited for its body to load goes before alarms that came due
        // since.
        if std::mem::take(&mut self.volatile.awaits_body) && !self.state.questions.hold_lane() {
            self.match_inbox();
            if !self.volatile.unloaded.is_empty() {
                return true;
            }
        }
        for _ in 0..MOST_ROUNDS {
            let before = self.state.seq;
            self.fire_alarms();
            self.expire_leases();
            self.cancel_vain_waits();
            if !self.state.questions.hold_lane() {
                self.continue_interrupt();
                self.match_inbox();
                if !self.has_retried_event() {
                    self.dispatch();
                }
            }
            if self.state.seq == before || !self.volatile.unloaded.is_empty() {
                return true;
            }
        }
        false
    }

    /// Whether an event that a retry brought back is still to run. No work starts until then, since the event
    /// may abort again, and cancelled work that had started can be restored only if it is safe to repeat.
    fn has_retried_event(&self) -> bool {
        let last = self.state.turn.as_ref().and_then(|turn| turn.last_retried);
        let can_run = !self.state.questions.hold_events() && !self.state.waits_for_fold();
        last.zip(self.state.lane.front()).is_some_and(|(last, head)| head.id <= last && can_run)
    }

    /// Takes one decision. If it returns `Rest` after writing a record, the caller must call it again.
    fn decide(&mut self) -> Next {
        self.volatile.wants_model_place = false;
        if self.is_folding() {
            return self.strategy_step();
        }
        if self.state.questions.hold_lane() {
            return Next::Rest;
        }
        if self.state.waits_for_fold() {
            let settled = !self.state.work.answers_any_call() && !self.has_running_call();
            return if settled { Next::Boundary } else { Next::Rest };
        }
        if let Some(next) = self.check_fixes() {
            return next;
        }
        if !self.state.lane.is_empty() {
            return self.event_step();
        }
        if let Some(next) = self.draft_step() {
            return next;
        }
        if self.state.turn.is_some() { self.in_turn() } else { self.between_turns() }
    }

    fn in_turn(&mut self) -> Next {
        let asking = self.state.questions.hold_turn();
        if !asking {
            self.end_forsaken_programs();
        }
        let work = &self.state.work;
        let quiet = !work.has_foreground() && !asking;
        let wants_model =
            work.transcript_calls().any(|call| matches!(call.phase, Phase::Ready | Phase::Backoff));
        // Open tool calls are failed only once no other work is left, since a program may still answer them.
        if !asking && !work.has_tasks() && (quiet || wants_model) {
            self.close_calls(UNANSWERED);
        }
        let after_join = std::mem::take(&mut self.volatile.may_steer);
        if self.is_between_rounds() {
            if (after_join || quiet || wants_model || self.state.inbox.has_interrupt())
                && self.deliver_steer()
            {
                self.volatile.may_steer = true;
                return Next::Rest;
            }
            if let Some(next) = self.model_boundary() {
                return next;
            }
        }
        if quiet {
            self.finish_turn();
        }
        Next::Rest
    }

    fn between_turns(&mut self) -> Next {
        self.end_turn(Ending::Done, None, None);
        if self.is_between_rounds() {
            if let Some(next) = self.model_boundary() {
                return next;
            }
            if self.state.fold.is_some() {
                return Next::Boundary;
            }
        }
        if !self.volatile.holds_messages {
            self.open_turn();
        }
        Next::Rest
    }

    fn is_holding_back(&self) -> bool {
        self.volatile.holds_messages && (self.state.inbox.len() > 0 || !self.state.later.is_empty())
    }

    pub(super) fn has_running_call(&self) -> bool {
        self.state.work.running_call().is_some()
    }

    /// Whether the transcript is between rounds.
    pub(super) fn is_between_rounds(&self) -> bool {
        self.state.transcript.unanswered.is_empty() && !self.has_running_call()
    }

    fn finish_turn(&mut self) {
        match self.state.turn.as_ref().and_then(|turn| turn.aborted.clone()) {
            Some(reason) => self.end_turn(Ending::Aborted, Some(reason), None),
            None => self.end_turn(Ending::Done, None, None),
        }
    }

    /// Writes the turn's one terminal. `stop` is the control's `seq` and actor.
    pub(super) fn end_turn(&mut self, status: Ending, reason: Option<String>, stop: Option<(u64, String)>) {
        // Only a terminal answers a message. So if background work took one and no join will follow, open a
        // turn just to end it.
        if self.state.turn.is_none() && !self.state.inbox.answering.is_empty() {
            self.record(Record::TurnStarted { turn: self.state.turns + 1, lead: HOST.into(), event: None });
        }
        let Some(turn) = &self.state.turn else { return };
        let had_answered = self.state.result.is_some();
        let (control, actor) = stop.unzip();
        let reply = turn.reply.clone().filter(|_| status == Ending::Done);
        let aborts = turn.aborts.clone();
        let terminal = Terminal { turn: self.state.turns, status, reason, reply, aborts, control, actor };
        self.record(Record::TurnEnded(terminal));
        self.volatile.unrecorded = None;
        // A child ends what it left running as it answers its parent, since the parent's stops cannot reach
        // it after that.
        if !had_answered && self.state.result.is_some() && status != Ending::Stopped {
            self.halt("its session has answered its parent");
        }
    }
}
