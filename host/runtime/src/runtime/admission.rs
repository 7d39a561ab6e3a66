//! Back-pressure. New messages and alarms wait their turn here while the workers are behind, so the
//! run queue stays short. Controls, seals and posts never wait: they finish what was let in.

use std::time::Duration;

use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

use super::Runtime;

/// Sessions that may be waiting for a worker or a sync.
const BACKLOG: usize = 1024;
/// Places for messages that are not yet stored. A message takes one more for each `PLACE` bytes.
const PLACES: usize = 4096;
const PLACE: usize = 64 * 1024;
const POLL: Duration = Duration::from_millis(1);

pub(super) struct Admission {
    places: Semaphore,
    /// Fair, so the first to wait is the first let in, and only that one polls.
    turnstile: Mutex<()>,
}

impl Default for Admission {
    fn default() -> Self {
        Self { places: Semaphore::new(PLACES), turnstile: Mutex::new(()) }
    }
}

impl Runtime {
    /// Waits until a message of this size may be posted. The place is held until it is stored.
    pub async fn place_for(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        let place = self.admission.places.acquire_many((1 + bytes / PLACE).min(PLACES) as u32).await.ok();
        self.caught_up().await;
        place
    }

    /// Whether a message would have to wait even for a place.
    pub fn is_overloaded(&self) -> bool {
        self.admission.places.available_permits() == 0
    }

    pub(super) async fn caught_up(&self) {
        let _turn = self.admission.turnstile.lock().await;
        while self.queue.len() + self.committer.waiting() >= BACKLOG && self.health().is_ok() {
            tokio::time::sleep(POLL).await;
        }
    }
}
