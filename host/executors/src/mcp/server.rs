//! One MCP server. It is started when it is first needed, and again after it has died or hung.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use flatrun_config::ServerConfig;
use flatrun_config::secrets::{Redactor, Secrets};
use flatrun_kernel::attempt::{Attempt, kind};
use futures_util::FutureExt;
use futures_util::future::{self, BoxFuture};
use parking_lot::Mutex;
use rmcp::model::ErrorCode;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::catalog::{Catalog, Listing};
use super::connection::{Connection, RequestError};
use crate::backend::{AttemptContext, ExecutorBackend, Fallible, ServerTools};
use crate::input::{self, tool_failure};

/// After a server fails to start or to list its tools, model calls do not try it again for this long.
const RETRY_AFTER: Duration = Duration::from_secs(60);
/// How long model calls wait for a list to be refreshed, counted from the request. They wait for the first
/// list in full.
const REFRESH_WAIT: Duration = Duration::from_secs(2);

pub(super) enum Owner {
    /// The server runs in this folder, which is the config's.
    Config(PathBuf),
    /// The server runs in the folder of the work that starts it, and has this session's secrets.
    Session(String),
}

pub(super) struct Server {
    /// Each tool's name starts with this and `_`.
    pub name: String,
    pub config: ServerConfig,
    pub owner: Owner,
    pub secrets: Secrets,
    pub shared: Arc<Shared>,
    this: Weak<Self>,
    /// Locked while the server starts or is pinged. A connection that is removed from here closes after its
    /// last call.
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
    /// The last list. It is kept through a restart, so that the tools which a model is offered stay the same.
    catalog: Mutex<Option<Arc<Catalog>>>,
    failure: Mutex<Option<(Instant, String)>>,
    refresh: Mutex<Option<Refresh>>,
    closed: CancellationToken,
}

/// A task that updates the catalog. It continues after model calls have stopped waiting for it.
#[derive(Clone)]
struct Refresh {
    done: future::Shared<BoxFuture<'static, ()>>,
    /// `None` for the first list, since there are no tools to offer without it.
    wait_until: Option<Instant>,
}

/// When a call ends, pings the server if the call got no answer, so that a hung server is ended and does not
/// keep running.
struct PingOnDrop(Weak<Server>);

type Ready = (Arc<Connection>, Arc<Catalog>);

