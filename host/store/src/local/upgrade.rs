//! Brings a folder of format 1 up to date. Its marker says how far that has come.

use fjall::{OwnedWriteBatch, PersistMode};
use flatrun_kernel::error::Result;

use super::{Local, Open, failed, indexes, unwritten};
use crate::keys::{self, Table};
use crate::upgrade::Upgrade;
use crate::{Folder, Write};

const ROWS_IN_A_COMMIT: usize = 50_000;

pub struct FolderUpgrade<'a> {
    pub folder: &'a Folder,
    pub store: &'a Local,
}

impl Upgrade for FolderUpgrade<'_> {
    fn progress(&self) -> Result<Option<String>> {
        self.folder.begin_upgrade()
    }

    fn advance(&self, _from: &str, to: Option<&str>, writes: &[Write]) -> Result<()> {
        self.store.with(|open| {
            let mut batch = synced(open);
            writes.iter().try_for_each(|write| open.stage(&mut batch, write))?;
            self.store.guard.commit(open, batch).map_err(unwritten)?;
            if to.is_none() { self.index_blobs(open) } else { Ok(()) }
        })?;
        self.folder.note_upgrade(to)
    }
}

impl FolderUpgrade<'_> {
    /// From the tables and not the journals, so that a session which cannot be read keeps its blobs too.
    fn index_blobs(&self, open: &Open) -> Result<()> {
        let users = [Table::Attached, Table::Component].into_iter();
        let users = users.flat_map(|table| open.tables.prefix([table as u8])).map(|row| {
            let key = row.key().map_err(failed)?;
            let session = keys::session(&key);
            Ok(Some(indexes::user(&keys::text(&key[session.len() + 2..]), &session)))
        });
        self.insert(open, users)?;
        let loose = open.journal.prefix([Table::Blob as u8]).map(|row| {
            let digest = keys::session(&row.key().map_err(failed)?);
            Ok((!open.is_used(&digest)?).then(|| Table::Loose.key(&digest, &[])))
        });
        self.insert(open, loose)
    }

    fn insert(&self, open: &Open, keys: impl Iterator<Item = Result<Option<Vec<u8>>>>) -> Result<()> {
        let mut keys = keys.filter_map(Result::transpose).peekable();
        while keys.peek().is_some() {
            // One batch may not hold a key twice.
            let some: std::collections::BTreeSet<_> =
                keys.by_ref().take(ROWS_IN_A_COMMIT).collect::<Result<_>>()?;
            let mut batch = synced(open);
            some.into_iter().for_each(|key| batch.insert(&open.tables, key, []));
            self.store.guard.commit(open, batch).map_err(unwritten)?;
        }
        Ok(())
    }
}

/// Whatever the config's durability, the marker must not get ahead of the data.
fn synced(open: &Open) -> OwnedWriteBatch {
    open.db.batch().durability(Some(PersistMode::SyncData))
}
