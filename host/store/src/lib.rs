//! Where sessions are kept. The journal is the truth; every other table can be rebuilt from it.

#![allow(missing_docs, reason = "not a public API; what `flatrun` re-exports is documented")]

mod cluster;
#[cfg(test)]
mod conformance;
mod engine;
mod folder;
mod keys;
mod load;
mod local;
#[cfg(test)]
#[path = "../../../tests/support/mutate.rs"]
mod mutate;
mod open;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(all(test, feature = "postgres"))]
#[path = "../../../tests/support/postgres.rs"]
mod postgres_server;
mod rows;
#[cfg(test)]
mod tests;
mod upgrade;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use flatrun_kernel::error::Result;
use flatrun_kernel::report::{Failed, FailedKind, LastTurn, SessionState};
use flatrun_kernel::state::{State, Tables};
use serde::{Deserialize, Serialize};

pub use self::cluster::{Census, Claim, Cluster, HostId, Parcel, Wakeups};
pub use self::folder::Folder;
use self::keys::Table;
pub use self::load::Checkpoints;
pub use self::local::Local;
pub use self::open::{files, folders, folders_for_any_database, open};
use self::rows::Row;

/// The id under which the host keeps its own journal. No session can have it.
pub const HOST: &str = "";
/// The part of the host's own KV that says which programs are in force.
pub const DEPLOYED: &str = "host";
/// Whoever makes or erases sessions has the fence of this id, which no session can have.
pub const CHANGING: &str = ".";
/// Where in the host's own KV it lists the sessions that it is making, to be erased if it dies.
pub const UNFINISHED: (&str, &str) = ("history", "unfinished");

/// When a session must be taken up, and which.
pub type Due = (u64, String);
/// When a session failed, and which.
pub type FailedAt = (u64, String);

/// Reads see every commit that has returned, and nothing that is not yet durable.
pub trait Store: Erase + Send + Sync {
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
    /// The sessions whose failure is from the time `since` on, and comes before `before`. Newest first.
    fn failed(&self, since: u64, before: &FailedAt, limit: usize) -> Result<Vec<(String, Head)>>;
    /// The sessions that wait on a `need-fix`, in order of id.
    fn held(&self, after: &str, limit: usize) -> Result<Vec<String>>;
    /// The lines after record `after`, until about `bytes` of them are read.
    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>>;
    fn row(&self, table: Table, session: &str, key: &[u8]) -> Result<Option<Vec<u8>>>;
    /// In order of key. The range is not empty.
    fn rows(&self, table: Table, session: &str, keys: Range<&[u8]>, limit: usize) -> Result<Vec<Row>>;
    fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>>;
    fn dump(&self, session: &str) -> Result<Option<Dump>>;
    /// Each session that an index lists against its head, with that index's name. There is none, but for damage.
    fn wrongly_listed(&self) -> Result<Vec<(String, &'static str)>>;
    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>>;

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

/// The journals and blobs as they stood when it was taken, whatever is erased afterwards.
pub trait Snapshot {
    /// As [`Store::journal`].
    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>>;
    fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>>;
}

/// A blob is noted as *loose* when it is stored without a session, or loses one. Only those are ever
/// looked at, so that erasing a session costs what the session weighs. One caller at a time.
pub trait Erase {
    /// Removes every row of these sessions, durably and at once. Nothing may be writing to them.
    fn erase(&self, sessions: &[String]) -> Result<()>;
    /// The blobs that no session refers to, but for those `spared`.
    fn unused_blobs(&self, spared: &BTreeSet<String>) -> Result<BTreeSet<String>>;
    /// Removes those of the blobs that no session refers to. It does nothing, and gives false, if the
    /// host's own journal has gone past `host_seq`: it may have put one of them in force.
    fn erase_blobs(&self, digests: &BTreeSet<String>, host_seq: u64) -> Result<bool>;

    /// Gives back the disk of what was erased, if there is enough of it. It may take long.
    fn reclaim(&self, _when: Reclaim) -> Result<()> {
        Ok(())
    }
}

/// Giving disk back costs as much as the store is large.
#[derive(Clone, Copy, PartialEq)]
pub enum Reclaim {
    /// Only once so much is erased that the cost is in step with it.
    WhenItPays,
    /// Also whenever the store is small.
    Eagerly,
}

/// What a list of sessions shows, and what fences a commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub seq: u64,
    pub at: u64,
    pub state: SessionState,
    pub turn: u64,
    pub due: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_turn: Option<LastTurn>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<Failed>,
}

impl Head {
    pub fn of(state: &State, due: Option<u64>) -> Self {
        Self {
            seq: state.seq(),
            at: state.at(),
            state: state.session_state(),
            turn: state.turns(),
            due,
            last_turn: state.last_turn().cloned(),
            failed: state.failed(),
        }
    }

    pub fn failed_at(&self) -> Option<u64> {
        self.failed.as_ref().map(|failed| failed.at)
    }

    /// Whether it waits on a `need-fix`.
    pub fn is_held(&self) -> bool {
        self.failed.as_ref().is_some_and(|failed| failed.kind == FailedKind::NeedFix)
    }
}

/// All that is stored of a session but its journal and blobs, at one instant.
#[derive(Default)]
pub struct Dump {
    pub head: Head,
    /// Whether [`Store::due`] has it at the head's time.
    pub is_listed_as_due: bool,
    /// Whether [`Store::failed`] has it at the time of the head's failure.
    pub is_listed_as_failed: bool,
    /// Whether [`Store::held`] has it.
    pub is_listed_as_held: bool,
    /// A blob of its own that does not list it as a user, and so could be erased.
    pub unlisted_blob: Option<String>,
    pub checkpoint: Option<Vec<u8>>,
    pub tables: Tables,
}

/// One session's part of a commit.
#[derive(Debug, Default)]
pub struct Write {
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
