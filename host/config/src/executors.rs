//! `[shell]`, `[http]` and `[executor.NAME]`.

use std::collections::BTreeMap;
use std::path::Path;

use flatrun_kernel::setup::Approval;

use super::error::Mistake;
use super::field::{Field, Table, is_variable};
use super::grant_path::GrantPath;
use super::hosts::{self, HostPattern};
use super::secret_tables;
use crate::secrets::Secrets;

/// The keys that every executor's table takes.
pub(super) const EXECUTOR_KEYS: &[&str] = &["approval", "timeout_ms", "limit", "rate"];
/// The executors that have a top-level table.
const OWN_TABLE: [&str; 3] = ["shell", "http", "model"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ExecutorConfig {
    pub approval: Option<Approval>,
    /// The time-out of each attempt.
    pub timeout_ms: Option<u64>,
    /// How many attempts may run at once in the host.
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ShellConfig {
    pub env: BTreeMap<String, String>,
    /// Names in `Secrets`.
    pub secrets: Vec<String>,
    pub sandbox: Option<SandboxConfig>,
}

/// What a confined command gets beside the session's folder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SandboxConfig {
    pub network: bool,
    pub read: Vec<GrantPath>,
    pub write: Vec<GrantPath>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HttpConfig {
    pub hosts: Vec<HostPattern>,
    /// Names in `Secrets`, each with the hosts that may receive it.
    pub secrets: secret_tables::Bindings,
}

pub(super) fn read(root: &Table) -> Result<BTreeMap<String, ExecutorConfig>, Mistake> {
    let mut executors = BTreeMap::new();
    for field in OWN_TABLE.iter().filter_map(|name| root.get(name)) {
        executors.insert(field.key.to_owned(), ExecutorConfig::read(&field.table()?)?);
    }
    for field in &root.table("executor")?.fields {
        if OWN_TABLE.contains(&field.key) {
            return Err(field.mistake(format_args!("has a table of its own: [{}]", field.key)));
        }
        if field.key.contains('*') && field.key != "mcp_*" {
            return Err(field.mistake(
                "must name one executor; a plugin's or server's own table is for all of its tools",
            ));
        }
        let table = field.table()?;
        table.only(EXECUTOR_KEYS)?;
        executors.insert(field.key.to_owned(), ExecutorConfig::read(&table)?);
    }
    Ok(executors)
}

impl ExecutorConfig {
    pub(super) fn read(table: &Table) -> Result<Self, Mistake> {
        let approvals = [("allow", Approval::Allow), ("ask", Approval::Ask), ("deny", Approval::Deny)];
        Ok(Self {
            approval: table.optional("approval", |field| field.choice(&approvals))?,
            timeout_ms: table.integer("timeout_ms", 1..=i64::MAX.unsigned_abs())?,
            limit: table.integer("limit", 1..=1_000_000)?,
        })
    }
}

impl ShellConfig {
    pub(super) fn read(table: &Table, secrets: &Secrets, dir: &Path) -> Result<Self, Mistake> {
        const OF_SANDBOX: [&str; 3] = ["network", "read", "write"];
        table.only(&[&["env", "secrets", "sandbox"], &OF_SANDBOX[..], EXECUTOR_KEYS].concat())?;
        let kinds = [("workspace", true), ("none", false)];
        let is_confined = table.optional("sandbox", |field| field.choice(&kinds))?.unwrap_or(false);
        if let Some(field) = OF_SANDBOX.iter().find_map(|key| table.get(key)).filter(|_| !is_confined) {
            return Err(field
                .mistake("needs `sandbox = \"workspace\"`; with no sandbox a command reaches everything"));
        }
        let path = |field: &Field| match (field.text()?.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => Ok(GrantPath::Fixed(home.join(rest))),
            _ => GrantPath::read(field, field.text()?, dir),
        };
        let sandbox = SandboxConfig {
            network: table.optional("network", Field::boolean)?.unwrap_or(false),
            read: table.list("read", path)?,
            write: table.list("write", path)?,
        };
        let (env, secrets) = (variables(table)?, secret_tables::grants(table, secrets)?);
        Ok(Self { env, secrets, sandbox: is_confined.then_some(sandbox) })
    }
}

impl HttpConfig {
    pub(super) fn read(root: &Table, secrets: &Secrets) -> Result<Self, Mistake> {
        let table = root.table("http")?;
        table.only(&[&["hosts", "secrets"], EXECUTOR_KEYS].concat())?;
        let hosts = hosts::read(&table)?;
        Ok(Self { secrets: secret_tables::for_http(root, &hosts, secrets)?, hosts })
    }
}

/// An executor's `env`.
pub(super) fn variables(table: &Table) -> Result<BTreeMap<String, String>, Mistake> {
    let variable = |field: &Field| {
        if !is_variable(field.key) {
            return Err(field.mistake("is not a name that a variable can have"));
        }
        if field.is_table() {
            let owner = &table.name;
            return Err(field.mistake(format!("must be a string; a secret is granted in `{owner}.secrets`")));
        }
        Ok((field.key.to_owned(), field.text()?.to_owned()))
    };
    table.table("env")?.fields.iter().map(variable).collect()
}
