//! `[plugin.NAME]`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use flatrun_kernel::json::Json;
use flatrun_kernel::protected::Protection;

use super::arguments::{self, Argument};
use super::error::Mistake;
use super::executors::{self, EXECUTOR_KEYS, ExecutorConfig};
use super::field::{Field, Table};
use super::grant_path::GrantPath;
use super::hosts::{self, HostPattern};
use super::programs::{self, Limits, Source};
use super::secret_tables;
use crate::secrets::Secrets;

#[rustfmt::skip]
const KEYS: &[&str] = &[
    "component", "read", "write", "hosts", "env", "secrets", "args", "description", "schema",
    "regeneratable", "fuel", "memory_mb",
];

#[derive(Clone, Debug, PartialEq)]
pub struct PluginConfig {
    pub component: Source,
    /// In the file's order.
    pub folders: Vec<FolderGrant>,
    pub hosts: Vec<HostPattern>,
    pub env: BTreeMap<String, String>,
    /// Names in `Secrets`.
    pub secrets: Vec<String>,
    /// `args`, `description` and `schema` are for a plugin that is a WASI command, which cannot
    /// describe itself.
    pub args: Vec<Argument>,
    pub description: Option<String>,
    pub schema: Option<Json>,
    /// If this is not set, each tool's own description decides.
    pub regeneratable: Option<bool>,
    pub fuel: u64,
    pub memory_mb: u64,
    pub executor: ExecutorConfig,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FolderGrant {
    pub guest: GrantPath,
    pub host: GrantPath,
    pub writable: bool,
}

impl PluginConfig {
    /// The host's side of each grant, with whether it may be written.
    pub fn granted_paths(&self, cwd: &Path) -> Vec<(PathBuf, bool)> {
        self.folders.iter().map(|grant| (grant.host.for_session(cwd), grant.writable)).collect()
    }

    /// The grants that the plugin gets as open folders. Each of the others names a file, or a protected
    /// path that does not exist, and only lifts that path's protection.
    pub fn opened_folders(&self, cwd: &Path) -> Vec<&FolderGrant> {
        let is_opened = |grant: &&FolderGrant| {
            let path = grant.host.for_session(cwd);
            path.metadata().map_or_else(|_| !Protection::of(&path, Path::new("/")).is_any(), |it| it.is_dir())
        };
        self.folders.iter().filter(is_opened).collect()
    }

    pub fn granted_nothing(component: Source) -> Self {
        let (folders, hosts, env, secrets, args, description, schema, regeneratable, executor) =
            Default::default();
        let Limits { fuel, memory_mb, .. } = Limits::DEFAULT;
        Self {
            component,
            folders,
            hosts,
            env,
            secrets,
            args,
            description,
            schema,
            regeneratable,
            fuel,
            memory_mb,
            executor,
        }
    }
}

pub(super) fn read(
    root: &Table,
    limits: &Limits,
    secrets: &Secrets,
    dir: &Path,
) -> Result<BTreeMap<String, PluginConfig>, Mistake> {
    let plugin = |field: &Field| {
        let table = field.table()?;
        table.only(&[KEYS, EXECUTOR_KEYS].concat())?;
        let Limits { fuel, memory_mb, .. } = limits.overridden_by(&table)?;
        let schema = table.optional("schema", |field| field.table()?.json())?;
        let config = PluginConfig {
            component: programs::source(table.required("component")?, &[("builtin:files", "files")], dir)?,
            folders: folders(&table, dir)?,
            hosts: hosts::read(&table)?,
            env: executors::variables(&table)?,
            secrets: secret_tables::grants(&table, secrets)?,
            args: arguments::read(&table, schema.as_ref())?,
            description: table.optional("description", |field| field.text().map(str::to_owned))?,
            schema,
            regeneratable: table.optional("regeneratable", Field::boolean)?,
            fuel,
            memory_mb,
            executor: ExecutorConfig::read(&table)?,
        };
        // A plugin sees a secret's value, and can send it in any form to any host that it reaches.
        secret_tables::check_reach(root, &table, |bound| {
            let is_beyond = |host: &&HostPattern| !bound.iter().any(|pattern| pattern.includes(host));
            config.hosts.iter().find(is_beyond).map(ToString::to_string)
        })?;
        Ok((field.key.to_owned(), config))
    };
    root.table("plugin")?.fields.iter().map(plugin).collect()
}

fn folders(plugin: &Table, dir: &Path) -> Result<Vec<FolderGrant>, Mistake> {
    let mut grants: Vec<FolderGrant> = Vec::new();
    for list in plugin.fields.iter().filter(|field| matches!(field.key, "read" | "write")) {
        for field in &list.table()?.fields {
            let guest = GrantPath::read(field, field.key, Path::new(""))?;
            if grants.iter().any(|earlier| earlier.guest == guest) {
                return Err(field.mistake("is granted twice; a folder in `write` can be read too"));
            }
            let host = GrantPath::read(field, field.text()?, dir)?;
            grants.push(FolderGrant { guest, host, writable: list.key == "write" });
        }
    }
    Ok(grants)
}
