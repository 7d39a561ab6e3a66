//! The memory that followers over HTTP share for large records, which a client may be slow to take.

use std::sync::Arc;

use flatrun_kernel::error::Result;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A page of no more bytes is not counted, and waits for no large one.
const SMALL: usize = 64 * 1024;
const TOTAL: usize = 64 << 20;
/// A page's size is known only once it is read, so few are read at a time.
const READS: usize = 8;

pub struct Pages {
    bytes: Arc<Semaphore>,
    reads: Semaphore,
}

impl Default for Pages {
    fn default() -> Self {
        Self { bytes: Arc::new(Semaphore::new(TOTAL)), reads: Semaphore::new(READS) }
    }
}

impl Pages {
    /// Reads a page, and gives it with the room that it takes. It holds no page while it waits for room.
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

    /// It is whenever a follower waits, since the first to wait takes all that is free.
    pub fn is_full(&self) -> bool {
        self.bytes.available_permits() == 0
    }
}
