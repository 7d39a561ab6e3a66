//! Where sessions are kept. The journal is the truth; every other table can be rebuilt from it.

mod cluster;
#[cfg(test)]
mod conformance;
mod engine;
mod folder;
mod guard;
mod keys;
mod load;
mod local;
mod open;
#[cfg(feature = "postgres")]
mod postgres;
mod rows;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use flatrun_kernel::report::SessionState;
use flatrun_kernel::state::Tables;
use serde::{Deserialize, Serialize};

pub(crate) use self::cluster::{Bells, Census, Claim, Cluster, HostId, Parcel};
pub(crate) use self::folder::Folder;
use self::keys::Table;
pub(crate) use self::load::Checkpoints;
pub(crate) use self::local::Local;
pub(crate) use self::open::{files, folders, folders_for_any_database, open};
use self::rows::Row;
use crate::error::Result;

/// The id under which the host keeps its own journal. No session can have it.
pub(crate) const HOST: &str = "";
/// The part of the host's own KV that says which programs are in force.
pub(crate) const DEPLOYED: &str = "host";
/// Whoever makes or erases sessions has the fence of this id, which no session can have.
pub(crate) const CHANGING: &str = ".";
/// Where in the host's own KV it lists the sessions that it is making, to be erased if it dies.
pub(crate) const UNFINISHED: (&str, &str) = ("history", "unfinished");

/// When a session must be taken up, and which.
pub(crate) type Due = (u64, String);

/// Reads see every commit that has returned, and nothing that is not yet durable.
pub(crate) trait Store: Erase + Send + Sync {
    /// Makes all of `writes` durable with one sync, or none of them. It is a conflict if a session's
    /// newest record is not the one that its write comes after. In a cluster, each must be claimed.
    fn commit(&self, writes: &[&Write]) -> Result<()>;

    fn head(&self, session: &str) -> Result<Option<Head>>;
    /// In order of id.
    fn heads(&self, after: &str, limit: usize) -> Result<Vec<(String, Head)>>;
    /// The sessions that have a journal, in order of id, and whether each has a head. All do, but for damage.
    fn journaled(&self, after: &str, limit: usize) -> Result<Vec<(String, bool)>>;
    /// What comes after `after`, is due by the time `until` and is not claimed, in order.
    fn due(&self, after: &Due, until: u64, limit: usize) -> Result<Vec<Due>>;
    /// The lines after record `after`, until about `bytes` of them are read.
    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>>;
    fn row(&self, table: Table, session: &str, key: &[u8]) -> Result<Option<Vec<u8>>>;
    /// In order of key. The range is not empty.
    fn rows(&self, table: Table, session: &str, keys: Range<&[u8]>, limit: usize) -> Result<Vec<Row>>;
    fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>>;
    fn dump(&self, session: &str) -> Result<Option<Dump>>;

    /// Present if other hosts may share the store.
    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }

    /// Called about once a second, so that a quiet spell can go to making later syncs and openings quick.
    fn tidy(&self) -> Result<()> {
        Ok(())
    }

    /// Lets another process have it. Every later call fails.
    fn close(&self);
}

pub(crate) trait Erase {
    /// Removes every row of these sessions, durably and at once. Nothing may be writing to them.
    fn erase(&self, sessions: &[String]) -> Result<()>;
    /// Removes the blobs that no session refers to, but for those `spared`. It does nothing, and
    /// gives false, if the host's own journal has gone past `host_seq`: that may spare more.
    fn erase_blobs(&self, spared: &BTreeSet<String>, host_seq: u64) -> Result<bool>;

    /// Gives back the disk of what was erased, if there is enough of it. It may take long.
    fn reclaim(&self) -> Result<()> {
        Ok(())
    }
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
#[derive(Default)]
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

impl Write {
    /// Its bytes, about.
    pub fn size(&self) -> usize {
        let blobs: usize = self.tables.blobs.values().map(Vec::len).sum();
        self.journal.len() + blobs + self.checkpoint.as_ref().map_or(0, Vec::len)
    }
}
