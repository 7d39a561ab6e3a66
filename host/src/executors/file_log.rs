//! What a session remembers of files: which it has read, and what its changes replaced.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

/// Every path is the host's own, absolute and with links followed. A digest is of the whole file.
pub(crate) trait FileLog: Send + Sync {
    /// The digest of the file as the session last read it.
    fn last_read<'a>(&'a self, path: &'a Path) -> BoxFuture<'a, Result<Option<String>, String>>;

    /// The session now knows the file with this digest. It counts once this attempt has sealed.
    fn note_read(&self, path: &Path, digest: String);

    /// Resolves once the store has the change, so that a crash cannot lose what is about to be replaced.
    /// After an error the file must be left as it is.
    fn keep(&self, change: FileChange) -> BoxFuture<'_, Result<(), String>>;
}

/// A change that is about to be made.
pub(crate) struct FileChange {
    pub path: PathBuf,
    /// `None` for a new file.
    pub before: Option<Vec<u8>>,
    pub after: Vec<u8>,
    /// The folders that are made for it, outermost first.
    pub new_folders: Vec<PathBuf>,
}

/// For an attempt that belongs to no stored session.
#[derive(Default)]
pub(crate) struct InMemory(Mutex<HashMap<PathBuf, String>>);

impl FileLog for InMemory {
    fn last_read<'a>(&'a self, path: &'a Path) -> BoxFuture<'a, Result<Option<String>, String>> {
        Box::pin(async { Ok(self.0.lock().get(path).cloned()) })
    }

    fn note_read(&self, path: &Path, digest: String) {
        self.0.lock().insert(path.to_owned(), digest);
    }

    fn keep(&self, _: FileChange) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }
}
