//! Where sessions are kept. The journal is the truth; every other table can be rebuilt from it.

mod engine;
mod folder;
mod guard;
mod keys;
mod load;
mod local;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use flatrun_kernel::context::StoredCell;
use flatrun_kernel::json::Json;
use flatrun_kernel::report::SessionState;
use flatrun_kernel::state::{Id, Tables};
use serde::{Deserialize, Serialize};

pub(crate) use self::folder::Folder;
pub(crate) use self::load::Checkpoints;
pub(crate) use self::local::Local;
use crate::error::Result;

/// The id under which the host keeps its own journal. No session can have it.
pub(crate) const HOST: &str = "";

/// When a session must be taken up, and which.
pub(crate) type Due = (u64, String);

/// Reads see every commit that has returned, and nothing that is not yet durable.
pub(crate) trait Store: Send + Sync {
    /// Makes all of `writes` durable with one sync, or none of them. Fails if a session's newest
    /// record is not the one that its write comes after.
    fn commit(&self, writes: &[&Write]) -> Result<()>;

    fn head(&self, session: &str) -> Result<Option<Head>>;
    /// In order of id.
    fn heads(&self, after: &str, limit: usize) -> Result<Vec<(String, Head)>>;
    /// What comes after `after` and is due by the time `until`, in order.
    fn due(&self, after: &Due, until: u64, limit: usize) -> Result<Vec<Due>>;
    fn checkpoint(&self, session: &str) -> Result<Option<Vec<u8>>>;
    /// The lines after record `after`, until about `bytes` of them are read.
    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>>;
    fn ended(&self, session: &str, id: &Id) -> Result<Option<u64>>;

    fn get(&self, session: &str, program: &str, key: &str) -> Result<Option<Json>>;
    fn scan(
        &self,
        session: &str,
        program: &str,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, Json)>>;
    /// The first program after `after` that has any KV.
    fn next_program(&self, session: &str, after: &str) -> Result<Option<String>>;
    fn cells(&self, session: &str, range: std::ops::Range<u64>) -> Result<Vec<StoredCell>>;
    fn is_attached(&self, session: &str, digest: &str) -> Result<bool>;
    fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>>;
    fn dump(&self, session: &str) -> Result<Option<Dump>>;

    /// Removes every row of these sessions, durably and at once. Nothing may be writing to them.
    fn erase(&self, sessions: &[String]) -> Result<()>;
    /// Removes the blobs that no session refers to, but for those `spared`. It does nothing, and
    /// gives false, if the host's own journal has gone past `host_seq`: that may spare more.
    fn erase_blobs(&self, spared: &BTreeSet<String>, host_seq: u64) -> Result<bool>;
    /// Gives back the disk of what was erased, if there is enough of it. It may take long.
    fn reclaim(&self) -> Result<()>;

    /// Called about once a second, so that a quiet spell can go to making later syncs and openings quick.
    fn tidy(&self) -> Result<()>;
    /// Lets another process have it. Every later call fails.
    fn close(&self);
}

/// What a list of sessions shows, and what fences a commit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    pub seq: u64,
    pub at: u64,
    pub state: SessionState,
    pub turn: u64,
    pub due: Option<u64>,
}

/// All that is stored of a session but its journal and blobs, at one instant.
pub(crate) struct Dump {
    pub head: Head,
    /// Whether [`Store::due`] has it at the head's time.
    pub is_listed_as_due: bool,
    pub checkpoint: Option<Vec<u8>>,
    pub tables: Tables,
}

/// One session's part of a commit.
#[derive(Debug, Default)]
pub(crate) struct Write {
    pub session: String,
    pub after: u64,
    pub head: Head,
    /// The lines of records `after + 1` to `head.seq`.
    pub journal: Vec<u8>,
    pub tables: Arc<Tables>,
    pub checkpoint: Option<Vec<u8>>,
}
