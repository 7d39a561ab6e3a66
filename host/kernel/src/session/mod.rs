//! The state machine for one session.
//!
//! A driver gives it the time and inputs (`handle_*`), calls [`Session::advance`] until it rests,
//! and takes a [`Commit`]. It writes that, performs its actions once it is durable, and only then
//! goes on. If the write fails, it drops the session.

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
mod faults;
mod files;
mod fold;
mod fork;
mod losses;
mod messages;
mod order;
mod output;
mod overflow;
mod places;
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
pub use losses::{AbortFinder, Retry};
pub use messages::{Admission, Incoming, Refusal};
pub use output::{Action, Commit, Dispatch, Scope};
pub use step::{Ran, Seat, Step};
pub use stop::Priority;
pub(crate) use strategy::Plan;

use crate::json::Json;
use crate::line::{self, Line};
use crate::milestone::Milestone;
use crate::record::{Origin, Record};
use crate::report::{ChildReport, answer_in};
use crate::setup::Setup;
use crate::state::{State, Tables};

/// A clock that goes back by less than this is waited for, so that small corrections do not reorder times.
const CLOCK_SLACK_MS: u64 = 2000;

pub struct Session {
    state: State,
    setup: Arc<Setup>,
    now: u64,
    /// Random bytes, which become the session's key if it has none.
    entropy: [u8; 32],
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
    unplaced: places::Unplaced,
    order: order::Order,
    /// Places that the driver has given, by executor, and that no work has taken yet.
    places: BTreeMap<String, u32>,
    /// Whether a model call on the transcript lacks only its place.
    wants_model_place: bool,
    /// Whether a model has cells to see that the last fold did not allow for.
    appended_since_fold: bool,
    /// Large values that the driver has read from the journal, and those that it is yet to be asked for.
    loaded: BTreeMap<u64, Json>,
    unloaded: BTreeSet<u64>,
    /// Whether `inbox` work waits for one of those.
    awaits_body: bool,
    /// What attempts that are about to time out have printed.
    printed: BTreeMap<u64, String>,
    /// Work that has started since the last commit was taken, so that nothing outside knows of it yet.
    undispatched: Vec<u64>,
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
    /// Reports that the parent is not yet known to have stored.
    reports_out: u32,
    /// Whether the newest was sent while another was out, and so must be sent once more by itself.
    reports_overlap: bool,
    /// Work whose child may not have what was last sent to it.
    unheard: BTreeSet<u64>,
    /// After a signal: no pending message opens a turn, until another is sent.
    holding: bool,
    /// Whether what was in flight at the last crash is yet to be recovered. Nothing moves until it is.
    unrecovered: bool,
    /// Nothing runs or starts; what has started may seal.
    closing: bool,
    /// Whether the last advance ran out of things to do, and nothing has happened since.
    rested: bool,
}

impl Session {
    /// Takes up a stored state, and recovers what was in flight when it was last driven.
    pub fn resume(state: State, setup: Arc<Setup>, now: u64, entropy: [u8; 32]) -> Self {
        let mut session = Self::recover(state, setup, now, entropy);
        session.reopen_children();
        session
    }

    /// As `resume`, for a session whose stored [`Session::due`] is not 0, in a host that takes up all that
    /// is due. Its parent and children then know all that they need, so they are left asleep.
    pub fn wake(state: State, setup: Arc<Setup>, now: u64, entropy: [u8; 32]) -> Self {
        let reported = state.origin.parent.as_ref().map(|_| (state.child_report(), state.result.is_some()));
        let mut session = Self::recover(state, setup, now, entropy);
        session.live.reported = reported;
        session
    }

    fn recover(state: State, setup: Arc<Setup>, now: u64, entropy: [u8; 32]) -> Self {
        let mut session = Self { entropy, ..Self::new(state, setup, now) };
        session.live.unsent.extend(session.state.outbox.keys().cloned());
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
            state,
            setup,
            live: Live::default(),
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
        if !Arc::ptr_eq(&self.setup, setup) {
            self.setup = Arc::clone(setup);
            (self.live.deciding, self.live.rested) = (false, false);
            self.rebuild_order();
            self.unpark_all();
            if self.live.unrecovered {
                self.recover_work();
            }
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
        self.record(Record::SessionOpened(Origin { key: Some(crate::digest(&self.entropy)), ..origin }));
    }

    /// Before a run, so that a replay finds the key that the run had.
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

/// A clock that was far ahead for a moment must not hold the session's time there.
fn follow_clock(last: u64, now: u64) -> u64 {
    if last.saturating_sub(now) > CLOCK_SLACK_MS { now } else { now.max(last) }
}
