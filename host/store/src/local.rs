//! The store on fjall, in a folder that one process holds.

mod erase;
mod indexes;
mod snapshot;
mod upgrade;

use std::collections::BTreeMap;
use std::ops::{Bound, Range};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use fjall::{OwnedWriteBatch, PersistMode, Readable};
use flatrun_config::Durability;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_system::open_files;
use parking_lot::{Mutex, RwLock};

pub(super) use self::upgrade::FolderUpgrade;
use super::engine::Open;
use super::guard::{DATA, Guard};
use super::keys::{self, Table};
use super::rows::{Row, decode};
use super::{Due, Dump, FailedAt, HOST, Head, Snapshot, Store, Write};

/// A log of this size takes about as long to read at an opening as to retire at a close.
const LOG_AT_CLOSE: u64 = 512 * 1024;
const LOG_AT_REST: u64 = 4 << 20;

pub struct Local {
    open: RwLock<Option<Open>>,
    folder: PathBuf,
    mode: PersistMode,
    guard: Guard,
    /// Whether there has been a commit since the last [`Store::tidy`].
    written: AtomicBool,
    /// Held through a rewrite. A renewal that waited for one would hold up every read and commit.
    tending: Mutex<()>,
    /// How many snapshots are open. They would not outlive a renewal. It rises only under `tending`.
    snapshots: AtomicUsize,
    /// Whether an eager rewrite was asked for and had to be put off.
    owes_rewrite: AtomicBool,
    /// Held while the count of erased bytes is changed.
    counting: Mutex<()>,
}

impl Local {
    pub fn open(folder: &Path, durability: Durability) -> Result<Self> {
        let mode = match durability {
            Durability::Sync => PersistMode::SyncData,
            Durability::Process => PersistMode::Buffer,
        };
        let (guard, open) = Guard::open(folder, durability, || open_in(folder))?;
        Ok(Self {
            open: RwLock::new(Some(open)),
            guard,
            folder: folder.to_owned(),
            mode,
            written: AtomicBool::new(false),
            owes_rewrite: AtomicBool::new(false),
            tending: Mutex::new(()),
            snapshots: AtomicUsize::new(0),
            counting: Mutex::new(()),
        })
    }

    /// Moves all that is in fjall's log into its sorted files, and starts a new log. After an error
    /// nothing is lost, but the store may be closed.
    pub fn renew(&self) -> Result<()> {
        // The slow part is done while others can still read and write.
        self.with(|open| open.flush().map_err(unwritten))?;
        let mut open = self.open.write();
        open.take().ok_or(Error::Closing)?.retire().map_err(unwritten)?;
        *open = Some(open_in(&self.folder)?);
        Ok(())
    }

    fn has_snapshots(&self) -> bool {
        self.snapshots.load(Ordering::Acquire) > 0
    }

    fn with<T>(&self, task: impl FnOnce(&Open) -> Result<T>) -> Result<T> {
        task(self.open.read().as_ref().ok_or(Error::Closing)?)
    }

    fn range<T>(
        &self,
        range: (Bound<Vec<u8>>, Bound<Vec<u8>>),
        limit: usize,
        read: impl Fn(&[u8], &[u8]) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.with(|open| {
            let rows = open.db.snapshot().range(&open.tables, range).take(limit);
            rows.map(|row| row.into_inner().map_err(failed).and_then(|(key, value)| read(&key, &value)))
                .collect()
        })
    }
}

impl Open {
    fn head(&self, session: &str) -> Result<Option<Head>> {
        self.tables.get(Table::Head.key(session, &[])).map_err(failed)?.map(|row| decode(&row)).transpose()
    }

