//! What a session remembers of files: which its model has seen, and what its changes replaced.

use flatrun_kernel::record::{FileChange, FileSeen};
use futures_util::future::BoxFuture;

/// For one attempt. Every path is the host's own, absolute and with links followed.
pub trait FileLog: Send + Sync {
    /// Whether the model knew the file with this digest when it made the call.
    fn was_seen(&self, path: &str, sha256: &str) -> BoxFuture<'_, Result<bool, String>>;

    /// It counts once this attempt has sealed.
    fn note_seen(&self, seen: FileSeen);

    /// Resolves once the store has the change and the blob that it names, so that a crash cannot lose what is
    /// about to be replaced. After an error the file must be left as it is.
    fn keep(&self, change: FileChange, replaced: Vec<u8>) -> BoxFuture<'_, Result<(), String>>;
}

/// For an attempt that belongs to no stored session, and so to no model.
pub struct Unstored;

impl FileLog for Unstored {
    fn was_seen(&self, _: &str, _: &str) -> BoxFuture<'_, Result<bool, String>> {
        Box::pin(async { Ok(false) })
    }

    fn note_seen(&self, _: FileSeen) {}

    fn keep(&self, _: FileChange, _: Vec<u8>) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }
}
