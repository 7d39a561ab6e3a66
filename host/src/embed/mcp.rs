//! MCP servers that belong to one session, such as those that an editor brings.

use std::collections::BTreeMap;

use flatrun_config::secrets::{Secrets, recognize};
use flatrun_config::{Endpoint, ServerConfig, toolbox_name_problem};
use flatrun_kernel::error::{Error, Result};
use serde::Deserialize;

use super::Session;

const MOST_SERVERS: usize = 64;
/// A child session inherits servers because its id starts with its parent's. Ids that grow too long
/// are shortened, which would break that.
const LONGEST_SESSION_ID: usize = 200;

/// An MCP server. It has either a `command` or a `url`.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct McpServer {
    /// The prefix of its tools' names.
    #[cfg_attr(feature = "openapi", schema(pattern = "^[A-Za-z0-9_-]{1,32}$"))]
    pub name: String,
    /// The program and its arguments, for a server on stdio.
    #[cfg_attr(feature = "openapi", schema(min_items = 1))]
    pub command: Option<Vec<String>>,
    /// The address of a server on HTTP.
    pub url: Option<String>,
    /// Variables for the `command`.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Headers for the `url`.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}

/// A session's own MCP servers end when the last hold on them is dropped.
#[must_use]
pub struct McpHold(Session);

impl Session {
    /// Replaces the MCP servers that it has beside the config's, and returns their names in order.
    /// The list is not stored, no server is started yet, and the session need not exist.
    ///
    /// The host runs each `command` with no approval, so take servers only from callers whom you trust.
    pub async fn set_mcp_servers(&self, given: Vec<McpServer>) -> Result<Vec<String>> {
        self.check_id()?;
        if given.len() > MOST_SERVERS || self.id.len() > LONGEST_SESSION_ID {
            return Err(Error::TooLarge(format!(
                "the limit is {MOST_SERVERS} servers, for a session whose id has up to {LONGEST_SESSION_ID} bytes"
            )));
        }
        let runtime = self.host.runtime();
        runtime.health()?;
        runtime.refresh().await?;
        let secrets = runtime.deployer.current()?.config.secrets.clone();
        let mut servers = BTreeMap::new();
        for server in given {
            let name = server.name.clone();
            let refuse = |why: &str| {
                Error::Invalid(format!("the server `{:.80}` {why}", name.escape_debug().to_string()))
            };
            if let Some(problem) =
                toolbox_name_problem(&name, &Vec::from_iter(servers.keys().map(String::as_str)))
            {
                return Err(refuse(&problem));
            }
            server.secrets().for_each(|value| secrets.hide_in(&self.id, &value));
            let endpoint = server.endpoint().ok_or_else(|| {
                refuse("needs either a `command`, with any `env`, or an http `url`, with any `headers`")
            })?;
            servers
                .insert(name, ServerConfig { endpoint, secrets: Vec::new(), startup: ServerConfig::STARTUP });
        }
        let running = &runtime.deployer.toolboxes.servers;
        match servers.is_empty() {
            true => running.end_own(&self.id).await,
            false => running.replace_own(&self.id, &servers, &secrets),
        }
        Ok(servers.into_keys().collect())
    }

    /// Ties its own MCP servers to the life of a value, such as a client's connection.
    pub fn hold_mcp_servers(&self) -> McpHold {
        *self.host.shared.mcp_holds.lock().entry(self.id.clone()).or_default() += 1;
        McpHold(self.clone())
    }
}

impl Drop for McpHold {
    fn drop(&mut self) {
        let Session { host, id } = &self.0;
        let mut counts = host.shared.mcp_holds.lock();
        let Some(count) = counts.get_mut(id) else { return };
        *count -= 1;
        if *count == 0 {
            counts.remove(id);
            // Keep the lock meanwhile, or this could end servers that a new holder has just set.
            host.runtime().deployer.toolboxes.servers.replace_own(id, &BTreeMap::new(), &Secrets::default());
        }
    }
}

impl McpServer {
    fn secrets(&self) -> impl Iterator<Item = String> {
        let pairs = self.env.iter().chain(&self.headers);
        (pairs.flat_map(|(name, value)| recognize::in_pair(&self.name, name, value)))
            .chain(self.command.iter().flat_map(|command| recognize::in_command(&self.name, command)))
            .chain(self.url.iter().flat_map(|url| recognize::in_url(&self.name, url)))
    }

    fn endpoint(self) -> Option<Endpoint> {
        match (self.command, self.url) {
            (Some(command), None) if !command.is_empty() && self.headers.is_empty() => {
                Some(Endpoint::Stdio { command, env: self.env })
            }
            (None, Some(url)) if self.env.is_empty() => Endpoint::http(&url, self.headers),
            _ => None,
        }
    }
}
