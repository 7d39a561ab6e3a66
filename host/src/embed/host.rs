//! A handle on a running host.

use std::sync::Arc;

use flatrun_kernel::error::{Error, Result};
use flatrun_runtime::deploy::Deployer;
use flatrun_runtime::runtime::Runtime;
use flatrun_store::HOST;

use super::{Builder, Events, Record, Session};

/// One store and the programs of one config. Clones share the host.
///
/// Call [`Host::close`] to end it. Dropping the last handle, sessions' included, loses nothing
/// that was acknowledged, but leaves started work to be recovered as after a crash.
#[derive(Clone)]
pub struct Host(Arc<Guard>);

struct Guard(Arc<Runtime>);

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Host {
    /// The way to open one.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// A handle on the session with this id. The session begins with its first message.
    pub fn session(&self, id: impl Into<String>) -> Session {
        Session::new(self.clone(), id.into())
    }

    /// A page of the host's own journal after record `after`. An empty page is the end.
    pub async fn log(&self, after: u64) -> Result<Vec<Record>> {
        self.runtime().reachable()?;
        Record::page(self.runtime(), HOST, after).await
    }

    /// The host's own journal after record `after`, as it grows.
    pub fn events(&self, after: u64) -> Events {
        Events::new(self.runtime(), HOST, after)
    }

    /// Puts the programs of this host's config in force on every host that shares the store. A change
    /// to its files does that by itself, so this is for going back to programs that were in force before.
    ///
    /// # Errors
    ///
    /// [`Error::Config`] if something in the config is not in force afterwards.
    pub async fn adopt(&self) -> Result<()> {
        self.runtime().read(|runtime| runtime.redeploy(Deployer::adopt)).await?;
        let problems = self.runtime().deployer.problems();
        if problems.is_empty() { Ok(()) } else { Err(Error::Config(problems.join("; "))) }
    }

    /// Lets started work seal, starts no more, and lets go of the store. An error is the failure
    /// of the store that ended the host earlier.
    pub async fn close(&self) -> Result<()> {
        self.runtime().drain().await;
        self.runtime().release().await
    }

    pub(super) fn new(runtime: Arc<Runtime>) -> Self {
        Self(Arc::new(Guard(runtime)))
    }

    pub(crate) fn runtime(&self) -> &Arc<Runtime> {
        &self.0.0
    }

    /// Loads the programs.
    pub(crate) async fn start(&self, drive_all: bool) -> Result<()> {
        self.deployed(true).await?;
        if drive_all { self.runtime().drive_all().await } else { Ok(()) }
    }

    /// Sees to it that programs are loaded, and with `fresh` that they are those on disk.
    pub(super) async fn deployed(&self, fresh: bool) -> Result<()> {
        let runtime = self.runtime();
        if fresh || runtime.deployer.current().is_err() {
            runtime.refresh().await?;
        }
        runtime.deployer.current().map(drop)
    }
}
