//! The fjall database of a store in a folder. No other module uses fjall's undocumented calls, lsm-tree,
//! or the layout and formats of their files.
//!
//! Four things need them, since fjall has no documented call for any:
//!
//! - Starting a new write-ahead log. fjall keeps a log until it holds 64 MB, reads all of it at each
//!   opening, and syncs a reopened one at about twice the cost of a new one.
//! - Making small commits cheaper to sync ([`zeros`]).
//! - Giving back the disk of erased rows.
//! - Refusing a damaged store. fjall would take the damage for a crash, and drop the data ([`check`]).
//!
//! So `Cargo.toml` names exact versions. `assumptions.rs` tests what this module expects of them.

#[cfg(test)]
mod assumptions;
mod chain;
mod check;
mod error;
mod log;
#[cfg(test)]
mod tests;
mod trees;
mod zeros;

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use fjall::config::PartitioningPolicy;
use fjall::{
    AbstractTree, Database, Keyspace, KeyspaceCreateOptions, OwnedWriteBatch, PersistMode, Snapshot,
};
use flatrun_config::Durability;
use flatrun_kernel::error::Result;
use flatrun_system::open_files;
use parking_lot::Mutex;

use self::chain::{LINK_KEY, Link};
use self::error::{OpenError, write_failed};
pub(super) use self::error::{cause, read_failed};

/// fjall's folder within the store's.
const DATA: &str = "data";
const MEMTABLE_BYTES: u64 = 16 << 20;
/// The least that fjall allows. It bounds what an opening reads after a crash.
const OLD_LOGS_BYTES: u64 = 64 << 20;
const FLUSH_POLL: Duration = Duration::from_micros(500);

/// An open database. Read its keyspaces directly, but write only through [`Engine::commit`].
pub(super) struct Engine {
    db: Database,
    /// Journals and blobs. They are never overwritten, so they are kept apart from the rows that are.
    pub journal: Keyspace,
    pub tables: Keyspace,
    /// Whether commits go to a log that an earlier opening began.
    pub has_reopened_log: bool,
    folder: PathBuf,
    mode: PersistMode,
    newest_commit: Mutex<u64>,
    /// Since it was opened.
    commits: AtomicU64,
    /// `None` if commits are not synced, since it is then no damage if a power cut loses some.
    mark: Option<File>,
}

impl Engine {
    /// Opens the database of the store in `folder`, or makes one. A damaged one is refused, and left as it is.
    pub fn open(folder: &Path, durability: Durability) -> Result<Self> {
        let mode = match durability {
            Durability::Sync => PersistMode::SyncData,
            Durability::Process => PersistMode::Buffer,
        };
        let open = || {
            let newest_commit = check::before_opening(folder)?;
            // fjall syncs the log as it opens, so the mark may name the newest commit that was found.
            let engine = Self::open_unchecked(folder, mode, newest_commit)?;
            let mark = chain::open_mark(folder, newest_commit)?;
            Ok(Self { mark: (durability == Durability::Sync).then_some(mark), ..engine })
        };
        open().map_err(|error: OpenError| error.in_store(folder))
    }

    fn open_unchecked(folder: &Path, mode: PersistMode, newest_commit: u64) -> Result<Self, OpenError> {
        let data = folder.join(DATA);
        let has_reopened_log = data.exists() && !log::list(&data).map_err(fjall::Error::Io)?.is_empty();
        // By default fjall keeps 900 files open, whatever the process's limit. It takes no fewer than 10.
        let files = (open_files::limit() / 8).clamp(10, 900) as usize;
        let db = Database::builder(data).worker_threads(2).max_journaling_size(OLD_LOGS_BYTES);
        let db = db.max_cached_files(Some(files)).open()?;
        // A table's whole filter can be too large for fjall's cache, and each read would then load megabytes.
        let options = || {
            KeyspaceCreateOptions::default()
                .max_memtable_size(MEMTABLE_BYTES)
                .filter_block_partitioning_policy(PartitioningPolicy::all(true))
                .index_block_partitioning_policy(PartitioningPolicy::all(true))
        };
        let (journal, tables) = (db.keyspace("journal", options)?, db.keyspace("tables", options)?);
        // With no log to read, fjall numbers its writes from zero, so they would lose to the rows they replace.
        if let Some(highest) = journal.tree.get_highest_seqno().max(tables.tree.get_highest_seqno()) {
            db.supervisor.seqno.fetch_max(highest + 1);
            db.supervisor.snapshot_tracker.set(db.supervisor.seqno.get());
        }
        let (folder, newest_commit) = (folder.to_owned(), Mutex::new(newest_commit));
        let commits = AtomicU64::new(0);
        Ok(Self { db, journal, tables, has_reopened_log, folder, mode, newest_commit, commits, mark: None })
    }

