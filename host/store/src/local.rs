//! The store on fjall, in a folder that one process holds.

mod erase;
mod gaps;
mod indexes;
mod ordered;
mod packing;
mod snapshot;
mod upgrade;

use std::collections::BTreeMap;
use std::ops::{Bound, Range};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use fjall::{OwnedWriteBatch, Readable};
use flatrun_config::Durability;
use flatrun_kernel::error::{Error, Result};
use flatrun_system::open_files;
use parking_lot::{Mutex, RwLock};

use self::gaps::Gaps;
use self::packing::{pack_head, pack_lines};
pub use self::packing::{unpack_head, unpack_lines};
pub(super) use self::upgrade::FolderUpgrade;
use super::engine::{Engine, cause, read_failed};
use super::keys::{self, Table};
use super::rows::{Row, each_row, journal_rows, refers_to, start_rows};
use super::search::{Fill, Indexes, LookedUp, value_start};
use super::{Due, Dump, FailedAt, HOST, Head, Snapshot, Store, Write};

/// A close deletes a log over this size, which takes about as long as the next opening would need to read it.
const LOG_AT_CLOSE: u64 = 512 * 1024;
/// A log over this size is replaced when the store is idle.
const LOG_WHEN_IDLE: u64 = 4 << 20;

#[derive(Default)]
pub struct Local {
    /// `None` once the store is closed.
    engine: RwLock<Option<Engine>>,
    /// Whether there has been a commit since the last [`Store::tidy`].
    written: AtomicBool,
    /// Held while files are rewritten. Replacing the log takes it first, since to wait for a rewrite
    /// on `engine`'s write lock would block every read and commit.
    maintenance: Mutex<()>,
    /// How many snapshots are open. Replacing the log would break them. It rises only under `maintenance`.
    snapshots: AtomicUsize,
    /// Whether an eager rewrite was asked for and had to be put off.
    rewrite_pending: AtomicBool,
    /// Held while the stored count of erased bytes is changed.
    garbage_count: Mutex<()>,
    /// As they are stored, once a commit has needed them. Each commit and erasure holds the lock, before `engine`'s.
    indexes: RwLock<OnceLock<Indexes>>,
    gaps: Gaps,
}

impl Local {
    pub fn open(folder: &Path, durability: Durability) -> Result<Self> {
        Ok(Self { engine: RwLock::new(Some(Engine::open(folder, durability)?)), ..Self::default() })
    }

    /// Moves all that is in fjall's log into its sorted files, and starts a new log. After an error
    /// nothing is lost, but the store may be closed.
    pub(super) fn replace_log(&self) -> Result<()> {
        // The slow part is done while others can still read and write.
        self.with(Engine::flush)?;
        let mut engine = self.engine.write();
        *engine = Some(engine.take().ok_or(Error::Closing)?.replace_log()?);
        Ok(())
    }

    fn has_snapshots(&self) -> bool {
        self.snapshots.load(Ordering::Acquire) > 0
    }

    fn with<T>(&self, task: impl FnOnce(&Engine) -> Result<T>) -> Result<T> {
        task(self.engine.read().as_ref().ok_or(Error::Closing)?)
    }

    fn range<T>(
        &self,
        range: (Bound<Vec<u8>>, Bound<Vec<u8>>),
        limit: usize,
        read: impl Fn(&[u8], &[u8]) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.with(|engine| {
            let rows = engine.snapshot().range(&engine.tables, range).take(limit);
            rows.map(|row| row.into_inner().map_err(read_failed).and_then(|(key, value)| read(&key, &value)))
                .collect()
        })
    }
}

fn read_head(engine: &Engine, session: &str) -> Result<Option<Head>> {
    let row = engine.tables.get(Table::Head.key(session, &[])).map_err(read_failed)?;
    row.map(|row| unpack_head(&row)).transpose()
}

fn packed_rows(write: &Write) -> &[(u64, Vec<u8>)] {
    write.packed.get_or_init(|| journal_rows(write).map(|(seq, lines)| (seq, pack_lines(lines))).collect())
}

/// Adds the rows of `write` to `batch`, but for its blobs.
fn stage(engine: &Engine, batch: &mut OwnedWriteBatch, write: &Write, search: &Indexes) -> Result<()> {
    let Write { session, after, head, .. } = write;
    let old = read_head(engine, session)?.unwrap_or_default();
    if old.seq != *after {
        let why = format!("`{session}` is at record {}, and a commit expected {after}", old.seq);
        return Err(Error::Conflict(why));
    }
    for (seq, row) in packed_rows(write) {
        batch.insert(&engine.journal, Table::Journal.key(session, &seq.to_be_bytes()), &row[..]);
    }
    let mut put = |key: Vec<u8>, value: Option<&[u8]>| match value {
        Some(value) => batch.insert(&engine.tables, key, value),
        None => batch.remove(&engine.tables, key),
    };
    put(Table::Head.key(session, &[]), Some(&pack_head(head)));
    indexes::update(session, &old, head, &mut put);
    let mut in_order = Vec::new();
    each_row(write, search, |table, key, value| match table.is_ordered() {
        true => in_order.push((table, key.to_vec(), value.map(<[u8]>::to_vec))),
        false => put(table.key(session, key), value),
    });
    for digest in write.tables.attached.union(&write.tables.components) {
        put(indexes::user_key(digest, session), Some(&[]));
    }
    in_order.iter().try_for_each(|(table, key, value)| {
        ordered::put(engine, batch, (*table, session), key, value.as_deref())
    })
}

