//! Reads of journals and blobs at one instant.

use std::ops::Bound;
use std::sync::atomic::Ordering;

use fjall::Readable;
use flatrun_kernel::error::Result;

use super::Local;
use super::packing::unpack_lines;
use crate::Snapshot;
use crate::engine::{Engine, read_failed};
use crate::keys::{Table, number};
use crate::rows::last_lines;

/// A snapshot that outlasts a call. The store's files are not rewritten while it is open.
pub(super) struct LocalSnapshot<'a> {
    store: &'a Local,
    snapshot: fjall::Snapshot,
}

impl<'a> LocalSnapshot<'a> {
    pub fn take(store: &'a Local) -> Result<Self> {
        let _maintenance = store.maintenance.lock();
        let snapshot = store.with(|engine| Ok(engine.snapshot()))?;
        store.snapshots.fetch_add(1, Ordering::AcqRel);
        Ok(Self { store, snapshot })
    }
}

impl Drop for LocalSnapshot<'_> {
    fn drop(&mut self) {
        self.store.snapshots.fetch_sub(1, Ordering::AcqRel);
    }
}

impl Snapshot for LocalSnapshot<'_> {
    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>> {
        self.store.with(|engine| journal(engine, &self.snapshot, session, after, bytes))
    }

    fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        self.store.with(|engine| blob(engine, &self.snapshot, digest))
    }
}

pub(super) fn journal(
    engine: &Engine,
    snapshot: &fjall::Snapshot,
    session: &str,
    after: u64,
    bytes: usize,
) -> Result<Vec<String>> {
    let range = (
        Bound::Excluded(Table::Journal.key(session, &after.to_be_bytes())),
        Bound::Excluded(Table::Journal.end(session)),
    );
    let (mut lines, mut read) = (Vec::new(), 0);
    for row in snapshot.range(&engine.journal, range) {
        let (key, row) = row.into_inner().map_err(read_failed)?;
        let row = unpack_lines(&row)?;
        lines.extend(last_lines(&row, number(&key[key.len() - 8..])? - after)?);
        read += row.len();
        if read >= bytes {
            break;
        }
    }
    Ok(lines)
}

pub(super) fn blob(engine: &Engine, snapshot: &fjall::Snapshot, digest: &str) -> Result<Option<Vec<u8>>> {
    let row = snapshot.get(&engine.journal, Table::Blob.key(digest, &[])).map_err(read_failed)?;
    Ok(row.map(|row| row.to_vec()))
}
