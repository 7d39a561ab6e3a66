//! A lock on a file that is released on drop.

use std::fs::File;

/// A file that has been locked.
pub(super) struct Locked(pub File);

/// Closing the file would not release the lock while a process that was just forked shares the descriptor.
impl Drop for Locked {
    fn drop(&mut self) {
        drop(self.0.unlock());
    }
}
