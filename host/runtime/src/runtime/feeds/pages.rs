//! Limits the memory that HTTP followers hold in large pages of records, since a client may be slow to read
//! them.

use std::sync::Arc;

use flatrun_kernel::error::Result;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A page up to this size is not counted, and never waits behind a large page.
const SMALL: usize = 64 * 1024;
const TOTAL: usize = 64 << 20;
/// The most pages that are read at a time. It is low because a page's size is known only after the read.
const READS: usize = 8;

pub struct PageBudget {
    bytes: Arc<Semaphore>,
    reads: Semaphore,
}

impl Default for PageBudget {
    fn default() -> Self {
        Self { bytes: Arc::new(Semaphore::new(TOTAL)), reads: Semaphore::new(READS) }
    }
}

impl PageBudget {
    /// Reads a page, and returns it with a permit for its memory. If it must wait for memory, it drops the
    /// page and reads it again afterwards.
    pub async fn read<T, F: Future<Output = Result<T>>>(
        &self,
        read: impl Fn() -> F,
        size: impl Fn(&T) -> usize,
    ) -> Result<(T, Option<OwnedSemaphorePermit>)> {
        let (reading, page) = (self.reads.acquire().await, read().await?);
        let bytes = size(&page).min(TOTAL) as u32;
        if bytes as usize <= SMALL {
            return Ok((page, None));
        }
        if let Ok(room) = Arc::clone(&self.bytes).try_acquire_many_owned(bytes) {
            return Ok((page, Some(room)));
        }
        drop((page, reading));
        let room = Arc::clone(&self.bytes).acquire_many_owned(bytes).await.ok();
        Ok((read().await?, room))
    }

    /// True whenever a follower is waiting, since the first waiter takes all free permits.
    pub fn is_full(&self) -> bool {
        self.bytes.available_permits() == 0
    }
}