impl Server {
    pub fn new(
        name: &str,
        config: &ServerConfig,
        owner: Owner,
        secrets: &Secrets,
        shared: &Arc<Shared>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            name: name.to_owned(),
            config: config.clone(),
            owner,
            secrets: secrets.clone(),
            shared: Arc::clone(shared),
            this: Weak::clone(this),
            connection: Default::default(),
            catalog: Mutex::default(),
            failure: Mutex::default(),
            refresh: Mutex::default(),
            closed: CancellationToken::new(),
        })
    }

    /// Returns `old` instead if it has the same config and secrets, so that it keeps running.
    pub fn unless_same(self: Arc<Self>, old: Option<&Arc<Self>>) -> Arc<Self> {
        let same = |old: &&Arc<Self>| {
            old.config == self.config && old.secrets.references().eq(self.secrets.references())
        };
        old.filter(same).cloned().unwrap_or(self)
    }

    pub fn problem(&self) -> Option<String> {
        self.failure.lock().as_ref().map(|(_, why)| why.clone())
    }

    /// Ends the server for good, and fails its open calls.
    pub async fn close(&self) {
        self.closed.cancel();
        let connection = self.connection.lock().await.take();
        if let Some(connection) = connection {
            connection.close().await;
        }
    }

    pub fn hide(&self, value: &str) {
        match &self.owner {
            Owner::Config(_) => self.secrets.hide(value),
            Owner::Session(session) => self.secrets.hide_in(session, value),
        }
    }

    pub fn redactor(&self) -> Redactor {
        match &self.owner {
            Owner::Config(_) => self.secrets.redactor(),
            Owner::Session(session) => self.secrets.redactor_in(session),
        }
    }

    pub fn failed(&self, what: &str, why: &str) -> Attempt {
        let why = self.redactor().text(why).into_owned();
        tool_failure(kind::ERROR, format!("the MCP server `{}` {what}: {why}", self.name))
    }

    /// Starts the server if necessary, and lists its tools again unless the last list `suffices`.
    async fn ready(&self, cwd: &Path, suffices: impl Fn(&Connection, &Catalog) -> bool) -> Fallible<Ready> {
        let note_failure = |attempt: &Attempt| self.note_failure(attempt);
        let (connection, deadline) = self.connect(cwd).await.inspect_err(note_failure)?;
        let last = || connection.catalog.lock().clone().filter(|catalog| suffices(&connection, catalog));
        if let Some(catalog) = last() {
            return Ok((connection, catalog));
        }
        let in_turn = timeout_at(deadline, connection.listing.lock()).await;
        let catalog = match last() {
            Some(catalog) => catalog,
            None => self.list(&connection, deadline).await.inspect_err(note_failure)?,
        };
        drop(in_turn);
        Ok((connection, catalog))
    }

    /// Returns the connection, and the deadline for listing the tools.
    async fn connect(&self, cwd: &Path) -> Fallible<(Arc<Connection>, Instant)> {
        let mut slot = self.connection.lock().await;
        drop_if_dead(&mut slot).await;
        let deadline = Instant::now() + self.config.startup;
        if let Some(connection) = &*slot {
            return Ok((Arc::clone(connection), deadline));
        }
        let late = |_| {
            self.failed("did not start", &format!("no answer within {} ms", self.config.startup.as_millis()))
        };
        let opened = timeout_at(deadline, Connection::open(self, cwd)).await.map_err(late)??;
        Ok((Arc::clone(slot.insert(Arc::new(opened))), deadline))
    }

    async fn list(&self, connection: &Arc<Connection>, deadline: Instant) -> Fallible<Arc<Catalog>> {
        let earlier = self.catalog.lock().clone();
        let listing = Listing { server: &self.name, connection, redactor: self.redactor(), deadline };
        match listing.read(earlier.as_deref()).await.map(Arc::new) {
            Ok(catalog) => {
                *connection.catalog.lock() = Some(Arc::clone(&catalog));
                *self.catalog.lock() = Some(Arc::clone(&catalog));
                *self.failure.lock() = None;
                Ok(catalog)
            }
            Err(why) => {
                // Keep a connection that has listed before, since the server may have state and open calls.
                let has_listed = connection.catalog.lock().is_some();
                if !has_listed {
                    self.connection.lock().await.take_if(|current| Arc::ptr_eq(current, connection));
                }
                Err(self.failed("did not list its tools", &why))
            }
        }
    }

    fn note_failure(&self, attempt: &Attempt) {
        let why = match attempt {
            Attempt::Failed(failure) => failure.message.clone(),
            _ => format!("the MCP server `{}` needs a secret that is not set", self.name),
        };
        tracing::warn!("{why}");
        *self.failure.lock() = Some((Instant::now(), why));
    }

    async fn call(&self, cx: &AttemptContext) -> Fallible<Attempt> {
        let arguments = input::object(&cx.input)?;
        let mut is_schema_old = false;
        loop {
            let has_tool = move |_: &Connection, catalog: &Catalog| {
                !is_schema_old && catalog.tools.contains_key(&cx.executor)
            };
            let (connection, catalog) = self.ready(&cx.cwd, has_tool).await?;
            let Some((tool, _)) = catalog.tools.get(&cx.executor) else {
                let why = catalog.left_out.get(&cx.executor).ok_or_else(|| no_such_tool(cx))?;
                let message = format!("the tool `{}` is left out: {why}", cx.executor);
                return Err(tool_failure(kind::NOT_ALLOWED, message));
            };
            if cx.must_ask && !catalog.read_only.contains(&cx.executor) {
                return Ok(Attempt::NeedApproval { change: None });
            }
            let _ping_on_drop = PingOnDrop(Weak::clone(&self.this));
            let error = match connection.call(tool, &arguments, cx).await {
                Ok(attempt) => return Ok(attempt),
                Err(RequestError::Broken(why)) => return Err(self.failed("failed", &cx.printed.after(&why))),
                Err(RequestError::Refused(error)) => error,
            };
            let kind = match error.code {
                // The server did not run the call, since the tool's schema now asks for other headers. List
                // again and retry once.
                ErrorCode::HEADER_MISMATCH if !is_schema_old => {
                    is_schema_old = true;
                    continue;
                }
                ErrorCode::INVALID_PARAMS => kind::INVALID_INPUT,
                _ => kind::ERROR,
            };
            return Err(tool_failure(kind, error.message.into_owned()));
        }
    }

    /// The refresh that is running, or else a new one. Returns `None` during `RETRY_AFTER`.
    fn refresh(&self, cwd: &Path) -> Option<Refresh> {
        let mut refresh = self.refresh.lock();
        if refresh.as_ref().is_some_and(|refresh| refresh.done.clone().now_or_never().is_none()) {
            return refresh.clone();
        }
        let failed_at = self.failure.lock().as_ref().map(|(at, _)| *at);
        if failed_at.is_some_and(|at| at.elapsed() < RETRY_AFTER) {
            return None;
        }
        let is_first = failed_at.is_none() && self.catalog.lock().is_none();
        let (server, cwd) = (self.this.upgrade()?, cwd.to_owned());
        let task = tokio::spawn(async move {
            // After a failure, read even a fresh list again, since only that clears the failure.
            let is_fresh = |connection: &Connection, catalog: &Catalog| {
                failed_at.is_none() && catalog.is_fresh(connection)
            };
            let _kept_as_a_catalog_or_a_problem =
                server.closed.run_until_cancelled(server.ready(&cwd, is_fresh)).await;
        });
        let wait_until = (!is_first).then(|| Instant::now() + REFRESH_WAIT);
        Some(refresh.insert(Refresh { done: task.map(drop).boxed().shared(), wait_until }).clone())
    }

    fn server_tools(&self) -> ServerTools {
        let mut offered = ServerTools { prefix: format!("{}_", self.name), ..ServerTools::default() };
        let Some(catalog) = self.catalog.lock().clone() else {
            let notice = |why| format!("the tools `{}_*` are left out, since {why}", self.name);
            offered.notices.extend(self.problem().map(notice));
            return offered;
        };
        offered.tools.extend(catalog.tools.values().map(|(_, spec)| spec.clone()));
        offered.left_out.extend(catalog.left_out.iter().map(|(name, why)| (name.clone(), *why)));
        offered.notices.extend(self.problem().into_iter().chain(catalog.notices.iter().cloned()));
        ServerTools { instructions: catalog.instructions.clone(), ..offered }
    }
}

