//! What a store adds when several hosts share it: leases, claims and mail.

use flatrun_kernel::error::{Error, Result};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::Head;

/// A host, for as long as one lease of its lasts. It joins again under a new id.
pub type HostId = i64;

/// Whom it is for, or whom it is from, and its bytes.
pub type Parcel = (HostId, Vec<u8>);

/// Each call, and each of the store's, waits out a break in the connection. When the lease runs
/// out first, it fails with [`Error::Unavailable`], and so does every later one until `rejoin`.
pub trait Cluster: Send + Sync {
    /// Makes the session this host's, unless a live host has it. It need not exist.
    fn claim(&self, session: &str) -> Result<Claim>;
    /// As `claim`, with one commit for them all. One host at a time.
    fn claim_each(&self, sessions: &[String]) -> Result<Vec<Claim>>;
    /// With `urgently`, other hosts are told to look for what is due.
    fn release(&self, sessions: &[String], urgently: bool) -> Result<()>;

    /// Each arrives once and in order, unless its host has gone. One caller at a time.
    fn send(&self, parcels: &[Parcel]) -> Result<()>;
    /// Some of what has arrived, which is nothing only when nothing has. One caller at a time.
    fn receive(&self) -> Result<Vec<Parcel>>;
    /// Removes the hosts whose leases have run out, and with them their claims and what they left unfinished.
    fn census(&self) -> Result<Census>;
    /// The newest record of each of these sessions that has any.
    fn newest(&self, sessions: &[String]) -> Result<Vec<(String, u64)>>;
    /// Changes with the host's own KV under [`super::DEPLOYED`]. It is as of the last claim, parcel or census.
    fn edition(&self) -> u64;
    fn wakeups(&self) -> &Wakeups;
    /// How often to look, in case a wake-up is missed.
    fn beat(&self) -> std::time::Duration;

    /// Whether the lease stands, by this machine's clock.
    fn lease(&self) -> Result<()>;
    /// Whether the database answered when it was last asked, too.
    fn reachable(&self) -> Result<()>;
    /// Cancelled when the present lease ends.
    fn lapse(&self) -> CancellationToken;
    /// Ends the present lease.
    fn resign(&self, why: &Error);
    /// Gives up every claim of the last lease, and takes a new one.
    fn rejoin(&self) -> Result<()>;
    /// Ends the present lease, and takes no other.
    fn retire(&self);
}

pub enum Claim {
    Mine(Option<Head>),
    /// `seq` is its newest record.
    Elsewhere {
        host: HostId,
        seq: u64,
    },
}

pub struct Census {
    /// The other hosts.
    pub peers: Vec<HostId>,
    /// Goes up whenever sessions lose their host before they are at rest.
    pub departures: u64,
}

#[derive(Default)]
pub struct Wakeups {
    pub mail: Notify,
    pub census: Notify,
}
