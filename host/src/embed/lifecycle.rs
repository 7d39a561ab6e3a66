//! The steps by which a host starts and ends. `Builder::open` and [`Host::close`] call these in the usual order.

use std::time::Duration;

use flatrun_kernel::error::{Error, Result};
use flatrun_runtime::runtime::Cause;

use super::Host;

impl Host {
    /// Loads the programs that the config names now, and fails if none can be put in force.
    pub async fn load_programs(&self) -> Result<()> {
        self.deployed(true).await
    }

    /// Takes up every stored session that has work or a timer, from now on.
    pub async fn drive_all(&self) -> Result<()> {
        flatrun_runtime::history::follow_retention(self.history_tasks());
        self.runtime().drive_all().await
    }

    /// Waits until the host has closed or failed, and returns why.
    pub async fn ended(&self) -> Error {
        self.runtime().over().cancelled().await;
        self.runtime().why_over()
    }

    /// Lets started work seal, starts no more, and lets go of the store. An error is the failure
    /// of the store that ended the host earlier.
    pub async fn close(&self) -> Result<()> {
        self.drain().await;
        self.close_now().await
    }

    /// Whether some session has work under way, which [`Host::drain`] would wait for.
    pub fn has_started_work(&self) -> bool {
        self.runtime().has_tasks()
    }

    /// The first half of [`Host::close`]: lets started work seal, however long that takes, and starts no more.
    pub async fn drain(&self) {
        self.runtime().drain().await;
    }

    /// As [`Host::drain`], but it waits only until `deadline` resolves. Then it records `reason` in each
    /// session that still has work, and ends that session's processes. The next host recovers the work.
    pub async fn cut_short(&self, reason: &str, deadline: impl Future<Output = ()>) {
        let cause = Cause { actor: self.actor.clone(), reason: reason.to_owned() };
        self.runtime().cut_short(cause, deadline).await;
    }

    /// The config's `serve.grace`, which is how long a server should wait in [`Host::cut_short`].
    pub fn shutdown_grace(&self) -> Result<Duration> {
        Ok(self.runtime().deployer.current()?.config.serve.grace)
    }

    /// Ends every process that the host's sessions have started, background jobs included.
    pub async fn end_processes(&self) {
        self.runtime().deployer.processes.end_all().await;
    }

    /// Drops every session at once, as a crash would, and fails the calls that wait. The store stays locked.
    pub fn abort(&self) {
        self.runtime().abort();
    }

    /// The second half of [`Host::close`]: aborts whatever is left, and lets go of the store.
    pub async fn close_now(&self) -> Result<()> {
        self.runtime().release().await
    }
}
