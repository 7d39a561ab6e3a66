//! Runs one program natively, with the test in the place of the executors.
//!
//! A [`Session`] keeps KV, cells and open work, follows the host's rules for joins and turns, and refuses a
//! series that would break a batch or the pairing of tool calls. It knows nothing of grants, the config's
//! limits, rates and queues, queued delivery, retries or capping, and it never folds by itself.
//!
//! A fault cancels nothing. On a join, settlement or signal the event is [held](Session::held), and later
//! events wait behind it, until the test [deploys](Session::deploy) a fix. A panic in the program, which a
//! host would take for a fault, fails the test.

mod look;
mod state;
mod store;
mod turns;

use std::collections::VecDeque;

use serde::Serialize;
use state::{Queued, State};
pub(crate) use store::Store;
use turns::settled;

use crate::program::Call;
use crate::{
    Cell, Control, Cost, Event, Fold, Json, Message, Outcome, Program, Proposal, Seal, Views, Work, json,
};

/// One session of one program. Each method that drives it returns once no event can run.
pub struct Session {
    /// What the program reads as the session's id.
    pub id: String,
    /// What it reads as the time.
    pub now_ms: u64,
    /// What it reads as its seed. Its random bytes follow from this too.
    pub seed: u64,
    /// What it reads as its views. The session itself keeps `turn`, `open_work` and `cells`.
    pub views: Views,
    /// What it reads as its cost.
    pub cost: Option<Cost>,
    program: Program,
    seat: Seat,
    settings: Json,
    state: State,
    in_turn: bool,
    /// Whether a message that waits may join the open turn once the lane is empty.
    at_boundary: bool,
    /// The conditions that have yet to be settled, oldest first.
    raised: VecDeque<Control>,
    /// Whether the first event of the lane is held after a fault.
    needs_fix: bool,
    outcome: Outcome,
}

enum Seat {
    Mapper,
    Reducer,
    Compact(Fold),
}

/// Setting up.
impl Session {
    /// An empty session.
    pub fn new(program: Program) -> Self {
        Self {
            id: "test".to_owned(),
            now_ms: 0,
            seed: 0,
            views: Views::default(),
            cost: None,
            program,
            seat: Seat::Mapper,
            settings: Json::new(json!({})),
            state: State::default(),
            in_turn: false,
            at_boundary: false,
            raised: VecDeque::new(),
            needs_fix: false,
            outcome: Outcome::Done(Vec::new()),
        }
    }

    /// Gives the program its `settings` table. An event that is [held](Session::held) runs again.
    pub fn with_settings(mut self, settings: impl Serialize) -> Self {
        self.settings = Json::new(settings);
        self.retry();
        self
    }

    /// Adds cells to the transcript.
    pub fn with_cells(mut self, cells: impl IntoIterator<Item = Cell>) -> Self {
        self.state.store.cells.extend(cells);
        self
    }

    /// Stores an attachment's bytes.
    pub fn with_blob(mut self, digest: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        self.state.store.blobs.insert(digest.into(), bytes.into());
        self
    }
}

/// Driving.
impl Session {
    /// Sends a message on the topic `chat`.
    pub fn send(&mut self, body: impl Serialize) -> &mut Self {
        self.deliver(Message::new("chat", body))
    }

    /// Hands a message to `inbox` work that waits on its topic, or else to the program. While a turn is
    /// open it joins that turn, as a steer that arrives at a boundary does. It waits for a later boundary
    /// while a tool call has no result, or an event is [held](Session::held).
    pub fn deliver(&mut self, message: Message) -> &mut Self {
        let waiting = self.state.inbox.len();
        self.state.inbox.push_back(message);
        self.state.match_inbox();
        self.at_boundary = self.state.inbox.len() > waiting;
        self.run_events()
    }

    /// Ends the item at `index` of [`Session::work`].
    #[track_caller]
    pub fn seal(&mut self, index: usize, seal: Seal) -> &mut Self {
        let Some((batch, item, _)) = self.state.open().nth(index) else {
            panic!("no work is open at {index}; the last run ended with {:?}", self.outcome);
        };
        self.state.seal(batch, item, seal);
        self.run_events()
    }

    /// Seals the oldest open work with what `execute` returns, again and again until none is open.
    pub fn finish(&mut self, mut execute: impl FnMut(&Work) -> Seal) -> &mut Self {
        while let Some(seal) = self.work().first().map(|work| execute(work)) {
            self.seal(0, seal);
        }
        self
    }

    /// Replaces the program, as a hot swap does. An event that is [held](Session::held) runs again.
    pub fn deploy(&mut self, program: Program) -> &mut Self {
        self.program = program;
        self.retry()
    }

    /// Settles the oldest condition that the program raised. For an event that is [held](Session::held), the
    /// restarts are `retry` and `abort-turn`.
    #[track_caller]
    pub fn settle(&mut self, restart: &str, payload: impl Serialize) -> &mut Self {
        if self.needs_fix && ["retry", "abort-turn"].contains(&restart) {
            if restart == "abort-turn" {
                self.abort_turn();
            }
            return self.retry();
        }
        let Some(control) = self.raised.pop_front() else {
            panic!("no condition is raised; the last run ended with {:?}", self.outcome);
        };
        self.state.lane.push_back(settled(control, restart, Json::new(payload)));
        self.run_events()
    }

    /// Runs a reducer on an event and what mappers proposed for it. Effects that the reducer accepts, or
    /// makes on a mapper's behalf, show in [`Session::effects`] and are not applied.
    pub fn propose(&mut self, event: Event, proposals: impl IntoIterator<Item = Proposal>) -> &mut Self {
        (self.seat, self.in_turn) = (Seat::Reducer, true);
        self.state.lane.push_back(Queued { event, proposals: proposals.into_iter().collect() });
        self.run_events()
    }

    /// Runs a strategy.
    pub fn fold(&mut self, fold: Fold) -> &mut Self {
        self.seat = Seat::Compact(fold.clone());
        self.state.card = None;
        self.run(Call::Compact(fold));
        self.run_events()
    }

    fn retry(&mut self) -> &mut Self {
        self.needs_fix = false;
        self.run_events()
    }
}
