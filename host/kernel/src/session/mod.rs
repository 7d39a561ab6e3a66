//! The state machine for one session.
//!
//! A driver gives it the time and inputs (`handle_*`), calls [`Session::advance`] until that returns
//! [`Next::Rest`], and takes a [`Commit`]. The driver writes the commit, performs its actions once it is
//! durable, and only then goes on. If the write fails, the driver drops the session.

mod advance;
mod answers;
mod approvals;
mod cancel;
mod check;
mod children;
mod conditions;
mod controls;
mod dispatch;
mod dispose;
mod drafts;
mod faults;
mod files;
mod fold;
mod fork;
mod leases;
mod losses;
mod messages;
mod order;
mod output;
mod overflow;
mod own_program;
mod owners;
mod permits;
mod places;
mod programs;
mod results;
mod retry;
mod seal;
mod step;
mod stop;
mod strategy;
mod transcript;
mod values;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

pub use advance::Next;
pub use answers::FORWARDED;
pub use controls::{Command, Handled, Request};
pub use drafts::Said;
pub use losses::{AbortFinder, Retry};
pub use messages::{Admission, Incoming, Refusal};
pub use output::{Action, Commit, Dispatch, Scope};
pub use permits::{Permit, PermitUse};
pub use step::{Ran, RunInput, Step, outcome_of};
pub use stop::Priority;
pub(crate) use strategy::FoldPlan;

use crate::foreign::Reached;
use crate::json::Json;
use crate::line::{self, Line};
use crate::milestone::Milestone;
use crate::record::{Origin, Record};
use crate::report::{ChildReport, answer_in};
use crate::setup::Setup;
use crate::state::{State, Tables};

/// If the clock goes back by less than this, the session's time stands still until the clock catches up. So
/// small corrections do not reorder times.
const CLOCK_SLACK_MS: u64 = 2000;

/// Room for the journal of a step, so that it is not moved as it grows.
const USUAL_COMMIT: usize = 2048;

pub struct Session {
    state: State,
    /// As the driver gave it. `setup` differs from it in a child that runs a program of its own.
    host_setup: Arc<Setup>,
    setup: Arc<Setup>,
    now: u64,
    /// Random bytes, which become the session's key if it has none.
    entropy: [u8; 32],
    volatile: Volatile,
    /// What the next commit will hold.
    journal: Vec<u8>,
    tables: Arc<Tables>,
    actions: Vec<Action>,
    milestones: Vec<Milestone>,
    committed: u64,
}

/// The part of a session that is only in memory. It is safe to lose, or is rebuilt when the session is
/// loaded.
#[derive(Default)]
struct Volatile {
    /// Work to try to start, oldest first. An entry may be stale.
    ready: VecDeque<u64>,
    /// Work that waits for room under its batch's `limit`, by batch and executor.
    parked_in_batch: BTreeMap<u64, BTreeMap<String, VecDeque<u64>>>,
    /// Batches that may have room again.
    freed: BTreeSet<u64>,
    /// Work that waits for room under its executor's `limit`, as this session alone counts it.
    parked_on_executor: BTreeMap<String, VecDeque<u64>>,
    unplaced: places::Unplaced,
    permits: permits::HeldPermits,
    /// The owners of its code that are at a bound.
    reached: BTreeMap<String, Reached>,
    order: order::Order,
    leases: leases::Leases,
    /// Places that the driver has given, by executor, and that no work has taken yet.
    places: BTreeMap<String, u32>,
    /// Whether a model call on the transcript lacks only its place.
    wants_model_place: bool,
    /// Whether a cell that a model will see has been appended since the last fold ended.
    appended_since_fold: bool,
    /// Large values that the driver has read from the journal, by record, and the records still to ask it
    /// for.
    loaded: BTreeMap<u64, Json>,
    unloaded: BTreeSet<u64>,
    /// Whether `inbox` work waits for a message's body to be loaded.
    awaits_body: bool,
    /// What attempts that are about to time out have printed.
    printed: BTreeMap<u64, String>,
    /// Work that has started since the last commit was taken. No executor has been given it yet.
    undispatched: Vec<u64>,
    /// Topics that may have both a pending message and `inbox` work that waits for one.
    topics: BTreeSet<String>,
    /// The ticket of the step that the driver is running.
    running: Option<u64>,
    tickets: u64,
    /// Whether a join or a turn's first message has just been handled, so that steers may be delivered.
    may_steer: bool,
    /// The scopes that the driver was told to end, and has not yet confirmed with `handle_drained`.
    draining: BTreeSet<Scope>,
    /// What each model call on the transcript has streamed.
    streamed: BTreeMap<u64, String>,
    draft: drafts::Draft,
    /// See [`Session::take_said`].
    said: Vec<(Said, Option<(u64, String)>)>,
    /// The text of a sealed model call, until a program appends it or the call's join has run.
    unrecorded: Option<String>,
    /// The attachments of the result that is being sealed.
    attaching: Vec<(String, Vec<u8>)>,
    /// Targets that have posts on the way.
    sending: BTreeSet<String>,
    /// Targets that may have posts which are not yet on the way.
    unsent: BTreeSet<String>,
    fold: Option<strategy::FoldPlan>,
    /// Whether a person has confirmed or rejected the reducer, and the host has yet to act on that.
    deciding: bool,
    /// The last report sent to the parent, and whether it had the final answer.
    reported: Option<(ChildReport, bool)>,
    /// How many reports the parent is not yet known to have stored.
    reports_in_flight: u32,
    /// Whether the newest report was sent while another was in flight. They may arrive out of order, so the
    /// newest is sent again once both are stored.
    reports_overlap: bool,
    /// `session` work whose child has not reported since something was last sent to it.
    unreported: BTreeSet<u64>,
    /// Set by a stop with `hold`, as after a signal. No pending message opens a turn until another is sent.
    holds_messages: bool,
    /// Whether the work that was in flight at the last crash is yet to be recovered. Nothing runs until it
    /// is.
    unrecovered: bool,
    /// The host is shutting down. Nothing runs or starts, but work that has started may seal.
    closing: bool,
    /// Whether the last advance ran out of things to do, and nothing has happened since.
    rested: bool,
}