impl Store for Local {
    fn commit(&self, writes: &[&Write]) -> Result<()> {
        self.written.store(true, Ordering::Relaxed);
        let indexes = self.indexes.read();
        self.with(|engine| {
            let indexes = match indexes.get() {
                Some(indexes) => indexes,
                None => ordered::stored_indexes(engine, &engine.snapshot())
                    .map(|it| indexes.get_or_init(|| it))?,
            };
            let mut batch = engine.batch();
            writes.iter().try_for_each(|write| stage(engine, &mut batch, write, indexes))?;
            for (key, value) in start_rows(writes) {
                ordered::put(engine, &mut batch, (Table::Queued, HOST), key, value)?;
            }
            // Two sessions may bring the same blob, and a batch must not be given one key twice.
            let blobs: BTreeMap<_, _> = writes.iter().flat_map(|write| &write.tables.blobs).collect();
            for (digest, bytes) in blobs {
                let key = Table::Blob.key(digest, &[]);
                if !engine.journal.contains_key(&key).map_err(read_failed)? {
                    batch.insert(&engine.journal, key, &bytes[..]);
                    if !writes.iter().any(|write| refers_to(write, digest)) {
                        batch.insert(&engine.tables, Table::Loose.key(digest, &[]), []);
                    }
                }
            }
            engine.commit(batch)?;
            self.gaps.note_added(ordered::queued_rows(writes));
            Ok(())
        })
    }

    fn prepare(&self, write: &Write) {
        packed_rows(write);
    }

    fn head(&self, session: &str) -> Result<Option<Head>> {
        self.row(Table::Head, session, &[])?.map(|row| unpack_head(&row)).transpose()
    }

    fn heads(&self, after: &str, limit: usize) -> Result<Vec<(String, Head)>> {
        let range = (Bound::Excluded(Table::Head.key(after, &[])), Bound::Excluded(Table::Head.table_end()));
        self.range(range, limit, |key, head| Ok((keys::session(key), unpack_head(head)?)))
    }

