//! Drives many sessions: their mail, commits, places, alarms, sleep and hand-over between hosts.
//!
//! It does no I/O and starts no thread. The host, `flatrun test` and the simulator each supply a
//! [`Clock`], a [`Placement`] and an [`Environment`], and call it in this way:
//!
//! 1. [`Driver::post`] puts mail in a session's mailbox, and the session in the run queue.
//! 2. [`Driver::work`] takes a session from that queue through one pass: mail, runs, one commit.
//!    The commit's actions and replies follow at the start of the session's next pass.
//! 3. Each [`Duty`] is done when the clock is asked for it, or regularly.
//! 4. [`Driver::evict_idle`] drops the sessions that have nothing to do.

mod actor;
mod alarms;
mod back_offs;
mod clock;
mod committer;
mod environment;
mod held;
mod limit;
mod lock;
mod mail;
mod offers;
mod peers;
mod permits;
mod placement;
mod places;
mod reply;
mod run_queue;
mod scheduler;
mod work;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

pub use self::actor::{Actor, Resource};
pub use self::alarms::{Alarms, LONGEST_SLEEP_MS};
use self::back_offs::BackOffs;
pub use self::clock::{Callback, Clock, Duty, VirtualClock};
use self::committer::Committer;
pub use self::environment::{Environment, Run, Storage};
pub use self::held::HeldSessions;
pub use self::limit::Limit;
pub use self::lock::SessionLock;
pub use self::mail::{Cause, EVERY_SESSION, Mail, Report, Update};
pub use self::offers::{Offer, Offers};
pub use self::peers::{Census, Leases, Parcel, PeerMessage, PeerRequest, Peers};
pub use self::permits::{PERMIT_MS, Permits, Round};
pub use self::placement::{Claim, HostId, Placement, SingleHost};
pub use self::places::{Place, Places};
pub use self::reply::{Interest, Reply};
pub use self::run_queue::Task;
pub use self::scheduler::{Mailbox, Scheduler};
pub use self::work::panicked;
use crate::error::{Error, Result};

/// One host's sessions. `L` is what its environment keeps for each session in memory.
pub struct Driver<L> {
    pub scheduler: Scheduler<L>,
    pub alarms: Alarms,
    pub places: Arc<Places>,
    pub offers: Arc<Offers>,
    pub held: HeldSessions,
    pub placement: Arc<dyn Placement>,
    clock: Arc<dyn Clock>,
    committer: Committer<L>,
    back_offs: BackOffs,
    /// The sessions for which a call of `reopen_children` is waiting.
    lost_openings: Mutex<BTreeSet<Arc<str>>>,
    is_closing: AtomicBool,
    is_over: AtomicBool,
}

