//! A step: all the runs that one event needs.

use std::sync::Arc;

use serde_json::json;

use super::{Next, Session};
use crate::condition::Condition;
use crate::json::Json;
use crate::program::{Call, Env, Event, Outcome, Proposal, Views};
use crate::record::Holder;
use crate::setup::{Program, REDUCER};
use crate::state::{Queued, State};

/// Runs are pure, so a driver may give a step up and run it again.
#[derive(Debug)]
pub struct Step {
    pub(super) ticket: u64,
    pub(super) event: u64,
    pub(super) seats: Vec<Seat>,
    /// Its call has no proposals yet.
    pub(super) reducer: Option<Seat>,
}

#[derive(Clone, Debug)]
pub struct Seat {
    pub program: Arc<Program>,
    pub env: Env,
    pub fuel: u64,
    pub reads_transcript: bool,
}

/// How one run ended. With no outcome, it spent its fuel.
#[derive(Clone, Debug)]
pub struct Ran {
    pub outcome: Option<Outcome>,
    pub fuel: u64,
    pub log: String,
}

impl Step {
    /// Calls `run` for each mapper and then the reducer, stopping at one that spends its fuel.
    pub fn run<E>(&self, mut run: impl FnMut(&Seat) -> Result<Ran, E>) -> Result<Vec<Ran>, E> {
        let mut runs = Vec::with_capacity(self.seats.len());
        for seat in &self.seats {
            runs.push(run(seat)?);
            if runs.last().is_some_and(|ran| ran.outcome.is_none()) {
                return Ok(runs);
            }
        }
        if let Some(mut seat) = self.reducer.clone() {
            if let Call::Reducer { proposals, .. } = &mut seat.env.call {
                *proposals = self.proposals(&runs);
            }
            runs.push(run(&seat)?);
        }
        Ok(runs)
    }

    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        self.seats.iter().chain(&self.reducer).map(|seat| &*seat.program)
    }

    pub(super) fn proposals(&self, runs: &[Ran]) -> Vec<Proposal> {
        let proposed = self.seats.iter().zip(runs);
        proposed
            .filter_map(|(seat, ran)| {
                Some(Proposal { program: seat.program.name.clone(), outcome: ran.outcome.clone()? })
            })
            .collect()
    }
}

impl Session {
    /// Whether a step's result is still wanted. If not, its run can be ended.
    pub fn is_running(&self) -> bool {
        self.live.running.is_some()
    }

    /// Takes back a step that has not run. The next advance makes it anew, under the setup then in force.
    pub fn put_back(&mut self, step: &Step) {
        self.live.running.take_if(|ticket| *ticket == step.ticket);
    }

    pub(super) fn event_step(&mut self) -> Next {
        if self.awaits_reducer() {
            return Next::Rest;
        }
        let setup = Arc::clone(&self.setup);
        let Some(head) = self.state.lane.front() else { return Next::Rest };
        if head.depth > setup.lane_depth {
            let reason = format!("a chain of events passed the `lane_depth` of {}", setup.lane_depth);
            self.pause(&reason);
            return Next::Rest;
        }
        if let Some(gone) = head.program.clone().filter(|name| setup.program(name).is_none()) {
            self.record(crate::record::Record::EventDisposed { event: head.id, again: Vec::new() });
            self.abort(&gone, format!("the config no longer has the program `{gone}`"));
            return Next::Rest;
        }
        let seat = |program: &Arc<Program>, call| self.seat(program, call, head.id, head.at, head.fuel);
        let mappers = setup.mappers.iter().filter(|mapper| self.is_for(head, mapper));
        let seats = mappers.map(|mapper| seat(mapper, Call::Mapper(head.event.clone()))).collect();
        let reducer = setup.reducer.as_ref();
        let reducer = reducer
            .map(|reducer| seat(reducer, Call::Reducer { event: head.event.clone(), proposals: Vec::new() }));
        self.issue(head.id, seats, reducer)
    }

    fn is_for(&self, queued: &Queued, mapper: &Program) -> bool {
        let given_up =
            self.state.turn.as_ref().is_some_and(|turn| turn.aborted.is_some() && turn.lead == mapper.name);
        !given_up
            && match (&queued.program, &queued.event) {
                (Some(name), _) => *name == mapper.name && name != REDUCER,
                (None, Event::Message(message)) => mapper.takes(&message.topic),
                (None, Event::Signal(signal)) => mapper.hears(&signal.source, &signal.name),
                (None, _) => false,
            }
    }

    pub(super) fn issue(&mut self, event: u64, seats: Vec<Seat>, reducer: Option<Seat>) -> Next {
        self.live.tickets += 1;
        self.live.running = Some(self.live.tickets);
        Next::Run(Box::new(Step { ticket: self.live.tickets, event, seats, reducer }))
    }

    pub(super) fn seat(
        &self,
        program: &Arc<Program>,
        call: Call,
        event: u64,
        at: u64,
        fuel: Option<u64>,
    ) -> Seat {
        let state = &self.state;
        let views = Views {
            turn: state.turns,
            last_terminal: state.last_terminal,
            open_work: state.work.open_of(&program.name),
            cells: state.transcript.cells,
            context_tokens: state.transcript.tokens(),
            context_window: self.setup.window(None),
            input_tokens: state.usage.input_tokens,
            output_tokens: state.usage.output_tokens,
        };
        let reads_transcript = matches!(call, Call::Compact(_)) || self.may(program, "transcript");
        let env = state.env(&program.name, program.settings.clone(), views, call, (event, at));
        Seat { program: Arc::clone(program), env, fuel: fuel.unwrap_or(program.fuel), reads_transcript }
    }

    /// Stops the lane, with the event still at its head.
    pub(super) fn pause(&mut self, reason: &str) {
        self.raise(Condition::NeedFuelPause, Json::from(json!({ "reason": reason })), Holder::Lane);
    }
}

impl State {
    /// What a run on the event with this id and time is told.
    pub(crate) fn env(
        &self,
        program: &str,
        settings: Json,
        views: Views,
        call: Call,
        (event, now_ms): (u64, u64),
    ) -> Env {
        let (seed, extra) = (seed(self.origin.salt, event, program), json!({ "program": program }).into());
        Env { session: self.id.clone(), now_ms, seed, random_key: None, settings, views, call, extra }
    }

    /// Tells what was made at the time `at` from what a deleted session of the same id made under
    /// the same number. That session may have had the same salt, if this one is from an older export of it.
    pub(crate) fn mark(&self, at: u64) -> u64 {
        seed(self.origin.salt, at, "") >> 16
    }

    /// Names open work in any store that it is moved to, together with the session's id.
    pub fn work_name(&self, work: u64) -> String {
        format!("{work}.{:x}", self.mark(self.work.item(work).map_or(0, |item| item.minted_at)))
    }
}

/// Seeds are not stored, so this is part of the journal's format.
fn seed(salt: u64, event: u64, program: &str) -> u64 {
    let stir = |state: u64, word: u64| {
        let mixed = (state ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed ^ (mixed >> 31)
    };
    program.bytes().map(u64::from).chain([event, 0]).fold(salt, stir)
}