    fn journaled(&self, after: &str, limit: usize) -> Result<Vec<(String, bool)>> {
        self.with(|engine| {
            let (snapshot, mut found) = (engine.snapshot(), Vec::<(String, bool)>::new());
            while found.len() < limit {
                let last = found.last().map_or(after, |(session, _)| session);
                let rest = Table::Journal.end(last)..Table::Journal.table_end();
                let Some(row) = snapshot.range(&engine.journal, rest).next() else { break };
                let session = keys::session(&row.key().map_err(read_failed)?);
                let has_head = snapshot.contains_key(&engine.tables, Table::Head.key(&session, &[]));
                found.push((session, has_head.map_err(read_failed)?));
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
        self.with(|engine| indexes::failed(engine, since, before, limit))
    }

    fn held(&self, after: &str, limit: usize) -> Result<Vec<String>> {
        let range = (Bound::Excluded(Table::Held.key(after, &[])), Bound::Excluded(Table::Held.table_end()));
        self.range(range, limit, |key, _| Ok(keys::session(key)))
    }

    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>> {
        self.with(|engine| snapshot::journal(engine, &engine.snapshot(), session, after, bytes))
    }

    fn row(&self, table: Table, session: &str, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let key = table.key(session, key);
        let row = self.with(|engine| engine.snapshot().get(&engine.tables, key).map_err(read_failed))?;
        Ok(row.map(|row| row.to_vec()))
    }

    fn rows(&self, table: Table, session: &str, keys: Range<&[u8]>, limit: usize) -> Result<Vec<Row>> {
        let (start, end) = (table.key(session, keys.start), table.key(session, keys.end));
        let rest = start.len() - keys.start.len();
        let range = (Bound::Included(start), Bound::Excluded(end));
        self.range(range, limit, |key, value| Ok((key[rest..].to_vec(), value.to_vec())))
    }

    fn ordered(
        &self,
        table: Table,
        ranges: &[Range<Vec<u8>>],
        reverse: bool,
        limit: usize,
    ) -> Result<Vec<Vec<Vec<u8>>>> {
        self.with(|engine| match table {
            Table::Queued if !reverse => ranges
                .iter()
                .map(|range| self.gaps.read(range, limit, |part| ordered::scan(engine, table, &part)))
                .collect(),
            _ => ordered::read(engine, table, ranges, reverse, limit),
        })
    }

    fn look_up(&self, sessions: &[String], keys: &[Vec<u8>]) -> Result<Vec<Option<LookedUp>>> {
        self.with(|engine| {
            let snapshot = engine.snapshot();
            let get = |key: Vec<u8>| snapshot.get(&engine.tables, key).map_err(read_failed);
            let look_up = |session: &String| {
                let Some(head) = get(Table::Head.key(session, &[]))? else { return Ok(None) };
                let start = |key: &Vec<u8>| {
                    Ok(get(Table::Kv.key(session, key))?.map(|json| value_start(&json).to_vec()))
                };
                Ok(Some((unpack_head(&head)?, keys.iter().map(start).collect::<Result<_>>()?)))
            };
            sessions.iter().map(look_up).collect()
        })
    }

    fn change_indexes(&self, from: &Indexes, to: &Indexes, fills: &[Fill]) -> Result<bool> {
        let mut indexes = self.indexes.write();
        self.written.store(true, Ordering::Relaxed);
        self.with(|engine| {
            let is_current = ordered::stored_indexes(engine, &engine.snapshot())? == *from;
            if is_current {
                indexes.take();
                ordered::change_indexes(engine, to, fills)?;
            }
            Ok(is_current)
        })
    }

    fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        self.with(|engine| snapshot::blob(engine, &engine.snapshot(), digest))
    }

    fn dump(&self, session: &str) -> Result<Option<Dump>> {
        self.with(|engine| {
            let snapshot = engine.snapshot();
            let get = |key: Vec<u8>| snapshot.get(&engine.tables, key).map_err(read_failed);
            let Some(head) = get(Table::Head.key(session, &[]))? else { return Ok(None) };
            let head: Head = unpack_head(&head)?;
            let has = |key: Option<Vec<u8>>| key.map_or(Ok(false), |key| get(key).map(|row| row.is_some()));
            let mut dump = Dump {
                is_listed_as_due: has(head.due.map(|at| Table::Due.timed_key(at, session)))?,
                is_listed_as_failed: has(head.failed_at().map(|at| Table::Failed.timed_key(at, session)))?,
                is_listed_as_held: has(Some(Table::Held.key(session, &[])))?,
                head,
                indexes: ordered::stored_indexes(engine, &snapshot)?,
                ..Dump::default()
            };
            for table in Table::DERIVED {
                let start = table.key(session, &[]);
                for row in snapshot.prefix(&engine.tables, &start) {
                    let (key, value) = row.into_inner().map_err(read_failed)?;
                    dump.add(table, &key[start.len()..], &value)?;
                    // Nothing reads the rows of an index that has been dropped.
                    let is_dropped =
                        matches!(table, Table::Indexed) && !dump.indexes.has_row_key(&key[start.len()..]);
                    if let Some((_, name)) =
                        Table::ORDERED.into_iter().find(|(it, _)| *it as u8 == table as u8 && !is_dropped)
                        && !has(Some(ordered::order_key(table, &key[start.len()..], &value)))?
                    {
                        dump.unordered = Some(name);
                    }
                }
            }
            for digest in dump.tables.attached.union(&dump.tables.components) {
                if !has(Some(indexes::user_key(digest, session)))? {
                    dump.unlisted_blob = Some(digest.clone());
                }
            }
            Ok(Some(dump))
        })
    }

    fn wrongly_listed(&self) -> Result<Vec<(String, &'static str)>> {
        self.with(|engine| Ok([indexes::wrongly_listed(engine)?, ordered::wrongly_listed(engine)?].concat()))
    }

    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>> {
        Ok(Box::new(snapshot::LocalSnapshot::take(self)?))
    }

    fn tidy(&self) -> Result<()> {
        let Some(_maintenance) = self.maintenance.try_lock() else { return Ok(()) };
        if self.has_snapshots() {
            return Ok(());
        }
        // An open snapshot may have put off a rewrite.
        self.rewrite()?;
        let is_idle = !self.written.swap(false, Ordering::Relaxed);
        let is_due = is_idle
            && self.with(|engine| Ok(engine.has_reopened_log || engine.log_bytes() > LOG_WHEN_IDLE))?;
        // Replacing the log opens files, and a failure to do so would end the host.
        if is_due && open_files::shortage().is_none() {
            self.replace_log()?;
        }
        Ok(())
    }

    fn close(&self) {
        let mut engine = self.engine.write();
        let with_long_log = engine.take().filter(|engine| engine.log_bytes() > LOG_AT_CLOSE);
        if let Some(Err(error)) = with_long_log.map(Engine::close_and_delete_logs) {
            tracing::debug!("the next opening of the store will be slower: {}", cause(&error));
        }
    }
}
