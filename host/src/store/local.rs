//! The store on fjall, in a folder that one process holds.

mod dump;
mod erase;

use std::collections::BTreeSet;
use std::ops::{Bound, Range};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use fjall::{OwnedWriteBatch, PersistMode, Readable, Slice};
use flatrun_kernel::context::StoredCell;
use flatrun_kernel::json::Json;
use flatrun_kernel::state::Id;
use parking_lot::{Mutex, RwLock};
use serde::de::DeserializeOwned;

use super::engine::Open;
use super::guard::Guard;
use super::keys::{self, Table};
use super::{Due, Dump, HOST, Head, Store, Write};
use crate::config::Durability;
use crate::error::{Error, Result};

/// Lines share a row up to this size: few inserts for a commit, and little to read for one record.
const JOURNAL_ROW: usize = 32 * 1024;
/// A log of this size takes about as long to read at an opening as to retire at a close.
const LOG_AT_CLOSE: u64 = 512 * 1024;
const LOG_AT_REST: u64 = 4 << 20;

pub(crate) struct Local {
    open: RwLock<Option<Open>>,
    folder: PathBuf,
    mode: PersistMode,
    guard: Guard,
    /// Whether there has been a commit since the last [`Store::tidy`].
    written: AtomicBool,
    /// Held through a rewrite. A renewal that waited for one would hold up every read and commit.
    tending: Mutex<()>,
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
            tending: Mutex::new(()),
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

    fn with<T>(&self, task: impl FnOnce(&Open) -> Result<T>) -> Result<T> {
        task(self.open.read().as_ref().ok_or(Error::Closing)?)
    }

    fn row(&self, key: Vec<u8>) -> Result<Option<Slice>> {
        self.with(|open| open.db.snapshot().get(&open.tables, key).map_err(failed))
    }

    fn rows<T>(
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
    fn stage(&self, batch: &mut OwnedWriteBatch, write: &Write) -> Result<()> {
        let Write { session, after, head, journal, tables, checkpoint } = write;
        let head_key = Table::Head.key(session, &[]);
        let old: Head = self
            .tables
            .get(&head_key)
            .map_err(failed)?
            .map(|row| decode(&row))
            .transpose()?
            .unwrap_or_default();
        if old.seq != *after {
            return Err(Error::Store(format!(
                "`{session}` is at record {}, and a commit expected {after}",
                old.seq
            )));
        }
        let (mut rest, mut seq) = (&journal[..], *after);
        while !rest.is_empty() {
            let ends = rest.iter().skip(JOURNAL_ROW).position(|&byte| byte == b'\n');
            let (row, more) = rest.split_at(ends.map_or(rest.len(), |at| JOURNAL_ROW + at + 1));
            seq = if more.is_empty() {
                head.seq
            } else {
                seq + row.iter().filter(|&&byte| byte == b'\n').count() as u64
            };
            batch.insert(&self.journal, Table::Journal.key(session, &seq.to_be_bytes()), row);
            rest = more;
        }
        let mut put = |key: Vec<u8>, value: Option<&[u8]>| match value {
            Some(value) => batch.insert(&self.tables, key, value),
            None => batch.remove(&self.tables, key),
        };
        put(head_key, Some(Json::of(head).as_str().as_bytes()));
        if head.due != old.due {
            old.due.into_iter().for_each(|at| put(keys::due(at, session), None));
            head.due.into_iter().for_each(|at| put(keys::due(at, session), Some(&[])));
        }
        if let Some(checkpoint) = checkpoint {
            put(Table::Checkpoint.key(session, &[]), Some(checkpoint));
        }
        for (program, entries) in &tables.kv {
            for (key, value) in entries {
                put(keys::kv(session, program, key), value.as_ref().map(|value| value.as_str().as_bytes()));
            }
        }
        for cell in &tables.cells {
            put(
                Table::Cell.key(session, &cell.index.to_be_bytes()),
                Some(Json::of(cell).as_str().as_bytes()),
            );
        }
        for (id, seq) in &tables.ended {
            put(keys::ended(session, id), Some(&seq.to_be_bytes()));
        }
        for digest in &tables.attached {
            put(Table::Attached.key(session, digest.as_bytes()), Some(&[]));
        }
        for digest in &tables.components {
            put(Table::Component.key(session, digest.as_bytes()), Some(&[]));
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
            let blobs: std::collections::BTreeMap<_, _> =
                writes.iter().flat_map(|write| &write.tables.blobs).collect();
            for (digest, bytes) in blobs {
                let key = Table::Blob.key(digest, &[]);
                if !open.journal.contains_key(&key).map_err(failed)? {
                    batch.insert(&open.journal, key, &bytes[..]);
                }
            }
            self.guard.commit(open, batch).map_err(unwritten)
        })
    }

    fn head(&self, session: &str) -> Result<Option<Head>> {
        self.row(Table::Head.key(session, &[]))?.map(|row| decode(&row)).transpose()
    }

    fn heads(&self, after: &str, limit: usize) -> Result<Vec<(String, Head)>> {
        let range = (Bound::Excluded(Table::Head.key(after, &[])), Bound::Excluded(Table::Head.table_end()));
        self.rows(range, limit, |key, head| Ok((keys::session(key), decode(head)?)))
    }

