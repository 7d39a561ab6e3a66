//! The route that gives a session MCP servers of its own. It runs commands, so only the socket has it.

use std::collections::BTreeMap;

use axum::extract::State;
use flatrun_config::secrets::recognize;
use flatrun_config::{Reach, ServerConfig, toolbox_name_fault};
use flatrun_kernel::names::check_session;
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::Named;
use super::problem::{Body, Reply};
use crate::{Error, Host};

const MOST_SERVERS: usize = 64;
/// A child's id starts with its parent's, which is how it inherits, and is cut where it grows too long.
const LONGEST_SESSION: usize = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Given {
    servers: Vec<Server>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Server {
    name: String,
    command: Option<Vec<String>>,
    url: Option<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

pub(super) async fn give(
    State(host): State<Host>,
    Named(session): Named,
    Body(given): Body<Given>,
) -> Reply<Value> {
    check_session(session.id()).map_err(Error::Invalid)?;
    if given.servers.len() > MOST_SERVERS || session.id().len() > LONGEST_SESSION {
        let why = format!(
            "the limit is {MOST_SERVERS} servers, for a session whose id has up to {LONGEST_SESSION} bytes"
        );
        return Err(Error::TooLarge(why).into());
    }
    let runtime = host.runtime();
    runtime.health()?;
    runtime.refresh().await?;
    let secrets = runtime.deployer.current()?.config.secrets.clone();
    let mut servers = BTreeMap::new();
    for server in given.servers {
        let name = server.name.clone();
        let refuse =
            |why: &str| Error::Invalid(format!("the server `{:.80}` {why}", name.escape_debug().to_string()));
        if let Some(fault) = toolbox_name_fault(&name, &Vec::from_iter(servers.keys().map(String::as_str))) {
            return Err(refuse(&fault).into());
        }
        server.secrets().for_each(|value| secrets.hide_in(session.id(), &value));
        let reach = server.reach().ok_or_else(|| {
            refuse("needs either a `command`, with any `env`, or an http `url`, with any `headers`")
        })?;
        servers.insert(name, ServerConfig { reach, secrets: Vec::new(), startup: ServerConfig::STARTUP });
    }
    let running = &runtime.deployer.toolboxes.servers;
    match servers.is_empty() {
        true => running.end_own(session.id()).await,
        false => running.give(session.id(), &servers, &secrets),
    }
    Ok(axum::Json(json!({ "session": session.id(), "servers": Vec::from_iter(servers.keys()) })))
}

impl Server {
    fn secrets(&self) -> impl Iterator<Item = String> {
        let pairs = self.env.iter().chain(&self.headers);
        (pairs.flat_map(|(name, value)| recognize::in_pair(&self.name, name, value)))
            .chain(self.command.iter().flat_map(|command| recognize::in_command(&self.name, command)))
            .chain(self.url.iter().flat_map(|url| recognize::in_url(&self.name, url)))
    }

    fn reach(self) -> Option<Reach> {
        match (self.command, self.url) {
            (Some(command), None) if !command.is_empty() && self.headers.is_empty() => {
                Some(Reach::Stdio { command, env: self.env })
            }
            (None, Some(url)) if self.env.is_empty() => Reach::http(&url, self.headers),
            _ => None,
        }
    }
}
