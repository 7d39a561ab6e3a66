//! What records add to the tables that grow with a session, and so are not held in its state.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::context::StoredCell;
use crate::json::Json;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tables {
    /// By program, then key. `None` deletes.
    pub kv: BTreeMap<String, BTreeMap<String, Option<Json>>>,
    pub cells: Vec<StoredCell>,
    /// For each message, command or turn that is over, the record that ended it.
    pub ended: BTreeMap<Id, u64>,
    /// Digests that the session may now read.
    pub attached: BTreeSet<String>,
    /// The digests of the programs that it has run.
    pub components: BTreeSet<String>,
    /// Bytes by digest.
    pub blobs: BTreeMap<String, Vec<u8>>,
    /// The session's rows among those of [`crate::queues`]. `None` deletes.
    pub queued: BTreeMap<String, Option<String>>,
    /// The start rows of [`crate::queues`], which are the host's. They do not follow from any journal.
    pub starts: BTreeMap<String, Option<String>>,
    /// Large values that the state leaves in the journal, by their records. No table stores them.
    pub values: BTreeMap<u64, Json>,
}

/// An id that is taken once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Id {
    Message(String),
    Compact(String),
    Turn(u64),
    /// A message's content. The row holds its fingerprint, in place of a record's number.
    Content(String),
    /// One version of a file. The row holds the record at which the model saw it, or 0 if the model wrote it.
    File(String),
}

impl Id {
    pub fn file(path: &str, sha256: &str) -> Self {
        Self::File(crate::digest(format!("{sha256}{path}").as_bytes()))
    }
}