    fn due(&self, after: &Due, until: u64, limit: usize) -> Result<Vec<Due>> {
        if after.0 > until {
            return Ok(Vec::new());
        }
        let end = until.checked_add(1).map_or(Table::Due.table_end(), |end| keys::due(end, HOST));
        self.rows((Bound::Excluded(keys::due(after.0, &after.1)), Bound::Excluded(end)), limit, |key, _| {
            let (at, session) =
                key[1..].split_at_checked(8).ok_or_else(|| Error::damaged("a key is cut short"))?;
            Ok((number(at)?, String::from_utf8_lossy(session).into_owned()))
        })
    }

    fn checkpoint(&self, session: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.row(Table::Checkpoint.key(session, &[]))?.map(|row| row.to_vec()))
    }

    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>> {
        self.with(|open| {
            let range = (
                Bound::Excluded(Table::Journal.key(session, &after.to_be_bytes())),
                Bound::Excluded(Table::Journal.end(session)),
            );
            let (mut lines, mut read) = (Vec::new(), 0);
            for row in open.db.snapshot().range(&open.journal, range) {
                let (key, row) = row.into_inner().map_err(failed)?;
                let wanted = usize::try_from(number(&key[key.len() - 8..])? - after).unwrap_or(usize::MAX);
                let held: Vec<&str> =
                    str::from_utf8(&row).map_err(Error::damaged)?.split_terminator('\n').collect();
                lines.extend(held[held.len().saturating_sub(wanted)..].iter().map(|&line| line.to_owned()));
                read += row.len();
                if read >= bytes {
                    break;
                }
            }
            Ok(lines)
        })
    }

    fn ended(&self, session: &str, id: &Id) -> Result<Option<u64>> {
        self.row(keys::ended(session, id))?.map(|row| number(&row)).transpose()
    }

    fn get(&self, session: &str, program: &str, key: &str) -> Result<Option<Json>> {
        self.row(keys::kv(session, program, key))?.map(|row| decode(&row)).transpose()
    }

    fn scan(
        &self,
        session: &str,
        program: &str,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, Json)>> {
        let first = keys::kv(session, program, prefix);
        let key_at = first.len() - prefix.len();
        // No UTF-8 holds this byte.
        let end = [&first[..], &[0xff]].concat();
        let start =
            match after.filter(|after| *after >= prefix).map(|after| keys::kv(session, program, after)) {
                Some(after) if after >= end => return Ok(Vec::new()),
                Some(after) => Bound::Excluded(after),
                None => Bound::Included(first),
            };
        self.rows((start, Bound::Excluded(end)), limit, |key, value| {
            Ok((String::from_utf8_lossy(&key[key_at..]).into_owned(), decode(value)?))
        })
    }

    fn next_program(&self, session: &str, after: &str) -> Result<Option<String>> {
        let range = (
            Bound::Included(Table::Kv.key(session, &[after.as_bytes(), &[1]].concat())),
            Bound::Excluded(Table::Kv.end(session)),
        );
        let name = |key: &[u8], _: &[u8]| {
            Ok(key.split(|&byte| byte == 0).nth(1).map(|name| String::from_utf8_lossy(name).into_owned()))
        };
        Ok(self.rows(range, 1, name)?.pop().flatten())
    }

    fn cells(&self, session: &str, range: Range<u64>) -> Result<Vec<StoredCell>> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let key = |index: u64| Table::Cell.key(session, &index.to_be_bytes());
        self.rows(
            (Bound::Included(key(range.start)), Bound::Excluded(key(range.end))),
            usize::MAX,
            |_, cell| decode(cell),
        )
    }

    fn is_attached(&self, session: &str, digest: &str) -> Result<bool> {
        Ok(self.row(Table::Attached.key(session, digest.as_bytes()))?.is_some())
    }

    fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        let row = self.with(|open| {
            open.db.snapshot().get(&open.journal, Table::Blob.key(digest, &[])).map_err(failed)
        })?;
        Ok(row.map(|row| row.to_vec()))
    }

    fn dump(&self, session: &str) -> Result<Option<Dump>> {
        self.dump_session(session)
    }

    fn erase(&self, sessions: &[String]) -> Result<()> {
        self.erase_sessions(sessions)
    }

    fn erase_blobs(&self, spared: &BTreeSet<String>, host_seq: u64) -> Result<bool> {
        self.erase_unused_blobs(spared, host_seq)
    }

    fn reclaim(&self) -> Result<()> {
        self.rewrite_if_it_pays()
    }

    fn tidy(&self) -> Result<()> {
        let Some(_tending) = self.tending.try_lock() else { return Ok(()) };
        let at_rest = !self.written.swap(false, Ordering::Relaxed);
        if at_rest && self.with(|open| Ok(open.reopened || open.log_bytes() > LOG_AT_REST))? {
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
    Open::new(&folder.join("data")).map_err(|error| {
        Error::Store(format!("cannot open the store in {}: {}", folder.display(), cause(&error)))
    })
}

fn decode<T: DeserializeOwned>(row: &[u8]) -> Result<T> {
    serde_json::from_slice(row).map_err(Error::damaged)
}

fn number(bytes: &[u8]) -> Result<u64> {
    bytes.try_into().map(u64::from_be_bytes).map_err(Error::damaged)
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
        Some(io) => io.to_string(),
        None if matches!(error, fjall::Error::Poisoned) => {
            "a write or a sync failed; the disk may be full".to_owned()
        }
        None => format!("{error:?}"),
    }
}
