//! Decides when to wake the sessions that wait on `need-fix`: whenever the programs may have changed.
//! Each session then sees for itself whether its own program has, so it can sleep in between.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::{Clock, Duty, HostId, Placement};
use crate::error::Result;

pub struct HeldSessions {
    clock: Arc<dyn Clock>,
    /// Whether they have been woken under the programs in force.
    are_woken: AtomicBool,
    /// The other hosts when the held sessions were last woken. If one of them goes, all are woken again,
    /// since it may have had a held session and never loaded the new programs.
    peers: Mutex<Vec<HostId>>,
}

impl HeldSessions {
    pub(super) fn new(clock: Arc<dyn Clock>) -> Self {
        Self { clock, are_woken: AtomicBool::new(false), peers: Mutex::default() }
    }

    pub fn wake_all(&self) {
        self.are_woken.store(false, Ordering::Release);
        self.clock.wake(Duty::WakeHeld);
    }

    /// Whether the caller must now post [`super::Mail::Wake`] to every session that the store lists as held.
    pub fn are_due(&self, placement: &dyn Placement) -> Result<bool> {
        let were_woken = self.are_woken.swap(true, Ordering::AcqRel);
        let (present, mut peers) = (placement.peers()?, self.peers.lock());
        if !were_woken {
            *peers = present;
            return Ok(true);
        }
        Ok(peers.extract_if(.., |peer| !present.contains(peer)).count() > 0)
    }
}
