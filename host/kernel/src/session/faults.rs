//! Handles a program's fault, which is a bug. A fault applies nothing and cancels nothing. A message fails
//! alone, and any other event is held under `need-fix` until the program changes.

use super::owners::AT_A_BOUND;
use super::{Next, Session};
use crate::condition::Condition;
use crate::json::Json;
use crate::limits::clip;
use crate::program::{Event, Message};
use crate::record::{Holder, ProgramNews, Record};
use crate::setup::{REDUCER, Setup};
use crate::shapes::FaultMeta;

impl FaultMeta {
    pub(super) fn new(program: &str, reason: String, event: &Event) -> Self {
        let (event, label) = match event {
            Event::Message(message) => ("message", Some(&message.topic)),
            Event::Joined(joined) => ("joined", Some(&joined.after.label)),
            Event::Settled(settled) => ("settled", settled.control.after.as_ref().map(|after| &after.label)),
            Event::Signal(signal) => ("signal", Some(&signal.name)),
        };
        let (program, event) = (program.to_owned(), event.to_owned());
        Self { program, reason: clip(reason), event, label: label.cloned() }
    }
}

impl Session {
    /// Whether a fault holds the event for a fix. A message fails instead, unless it is a child's first
    /// message: nobody could send that again once the parent's work had failed.
    pub(super) fn is_kept_on_fault(&self, event: &Event) -> bool {
        match event {
            Event::Message(message) => self.state.parents_message().is_some_and(|id| id == message.id),
            _ => true,
        }
    }

    /// Takes the event at the head of the lane out of it, to wait for `program`.
    pub(super) fn hold_head(&mut self, program: &str) {
        if let Some(head) = self.state.lane.front() {
            self.record(Record::EventHeld { event: head.id, program: program.to_owned(), copy: false });
        }
    }

    /// Holds the event at the head of the lane, with none of its effects applied. `ran` is the setup under
    /// which `program` faulted.
    pub(super) fn fault_on_head(&mut self, program: &str, reason: String, ran: &Setup) {
        let Some(head) = self.state.lane.front() else { return };
        let meta = FaultMeta::new(program, reason, &head.event);
        let stops_lane = program == REDUCER && ran.reducer.is_some();
        if !stops_lane {
            self.hold_head(program);
        }
        self.need_fix(meta, stops_lane, ran);
    }

    pub(super) fn need_fix(&mut self, meta: FaultMeta, stops_lane: bool, ran: &Setup) {
        // An Abort in the same verdict may have dropped the event.
        if stops_lane || self.state.held.has(&meta.program) {
            let (program, mut code) = (meta.program.clone(), ran.fingerprint(&meta.program));
            code.extend((!self.volatile.reached.is_empty()).then_some(AT_A_BOUND));
            self.raise(Condition::NeedFix, Json::of(&meta), Holder::Fault { program, code, stops_lane });
            if self.is_own_program(&meta.program) {
                self.tell_parent_of_fault(meta.reason);
            }
        }
    }

    /// Returns `Some` if every event waits for a fix, or if it has just put a fixed program's events back in
    /// the lane.
    pub(super) fn check_fixes(&mut self) -> Option<Next> {
        if self.state.questions.hold_events() {
            // The fix may be a reducer that is yet to be confirmed.
            self.awaits_reducer();
        } else {
            let program = self.state.fixed_program()?.clone();
            let is_own = self.is_own_program(&program);
            self.record(Record::EventsReleased { program });
            if is_own {
                self.tell_parent(ProgramNews::Released, 0);
            }
        }
        Some(Next::Rest)
    }

    /// The restart `abort-turn`: the fault counts as the program's Abort after all.
    pub(super) fn give_up_fix(&mut self, program: &str, meta: &Json) {
        let reason = meta.read::<FaultMeta>().map(|meta| meta.reason).unwrap_or_default();
        // Under a reducer, an event that is for several mappers has one verdict.
        let is_shared = self.state.held.of(program).any(|queued| queued.program.is_none());
        self.abort(if is_shared { REDUCER } else { program }, reason);
    }

    /// Drops each `need-fix` whose held events have all been cancelled.
    pub(super) fn drop_needless_fixes(&mut self) {
        let faults = self.state.questions.faults().filter(|(_, program)| !self.state.held.has(program));
        let is_needless = |(id, _): &(u64, &String)| {
            let holder = self.state.questions.get(*id).map(|it| &it.holder);
            !matches!(holder, Some(Holder::Fault { stops_lane: true, .. }))
        };
        for id in faults.filter(is_needless).map(|(id, _)| id).collect::<Vec<_>>() {
            self.drop_question(id, "its event was cancelled");
        }
    }

    pub(super) fn fault_on_message(&mut self, program: &str, reason: String, message: &Message) {
        let Some(turn) = &self.state.turn else { return };
        let is_steer = !message.opens_turn && self.state.inbox.answering.contains(&message.id);
        let ends_turn = !is_steer && (program == REDUCER || turn.lead == program);
        let answers =
            program == REDUCER || self.setup.lead_for(&message.topic).is_some_and(|it| it.name == program);
        let (program, reason, undispatched) = (program.to_owned(), clip(reason), Vec::new());
        let aborted =
            Record::ProgramAborted { program, reason: reason.clone(), ends_turn, fault: true, undispatched };
        self.record(aborted);
        if is_steer && answers {
            self.record(Record::MessageFailed {
                id: message.id.clone(),
                sender: message.sender.clone(),
                reason,
            });
        }
    }
}
