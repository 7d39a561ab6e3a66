//! The laws as one session's journal must show them, kept apart from the kernel's own state.

mod grants;
mod joins;
mod records;

use flatrun_kernel::line::Line;
use flatrun_kernel::record::{BatchTerms, Holder, Minted};

use crate::driver::*;

#[derive(Default)]
pub struct Audit {
    admitted: BTreeSet<String>,
    /// Those of them that have no answer yet.
    unanswered: Vec<String>,
    /// By the `seq` of admission.
    pending: BTreeMap<u64, (String, Delivery)>,
    turns: u64,
    in_turn: bool,
    /// The newest stop, until its turn's terminal.
    stopping: Option<u64>,
    stopped: u64,
    /// When each event entered the lane.
    events: BTreeMap<u64, u64>,
    batches: BTreeMap<u64, BatchTerms>,
    pub work: BTreeMap<u64, Work>,
    /// The work that each open approval is about.
    approvals: BTreeMap<String, u64>,
    questions: BTreeMap<String, Option<(Condition, Holder)>>,
    /// The job, and the `seq` at which it started.
    fold: Option<(u64, Option<u64>)>,
    /// Tool calls with no result yet.
    pub calls: Vec<String>,
    pub answered: BTreeSet<Id>,
    /// The actor of each control.
    pub controls: BTreeSet<String>,
    /// Messages that a retry has taken in again, and that so have ended before.
    retried: BTreeSet<String>,
    /// The events that are messages.
    message_events: BTreeSet<u64>,
    pub joins: joins::Joins,
    /// Batches whose work an Abort has cancelled.
    cut_batches: BTreeSet<u64>,
    /// The program of each session above that opened the next.
    above: Vec<String>,
    /// Executors that a person approved for good.
    remembered: BTreeSet<String>,
}

/// Unsealed work.
pub struct Work {
    pub minted: Minted,
    pub running: bool,
    pub attempts: u32,
    dispatched: u32,
    /// When a timer is to fire.
    fires: u64,
    /// When its back-off ends.
    waits_until: u64,
    approved: bool,
}

impl Audit {
    /// `durable` is the newest record of the commit before.
    pub fn record(&mut self, line: &Line, durable: u64, setup: &Setup) {
        self.joins(line, setup);
        self.grants(line, setup);
        self.messages(line);
        self.turns(line);
        self.work(line);
        self.questions(line);
        self.context(line, durable);
    }

    pub fn committed(&mut self, state: &State, store: &Store) {
        self.unanswered.retain(|id| {
            let held = state.holds_message(id);
            let ended = store.ended(Id::Message(id.clone())).is_some();
            assert!(held != ended || (held && self.retried.contains(id)), "every message is accounted for");
            held
        });
        assert!(self.stopping.is_none(), "a stop ends its turn in the same commit");
        assert!(self.work.keys().all(|work| *work > self.stopped), "a stop seals all work");
    }

    pub fn dispatched(&mut self, dispatch: &Dispatch) {
        let work = self.work.get_mut(&dispatch.work).expect("sealed work is not dispatched");
        assert!(work.running && dispatch.attempt == work.attempts && work.dispatched < work.attempts);
        work.dispatched = dispatch.attempt;
    }

    /// Whether the journal shows that the attempt has ended.
    pub fn is_over(&self, work: u64, attempt: u32) -> bool {
        self.work.get(&work).is_none_or(|work| !work.running || work.attempts != attempt)
    }

    pub fn has_admitted(&self, id: &str) -> bool {
        self.admitted.contains(id)
    }

    /// Asserts that all which was begun is over.
    pub fn finish(&self) {
        self.joins.finish();
        assert!(!self.in_turn && self.fold.is_none() && self.work.is_empty() && self.batches.is_empty());
        assert!(self.unanswered.is_empty(), "{:?} have no answer", self.unanswered);
    }

    pub fn is_folding(&self) -> bool {
        matches!(self.fold, Some((_, Some(_))))
    }

    fn is_held(&self) -> bool {
        self.questions.values().flatten().any(|(condition, holder)| {
            matches!(condition, Condition::NeedFuelPause | Condition::NeedInterruptSettle)
                || matches!(holder, Holder::Reducer { blocks: true, .. })
        })
    }
}