    fn stage(&self, batch: &mut OwnedWriteBatch, write: &Write) -> Result<()> {
        let Write { session, after, head, .. } = write;
        let old = self.head(session)?.unwrap_or_default();
        if old.seq != *after {
            let why = format!("`{session}` is at record {}, and a commit expected {after}", old.seq);
            return Err(Error::Conflict(why));
        }
        for (seq, row) in write.journal_rows() {
            batch.insert(&self.journal, Table::Journal.key(session, &seq.to_be_bytes()), row);
        }
        let mut put = |key: Vec<u8>, value: Option<&[u8]>| match value {
            Some(value) => batch.insert(&self.tables, key, value),
            None => batch.remove(&self.tables, key),
        };
        put(Table::Head.key(session, &[]), Some(Json::of(head).as_str().as_bytes()));
        indexes::follow_head(session, &old, head, &mut put);
        write.each_row(|table, key, value| put(table.key(session, key), value));
        for digest in write.tables.attached.union(&write.tables.components) {
            put(indexes::user(digest, session), Some(&[]));
        }
        Ok(())
    }
}

impl Store for Local {
    fn commit(&self, writes: &[&Write]) -> Result<()> {
        self.written.store(true, Ordering::Relaxed);
        self.with(|open| {
            let mut batch = open.db.batch().durability(Some(self.mode));
            writes.iter().try_for_each(|write| open.stage(&mut batch, write))?;
            // One batch may not hold a key twice, and two sessions may bring the same bytes.
            let blobs: BTreeMap<_, _> = writes.iter().flat_map(|write| &write.tables.blobs).collect();
            for (digest, bytes) in blobs {
                let key = Table::Blob.key(digest, &[]);
                if !open.journal.contains_key(&key).map_err(failed)? {
                    batch.insert(&open.journal, key, &bytes[..]);
                    if !writes.iter().any(|write| write.refers_to(digest)) {
                        batch.insert(&open.tables, Table::Loose.key(digest, &[]), []);
                    }
                }
            }
            self.guard.commit(open, batch).map_err(unwritten)
        })
    }

    fn head(&self, session: &str) -> Result<Option<Head>> {
        self.row(Table::Head, session, &[])?.map(|row| decode(&row)).transpose()
    }

    fn heads(&self, after: &str, limit: usize) -> Result<Vec<(String, Head)>> {
        let range = (Bound::Excluded(Table::Head.key(after, &[])), Bound::Excluded(Table::Head.table_end()));
        self.range(range, limit, |key, head| Ok((keys::session(key), decode(head)?)))
    }

    fn journaled(&self, after: &str, limit: usize) -> Result<Vec<(String, bool)>> {
        self.with(|open| {
            let (snapshot, mut found) = (open.db.snapshot(), Vec::<(String, bool)>::new());
            while found.len() < limit {
                let last = found.last().map_or(after, |(session, _)| session);
                let rest = Table::Journal.end(last)..Table::Journal.table_end();
                let Some(row) = snapshot.range(&open.journal, rest).next() else { break };
                let session = keys::session(&row.key().map_err(failed)?);
                let has_head = snapshot.contains_key(&open.tables, Table::Head.key(&session, &[]));
                found.push((session, has_head.map_err(failed)?));
            }
            Ok(found)
        })
    }

    fn due(&self, after: &Due, until: u64, limit: usize) -> Result<Vec<Due>> {
        if after.0 > until {
            return Ok(Vec::new());
        }
        let end = until.checked_add(1).map_or(Table::Due.table_end(), |end| Table::Due.timed_key(end, HOST));
        let range = (Bound::Excluded(Table::Due.timed_key(after.0, &after.1)), Bound::Excluded(end));
        self.range(range, limit, |key, _| keys::time_and_session(key))
    }

    fn failed(&self, since: u64, before: &FailedAt, limit: usize) -> Result<Vec<(String, Head)>> {
        self.with(|open| open.failed(since, before, limit))
    }

    fn held(&self, after: &str, limit: usize) -> Result<Vec<String>> {
        let range = (Bound::Excluded(Table::Held.key(after, &[])), Bound::Excluded(Table::Held.table_end()));
        self.range(range, limit, |key, _| Ok(keys::session(key)))
    }

    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>> {
        self.with(|open| open.journal_in(&open.db.snapshot(), session, after, bytes))
    }

    fn row(&self, table: Table, session: &str, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let key = table.key(session, key);
        let row = self.with(|open| open.db.snapshot().get(&open.tables, key).map_err(failed))?;
        Ok(row.map(|row| row.to_vec()))
    }

