//! A session's record of files: which ones its model has read, and what its changes replaced.

use flatrun_kernel::record::{FileChange, FileSeen};
use futures_util::future::BoxFuture;

/// One attempt's access to the record. Every path is an absolute path on the host, with links resolved.
pub trait FileLog: Send + Sync {
    /// Whether the model had seen the file with this digest when it made the tool call.
    fn was_seen(&self, path: &str, sha256: &str) -> BoxFuture<'_, Result<bool, String>>;

    /// Records that the model has seen a file. This takes effect when the attempt seals.
    fn note_seen(&self, seen: FileSeen);

    /// Stores a change and the bytes that it will replace, so that a crash cannot lose them. If this fails,
    /// the caller must not change the file.
    fn keep(&self, change: FileChange, replaced: Vec<u8>) -> BoxFuture<'_, Result<(), String>>;
}

/// The log for an attempt outside any stored session. It records nothing.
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
