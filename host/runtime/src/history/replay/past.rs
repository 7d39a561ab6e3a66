//! What a replayed run reads: the tables rebuilt from the records before that run.

use std::ops::Bound;
use std::sync::Arc;

use flatrun_kernel::cell::Cell;
use flatrun_kernel::json::Json;
use flatrun_kernel::state::Tables;
use flatrun_sandbox::Snapshot;
use flatrun_store::Store;

pub(in crate::history) struct PastSnapshot {
    /// Used only to read attachments, whose bytes never change.
    pub store: Arc<dyn Store>,
    pub tables: Arc<Tables>,
    pub program: String,
    pub may_read_cells: bool,
    /// The digests of attachments that came with seals borrowed from another session.
    pub borrowed: Vec<String>,
}

impl Snapshot for PastSnapshot {
    fn get(&self, key: &str) -> Result<Option<Json>, String> {
        Ok(self.tables.kv.get(&self.program).and_then(|kv| kv.get(key)?.clone()))
    }

    fn scan(&self, prefix: &str, after: Option<&str>, limit: u32) -> Result<Vec<(String, Json)>, String> {
        let start = after.filter(|after| *after >= prefix).map_or(Bound::Included(prefix), Bound::Excluded);
        let Some(kv) = self.tables.kv.get(&self.program) else { return Ok(Vec::new()) };
        let entries =
            kv.range::<str, _>((start, Bound::Unbounded)).take_while(|(key, _)| key.starts_with(prefix));
        let entries = entries.filter_map(|(key, value)| Some((key.clone(), value.clone()?)));
        Ok(entries.take(limit as usize).collect())
    }

    fn cells(&self, start: u64, limit: u32) -> Result<Vec<Cell>, String> {
        let cells = self.tables.cells.iter().skip(usize::try_from(start).unwrap_or(usize::MAX));
        let limit = if self.may_read_cells { limit as usize } else { 0 };
        Ok(cells.take(limit).map(|each| each.cell.clone()).collect())
    }

    fn blob(&self, digest: &str, offset: u64, length: u32) -> Result<Option<Vec<u8>>, String> {
        if !self.tables.attached.contains(digest) && !self.borrowed.iter().any(|it| it == digest) {
            return Ok(None);
        }
        let offset = usize::try_from(offset).unwrap_or(usize::MAX);
        let bytes = self.store.blob(digest).map_err(|error| error.to_string())?;
        Ok(bytes.map(|bytes| bytes.into_iter().skip(offset).take(length as usize).collect()))
    }
}
