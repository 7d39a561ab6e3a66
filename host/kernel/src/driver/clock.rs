//! The driver's time, and its way of being called again later.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

pub type Callback = Box<dyn FnOnce() + Send>;

/// Work that belongs to no one session.
#[derive(Clone, Copy)]
pub enum Duty {
    /// [`super::Driver::hand_out_places`].
    HandOutPlaces,
    /// The queues have changed. See [`super::Permits`].
    GivePermits,
    /// The same, by a commit of another host.
    PeerQueued,
    /// An alarm is now the earliest. See [`super::Alarms::pop_due`].
    RingAlarms,
    /// [`super::Alarms::read_stored`], sooner than its regular time.
    ReadAlarms,
    /// See [`super::HeldSessions::are_due`].
    WakeHeld,
    /// [`super::Peers::send`].
    SendToPeers,
    /// [`super::Peers::release_claims`].
    ReleaseClaims,
}

impl Duty {
    pub const COUNT: usize = Self::ReleaseClaims as usize + 1;
}

/// The driver may hold a lock as it calls these, so none may call back into it before returning.
pub trait Clock: Send + Sync {
    /// Milliseconds since 1970. It may jump either way.
    fn now_ms(&self) -> u64;
    /// Calls `then` once `ms` have really passed, whatever `now_ms` does.
    fn after(&self, ms: u64, then: Callback);
    /// Asks for a duty to be done soon.
    fn wake(&self, duty: Duty);
}

/// Time that moves only when it is set. Its owner does the duties without being asked.
#[derive(Default)]
pub struct VirtualClock {
    now: AtomicU64,
    delayed: Mutex<Vec<Callback>>,
}

impl VirtualClock {
    pub fn set(&self, now_ms: u64) {
        self.now.store(now_ms, Ordering::Relaxed);
    }

    /// The calls that were put off with `after`, oldest first.
    pub fn take_delayed(&self) -> Vec<Callback> {
        std::mem::take(&mut self.delayed.lock())
    }
}

impl Clock for VirtualClock {
    fn now_ms(&self) -> u64 {
        self.now.load(Ordering::Relaxed)
    }

    fn after(&self, _: u64, then: Callback) {
        self.delayed.lock().push(then);
    }

    fn wake(&self, _: Duty) {}
}
