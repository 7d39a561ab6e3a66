//! `[plugin.NAME]`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use flatrun_kernel::json::Json;
use flatrun_kernel::protected::Protection;

use super::error::Mistake;
use super::executors::{self, EXECUTOR_KEYS, ExecutorConfig};
use super::field::{Field, Table};
use super::hosts::HostPattern;
use super::programs::{self, Limits, Source};
use super::secret_tables;
use crate::secrets::Secrets;

#[rustfmt::skip]
const KEYS: &[&str] = &[
    "component", "read", "write", "hosts", "env", "secrets", "args", "description", "schema",
    "regeneratable", "fuel", "memory_mb",
];
const CWD: &str = "{cwd}";

#[derive(Clone, Debug, PartialEq)]
pub struct PluginConfig {
    pub component: Source,
    /// In the file's order.
    pub folders: Vec<FolderGrant>,
    pub hosts: Vec<HostPattern>,
    pub env: BTreeMap<String, String>,
    /// Names in `Secrets`.
    pub secrets: Vec<String>,
    /// These three are for a command, which cannot describe itself.
    pub args: Vec<String>,
    pub description: Option<String>,
    pub schema: Option<Json>,
    /// Where it is not set, each tool speaks for itself.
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GrantPath {
    Fixed(PathBuf),
    /// Relative to the session's folder.
    InSession(PathBuf),
}

impl PluginConfig {
    /// The host's side of each grant, with whether it may be written.
    pub fn granted_paths(&self, cwd: &Path) -> Vec<(PathBuf, bool)> {
        self.folders.iter().map(|grant| (grant.host.for_session(cwd), grant.writable)).collect()
    }

    /// The rest name a file, or a protected path that is not there. They only lift its protection.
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

impl GrantPath {
    pub fn for_session(&self, cwd: &Path) -> PathBuf {
        match self {
            Self::Fixed(path) => path.clone(),
            Self::InSession(rest) => cwd.join(rest).components().collect(),
        }
    }

    pub(super) fn read(field: &Field, text: &str, base: &Path) -> Result<Self, Mistake> {
        match text.strip_prefix(CWD).filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            Some(rest) => Ok(Self::InSession(rest.trim_start_matches('/').into())),
            None if text.contains(CWD) => Err(field.mistake("can have `{cwd}` only as a path's first part")),
            None if text.is_empty() => Err(field.mistake("must not have an empty path")),
            None => Ok(Self::Fixed(base.join(text).components().collect())),
        }
    }
}

impl fmt::Display for GrantPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.for_session(Path::new(CWD)).display().fmt(f)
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
        let config = PluginConfig {
            component: programs::source(table.required("component")?, &[("builtin:files", "files")], dir)?,
            folders: folders(&table, dir)?,
            hosts: executors::hosts(&table)?,
            env: executors::variables(&table)?,
            secrets: secret_tables::grants(&table, secrets)?,
            args: table.list("args", |field| field.text().map(str::to_owned))?,
            description: table.optional("description", |field| field.text().map(str::to_owned))?,
            schema: table.optional("schema", |field| field.table()?.json())?,
            regeneratable: table.optional("regeneratable", Field::boolean)?,
            fuel,
            memory_mb,
            executor: ExecutorConfig::read(&table)?,
        };
        // A plugin sees the value, and can send it in any form to any host that it reaches.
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