impl<L: Send + 'static> Driver<L> {
    pub fn new(clock: Arc<dyn Clock>, placement: Arc<dyn Placement>) -> Arc<Self> {
        Arc::new(Self {
            scheduler: Scheduler::default(),
            alarms: Alarms::new(Arc::clone(&clock), placement.is_shared()),
            places: Places::new(Arc::clone(&clock)),
            offers: Offers::new(Arc::clone(&clock), Arc::clone(&placement)),
            held: HeldSessions::new(Arc::clone(&clock)),
            placement,
            clock,
            committer: Committer::default(),
            back_offs: BackOffs::default(),
            lost_openings: Mutex::default(),
            is_closing: AtomicBool::new(false),
            is_over: AtomicBool::new(false),
        })
    }

    /// The session is loaded if it is not in memory.
    pub fn post(&self, session: &str, mail: Mail) {
        self.scheduler.post(session, mail);
    }

    /// How many sessions wait for a thread or for a commit.
    pub fn backlog(&self) -> usize {
        self.scheduler.queue.len() + self.committer.waiting()
    }

    /// Has every session look at the config again.
    pub fn setup_changed(&self) {
        self.scheduler.post_to_all(|| Mail::Wake);
        self.held.wake_all();
        self.clock.wake(Duty::GivePermits);
    }

    /// From now on workers can reach this host, so callers wait for them and their leases can run out.
    pub fn open_to_workers(&self) {
        if !self.offers.is_open() && !self.offers.open() {
            self.scheduler.post_to_all(|| Mail::Wake);
        }
    }

    /// Does [`Duty::HandOutPlaces`], and says whether any session was given one.
    pub fn hand_out_places(&self) -> bool {
        let given = self.places.hand_out();
        let gave_any = !given.is_empty();
        for (session, place) in given {
            self.scheduler.post_if_loaded(&session, Mail::Place(place));
        }
        gave_any
    }

    /// Drops the sessions that have had no pass since the last call, and have nothing to do before their alarm.
    pub fn evict_idle(self: &Arc<Self>) {
        let reads_store = self.alarms.reads_store();
        for actor in self.scheduler.take_parked(|actor| actor.is_evictable(reads_store)) {
            if let Some(at) = actor.stored_alarm() {
                self.alarms.leave_to_store(actor.id(), at);
            }
            self.release(Arc::clone(&actor.mailbox));
        }
    }

    /// Ends the claim on a session that has no actor any more. Its mail waits until then, so that
    /// the release cannot undo a later claim.
    fn release(self: &Arc<Self>, mailbox: Arc<Mailbox<L>>) {
        // Weak, since the driver owns the placement that keeps this callback.
        let (driver, session) = (Arc::downgrade(self), Arc::clone(&mailbox.id));
        let vacate =
            move || driver.upgrade().into_iter().for_each(|driver| driver.scheduler.vacate(&mailbox));
        self.placement.release(session, Box::new(vacate));
    }

    /// A host has gone. Its due and held sessions must be loaded by another, and the openings of children
    /// that were on their way to it must be sent again.
    fn note_departure(&self) {
        self.clock.wake(Duty::ReadAlarms);
        self.clock.wake(Duty::WakeHeld);
        self.reopen_children();
    }

    fn reopen_children(&self) {
        let parents = self.scheduler.find(|actor| actor.is_none_or(|it| it.session.has_children()));
        parents.iter().for_each(|parent| parent.post(Mail::ReopenChildren));
    }

    /// From now on no session runs or starts anything. What has started may still seal.
    pub fn begin_closing(&self, urgent: bool) {
        self.is_closing.store(true, Ordering::Release);
        self.scheduler.post_to_all(|| Mail::Shutdown { urgent });
    }

    /// For a host that is closing: leaves to other hosts each session that has no attempt under way.
    pub fn hand_over(self: &Arc<Self>) {
        for mut actor in self.scheduler.take_parked(|it| self.placement.is_shared() && !it.has_tasks()) {
            actor.refuse_waiters(&Error::Closing);
            self.release(Arc::clone(&actor.mailbox));
        }
    }

    /// Whether a host that is closing has nothing left to seal, commit or hand over.
    pub fn has_wound_down(&self) -> bool {
        let is_done = |actor: &Actor<L>| !self.placement.is_shared() && !actor.has_tasks();
        self.scheduler.find(|actor| !actor.is_some_and(is_done)).is_empty()
    }

    /// A write has failed. Says whether that has ended the host, which on a shared store it does not.
    pub fn fail(&self, error: Error) -> bool {
        let is_fatal = !self.is_over() && self.placement.fail(error);
        if is_fatal {
            self.abort();
        }
        is_fatal
    }

    /// Drops every session at once, as a crash would.
    pub fn abort(&self) {
        self.is_over.store(true, Ordering::Release);
        self.placement.close();
        self.scheduler.close();
        self.committer.clear();
    }

    pub fn is_closing(&self) -> bool {
        self.is_closing.load(Ordering::Acquire)
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Acquire)
    }

    /// Fails unless the host takes new work.
    pub fn health(&self) -> Result<()> {
        if self.is_over() || self.is_closing() { Err(self.why_stopped()) } else { self.placement.reachable() }
    }

    /// What to tell a caller whose reply was dropped.
    pub fn why_unanswered(&self) -> Error {
        if self.is_over() || (self.is_closing() && !self.placement.is_shared()) {
            self.why_stopped()
        } else {
            self.placement.why_unanswered()
        }
    }

    fn why_stopped(&self) -> Error {
        self.placement.failure().unwrap_or(Error::Closing)
    }
}

/// Takes items from the front, until their sizes come to `bytes` or more.
fn take_up_to<T>(items: &mut Vec<T>, bytes: usize, size: impl Fn(&T) -> usize) -> Vec<T> {
    let mut total = 0;
    let count = items.iter().take_while(|item| {
        let before = total;
        total += size(item);
        before < bytes
    });
    let rest = items.split_off(count.count());
    std::mem::replace(items, rest)
}
