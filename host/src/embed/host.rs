//! A handle on a running host, and what it tells of itself.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::names::LIBRARY;
use flatrun_runtime::deploy::Deployer;
use flatrun_runtime::history::History;
use flatrun_runtime::runtime::Runtime;
use parking_lot::Mutex;

use super::tokens::{Revocations, Token};

/// One store and the programs of one config. Clones share the host.
///
/// Call [`Host::close`] to end it. Dropping the last handle, sessions' included, loses nothing
/// that was acknowledged, but leaves started work to be recovered as after a crash.
#[derive(Clone)]
pub struct Host {
    pub(super) shared: Arc<Shared>,
    /// The name under which the journal records what is done through this handle.
    pub(super) actor: String,
    pub(super) token: Option<Arc<Token>>,
}

pub(super) struct Shared {
    runtime: Arc<Runtime>,
    history: Arc<History>,
    pub revocations: Revocations,
    /// How many holds there are on each session's own MCP servers.
    #[cfg_attr(not(feature = "mcp"), expect(dead_code))]
    pub mcp_holds: Mutex<HashMap<String, usize>>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.runtime.abort();
    }
}

impl Host {
    /// A handle whose messages, controls and changes to history the journal records as `FRONT:WHO`,
    /// such as `http:token`. Its sessions inherit the name.
    #[must_use]
    pub fn acting_through(&self, front: &str, who: &str) -> Self {
        // The colon keeps a caller from passing for the host or its policy, whose names have none.
        Self { shared: Arc::clone(&self.shared), actor: format!("{front}:{who}"), token: self.token.clone() }
    }

    /// Puts the programs of this host's config in force on every host that shares the store. A change
    /// to its files does that by itself, so this is for going back to programs that were in force before.
    ///
    /// # Errors
    ///
    /// [`Error::Config`] if something in the config is not in force afterwards.
    pub async fn adopt(&self) -> Result<()> {
        self.check_every_session()?;
        self.runtime().read(|runtime| runtime.redeploy(Deployer::adopt)).await?;
        let problems = self.runtime().deployer.problems();
        if problems.is_empty() { Ok(()) } else { Err(Error::Config(problems.join("; "))) }
    }

    /// Fails unless the host takes new work, as when it is closing or its store has failed.
    pub fn health(&self) -> Result<()> {
        self.runtime().health()
    }

    /// Fails while the host's database is away. Unlike [`Host::health`], it passes while the host closes.
    pub fn reachable(&self) -> Result<()> {
        self.runtime().reachable()
    }

    /// Whether so many messages wait to be stored that the next would have to wait to join them.
    /// A server can refuse a request then, before it reads the body.
    pub fn is_overloaded(&self) -> bool {
        self.runtime().is_overloaded()
    }

    /// The folder that this host has locked. It is the store itself, unless that [is shared](Host::is_shared).
    pub fn folder(&self) -> &Path {
        self.runtime().folder.path()
    }

    /// Whether the store is a database, which other hosts may use too.
    pub fn is_shared(&self) -> bool {
        self.runtime().is_shared()
    }

    /// Whether the config's `serve.origins` lets pages of this origin call the host.
    pub fn allows_origin(&self, origin: &str) -> bool {
        self.runtime()
            .deployer
            .current()
            .is_ok_and(|it| it.config.serve.origins.iter().any(|it| it == origin))
    }

    /// Has the host redact `secret` wherever it redacts the secrets of its config.
    pub fn hide_secret(&self, secret: &str) -> Result<()> {
        self.runtime().deployer.current()?.config.secrets.hide(secret);
        Ok(())
    }

    /// Starts counting for [`Host::metrics`]. Otherwise the counts start at its first call.
    #[cfg(feature = "metrics")]
    pub fn start_metrics(&self) {
        self.runtime().telemetry.metrics();
    }

    /// The host's metrics, in Prometheus's text format.
    #[cfg(feature = "metrics")]
    pub async fn metrics(&self) -> Result<String> {
        self.runtime().read(|runtime| runtime.metrics_text()).await
    }

    pub(super) fn new(runtime: Arc<Runtime>) -> Self {
        let shared = Shared {
            history: History::new(&runtime),
            runtime,
            revocations: Revocations::default(),
            mcp_holds: Mutex::default(),
        };
        Self { shared: Arc::new(shared), actor: LIBRARY.to_owned(), token: None }
    }

    pub(super) fn history_tasks(&self) -> &Arc<History> {
        &self.shared.history
    }

    pub(super) fn runtime(&self) -> &Arc<Runtime> {
        &self.shared.runtime
    }

    /// Loads the programs if none are loaded. With `fresh`, it also takes up any change on disk.
    pub(super) async fn deployed(&self, fresh: bool) -> Result<()> {
        let runtime = self.runtime();
        if fresh || runtime.deployer.current().is_err() {
            runtime.refresh().await?;
        }
        runtime.deployer.current().map(drop)
    }
}
