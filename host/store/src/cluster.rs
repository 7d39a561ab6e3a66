//! What a store adds when several hosts share it, beyond the leases that the driver uses.

use std::time::Duration;

use flatrun_kernel::driver::Leases;
use flatrun_kernel::error::Result;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

pub trait Cluster: Leases {
    /// The newest record of each of these sessions that has any.
    fn newest(&self, sessions: &[String]) -> Result<Vec<(String, u64)>>;
    /// Changes with the host's own KV under [`super::DEPLOYED`]. It is as of the last claim, parcel or census.
    fn edition(&self) -> u64;
    fn wakeups(&self) -> &Wakeups;
    /// How often to look, in case a wake-up is missed.
    fn poll_interval(&self) -> Duration;
    /// Cancelled when the present lease ends.
    fn lease_ended(&self) -> CancellationToken;
}

/// The database's notifications.
#[derive(Default)]
pub struct Wakeups {
    pub mail: Notify,
    pub census: Notify,
}
