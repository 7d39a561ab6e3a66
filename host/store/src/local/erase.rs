//! Removing rows, and giving their disk back.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use fjall::OwnedWriteBatch;
use flatrun_kernel::error::{Error, Result};
use flatrun_system::open_files;

use super::{Local, indexes, ordered, read_head};
use crate::engine::{Engine, read_failed};
use crate::keys::{self, Table, number};
use crate::{Erase, HOST, Reclaim};

/// A rewrite costs as much as the store is large, so it waits until one part in this many is garbage.
const GARBAGE_SHARE: u64 = 8;
/// However small the store, a rewrite takes several syncs, so it also waits for this many bytes of garbage.
const MIN_GARBAGE: u64 = 256 * 1024;
const SMALL_STORE: u64 = 64 << 20;

impl Erase for Local {
    fn erase(&self, sessions: &[String]) -> Result<()> {
        let _no_index_is_being_filled = self.indexes.read();
        self.with(|engine| {
            let (mut batch, mut bytes, mut loose) = (engine.batch(), 0, BTreeSet::new());
            for session in sessions {
                indexes::keys_of(engine, session)?
                    .into_iter()
                    .for_each(|key| batch.remove(&engine.tables, key));
                let mut digests = BTreeSet::new();
                for table in [Table::Journal, Table::Head].into_iter().chain(Table::DERIVED) {
                    let keyspace =
                        if matches!(table, Table::Journal) { &engine.journal } else { &engine.tables };
                    let start = table.key(session, &[]);
                    for row in keyspace.prefix(&start) {
                        let (key, value) = row.into_inner().map_err(read_failed)?;
                        bytes += (key.len() + value.len()) as u64;
                        if matches!(table, Table::Attached | Table::Component) {
                            digests.insert(keys::text(&key[start.len()..]));
                        }
                        if table.is_ordered() {
                            batch.remove(
                                &engine.tables,
                                ordered::order_key(table, &key[start.len()..], &value),
                            );
                        }
                        batch.remove(keyspace, key);
                    }
                }
                digests
                    .iter()
                    .for_each(|digest| batch.remove(&engine.tables, indexes::user_key(digest, session)));
                loose.append(&mut digests);
            }
            loose.iter().for_each(|digest| batch.insert(&engine.tables, Table::Loose.key(digest, &[]), []));
            self.commit_garbage(engine, batch, |garbage| garbage + bytes)
        })
    }

    fn unused_blobs(&self, spared: &BTreeSet<String>) -> Result<BTreeSet<String>> {
        self.with(|engine| {
            let (mut batch, mut unused) = (engine.batch(), BTreeSet::new());
            for row in engine.tables.prefix([Table::Loose as u8]) {
                let key = row.key().map_err(read_failed)?;
                match keys::session(&key) {
                    digest if spared.contains(&digest) => {}
                    digest if indexes::is_used(engine, &digest)? => batch.remove(&engine.tables, key),
                    digest => drop(unused.insert(digest)),
                }
            }
            if !batch.is_empty() {
                engine.commit(batch)?;
            }
            Ok(unused)
        })
    }

    fn erase_blobs(&self, digests: &BTreeSet<String>, host_seq: u64) -> Result<bool> {
        if digests.is_empty() {
            return Ok(true);
        }
        // A commit skips a blob that is already stored, so no commit may run while blobs are erased.
        let engine = self.engine.write();
        let engine = engine.as_ref().ok_or(Error::Closing)?;
        if read_head(engine, HOST)?.map_or(0, |head| head.seq) != host_seq {
            return Ok(false);
        }
        let (mut batch, mut bytes) = (engine.batch(), 0);
        for digest in digests {
            batch.remove(&engine.tables, Table::Loose.key(digest, &[]));
            if !indexes::is_used(engine, digest)? {
                let key = Table::Blob.key(digest, &[]);
                bytes += u64::from(engine.journal.size_of(&key).map_err(read_failed)?.unwrap_or(0));
                batch.remove(&engine.journal, key);
            }
        }
        self.commit_garbage(engine, batch, |garbage| garbage + bytes).map(|()| true)
    }

    fn reclaim(&self, when: Reclaim) -> Result<()> {
        let _maintenance = self.maintenance.lock();
        self.rewrite_pending.fetch_or(matches!(when, Reclaim::Eagerly), Ordering::Relaxed);
        if self.has_snapshots() { Ok(()) } else { self.rewrite() }
    }
}

impl Local {
    /// Gives back the disk of erased rows, if that is due. The caller holds `maintenance`, and no
    /// snapshot is open.
    pub(super) fn rewrite(&self) -> Result<()> {
        let is_pending = self.rewrite_pending.swap(false, Ordering::Relaxed);
        let rewritten = self.with(|engine| {
            let garbage = garbage_bytes(engine)?;
            if garbage == 0 || !is_worth_rewriting(engine.disk_bytes(), garbage, is_pending) {
                return Ok(false);
            }
            // A rewrite opens files, and a failure to do so would end the host.
            if open_files::shortage().is_some() {
                self.rewrite_pending.store(is_pending, Ordering::Relaxed);
                return Ok(false);
            }
            engine.rewrite_files()?;
            self.commit_garbage(engine, engine.batch(), |now| now.saturating_sub(garbage)).map(|()| true)
        })?;
        if rewritten { self.replace_log() } else { Ok(()) }
    }

    /// Commits `batch`, and with it the new count of erased bytes, which `count` makes from the old.
    fn commit_garbage(
        &self,
        engine: &Engine,
        mut batch: OwnedWriteBatch,
        count: impl Fn(u64) -> u64,
    ) -> Result<()> {
        let _garbage_count = self.garbage_count.lock();
        let bytes = count(garbage_bytes(engine)?);
        batch.insert(&engine.tables, Table::Garbage.key(HOST, &[]), bytes.to_be_bytes());
        engine.commit(batch)
    }
}

fn is_worth_rewriting(size: u64, garbage: u64, is_eager: bool) -> bool {
    (garbage >= MIN_GARBAGE && garbage >= size / GARBAGE_SHARE) || (is_eager && size <= SMALL_STORE)
}

fn garbage_bytes(engine: &Engine) -> Result<u64> {
    engine.tables.get(Table::Garbage.key(HOST, &[])).map_err(read_failed)?.map_or(Ok(0), |row| number(&row))
}
