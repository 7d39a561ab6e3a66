//! fjall's files: opening them, and retiring its write-ahead log.
//!
//! fjall keeps a log until it holds 64 MB, reads all of it at each opening, and syncs one that it
//! has reopened at about twice the cost of a new one. It has no call to start a new log, so that is
//! done here, with calls that it does not document. Hence the exact version in `Cargo.toml`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io, thread};

use fjall::{AbstractTree, Database, Keyspace, KeyspaceCreateOptions, PersistMode};
use flatrun_system::open_files;

const MEMTABLE: u64 = 16 << 20;
/// The least that fjall allows. It bounds what an opening reads after a crash.
const OLD_LOGS: u64 = 64 << 20;
const FLUSH_POLL: Duration = Duration::from_micros(500);

pub(super) struct Open {
    pub db: Database,
    /// Only ever appended to, so kept apart from the rows that are rewritten.
    pub journal: Keyspace,
    pub tables: Keyspace,
    /// Whether it writes to a log that an earlier opening began.
    pub reopened: bool,
    data: PathBuf,
}

impl Open {
    pub fn new(data: &Path) -> fjall::Result<Self> {
        let reopened = data.exists() && !logs(data)?.is_empty();
        // fjall would keep 900 files open whatever the limit, and takes no fewer than 10.
        let files = (open_files::limit() / 8).clamp(10, 900) as usize;
        let db = Database::builder(data).worker_threads(2).max_journaling_size(OLD_LOGS);
        let db = db.max_cached_files(Some(files)).open()?;
        let options = || KeyspaceCreateOptions::default().max_memtable_size(MEMTABLE);
        let (journal, tables) = (db.keyspace("journal", options)?, db.keyspace("tables", options)?);
        // With no log to read, fjall would number its writes from zero, below the rows that they replace.
        if let Some(newest) = journal.tree.get_highest_seqno().max(tables.tree.get_highest_seqno()) {
            db.supervisor.seqno.fetch_max(newest + 1);
            db.supervisor.snapshot_tracker.set(db.supervisor.seqno.get());
        }
        Ok(Self { db, journal, tables, reopened, data: data.to_owned() })
    }

    /// What the next opening would have to read. A new log is a sparse file.
    pub fn log_bytes(&self) -> u64 {
        let logs = logs(&self.data).unwrap_or_default();
        logs.iter().filter_map(|log| log.metadata().ok()).map(|log| log.blocks() * 512).sum()
    }

    /// Writes what is in memory to sorted files, and syncs them.
    pub fn flush(&self) -> fjall::Result<()> {
        for keyspace in [&self.journal, &self.tables] {
            keyspace.rotate_memtable()?;
        }
        while self.journal.sealed_memtable_count() + self.tables.sealed_memtable_count() > 0 {
            // fjall's own wait never ends if the flush fails. This does fail then.
            self.db.persist(PersistMode::Buffer)?;
            thread::sleep(FLUSH_POLL);
        }
        Ok(())
    }

    /// Closes, and leaves no log behind.
    pub fn retire(self) -> fjall::Result<()> {
        self.flush()?;
        let data = self.data.clone();
        drop(self);
        // Oldest first: a log that outlived a newer one could bring deleted rows back.
        for log in logs(&data)? {
            fs::remove_file(log)?;
            fs::File::open(&data)?.sync_all()?;
        }
        Ok(())
    }
}

/// Oldest first.
pub(super) fn logs(data: &Path) -> io::Result<Vec<PathBuf>> {
    let mut logs = Vec::new();
    for entry in fs::read_dir(data)? {
        let path = entry?.path();
        let number =
            path.file_name().and_then(|name| name.to_str()?.strip_suffix(".jnl")?.parse::<u64>().ok());
        logs.extend(number.map(|number| (number, path)));
    }
    logs.sort();
    Ok(logs.into_iter().map(|(_, path)| path).collect())
}
