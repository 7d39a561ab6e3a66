//! What a run reads: the store, overlaid with its session's uncommitted writes.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use flatrun_kernel::cell::Cell;
use flatrun_kernel::error::Result;
use flatrun_kernel::json::Json;
use flatrun_kernel::limits::KV_KEY;
use flatrun_kernel::session::RunInput;
use flatrun_kernel::setup::Program;
use flatrun_kernel::state::Tables;
use flatrun_sandbox::Snapshot;
use flatrun_store::Store;

const DIGEST_LENGTH: usize = 64;

pub struct Reads {
    pub store: Arc<dyn Store>,
    pub staged: Arc<Tables>,
    pub session: Arc<str>,
    pub program: Arc<Program>,
    /// How many cells the session had when the run began.
    pub cells: u64,
    pub may_read_cells: bool,
}

impl Reads {
    pub fn of(store: &Arc<dyn Store>, session: &Arc<str>, staged: &Arc<Tables>, input: &RunInput) -> Self {
        Self {
            store: Arc::clone(store),
            staged: Arc::clone(staged),
            session: Arc::clone(session),
            program: Arc::clone(&input.program),
            cells: input.env.views.cells,
            may_read_cells: input.reads_transcript,
        }
    }
}

impl Snapshot for Reads {
    fn get(&self, key: &str) -> Result<Option<Json>, String> {
        match self.staged.kv.get(&self.program.name).and_then(|staged| staged.get(key)) {
            Some(staged) => Ok(staged.clone()),
            None if key.len() > KV_KEY => Ok(None),
            None => self.store.get(&self.session, &self.program.name, key).map_err(|error| error.to_string()),
        }
    }

    fn scan(&self, prefix: &str, after: Option<&str>, limit: u32) -> Result<Vec<(String, Json)>, String> {
        if prefix.len() > KV_KEY {
            return Ok(Vec::new());
        }
        // No key is longer than `KV_KEY`, so cutting `after` just past that length does not change where the
        // scan starts.
        let after = after.map(|after| &after[..after.ceil_char_boundary(KV_KEY + 1)]);
        let start = after.filter(|after| *after >= prefix).map_or(Bound::Included(prefix), Bound::Excluded);
        let staged = self.staged.kv.get(&self.program.name).into_iter();
        let staged = staged.flat_map(|staged| staged.range::<str, _>((start, Bound::Unbounded)));
        let staged: Vec<_> = staged.take_while(|(key, _)| key.starts_with(prefix)).collect();
        let deleted = staged.iter().filter(|(_, value)| value.is_none()).count();
        let stored =
            self.store.scan(&self.session, &self.program.name, prefix, after, limit as usize + deleted);
        let mut entries = BTreeMap::from_iter(stored.map_err(|error| error.to_string())?);
        for (key, value) in staged {
            match value {
                Some(value) => entries.insert(key.clone(), value.clone()),
                None => entries.remove(key),
            };
        }
        Ok(entries.into_iter().take(limit as usize).collect())
    }

    fn cells(&self, start: u64, limit: u32) -> Result<Vec<Cell>, String> {
        let end = if self.may_read_cells { start.saturating_add(limit.into()).min(self.cells) } else { 0 };
        let staged_from = self.staged.cells.first().map_or(end, |cell| cell.index.min(end));
        let stored =
            self.store.cells(&self.session, start..staged_from).map_err(|error| error.to_string())?;
        let staged = self.staged.cells.iter().filter(|cell| (start..end).contains(&cell.index)).cloned();
        Ok(stored.into_iter().chain(staged).map(|stored| stored.cell).collect())
    }

    fn blob(&self, digest: &str, offset: u64, length: u32) -> Result<Option<Vec<u8>>, String> {
        let part = |bytes: &[u8]| {
            let rest =
                usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..)).unwrap_or_default();
            rest[..rest.len().min(length as usize)].to_vec()
        };
        if let Some(bytes) = self.staged.blobs.get(digest) {
            return Ok(Some(part(bytes)));
        }
        let stored = attachment(&*self.store, &self.session, digest).map_err(|error| error.to_string())?;
        Ok(stored.as_deref().map(part))
    }
}

/// The blob with this digest, if it is attached to the session.
pub(super) fn attachment(store: &dyn Store, session: &str, digest: &str) -> Result<Option<Vec<u8>>> {
    if digest.len() == DIGEST_LENGTH && store.is_attached(session, digest)? {
        store.blob(digest)
    } else {
        Ok(None)
    }
}
