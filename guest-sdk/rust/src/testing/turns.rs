//! Which event runs next, and what its outcome does to the turn.

use super::state::{Queued, STRATEGY, is_on_transcript};
use super::{Seat, Session};
use crate::context::{Env, REDUCER};
use crate::program::Call;
use crate::{Condition, Context, Control, Event, Fold, Json, Message, Outcome, Settlement, json};

impl Session {
    /// Runs events until none can run.
    pub(super) fn run_events(&mut self) -> &mut Self {
        loop {
            self.state.match_inbox();
            if let Some(queued) = self.state.lane.pop_front_if(|_| !self.needs_fix) {
                self.run_event(queued);
            } else if !(if self.in_turn { self.advance_turn() } else { self.open_turn() }) {
                return self;
            }
        }
    }

    /// Delivers a message that waits, or ends the turn. Returns false if it can do neither.
    fn advance_turn(&mut self) -> bool {
        let is_blocked = self.needs_fix || !self.raised.is_empty();
        // While it waits for anything but a model, the program may yet answer a call by itself.
        if !is_blocked && self.state.foreground_work().all(is_on_transcript) {
            self.state.close_calls("no program answered this call");
        }
        let is_over = !is_blocked && self.state.foreground_work().next().is_none();
        let is_boundary = std::mem::take(&mut self.at_boundary) || is_over;
        let takes_messages = is_boundary && !self.needs_fix && self.state.store.unanswered().is_empty();
        if takes_messages && self.take_message(false) {
            return true;
        }
        self.in_turn = !is_over;
        is_over
    }

    /// Opens a turn on the oldest message, or else on the oldest background join. Returns false if there is neither.
    fn open_turn(&mut self) -> bool {
        if !self.take_message(true) {
            let Some(join) = self.state.background_joins.pop_front() else { return false };
            self.state.lane.push_back(join);
        }
        (self.in_turn, self.state.reply) = (true, None);
        self.views.turn += 1;
        true
    }

    fn take_message(&mut self, opens_turn: bool) -> bool {
        let Some(message) = self.state.inbox.pop_front() else { return false };
        self.state.lane.push_back(Event::Message(Message { opens_turn, ..message }).into());
        self.at_boundary = true;
        true
    }

    fn run_event(&mut self, queued: Queued) {
        let Queued { event, proposals } = queued.clone();
        self.run(match (&self.seat, event) {
            (Seat::Compact(fold), Event::Joined(joined)) => {
                Call::Compact(Fold { joined: Some(joined), ..fold.clone() })
            }
            (Seat::Reducer, event) => Call::Reducer(event, proposals),
            (_, event) => Call::Mapper(event),
        });
        let has_faulted = matches!(self.outcome, Outcome::Fault(_)) && !matches!(self.seat, Seat::Compact(_));
        match &queued.event {
            Event::Message(message) => self.in_turn &= !(has_faulted && message.opens_turn),
            _ if has_faulted => {
                self.state.lane.push_front(queued);
                self.needs_fix = true;
            }
            Event::Joined(_) | Event::Settled(_) => self.at_boundary = true,
            Event::Signal(_) => {}
        }
    }

    pub(crate) fn run(&mut self, call: Call) {
        let name = match self.seat {
            Seat::Mapper => "test",
            Seat::Reducer => REDUCER,
            Seat::Compact(_) => STRATEGY,
        };
        self.state.store.seed = self.seed;
        self.views.open_work = self.state.open().count() as u32;
        self.views.cells = self.state.store.cells.len() as u64;
        let env = Env {
            session: self.id.clone(),
            now_ms: self.now_ms,
            seed: self.seed,
            settings: self.settings.clone(),
            views: self.views.clone(),
            extra: Json::new(json!({ "program": name, "cost": self.cost })),
        };
        self.outcome = self.program.run(Context::new(env, self.state.store.clone()), call);
        let mut next = self.state.clone();
        match next.apply(name, self.effects()) {
            Ok(()) => self.state = next,
            Err(why) => self.outcome = Outcome::Fault(format!("bad effect: {why}")),
        }
        match self.outcome.clone() {
            Outcome::Done(_) | Outcome::Fault(_) => {}
            Outcome::Abort(_) => self.abort_turn(),
            Outcome::Control(control) if control.condition == Condition::NeedInterruptSettle => {
                self.state.cancel("interrupted", |_| true);
                self.state.drop_joins(|_| true);
                if control.after.is_some() {
                    self.state.lane.push_back(settled(control, "drained", Json::default()));
                }
            }
            Outcome::Control(control) => self.raised.push_back(control),
        }
    }

    /// Background work and the messages that wait are left alone.
    pub(super) fn abort_turn(&mut self) {
        self.state.cancel("its program aborted", |batch| !batch.background);
        self.state.close_calls("cancelled: the turn aborted");
        self.state.lane.clear();
        self.raised.clear();
        (self.in_turn, self.state.reply) = (false, None);
    }
}

pub(super) fn settled(Control { condition, meta, after }: Control, restart: &str, payload: Json) -> Queued {
    Event::Settled(Settlement { condition, meta, after, restart: restart.to_owned(), payload }).into()
}