    pub fn snapshot(&self) -> Snapshot {
        self.db.snapshot()
    }

    /// An empty batch with the store's durability. It must not be given one key twice.
    pub fn batch(&self) -> OwnedWriteBatch {
        self.db.batch().durability(Some(self.mode))
    }

    /// Commits `batch`, with a [`Link`] to the commit before it in each keyspace.
    pub fn commit(&self, mut batch: OwnedWriteBatch) -> Result<()> {
        let mut newest = self.newest_commit.lock();
        let link = Link { previous: *newest, number: self.db.seqno() };
        self.keyspaces().into_iter().for_each(|keyspace| batch.insert(keyspace, LINK_KEY, link.to_bytes()));
        batch.commit().map_err(write_failed)?;
        *newest = link.number;
        // The mark is not synced, and may fail: an old mark only leaves the newest commits unchecked.
        let _may_fail = self.mark.as_ref().map(|mark| chain::write_mark(mark, link.number));
        let commits = self.commits.fetch_add(1, Ordering::Relaxed) + 1;
        if self.mark.is_some() && commits.is_multiple_of(zeros::EVERY) {
            // Under the lock, so that no commit can reach a hole between its discovery and its zeros.
            let _only_for_speed = zeros::write_ahead(&self.folder.join(DATA));
        }
        Ok(())
    }

    /// The bytes that the next opening would have to read. Blocks are counted, since a new log is a
    /// sparse file.
    pub fn log_bytes(&self) -> u64 {
        let logs = log::list(&self.folder.join(DATA)).unwrap_or_default();
        logs.iter().filter_map(|log| log.metadata().ok()).map(|log| log.blocks() * 512).sum()
    }

    pub fn disk_bytes(&self) -> u64 {
        self.journal.disk_space() + self.tables.disk_space() + self.log_bytes()
    }

    /// Writes the rows that are in memory to sorted files, and syncs those.
    pub fn flush(&self) -> Result<()> {
        self.flush_memtables().map_err(write_failed)
    }

    /// Rewrites the sorted files without the rows that were removed or replaced. The old rows stay on
    /// disk until [`Self::replace_log`]: in the log, and in the old files, which fjall deletes as it opens.
    pub fn rewrite_files(&self) -> Result<()> {
        // fjall drops only the rows that were replaced before its last flush, and flushes only after a write.
        self.commit(self.batch())?;
        self.flush()?;
        self.keyspaces().into_iter().try_for_each(Keyspace::major_compact).map_err(write_failed)
    }

    /// Closes the database, and opens it again with a new, empty log. An error loses no data.
    pub fn replace_log(mut self) -> Result<Self> {
        let (folder, mode) = (self.folder.clone(), self.mode);
        let (newest_commit, mark) = (*self.newest_commit.get_mut(), self.mark.take());
        self.close_and_delete_logs().map_err(write_failed)?;
        let engine = Self::open_unchecked(&folder, mode, newest_commit);
        Ok(Self { mark, ..engine.map_err(|error| error.in_store(&folder))? })
    }

    pub fn close_and_delete_logs(self) -> fjall::Result<()> {
        self.flush_memtables()?;
        let data = self.folder.join(DATA);
        drop(self);
        // Oldest first: if a crash left an old log without the newer ones, deleted rows could come back.
        for log in log::list(&data)? {
            fs::remove_file(log)?;
            File::open(&data)?.sync_all()?;
        }
        Ok(())
    }

    fn flush_memtables(&self) -> fjall::Result<()> {
        for keyspace in self.keyspaces() {
            keyspace.rotate_memtable()?;
        }
        // fjall's own `rotate_memtable_and_wait` waits for ever if the flush fails. `persist` fails then.
        while self.keyspaces().iter().any(|keyspace| keyspace.sealed_memtable_count() > 0) {
            self.db.persist(PersistMode::Buffer)?;
            thread::sleep(FLUSH_POLL);
        }
        Ok(())
    }

    fn keyspaces(&self) -> [&Keyspace; trees::KEYSPACES] {
        [&self.journal, &self.tables]
    }
}
