//! Back-pressure. New messages and alarms wait here while the pass threads are behind, so the run queue
//! stays short. Controls, seals and posts never wait, since they finish what was let in.

use std::sync::Arc;
use std::time::Duration;

use flatrun_kernel::driver::Driver;
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

use super::Local;

/// How many sessions may wait for a thread or a sync.
const BACKLOG: usize = 1024;
/// A message holds one permit until it is stored, and one more for each `PERMIT_BYTES` of its size.
const PERMITS: usize = 4096;
const PERMIT_BYTES: usize = 64 * 1024;
const POLL: Duration = Duration::from_millis(1);

pub(super) struct Admission {
    driver: Arc<Driver<Local>>,
    permits: Semaphore,
    /// It is fair, so the first to wait is the first let in, and only that one polls.
    waiting: Mutex<()>,
}

impl Admission {
    pub fn new(driver: Arc<Driver<Local>>) -> Self {
        Self { driver, permits: Semaphore::new(PERMITS), waiting: Mutex::new(()) }
    }

    pub async fn admit(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        let permit = self.permits.acquire_many((1 + bytes / PERMIT_BYTES).min(PERMITS) as u32).await.ok();
        self.caught_up().await;
        permit
    }

    /// Whether a message would have to wait even for its permit.
    pub fn is_full(&self) -> bool {
        self.permits.available_permits() == 0
    }

    pub async fn caught_up(&self) {
        let _first = self.waiting.lock().await;
        while self.driver.backlog() >= BACKLOG && self.driver.health().is_ok() {
            tokio::time::sleep(POLL).await;
        }
    }
}