    fn rows(&self, table: Table, session: &str, keys: Range<&[u8]>, limit: usize) -> Result<Vec<Row>> {
        let (start, end) = (table.key(session, keys.start), table.key(session, keys.end));
        let rest = start.len() - keys.start.len();
        let range = (Bound::Included(start), Bound::Excluded(end));
        self.range(range, limit, |key, value| Ok((key[rest..].to_vec(), value.to_vec())))
    }

    fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        self.with(|open| open.blob_in(&open.db.snapshot(), digest))
    }

    fn dump(&self, session: &str) -> Result<Option<Dump>> {
        self.with(|open| {
            let snapshot = open.db.snapshot();
            let get = |key: Vec<u8>| snapshot.get(&open.tables, key).map_err(failed);
            let Some(head) = get(Table::Head.key(session, &[]))? else { return Ok(None) };
            let head: Head = decode(&head)?;
            let has = |key: Option<Vec<u8>>| key.map_or(Ok(false), |key| get(key).map(|row| row.is_some()));
            let mut dump = Dump {
                is_listed_as_due: has(head.due.map(|at| Table::Due.timed_key(at, session)))?,
                is_listed_as_failed: has(head.failed_at().map(|at| Table::Failed.timed_key(at, session)))?,
                is_listed_as_held: has(Some(Table::Held.key(session, &[])))?,
                head,
                ..Dump::default()
            };
            for table in Table::DERIVED {
                let start = table.key(session, &[]);
                for row in snapshot.prefix(&open.tables, &start) {
                    let (key, value) = row.into_inner().map_err(failed)?;
                    dump.add(table, &key[start.len()..], &value)?;
                }
            }
            for digest in dump.tables.attached.union(&dump.tables.components) {
                if !has(Some(indexes::user(digest, session)))? {
                    dump.unlisted_blob = Some(digest.clone());
                }
            }
            Ok(Some(dump))
        })
    }

    fn wrongly_listed(&self) -> Result<Vec<(String, &'static str)>> {
        self.with(Open::wrongly_listed)
    }

    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>> {
        Ok(Box::new(snapshot::Kept::take(self)?))
    }

    fn tidy(&self) -> Result<()> {
        let Some(_tending) = self.tending.try_lock() else { return Ok(()) };
        if self.has_snapshots() {
            return Ok(());
        }
        // A snapshot may have put it off.
        self.rewrite()?;
        let at_rest = !self.written.swap(false, Ordering::Relaxed);
        let is_due = at_rest && self.with(|open| Ok(open.reopened || open.log_bytes() > LOG_AT_REST))?;
        // A renewal opens files, and its failure would end the host.
        if is_due && open_files::shortage().is_none() {
            self.renew()?;
        }
        Ok(())
    }

    fn close(&self) {
        let mut open = self.open.write();
        if let Some(Err(error)) = open.take().filter(|open| open.log_bytes() > LOG_AT_CLOSE).map(Open::retire)
        {
            tracing::debug!("the next opening of the store will be slower: {}", cause(&error));
        }
    }
}

fn open_in(folder: &Path) -> Result<Open> {
    Open::new(&folder.join(DATA)).map_err(|error| {
        Error::Store(format!("cannot open the store in {}: {}", folder.display(), cause(&error)))
    })
}

fn failed(error: fjall::Error) -> Error {
    Error::Store(format!("cannot read the store: {}", cause(&error)))
}

fn unwritten(error: fjall::Error) -> Error {
    Error::Store(format!("cannot write to the store: {}", cause(&error)))
}

/// fjall prints its errors for its own developers, so the system's words are used where there are any.
fn cause(error: &fjall::Error) -> String {
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    match causes.find_map(|cause| cause.downcast_ref::<std::io::Error>()) {
        Some(io) => open_files::shortage_in(io).unwrap_or_else(|| io.to_string()),
        None if matches!(error, fjall::Error::Poisoned) => open_files::shortage().unwrap_or_else(|| {
            "a write or a sync failed; the disk may be full, or too many files were open".to_owned()
        }),
        None => format!("{error:?}"),
    }
}
