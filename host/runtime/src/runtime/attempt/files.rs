//! Lets one attempt read and add to its session's record of the files that were read and changed.

use std::sync::Arc;

use flatrun_executors::file_log::FileLog;
use flatrun_kernel::record::{FileChange, FileSeen};
use flatrun_kernel::state::Id;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use crate::runtime::{Mail, Mailbox, Runtime};

pub(super) struct StoredFiles {
    pub runtime: Arc<Runtime>,
    pub mailbox: Arc<Mailbox>,
    pub work: u64,
    pub attempt: u32,
    /// The file that the attempt has read, which is sent to the session with the attempt's result.
    pub seen: Mutex<Option<FileSeen>>,
}

impl FileLog for StoredFiles {
    fn was_seen(&self, path: &str, sha256: &str) -> BoxFuture<'_, Result<bool, String>> {
        let (session, id) = (Arc::clone(&self.mailbox.id), Id::file(path, sha256));
        Box::pin(async move {
            let since = self.runtime.blocking(move |runtime| runtime.store.ended(&session, &id)).await;
            // A read that was recorded after this work was requested does not count, since the model had not
            // yet seen that read's result.
            Ok(since.map_err(|error| error.to_string())?.is_some_and(|record| record < self.work))
        })
    }

    fn note_seen(&self, seen: FileSeen) {
        *self.seen.lock() = Some(seen);
    }

    fn keep(&self, change: FileChange, replaced: Vec<u8>) -> BoxFuture<'_, Result<(), String>> {
        let (kept, answer) = self.runtime.reply();
        self.mailbox.post(Mail::Changing { attempt: self.attempt, change, replaced, kept });
        Box::pin(async {
            match answer.await {
                Ok(true) => Ok(()),
                Ok(false) => Err("the work was cancelled".to_owned()),
                Err(why) => Err(why.to_string()),
            }
        })
    }
}
