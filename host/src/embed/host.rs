//! A handle on a running host.

use std::sync::Arc;

use flatrun_kernel::report::SessionState;
use serde::{Deserialize, Serialize};

use super::{Builder, Events, Record, Session};
use crate::deploy::Deployer;
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::store::HOST;

/// Sessions in one page of a list.
const PAGE: usize = 1000;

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

/// A session in a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// Its id.
    pub session: String,
    /// What it is doing.
    pub state: SessionState,
    /// The open turn, or the last one.
    pub turn: u64,
    /// Its newest record.
    pub seq: u64,
    /// That record's time, in Unix milliseconds.
    pub at: u64,
    /// Its folder.
    pub cwd: String,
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

    /// A page of the sessions whose ids come after `after`, in order. An empty page is the end.
    ///
    /// ```
    #[doc = include_str!("example.md")]
    /// # for id in ["bo", "ada"] {
    /// #     host.session(id).send(flatrun::Message::new("hello")).await?;
    /// # }
    /// let mut ids: Vec<String> = Vec::new();
    /// loop {
    ///     let page = host.sessions(ids.last().map(String::as_str)).await?;
    ///     if page.is_empty() {
    ///         break;
    ///     }
    ///     ids.extend(page.into_iter().map(|summary| summary.session));
    /// }
    /// assert_eq!(ids, ["ada", "bo"]);
    /// # Ok(host.close().await?)
    /// # }
    /// ```
    pub async fn sessions(&self, after: Option<&str>) -> Result<Vec<Summary>> {
        self.find_sessions(after, PAGE, |_, _| true).await
    }

    /// A page of at most `limit` of those that are `wanted`, however far apart they lie.
    pub(crate) async fn find_sessions(
        &self,
        after: Option<&str>,
        limit: usize,
        wanted: impl Fn(&str, SessionState) -> bool + Send + 'static,
    ) -> Result<Vec<Summary>> {
        let limit = limit.min(PAGE);
        let mut after = after
            .map_or(HOST, |after| &after[..after.ceil_char_boundary(2 * flatrun_kernel::limits::SESSION_ID)])
            .to_owned();
        let mut list = move |runtime: &Runtime| {
            let mut found = Vec::new();
            while found.len() < limit {
                let heads = runtime.store.heads(&after, PAGE)?;
                let Some((last, _)) = heads.last() else { break };
                after.clone_from(last);
                found.extend(heads.into_iter().filter(|(session, head)| wanted(session, head.state)));
            }
            let summaries = found.into_iter().take(limit).map(|(session, head)| {
                let cwd = match runtime.store.record(&session, 1)?.record {
                    flatrun_kernel::record::Record::SessionOpened(origin) => origin.cwd,
                    _ => String::new(),
                };
                let cwd = runtime.deployer.session_folder(&cwd).display().to_string();
                Ok(Summary { session, state: head.state, turn: head.turn, seq: head.seq, at: head.at, cwd })
            });
            summaries.collect()
        };
        self.runtime().read(move |runtime| list(runtime)).await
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
