//! The state machine for one session.
//!
//! A driver gives it the time and inputs (`handle_*`), calls [`Session::advance`] until it rests,
//! and takes a [`Commit`]. It writes that, performs its actions once it is durable, and only then
//! goes on. If the write fails, it drops the session.

mod advance;
mod answers;
mod cancel;
mod check;
mod children;
mod conditions;
mod controls;
mod dispatch;
mod dispose;
mod fold;
mod fork;
mod messages;
mod output;
mod retry;
mod seal;
mod step;
mod stop;
mod strategy;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

pub use advance::Next;
pub use answers::FORWARDED;
pub use controls::{Command, Handled, Request};
pub use messages::{Admission, Incoming, Refusal};
pub use output::{Action, Commit, Dispatch, Scope};
pub use retry::{AbortFinder, Retry};
pub use step::{Ran, Seat, Step};
pub use stop::Priority;
pub(crate) use strategy::Plan;

use crate::line::{self, Line};
use crate::milestone::Milestone;
use crate::record::{Origin, Record};
use crate::report::{ChildReport, answer_in};
use crate::setup::Setup;
use crate::state::{State, Tables};

pub struct Session {
    state: State,
    setup: Arc<Setup>,
    now: u64,
    live: Live,
    /// What the next commit will hold.
    journal: Vec<u8>,
    tables: Arc<Tables>,
    actions: Vec<Action>,
    milestones: Vec<Milestone>,
    committed: u64,
}

/// What is lost in a crash, and may be.
#[derive(Default)]
struct Live {
    /// Work to try to start, oldest first. An entry may be stale.
    ready: VecDeque<u64>,
    parked_in_batch: BTreeMap<u64, BTreeMap<String, VecDeque<u64>>>,
    /// Batches that may have room again.
    freed: BTreeSet<u64>,
    parked_on_executor: BTreeMap<String, VecDeque<u64>>,
    /// Topics on which a message and `inbox` work may have met.
    topics: BTreeSet<String>,
    /// The ticket of the step that the driver is running.
    running: Option<u64>,
    tickets: u64,
    /// Whether a join or an opening has just been disposed, so that steers may follow.
    boundary: bool,
    /// What was told to end and is not yet known to be gone.
    draining: BTreeSet<Scope>,
    /// What each model call on the transcript has streamed.
    speech: BTreeMap<u64, String>,
    /// The text of a model call that is sealed, until its join has run.
    unrecorded: Option<String>,
    /// What goes with the result that is being sealed.
    attaching: Vec<(String, Vec<u8>)>,
    /// Targets that have posts on the way.
    sending: BTreeSet<String>,
    /// Targets that may have posts which are not yet on the way.
    unsent: BTreeSet<String>,
    fold: Option<strategy::Plan>,
    /// Whether the host has yet to act on a person's word about the reducer.
    deciding: bool,
    reported: Option<(ChildReport, bool)>,
    /// After a signal: no pending message opens a turn, until another is sent.
    holding: bool,
    /// Nothing runs or starts; what has started may seal.
    closing: bool,
    /// Whether the last advance ran out of things to do, and nothing has happened since.
    rested: bool,
}

impl Session {
    /// Takes up a stored state, and recovers what was in flight when it was last driven.
    pub fn resume(state: State, setup: Arc<Setup>, now: u64) -> Self {
        let mut session = Self::new(state, setup, now);
        session.live.unsent.extend(session.state.outbox.keys().cloned());
        session.recover_fold();
        session.recover_work();
        session.recover_barrier();
        session.reconcile();
        session
    }

    fn new(state: State, setup: Arc<Setup>, now: u64) -> Self {
        Self {
            committed: state.seq,
            now: now.max(state.at),
            state,
            setup,
            live: Live::default(),
            journal: Vec::new(),
            tables: Arc::default(),
            actions: Vec::new(),
            milestones: Vec::new(),
        }
    }

    /// Time never goes back within a session.
    pub fn set_time(&mut self, now: u64) {
        self.now = self.now.max(now);
    }

    pub fn set_setup(&mut self, setup: &Arc<Setup>) {
        if !Arc::ptr_eq(&self.setup, setup) {
            self.setup = Arc::clone(setup);
            (self.live.deciding, self.live.rested) = (false, false);
            self.unpark_all();
            self.reconcile();
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn setup(&self) -> &Arc<Setup> {
        &self.setup
    }

    /// Writes that the store does not have yet. Reads must look here first.
    pub fn staged(&self) -> &Arc<Tables> {
        &self.tables
    }

    /// Those since the last call. Taking a commit forgets them too.
    pub fn take_milestones(&mut self) -> Vec<Milestone> {
        std::mem::take(&mut self.milestones)
    }

    fn open(&mut self, origin: Origin) {
        self.record(Record::SessionOpened(origin));
    }

    /// The number that the next record will get, and so the id of what it makes.
    fn next_seq(&self) -> u64 {
        self.state.seq + 1
    }

    fn record(&mut self, record: Record) -> u64 {
        let seq = self.next_seq();
        line::write(&mut self.journal, seq, self.now, &record);
        if let Some(answer) = answer_in(&self.state.id, &record) {
            self.actions.push(Action::Answer { ids: self.state.answered_by(&record).to_vec(), answer });
        }
        if let Record::MessagePosted { target, .. } | Record::ChildStopping { target, .. } = &record {
            self.live.unsent.insert(target.clone());
        }
        self.milestones.extend(Milestone::of(&self.state, &record, self.now));
        self.live.rested = false;
        let applied = self.state.apply(Line { seq, at: self.now, record }, Arc::make_mut(&mut self.tables));
        // A record that cannot be applied would make the journal unreadable, so it must never be committed.
        applied.expect("the kernel decided on a record that does not fit its state");
        seq
    }
}
