//! A session's data, in memory.

use std::collections::BTreeMap;

use crate::{Cell, Json};

#[derive(Clone, Default)]
pub(crate) struct Store {
    pub kv: BTreeMap<String, Json>,
    pub cells: Vec<Cell>,
    pub blobs: BTreeMap<String, Vec<u8>>,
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
}