impl Session {
    /// Loads a stored state, and recovers the work that was in flight when it was last driven.
    pub fn resume(state: State, setup: Arc<Setup>, now: u64, entropy: [u8; 32]) -> Self {
        let mut session = Self::recover(state, setup, now, entropy);
        session.reopen_children();
        session
    }

    /// As `resume`, but it sends nothing to the parent or the children, so they stay asleep. That is safe
    /// only if the stored [`Session::due`] is not 0 and the host loads every session that is due.
    pub fn wake(state: State, setup: Arc<Setup>, now: u64, entropy: [u8; 32]) -> Self {
        let reported = state.origin.parent.as_ref().map(|_| (state.child_report(), state.result.is_some()));
        let mut session = Self::recover(state, setup, now, entropy);
        session.volatile.reported = reported;
        session
    }

    fn recover(state: State, setup: Arc<Setup>, now: u64, entropy: [u8; 32]) -> Self {
        let mut session = Self { entropy, ..Self::new(state, setup, now) };
        session.volatile.unsent.extend(session.state.outbox.keys().cloned());
        session.rebuild_order();
        session.recover_fold();
        session.recover_work();
        session.recover_barrier();
        session.reconcile();
        session
    }

    fn new(state: State, setup: Arc<Setup>, now: u64) -> Self {
        Self {
            committed: state.seq,
            now: follow_clock(state.at, now),
            entropy: [0; 32],
            setup: state.setup_under(&setup),
            host_setup: setup,
            state,
            volatile: Volatile::default(),
            journal: Vec::new(),
            tables: Arc::default(),
            actions: Vec::new(),
            milestones: Vec::new(),
        }
    }

    pub fn set_time(&mut self, now: u64) {
        self.now = follow_clock(self.now, now);
    }

    pub fn set_setup(&mut self, setup: &Arc<Setup>) {
        if !Arc::ptr_eq(&self.host_setup, setup) {
            (self.host_setup, self.setup) = (Arc::clone(setup), self.state.setup_under(setup));
            (self.volatile.deciding, self.volatile.rested) = (false, false);
            self.rebuild_order();
            self.unpark_all();
            if self.volatile.unrecovered {
                self.recover_work();
            }
            self.reconcile();
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn host_setup(&self) -> &Arc<Setup> {
        &self.host_setup
    }

    pub fn setup(&self) -> &Arc<Setup> {
        &self.setup
    }

    /// Writes that the store does not have yet. Reads must look here first.
    pub fn staged(&self) -> &Arc<Tables> {
        &self.tables
    }

    /// The milestones since the last call. Taking a commit discards them too.
    pub fn take_milestones(&mut self) -> Vec<Milestone> {
        std::mem::take(&mut self.milestones)
    }

    fn open(&mut self, origin: Origin) {
        self.record(Record::SessionOpened(Origin { key: Some(crate::digest(&self.entropy)), ..origin }));
        self.setup = self.state.setup_under(&self.host_setup);
    }

    /// Gives the session a key if it has none. This is recorded before a run, so that a replay finds the
    /// run's key.
    fn ensure_key(&mut self) {
        if self.state.origin.key.is_none() {
            self.record(Record::SessionKeyed { key: crate::digest(&self.entropy) });
        }
    }

    /// The number that the next record will get, and so the id of what it makes.
    fn next_seq(&self) -> u64 {
        self.state.seq + 1
    }

    fn record(&mut self, record: Record) -> u64 {
        let seq = self.next_seq();
        if let Record::WorkStarted { work, .. } = &record
            && !self.volatile.permits.is_empty()
        {
            self.use_permit(*work);
        }
        if self.journal.is_empty() {
            self.journal.reserve(USUAL_COMMIT);
        }
        line::write(&mut self.journal, seq, self.now, &record);
        if let Some(answer) = answer_in(&self.state.id, &record) {
            self.actions.push(Action::Answer { ids: self.state.answered_by(&record).to_vec(), answer });
        }
        if let Record::MessagePosted { target, .. }
        | Record::ChildStopping { target, .. }
        | Record::SourceSent { target: Some(target), .. }
        | Record::ParentTold { target, .. } = &record
        {
            self.volatile.unsent.insert(target.clone());
        }
        self.milestones.extend(Milestone::of(&self.state, &record, self.now));
        self.volatile.rested = false;
        let applied = self.state.apply(Line { seq, at: self.now, record }, Arc::make_mut(&mut self.tables));
        // A record that cannot be applied would make the journal unreadable, so it must never be committed.
        applied.expect("the kernel decided on a record that does not fit its state");
        seq
    }
}

/// Follows a large step back, so that a clock that was briefly far ahead does not freeze the session's time.
fn follow_clock(last: u64, now: u64) -> u64 {
    if last.saturating_sub(now) > CLOCK_SLACK_MS { now } else { now.max(last) }
}