impl ExecutorBackend for Server {
    fn run(&self, cx: AttemptContext) -> BoxFuture<'_, Attempt> {
        Box::pin(async move {
            match self.closed.run_until_cancelled(self.call(&cx)).await {
                Some(Ok(attempt) | Err(attempt)) => attempt,
                None => self.failed("was ended", &cx.printed.after("the call has no result")),
            }
        })
    }

    fn discover<'a>(&'a self, cx: &'a AttemptContext) -> BoxFuture<'a, Vec<ServerTools>> {
        Box::pin(async {
            match self.refresh(&cx.cwd) {
                Some(Refresh { done, wait_until: Some(then) }) => _ = timeout_at(then, done).await,
                Some(Refresh { done, wait_until: None }) => done.await,
                None => {}
            }
            vec![self.server_tools()]
        })
    }
}

impl Drop for PingOnDrop {
    fn drop(&mut self) {
        if let (Some(server), Ok(tokio)) = (self.0.upgrade(), tokio::runtime::Handle::try_current()) {
            tokio.spawn(async move {
                let test = async { drop_if_dead(&mut *server.connection.lock().await).await };
                server.closed.run_until_cancelled(test).await
            });
        }
    }
}

async fn drop_if_dead(slot: &mut Option<Arc<Connection>>) {
    if let Some(connection) = slot
        && !connection.is_alive().await
    {
        *slot = None;
    }
}

pub(super) fn no_such_tool(cx: &AttemptContext) -> Attempt {
    Attempt::failed(kind::NOT_ALLOWED, format!("there is no executor `{}`", cx.executor))
}
