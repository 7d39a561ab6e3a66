//! Removing rows, and giving their disk back.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use fjall::OwnedWriteBatch;
use flatrun_kernel::error::{Error, Result};
use flatrun_system::open_files;

use super::{Local, Open, failed, indexes, unwritten};
use crate::keys::{self, Table, number};
use crate::{Erase, HOST, Reclaim};

/// A rewrite costs as much as the store is large, so it waits until this share is garbage.
const GARBAGE_SHARE: u64 = 8;
/// However small the store, a rewrite takes several syncs.
const LEAST_GARBAGE: u64 = 256 * 1024;
const SMALL_STORE: u64 = 64 << 20;

impl Erase for Local {
    fn erase(&self, sessions: &[String]) -> Result<()> {
        self.with(|open| {
            let (mut batch, mut bytes, mut loose) = (self.batch(open), 0, BTreeSet::new());
            for session in sessions {
                open.listings(session)?.into_iter().for_each(|key| batch.remove(&open.tables, key));
                let mut digests = BTreeSet::new();
                for table in [Table::Journal, Table::Head].into_iter().chain(Table::DERIVED) {
                    let keyspace = if matches!(table, Table::Journal) { &open.journal } else { &open.tables };
                    let start = table.key(session, &[]);
                    for row in keyspace.prefix(&start) {
                        let (key, value) = row.into_inner().map_err(failed)?;
                        bytes += (key.len() + value.len()) as u64;
                        if matches!(table, Table::Attached | Table::Component) {
                            digests.insert(keys::text(&key[start.len()..]));
                        }
                        batch.remove(keyspace, key);
                    }
                }
                digests.iter().for_each(|digest| batch.remove(&open.tables, indexes::user(digest, session)));
                loose.append(&mut digests);
            }
            loose.iter().for_each(|digest| batch.insert(&open.tables, Table::Loose.key(digest, &[]), []));
            self.commit_garbage(open, batch, |garbage| garbage + bytes)
        })
    }

    fn unused_blobs(&self, spared: &BTreeSet<String>) -> Result<BTreeSet<String>> {
        self.with(|open| {
            let (mut batch, mut unused) = (self.batch(open), BTreeSet::new());
            for row in open.tables.prefix([Table::Loose as u8]) {
                let key = row.key().map_err(failed)?;
                match keys::session(&key) {
                    digest if spared.contains(&digest) => {}
                    digest if open.is_used(&digest)? => batch.remove(&open.tables, key),
                    digest => drop(unused.insert(digest)),
                }
            }
            if !batch.is_empty() {
                self.guard.commit(open, batch).map_err(unwritten)?;
            }
            Ok(unused)
        })
    }

    fn erase_blobs(&self, digests: &BTreeSet<String>, host_seq: u64) -> Result<bool> {
        if digests.is_empty() {
            return Ok(true);
        }
        // A commit that finds its bytes stored does not bring them again, so none may run meanwhile.
        let open = self.open.write();
        let open = open.as_ref().ok_or(Error::Closing)?;
        if open.head(HOST)?.map_or(0, |head| head.seq) != host_seq {
            return Ok(false);
        }
        let (mut batch, mut bytes) = (self.batch(open), 0);
        for digest in digests {
            batch.remove(&open.tables, Table::Loose.key(digest, &[]));
            if !open.is_used(digest)? {
                let key = Table::Blob.key(digest, &[]);
                bytes += u64::from(open.journal.size_of(&key).map_err(failed)?.unwrap_or(0));
                batch.remove(&open.journal, key);
            }
        }
        self.commit_garbage(open, batch, |garbage| garbage + bytes).map(|()| true)
    }

    fn reclaim(&self, when: Reclaim) -> Result<()> {
        let _tending = self.tending.lock();
        self.owes_rewrite.fetch_or(matches!(when, Reclaim::Eagerly), Ordering::Relaxed);
        if self.has_snapshots() { Ok(()) } else { self.rewrite() }
    }
}

impl Local {
    /// The caller holds `tending`, and no snapshot is open.
    pub(super) fn rewrite(&self) -> Result<()> {
        let is_owed = self.owes_rewrite.swap(false, Ordering::Relaxed);
        let when = if is_owed { Reclaim::Eagerly } else { Reclaim::WhenItPays };
        let rewritten = self.with(|open| {
            let garbage = open.garbage()?;
            if garbage == 0 || !open.is_worth_rewriting(garbage, when) {
                return Ok(false);
            }
            // A rewrite opens files, and its failure would end the host.
            if open_files::shortage().is_some() {
                self.owes_rewrite.store(is_owed, Ordering::Relaxed);
                return Ok(false);
            }
            // fjall drops only rows that were replaced before its last flush, and flushes only after a write.
            self.commit_garbage(open, self.batch(open), |garbage| garbage)?;
            open.flush().map_err(unwritten)?;
            open.journal.major_compact().and_then(|()| open.tables.major_compact()).map_err(unwritten)?;
            self.commit_garbage(open, self.batch(open), |now| now.saturating_sub(garbage)).map(|()| true)
        })?;
        // The log still holds what was erased, and the files that were replaced go at an opening.
        if rewritten { self.renew() } else { Ok(()) }
    }

    fn batch(&self, open: &Open) -> OwnedWriteBatch {
        open.db.batch().durability(Some(self.mode))
    }

    fn commit_garbage(
        &self,
        open: &Open,
        mut batch: OwnedWriteBatch,
        count: impl Fn(u64) -> u64,
    ) -> Result<()> {
        let _counting = self.counting.lock();
        batch.insert(&open.tables, Table::Garbage.key(HOST, &[]), count(open.garbage()?).to_be_bytes());
        self.guard.commit(open, batch).map_err(unwritten)
    }
}

impl Open {
    fn is_worth_rewriting(&self, garbage: u64, when: Reclaim) -> bool {
        let size = || self.journal.disk_space() + self.tables.disk_space() + self.log_bytes();
        (garbage >= LEAST_GARBAGE && garbage >= size() / GARBAGE_SHARE)
            || (when == Reclaim::Eagerly && size() <= SMALL_STORE)
    }

    fn garbage(&self) -> Result<u64> {
        self.tables.get(Table::Garbage.key(HOST, &[])).map_err(failed)?.map_or(Ok(0), |row| number(&row))
    }
}
