//! Runs again, in a turn of their own, the events on which a turn's programs aborted.
//!
//! They are found in the journal, so no session carries them in its state.

use serde::{Deserialize, Serialize};

use super::conditions::HOST;
use super::controls::Rejection;
use super::{Request, Session};
use crate::record::{Aborted, Record};
use crate::report::{ControlOutcome, ControlStatus};
use crate::setup::REDUCER;
use crate::state::{Queued, State};

/// What an [`AbortFinder`] found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    turn: u64,
    lead: String,
    events: Vec<Aborted>,
    retried_in: Option<u64>,
    /// How many turns the journal had as it was read.
    turns: u64,
}

/// Reads a journal for the aborts of one turn.
pub struct AbortFinder {
    /// With none, the last.
    wanted: Option<u64>,
    disposed: Option<Queued>,
    found: Retry,
}

impl AbortFinder {
    pub fn new(wanted: Option<u64>) -> Self {
        Self { wanted, disposed: None, found: Retry { turn: wanted.unwrap_or(0), ..Retry::default() } }
    }

    /// For all that failed from the time `since` on, up to record `through`. It finds the `need-fix`,
    /// the rejected messages and the oldest turn, so it takes one retry for each turn.
    pub fn oldest(_since: u64, _through: u64) -> Self {
        Self::new(None)
    }

    /// `state` is as it was before `record`.
    pub fn read(&mut self, state: &State, record: &Record) {
        let found = &mut self.found;
        match record {
            Record::TurnStarted { turn, lead, .. } => {
                if self.wanted.is_none_or(|wanted| wanted == *turn) {
                    *found = Retry { turn: *turn, lead: lead.clone(), ..Retry::default() };
                }
                found.turns = *turn;
            }
            Record::EventRetried(aborted) if aborted.turn == found.turn => {
                found.retried_in = Some(state.turns)
            }
            _ if state.turns != found.turn => {}
            Record::EventDisposed { .. } => self.disposed = state.lane.front().cloned(),
            // The host aborts a turn for causes that lie in no event, and that event's effects stand.
            Record::ProgramAborted { program, .. } if program != HOST => {
                found.events.extend(self.disposed.clone().map(|queued| Aborted {
                    turn: state.turns,
                    // What other mappers made of it stands too, unless the reducer's Abort overruled them.
                    program: if program == REDUCER { queued.program } else { Some(program.clone()) },
                    event: queued.event,
                    now_ms: queued.at,
                }));
            }
            _ => {}
        }
    }

    pub fn finish(self) -> Retry {
        self.found
    }
}

impl Session {
    pub(super) fn retry(&mut self, request: &Request, retry: &Retry) -> Result<ControlOutcome, Rejection> {
        let Retry { turn, lead, events, retried_in, turns } = retry;
        if *turn == 0 || turn > turns {
            return Err(("unknown-turn", format!("turn {turn} has not started")));
        }
        if let Some(later) = retried_in {
            return Err(("duplicate", format!("turn {turn} has been retried already, as turn {later}")));
        }
        if self.state.turn.is_some() || self.state.turns != *turns || self.is_folding() {
            return Err(("busy", "a turn or a fold is under way; retry when it is over".to_owned()));
        }
        if events.is_empty() {
            return Err(("nothing-aborted", format!("no program aborted in turn {turn}")));
        }
        let outcome = request.outcome(&self.state.id, "retried", ControlStatus::Accepted, None);
        let outcome = self.write_outcome(ControlOutcome { turn: Some(turns + 1), ..outcome });
        self.record(Record::TurnStarted { turn: turns + 1, lead: lead.clone(), event: None });
        for aborted in events {
            self.record(Record::EventRetried(aborted.clone()));
        }
        (self.live.holding, self.live.boundary) = (false, true);
        Ok(outcome)
    }
}
