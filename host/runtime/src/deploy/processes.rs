//! Ends the processes that a killed host left running.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flatrun_executors::shell::Shell;
use flatrun_store::Folder;

const FLAG: &str = "processes";

/// Remembers, in a file, that this host has started processes. A host that finds the file at its start
/// knows that the host before it was killed, and ends the processes that were left. A host that finds no
/// file need not search the system for them.
pub struct Processes {
    pub(super) store: String,
    flag: PathBuf,
}

impl Processes {
    pub fn new(store: &str, folder: &Path) -> Self {
        Self { store: store.to_owned(), flag: folder.join(FLAG) }
    }

    /// Ends the processes of another host on this machine, if that host was killed. `folder` is its folder.
    pub async fn end_if_orphaned(folder: &Path) {
        if let Some(Ok(held)) = folder.join(FLAG).exists().then(|| Folder::lock(folder)) {
            Self::new(held.id(), folder).end_all().await;
            held.unlock();
        }
    }

    pub(super) fn on_spawn(&self) -> Arc<dyn Fn() + Send + Sync> {
        let flag = self.flag.clone();
        Arc::new(move || {
            if let Err(error) = fs::write(&flag, "") {
                tracing::warn!("cannot write {}, so processes may outlive a crash: {error}", flag.display());
            }
        })
    }

    pub fn were_started(&self) -> bool {
        self.flag.exists()
    }

    pub async fn end_all(&self) {
        Shell::end_all(&self.store).await;
        self.forget();
    }

    /// For a session that has been deleted.
    pub fn remove_files(&self, session: &str) {
        Shell::forget(&self.store, session);
    }

    /// Called when the host exits in good order. Any process that still runs was left by sealed work, so the next host must
    /// not end it. Only a stop of its session does.
    pub fn forget(&self) {
        let _missing_is_fine = fs::remove_file(&self.flag);
    }
}
