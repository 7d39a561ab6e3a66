//! One server: started when it is first needed, and again once it has died or hung.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use flatrun_kernel::attempt::{Attempt, kind};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::Shared;
use super::connection::Connection;
use super::content::Tools;
use crate::config::ServerConfig;
use crate::executors::carrier::{Carrier, Job, ToolSpec};
use crate::executors::input;
use crate::secrets::Secrets;

/// For this long after a failed start, model calls go on without waiting for another.
const REST: Duration = Duration::from_secs(60);

pub(super) struct Server {
    /// With `_`, it starts the name of each tool.
    pub name: String,
    pub config: ServerConfig,
    /// Where it runs. Without one, in the folder of the session that starts it.
    pub dir: Option<PathBuf>,
    pub secrets: Secrets,
    pub shared: Arc<Shared>,
    this: Weak<Self>,
    /// Held while the server starts or is tested. A connection that is taken out ends with its last call.
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
    /// Kept through a restart, so that what a model is offered does not flicker.
    tools: Mutex<Option<Arc<Tools>>>,
    failure: Mutex<Option<(Instant, String)>>,
}

/// Tests the server once a call has been given up, so that one which hangs does not spin on.
struct Doubt(Weak<Server>);

impl Server {
    pub fn new(
        name: &str,
        config: &ServerConfig,
        dir: Option<&Path>,
        secrets: &Secrets,
        shared: &Arc<Shared>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            name: name.to_owned(),
            config: config.clone(),
            dir: dir.map(Path::to_owned),
            secrets: secrets.clone(),
            shared: Arc::clone(shared),
            this: Weak::clone(this),
            connection: Default::default(),
            tools: Mutex::default(),
            failure: Mutex::default(),
        })
    }

    /// Gives `old` instead, if that would be started just as this would.
    pub fn unless_same(self: Arc<Self>, old: Option<&Arc<Self>>) -> Arc<Self> {
        let same = |old: &&Arc<Self>| {
            old.config == self.config && old.secrets.references().eq(self.secrets.references())
        };
        old.filter(same).cloned().unwrap_or(self)
    }

    pub fn problem(&self) -> Option<String> {
        self.failure.lock().as_ref().map(|(_, why)| why.clone())
    }

    /// One that is still starting is left to the end of its process.
    pub async fn close(&self) {
        let connection = self.connection.try_lock().ok().and_then(|mut connection| connection.take());
        if let Some(connection) = connection.and_then(Arc::into_inner) {
            connection.close().await;
        }
    }

    async fn connect(&self, cwd: &Path) -> Result<(Arc<Connection>, Arc<Tools>), Attempt> {
        let mut slot = self.connection.lock().await;
        drop_if_dead(&mut slot).await;
        let connecting = async {
            let connection = match slot.take() {
                Some(connection) => connection,
                None => Arc::new(Connection::open(self, cwd).await?),
            };
            *slot = Some(Arc::clone(&connection));
            let tools = connection
                .tools(&self.name)
                .await
                .map_err(|why| self.failed("did not list its tools", &why))?;
            Ok((connection, tools))
        };
        let late = |_| {
            self.failed("did not start", &format!("no answer within {} ms", self.config.startup.as_millis()))
        };
        let connected = tokio::time::timeout(self.config.startup, connecting).await.map_err(late).flatten();
        *self.failure.lock() = match &connected {
            Ok((_, tools)) => {
                *self.tools.lock() = Some(Arc::clone(tools));
                None
            }
            Err(ending) => {
                *slot = None;
                let why = match ending {
                    Attempt::Failed(failure) => failure.message.clone(),
                    _ => format!("the MCP server `{}` needs a secret that is not set", self.name),
                };
                tracing::warn!("{why}");
                Some((Instant::now(), why))
            }
        };
        connected
    }

    pub fn failed(&self, what: &str, why: &str) -> Attempt {
        let message = format!("the MCP server `{}` {what}: {}", self.name, self.secrets.redactor().text(why));
        Attempt::failed(kind::ERROR, message)
    }

    async fn call(&self, job: Job) -> Result<Attempt, Attempt> {
        let arguments = input::object(&job.input)?;
        let (connection, tools) = self.connect(&job.cwd).await?;
        let (tool, _) = tools.get(&job.executor).ok_or_else(|| no_such_tool(&job))?;
        let _doubt = Doubt(Weak::clone(&self.this));
        let called = connection.call(tool, arguments, &|text| job.print(text)).await;
        called.map_err(|why| self.failed("failed", &job.printed.after(&why)))
    }
}

impl Carrier for Server {
    fn run(&self, job: Job) -> BoxFuture<'_, Attempt> {
        Box::pin(async { self.call(job).await.unwrap_or_else(|ending| ending) })
    }

    fn discover<'a>(&'a self, job: &'a Job) -> BoxFuture<'a, Vec<ToolSpec>> {
        Box::pin(async {
            // Behind any start that is under way, so that those who waited for one do not each try again.
            drop(self.connection.lock().await);
            if self.failure.lock().as_ref().is_none_or(|(at, _)| at.elapsed() > REST) {
                let _kept_as_tools_or_as_a_problem = self.connect(&job.cwd).await;
            }
            self.tools.lock().iter().flat_map(|tools| tools.values()).map(|(_, spec)| spec.clone()).collect()
        })
    }
}

impl Drop for Doubt {
    fn drop(&mut self) {
        if let (Some(server), Ok(tokio)) = (self.0.upgrade(), tokio::runtime::Handle::try_current()) {
            tokio.spawn(async move { drop_if_dead(&mut *server.connection.lock().await).await });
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

pub(super) fn no_such_tool(job: &Job) -> Attempt {
    Attempt::failed(kind::NOT_ALLOWED, format!("there is no executor `{}`", job.executor))
}
