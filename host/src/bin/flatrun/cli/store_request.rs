//! How `serve` asks another command for the store: it locks the store's folder while it waits.
//! Without this, a follower that took the store during a restart of `serve` would keep it for good.

use std::fs::{File, TryLockError};
use std::path::Path;

/// It lasts until it is dropped, or its process dies.
pub(super) struct StoreRequest {
    _folder: File,
}

impl StoreRequest {
    /// It fails while another process has made a request, or is checking for one.
    pub fn make(store: &Path) -> Option<Self> {
        let folder = File::open(store).ok()?;
        folder.try_lock().ok().map(|()| Self { _folder: folder })
    }

    pub fn exists(store: &Path) -> bool {
        File::open(store)
            .is_ok_and(|folder| matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
