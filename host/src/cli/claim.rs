//! How `serve` asks another command for the store: it locks the store's folder while it waits.
//! Without this, a follower that took the store during a restart of `serve` would keep it for good.

use std::fs::{File, TryLockError};
use std::path::Path;

/// It stands until it is dropped, or its process dies.
pub(super) struct Claim {
    _folder: File,
}

impl Claim {
    /// There is none while another process has one, or is looking for one.
    pub fn stake(store: &Path) -> Option<Self> {
        let folder = File::open(store).ok()?;
        folder.try_lock().ok().map(|()| Self { _folder: folder })
    }

    pub fn stands(store: &Path) -> bool {
        File::open(store)
            .is_ok_and(|folder| matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
