//! Reads of journals and blobs at one instant.

use std::ops::Bound;
use std::sync::atomic::Ordering;

use fjall::Readable;
use flatrun_kernel::error::Result;

use super::{Local, Open, failed};
use crate::Snapshot;
use crate::keys::{Table, number};
use crate::rows::last_lines;

/// A snapshot that outlasts a call. The store's files are not rewritten while it is open.
pub(super) struct Kept<'a> {
    store: &'a Local,
    instant: fjall::Snapshot,
}

impl<'a> Kept<'a> {
    pub fn take(store: &'a Local) -> Result<Self> {
        let _tending = store.tending.lock();
        let instant = store.with(|open| Ok(open.db.snapshot()))?;
        store.snapshots.fetch_add(1, Ordering::AcqRel);
        Ok(Self { store, instant })
    }
}

impl Drop for Kept<'_> {
    fn drop(&mut self) {
        self.store.snapshots.fetch_sub(1, Ordering::AcqRel);
    }
}

impl Snapshot for Kept<'_> {
    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>> {
        self.store.with(|open| open.journal_in(&self.instant, session, after, bytes))
    }

    fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        self.store.with(|open| open.blob_in(&self.instant, digest))
    }
}

impl Open {
    pub(super) fn journal_in(
        &self,
        instant: &fjall::Snapshot,
        session: &str,
        after: u64,
        bytes: usize,
    ) -> Result<Vec<String>> {
        let range = (
            Bound::Excluded(Table::Journal.key(session, &after.to_be_bytes())),
            Bound::Excluded(Table::Journal.end(session)),
        );
        let (mut lines, mut read) = (Vec::new(), 0);
        for row in instant.range(&self.journal, range) {
            let (key, row) = row.into_inner().map_err(failed)?;
            lines.extend(last_lines(&row, number(&key[key.len() - 8..])? - after)?);
            read += row.len();
            if read >= bytes {
                break;
            }
        }
        Ok(lines)
    }

    pub(super) fn blob_in(&self, instant: &fjall::Snapshot, digest: &str) -> Result<Option<Vec<u8>>> {
        let row = instant.get(&self.journal, Table::Blob.key(digest, &[])).map_err(failed)?;
        Ok(row.map(|row| row.to_vec()))
    }
}
