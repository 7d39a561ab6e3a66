//! A file's lock, which is given up on drop.

use std::fs::File;

/// A file that has been locked.
pub(super) struct Locked(pub File);

/// Closing would not do, while a process that has just been forked has the descriptor too.
impl Drop for Locked {
    fn drop(&mut self) {
        drop(self.0.unlock());
    }
}
