//! Brings a folder of format 1 up to date. The folder's format file says how far the upgrade has come.

use fjall::{OwnedWriteBatch, PersistMode};
use flatrun_kernel::error::Result;

use super::{Local, indexes, stage};
use crate::engine::{Engine, read_failed};
use crate::keys::{self, Table};
use crate::search::Indexes;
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
        self.store.with(|engine| {
            let mut batch = synced(engine);
            writes.iter().try_for_each(|write| stage(engine, &mut batch, write, &Indexes::default()))?;
            engine.commit(batch)?;
            if to.is_none() { index_blobs(engine) } else { Ok(()) }
        })?;
        self.folder.note_upgrade(to)
    }
}

/// Reads the tables and not the journals, so that a session with a damaged journal keeps its blobs.
fn index_blobs(engine: &Engine) -> Result<()> {
    let users = [Table::Attached, Table::Component].into_iter();
    let users = users.flat_map(|table| engine.tables.prefix([table as u8])).map(|row| {
        let key = row.key().map_err(read_failed)?;
        let session = keys::session(&key);
        Ok(Some(indexes::user_key(&keys::text(&key[session.len() + 2..]), &session)))
    });
    insert(engine, users)?;
    let loose = engine.journal.prefix([Table::Blob as u8]).map(|row| {
        let digest = keys::session(&row.key().map_err(read_failed)?);
        Ok((!indexes::is_used(engine, &digest)?).then(|| Table::Loose.key(&digest, &[])))
    });
    insert(engine, loose)
}

fn insert(engine: &Engine, keys: impl Iterator<Item = Result<Option<Vec<u8>>>>) -> Result<()> {
    let mut keys = keys.filter_map(Result::transpose).peekable();
    while keys.peek().is_some() {
        // A set, since a batch must not be given one key twice.
        let some: std::collections::BTreeSet<_> =
            keys.by_ref().take(ROWS_IN_A_COMMIT).collect::<Result<_>>()?;
        let mut batch = synced(engine);
        some.into_iter().for_each(|key| batch.insert(&engine.tables, key, []));
        engine.commit(batch)?;
    }
    Ok(())
}

/// Whatever the config's durability, the format file must not record progress that is not on disk.
fn synced(engine: &Engine) -> OwnedWriteBatch {
    engine.batch().durability(Some(PersistMode::SyncData))
}
