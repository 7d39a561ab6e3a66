//! Removing rows, and giving their disk back.

use std::collections::BTreeSet;

use fjall::{OwnedWriteBatch, Readable};

use super::{Local, Open, failed, unwritten};
use crate::error::{Error, Result};
use crate::store::keys::{self, Table, number};
use crate::store::{Erase, HOST};

/// A rewrite costs as much as the store is large, so a large one waits until this share is garbage.
const GARBAGE_SHARE: u64 = 8;
const ALWAYS_REWRITTEN: u64 = 64 << 20;
const DIGEST_LENGTH: usize = 64;

impl Erase for Local {
    fn erase(&self, sessions: &[String]) -> Result<()> {
        self.with(|open| {
            let (mut batch, mut bytes) = (open.db.batch().durability(Some(self.mode)), 0);
            for session in sessions {
                let due = open.head(session).ok().flatten().and_then(|head| head.due);
                due.into_iter().for_each(|at| batch.remove(&open.tables, keys::due(at, session)));
                for table in [Table::Journal, Table::Head].into_iter().chain(Table::DERIVED) {
                    let keyspace = if matches!(table, Table::Journal) { &open.journal } else { &open.tables };
                    for row in keyspace.prefix(table.key(session, &[])) {
                        let (key, value) = row.into_inner().map_err(failed)?;
                        bytes += (key.len() + value.len()) as u64;
                        batch.remove(keyspace, key);
                    }
                }
            }
            self.commit_garbage(open, batch, bytes)
        })
    }

    fn erase_blobs(&self, spared: &BTreeSet<String>, host_seq: u64) -> Result<bool> {
        let unused = self.with(|open| {
            let mut blobs = BTreeSet::new();
            for row in open.journal.prefix([Table::Blob as u8]) {
                blobs.insert(keys::session(&row.key().map_err(failed)?));
            }
            open.unused(&blobs - spared)
        })?;
        if unused.is_empty() {
            return Ok(true);
        }
        // A commit that finds its bytes stored does not bring them again, so none may run meanwhile.
        let open = self.open.write();
        let open = open.as_ref().ok_or(Error::Closing)?;
        if open.head(HOST)?.map_or(0, |head| head.seq) != host_seq {
            return Ok(false);
        }
        let (mut batch, mut bytes) = (open.db.batch().durability(Some(self.mode)), 0);
        for digest in open.unused(unused)? {
            let key = Table::Blob.key(&digest, &[]);
            bytes += u64::from(open.journal.size_of(&key).map_err(failed)?.unwrap_or(0));
            batch.remove(&open.journal, key);
        }
        self.commit_garbage(open, batch, bytes).map(|()| true)
    }

    fn reclaim(&self) -> Result<()> {
        let _tending = self.tending.lock();
        let rewritten = self.with(|open| {
            let (garbage, size) = (open.garbage()?, open.journal.disk_space() + open.tables.disk_space());
            if garbage == 0 || (size > ALWAYS_REWRITTEN && garbage < size / GARBAGE_SHARE) {
                return Ok(false);
            }
            // fjall drops only rows that were replaced before its last flush, and flushes only after a write.
            self.commit_garbage(open, open.db.batch(), 0)?;
            open.flush().map_err(unwritten)?;
            open.journal.major_compact().and_then(|()| open.tables.major_compact()).map_err(unwritten)?;
            open.tables.remove(Table::Garbage.key(HOST, &[])).map(|()| true).map_err(unwritten)
        })?;
        // The log still holds what was erased, and the files that were replaced go at an opening.
        if rewritten { self.renew() } else { Ok(()) }
    }
}

impl Local {
    fn commit_garbage(&self, open: &Open, mut batch: OwnedWriteBatch, bytes: u64) -> Result<()> {
        batch.insert(&open.tables, Table::Garbage.key(HOST, &[]), (open.garbage()? + bytes).to_be_bytes());
        self.guard.commit(open, batch).map_err(unwritten)
    }
}

impl Open {
    /// Those of `digests` that no session refers to.
    fn unused(&self, mut digests: BTreeSet<String>) -> Result<BTreeSet<String>> {
        for table in [Table::Attached, Table::Component] {
            for row in self.db.snapshot().prefix(&self.tables, [table as u8]) {
                if digests.is_empty() {
                    break;
                }
                let key = row.key().map_err(failed)?;
                digests.remove(&*String::from_utf8_lossy(&key[key.len().saturating_sub(DIGEST_LENGTH)..]));
            }
        }
        Ok(digests)
    }

    fn garbage(&self) -> Result<u64> {
        self.tables.get(Table::Garbage.key(HOST, &[])).map_err(failed)?.map_or(Ok(0), |row| number(&row))
    }
}
