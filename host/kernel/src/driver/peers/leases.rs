//! What a store adds when several hosts share it: leases, claims and messages between hosts.

use crate::driver::{Claim, HostId};
use crate::error::{Error, Result};

/// The host that a message is for or from, and the message's bytes.
pub type Parcel = (HostId, Vec<u8>);

pub struct Census {
    /// The other hosts.
    pub peers: Vec<HostId>,
    /// Goes up whenever sessions lose their host before they are at rest.
    pub departures: u64,
}

/// Each call, and each of the store's own, waits out a break in the connection. If the lease runs out
/// first, the call fails with [`Error::Unavailable`], and so does every later one until `rejoin`.
pub trait Leases: Send + Sync {
    /// Makes the session this host's, unless a live host has it. The session need not exist.
    fn claim(&self, session: &str) -> Result<Claim>;
    /// As `claim`, with one commit for them all. One host at a time.
    fn claim_each(&self, sessions: &[String]) -> Result<Vec<Claim>>;
    /// With `urgently`, it counts as a departure, so that other hosts look for what is due at once.
    fn release(&self, sessions: &[String], urgently: bool) -> Result<()>;

    /// Each arrives once and in order, unless its host has gone. One caller at a time.
    fn send(&self, parcels: &[Parcel]) -> Result<()>;
    /// Some of what has arrived. It is empty only if nothing has. One caller at a time.
    fn receive(&self) -> Result<Vec<Parcel>>;
    /// Removes the hosts whose leases have run out, with their claims and what they left unfinished.
    fn census(&self) -> Result<Census>;

    /// Fails unless the lease stands, by this machine's clock.
    fn lease(&self) -> Result<()>;
    /// As `lease`, and it also fails if the database did not answer when it was last asked.
    fn reachable(&self) -> Result<()>;
    /// Ends the present lease.
    fn resign(&self, why: &Error);
    /// Gives up every claim of the last lease, and takes a new lease.
    fn rejoin(&self) -> Result<()>;
    /// Ends the present lease, and takes no other.
    fn retire(&self);
}
