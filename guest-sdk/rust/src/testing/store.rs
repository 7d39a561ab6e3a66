//! A session's data, in memory.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Cell, Json};

#[derive(Clone, Default)]
pub(crate) struct Store {
    pub kv: BTreeMap<String, Json>,
    pub cells: Vec<Cell>,
    pub blobs: BTreeMap<String, Vec<u8>>,
    /// What random bytes follow from, and how many words of them the session's runs have drawn.
    pub seed: u64,
    drawn: Arc<AtomicU64>,
}

impl Store {
    /// The ids of the tool calls that have no result yet.
    pub fn unanswered(&self) -> Vec<&str> {
        let mut answered = Vec::new();
        for cell in self.cells.iter().rev() {
            match cell {
                Cell::ToolResult(result) => answered.push(&*result.call_id),
                Cell::Assistant(said) => {
                    return said
                        .calls
                        .iter()
                        .map(|call| &*call.id)
                        .filter(|id| !answered.contains(id))
                        .collect();
                }
                _ => {}
            }
        }
        Vec::new()
    }

    pub fn get(&self, key: &str) -> Option<Json> {
        self.kv.get(key).cloned()
    }

    pub fn scan(&self, prefix: &str, after: Option<&str>, limit: u32) -> Vec<(String, Json)> {
        let wanted = self.kv.iter().filter(|(key, _)| key.starts_with(prefix) && Some(key.as_str()) > after);
        wanted.take(limit as usize).map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub fn cells(&self, start: u64, limit: u32) -> Vec<Cell> {
        self.cells.iter().skip(start as usize).take(limit as usize).cloned().collect()
    }

    pub fn blob(&self, digest: &str, offset: u64, length: u32) -> Option<Vec<u8>> {
        Some(self.blobs.get(digest)?.iter().skip(offset as usize).take(length as usize).copied().collect())
    }

    /// The same each time that a test runs, so they are no secret.
    pub fn fill_random(&self, buffer: &mut [u8]) {
        for word in buffer.chunks_mut(size_of::<u64>()) {
            let mut hasher = DefaultHasher::new();
            (self.seed, self.drawn.fetch_add(1, Ordering::Relaxed)).hash(&mut hasher);
            word.copy_from_slice(&hasher.finish().to_le_bytes()[..word.len()]);
        }
    }
}
