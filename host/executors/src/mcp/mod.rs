//! Runs the tools of MCP servers, both those in the config and those that a client gives to one session.

mod catalog;
mod connection;
mod content;
mod fields;
mod incoming;
mod lines;
mod pending;
mod pipes;
mod remote;
mod server;
#[cfg(test)]
mod tests;
mod transport;
mod typed;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use flatrun_config::secrets::{Secrets, lineage};
use flatrun_config::{Config, ServerConfig};
use flatrun_kernel::attempt::Attempt;
use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;

use self::server::{Owner, Server, no_such_tool};
use super::backend::{AttemptContext, ExecutorBackend, ServerTools};
use super::shell::daemon::Daemons;
use super::web::LazyClient;

/// All of a host's MCP servers. It is kept when the config changes. As a backend, it runs the tools of the
/// sessions' own servers.
pub struct Servers {
    shared: Arc<Shared>,
    configured: Mutex<BTreeMap<String, Arc<Server>>>,
    /// Each session's own servers, in order of name. They are never stored.
    of_sessions: Mutex<HashMap<String, Vec<Arc<Server>>>>,
}

struct Shared {
    daemons: Daemons,
    client: LazyClient,
}

impl Servers {
    /// `on_spawn` is called before each process starts.
    pub fn new(store_id: &str, on_spawn: Arc<dyn Fn() + Send + Sync>) -> Self {
        let shared = Shared { daemons: Daemons::new(store_id, on_spawn), client: LazyClient::default() };
        Self { shared: Arc::new(shared), configured: Mutex::default(), of_sessions: Mutex::default() }
    }

    /// Replaces the configured servers, without starting any. A server whose table is unchanged keeps
    /// running, and the others end after their last call.
    pub fn configure(&self, config: &Config) -> BTreeMap<String, Arc<dyn ExecutorBackend>> {
        let mut configured = self.configured.lock();
        let servers = config.mcp.iter().map(|(name, table)| {
            let owner = Owner::Config(config.dir.clone());
            let server = Server::new(name, &table.server, owner, &config.secrets, &self.shared);
            (name.clone(), server.unless_same(configured.get(name)))
        });
        *configured = servers.collect();
        configured.iter().map(|(name, server)| (name.clone(), Arc::clone(server) as _)).collect()
    }

    /// Replaces the session's own servers, as `configure` does for the configured ones.
    pub fn replace_own(&self, session: &str, servers: &BTreeMap<String, ServerConfig>, secrets: &Secrets) {
        let mut of_sessions = self.of_sessions.lock();
        let old = of_sessions.remove(session).unwrap_or_default();
        let servers = servers.iter().map(|(name, config)| {
            let name = format!("mcp_{name}");
            let server =
                Server::new(&name, config, Owner::Session(session.to_owned()), secrets, &self.shared);
            server.unless_same(old.iter().find(|old| old.name == name))
        });
        let servers: Vec<_> = servers.collect();
        of_sessions.extend((!servers.is_empty()).then(|| (session.to_owned(), servers)));
    }

    /// Ends the session's own servers without waiting for their calls, and resolves once they are gone.
    pub async fn end_own(&self, session: &str) {
        let servers = self.of_sessions.lock().remove(session).unwrap_or_default();
        join_all(servers.iter().map(|server| server.close())).await;
    }

    /// Why servers of the config, or of this session, did not start when they were last needed.
    pub fn problems(&self, session: &str) -> Vec<String> {
        let configured: Vec<_> = self.configured.lock().values().cloned().collect();
        configured.iter().chain(&self.of(session)).filter_map(|server| server.problem()).collect()
    }

    /// Ends every server, and resolves once their processes are gone.
    pub async fn close(&self) {
        let mut all: Vec<_> = self.configured.lock().values().cloned().collect();
        all.extend(self.of_sessions.lock().drain().flat_map(|(_, servers)| servers));
        join_all(all.iter().map(|server| server.close())).await;
        self.shared.daemons.end_all().await;
    }

    /// The session's own servers. A child session uses those of its nearest ancestor that has any.
    fn of(&self, session: &str) -> Vec<Arc<Server>> {
        let of_sessions = self.of_sessions.lock();
        lineage(session).find_map(|id| of_sessions.get(id)).cloned().unwrap_or_default()
    }
}

impl ExecutorBackend for Servers {
    fn run(&self, cx: AttemptContext) -> BoxFuture<'_, Attempt> {
        let owns = |server: &Arc<Server>| cx.executor.starts_with(&format!("{}_", server.name));
        let server = self.of(&cx.session).into_iter().find(owns);
        Box::pin(async move {
            match server {
                Some(server) => server.run(cx).await,
                None => no_such_tool(&cx),
            }
        })
    }

    fn discover<'a>(&'a self, cx: &'a AttemptContext) -> BoxFuture<'a, Vec<ServerTools>> {
        Box::pin(async {
            let servers = self.of(&cx.session);
            join_all(servers.iter().map(|server| server.discover(cx))).await.into_iter().flatten().collect()
        })
    }
}
