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
pub mod search;
#[cfg(test)]
mod tests;
mod upgrade;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

pub use flatrun_kernel::driver::{Census, Claim, HostId, Leases, Parcel};
use flatrun_kernel::error::Result;
use flatrun_kernel::state::Tables;
pub use flatrun_kernel::stored::{Checkpoints, Due, Head, Write};

pub use self::cluster::{Cluster, Wakeups};
pub use self::folder::Folder;
use self::keys::Table;
pub use self::local::{Local, unpack_head, unpack_lines};
pub use self::open::{files, folders, folders_for_any_database, open};
use self::rows::Row;
use self::search::{Fill, Indexes, LookedUp};

/// The id under which the host keeps its own journal. No session can have it.
pub const HOST: &str = "";
/// The namespace in the host's own KV that says which programs are deployed.
pub const DEPLOYED: &str = "host";
/// A task that makes or erases sessions holds the session lock of this id, which no session can have.
pub const CHANGING: &str = ".";
/// The namespace and key in the host's own KV that list the sessions being made. If the host dies, they
/// are erased.
pub const UNFINISHED: (&str, &str) = ("history", "unfinished");

/// The time of a failure, and the id of its session.
pub type FailedAt = (u64, String);

/// Reads see every commit that has returned, and nothing that is not yet durable.
pub trait Store: Erase + Send + Sync {
    /// Makes all of `writes` durable with one sync, or none of them. It fails with a conflict if a session's
    /// newest record is not its write's `after`. In a cluster, this host must have claimed each session.
    fn commit(&self, writes: &[&Write]) -> Result<()>;
    /// Does the part of a commit that needs no lock, so that it can go on while another commit is synced.
    fn prepare(&self, _write: &Write) {}

    fn head(&self, session: &str) -> Result<Option<Head>>;
    /// The heads of the sessions whose ids follow `after`, in order of id.
    fn heads(&self, after: &str, limit: usize) -> Result<Vec<(String, Head)>>;
    /// The sessions that have a journal, in order of id, and whether each has a head. Only a damaged
    /// one has none.
    fn journaled(&self, after: &str, limit: usize) -> Result<Vec<(String, bool)>>;
    /// The unclaimed sessions that are due by the time `until`, in order of time, starting past `after`.
    fn due(&self, after: &Due, until: u64, limit: usize) -> Result<Vec<Due>>;
    /// The sessions that failed at `since` or later, newest first, starting past `before`.
    fn failed(&self, since: u64, before: &FailedAt, limit: usize) -> Result<Vec<(String, Head)>>;
    /// The sessions that wait on a `need-fix`, in order of id.
    fn held(&self, after: &str, limit: usize) -> Result<Vec<String>>;
    /// The lines after record `after`, until about `bytes` of them are read.
    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>>;
    fn row(&self, table: Table, session: &str, key: &[u8]) -> Result<Option<Vec<u8>>>;
    /// A session's rows in order of key. `keys` must not be empty.
    fn rows(&self, table: Table, session: &str, keys: Range<&[u8]>, limit: usize) -> Result<Vec<Row>>;
    /// For each range, up to `limit` rows of all sessions, each as its key and value joined and in the order of that.
    /// `table` is one of [`Table::ORDERED`].
    fn ordered(
        &self,
        table: Table,
        ranges: &[Range<Vec<u8>>],
        reverse: bool,
        limit: usize,
    ) -> Result<Vec<Vec<Vec<u8>>>>;
    /// For each session that exists, its head and the start of its value under each key of [`Table::Kv`].
    fn look_up(&self, sessions: &[String], keys: &[Vec<u8>]) -> Result<Vec<Option<LookedUp>>>;
    /// For each session that exists, the first line of its journal.
    fn first_lines(&self, sessions: &[String]) -> Result<Vec<Option<String>>> {
        sessions.iter().map(|session| Ok(self.journal(session, 0, 0)?.into_iter().next())).collect()
    }
    /// Stores `to` and makes the fills, unless the stored indexes are not `from`. Says whether it did. No commit
    /// overlaps it, and each later one keeps the indexes of `to` up to date.
    fn change_indexes(&self, from: &Indexes, to: &Indexes, fills: &[Fill]) -> Result<bool>;
    fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>>;
    fn dump(&self, session: &str) -> Result<Option<Dump>>;
    /// Each session that an index lists though its own rows say otherwise, with the index's name. Any is damage.
    fn wrongly_listed(&self) -> Result<Vec<(String, &'static str)>>;
    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>>;

    /// Present if other hosts may share the store.
    fn into_cluster(self: Arc<Self>) -> Option<Arc<dyn Cluster>> {
        None
    }

    /// Called about once a second, so that the store can use idle time to speed up later syncs and openings.
    fn tidy(&self) -> Result<()> {
        Ok(())
    }

    /// Releases the store to other processes. Every later call fails.
    fn close(&self);
}

/// The journals and blobs as they stood when it was taken, whatever is erased afterwards.
pub trait Snapshot {
    /// As [`Store::journal`].
    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>>;
    fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>>;
}

/// Erases sessions and blobs, for one caller at a time.
///
/// A blob is marked *loose* when it is stored without a session, or when a session that uses it is erased.
/// Only loose blobs are checked for use, so the cost of erasing a session does not grow with the store.
pub trait Erase {
    /// Removes every row of these sessions, durably and atomically. Nothing may be writing to them.
    fn erase(&self, sessions: &[String]) -> Result<()>;
    /// The blobs that no session refers to, but for those `spared`.
    fn unused_blobs(&self, spared: &BTreeSet<String>) -> Result<BTreeSet<String>>;
    /// Removes those of the blobs that no session refers to. It does nothing, and returns false, if the
    /// host's own journal has gone past `host_seq`, since a newer deployment may use one of them.
    fn erase_blobs(&self, digests: &BTreeSet<String>, host_seq: u64) -> Result<bool>;

    /// Gives back the disk of what was erased, if there is enough of it. It may take long.
    fn reclaim(&self, _when: Reclaim) -> Result<()> {
        Ok(())
    }
}

/// When to give disk back, which takes time in proportion to the size of the store.
#[derive(Clone, Copy, PartialEq)]
pub enum Reclaim {
    /// Only once a good part of the store has been erased.
    WhenItPays,
    /// Also whenever the store is small.
    Eagerly,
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
    /// A blob that the session uses, but that does not list the session as a user, and so could be erased.
    pub unlisted_blob: Option<String>,
    /// The name of an ordered table that has a row of the session's which [`Store::ordered`] would not find.
    pub unordered: Option<&'static str>,
    pub indexes: Indexes,
    /// Its rows of [`Table::Indexed`].
    pub indexed: BTreeMap<Vec<u8>, Vec<u8>>,
    pub checkpoint: Option<Vec<u8>>,
    pub tables: Tables,
}
