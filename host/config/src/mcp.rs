//! `[mcp.NAME]`.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::Url;

use super::error::Mistake;
use super::executors::{self, EXECUTOR_KEYS, ExecutorConfig};
use super::field::{Field, Table};
use super::hosts::{HostPattern, host_and_port};
use super::secret_tables;
use crate::secrets::Secrets;

const KEYS: &[&str] = &["command", "env", "url", "headers", "secrets", "startup_ms"];

#[derive(Clone, Debug, PartialEq)]
pub struct McpConfig {
    pub server: ServerConfig,
    pub executor: ExecutorConfig,
}

/// All that a running server depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerConfig {
    pub endpoint: Endpoint,
    /// Names in `Secrets`.
    pub secrets: Vec<String>,
    /// The time-out for starting the server, and for listing its tools.
    pub startup: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Endpoint {
    /// `command` is not empty.
    Stdio {
        command: Vec<String>,
        env: BTreeMap<String, String>,
    },
    Http {
        url: Url,
        headers: BTreeMap<String, String>,
    },
}

impl ServerConfig {
    pub const STARTUP: Duration = Duration::from_secs(30);
}

impl Endpoint {
    pub fn http(url: &str, headers: BTreeMap<String, String>) -> Option<Self> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        Some(Self::Http { url, headers })
    }
}

pub(super) fn read(root: &Table, secrets: &Secrets) -> Result<BTreeMap<String, McpConfig>, Mistake> {
    let server = |field: &Field| {
        let table = field.table()?;
        table.only(&[KEYS, EXECUTOR_KEYS].concat())?;
        let startup = table.integer("startup_ms", 1..=3_600_000)?;
        let server = ServerConfig {
            endpoint: endpoint(field, &table)?,
            secrets: secret_tables::grants(&table, secrets)?,
            startup: startup.map_or(ServerConfig::STARTUP, Duration::from_millis),
        };
        if let Endpoint::Http { url, .. } = &server.endpoint {
            let is_beyond = |bound: &[HostPattern]| !bound.iter().any(|host| host.may_receive_secret(url));
            secret_tables::check_reach(root, &table, |bound| is_beyond(bound).then(|| host_and_port(url)))?;
        }
        Ok((field.key.to_owned(), McpConfig { server, executor: ExecutorConfig::read(&table)? }))
    };
    root.table("mcp")?.fields.iter().map(server).collect()
}

fn endpoint(server: &Field, table: &Table) -> Result<Endpoint, Mistake> {
    let text = |field: &Field| field.text().map(str::to_owned);
    let without = |key, with| match table.get(key) {
        Some(field) => Err(field.mistake(format_args!("goes with `{with}`"))),
        None => Ok(()),
    };
    match (table.get("command"), table.get("url")) {
        (Some(field), None) => {
            without("headers", "url")?;
            let command = field.list(text)?;
            if command.is_empty() {
                return Err(field.mistake("must hold a program, and then its arguments"));
            }
            Ok(Endpoint::Stdio { command, env: executors::variables(table)? })
        }
        (None, Some(field)) => {
            without("env", "command")?;
            let header = |field: &Field| Ok((field.key.to_owned(), text(field)?));
            let headers =
                table.table("headers")?.fields.iter().map(header).collect::<Result<_, Mistake>>()?;
            Endpoint::http(field.text()?, headers)
                .ok_or_else(|| field.mistake("must be an http or https URL"))
        }
        _ => Err(server.mistake("needs either `command` or `url`")),
    }
}
