//! `store`, and `[postgres]`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flatrun_kernel::error::{Error, Result};

use super::error::Mistake;
use super::field::Table;
use super::parse_age;
use super::secret_tables::{self, STORE_SECRET};
use crate::secrets::SecretRef;

pub(super) const DEFAULT_FOLDER: &str = ".flatrun";
const DEFAULT_LEASE: Duration = Duration::from_secs(10);
const LONGEST_LEASE: Duration = Duration::from_secs(3600);
const DEFAULT_CONNECTIONS: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct DatabaseConfig {
    pub url: DatabaseUrl,
    /// Files that the URL names are relative to this.
    pub dir: PathBuf,
    pub lease: Duration,
    pub connections: usize,
}

#[derive(Clone, PartialEq)]
pub enum DatabaseUrl {
    Written(String),
    Secret(SecretRef),
}

impl fmt::Debug for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<URL>")
    }
}

impl DatabaseConfig {
    pub fn url_file(&self) -> Option<PathBuf> {
        match &self.url {
            DatabaseUrl::Secret(SecretRef::File(file)) => Some(file.clone()),
            _ => None,
        }
    }

    pub fn url(&self) -> Result<String> {
        let missing = |source: String| Error::Config(format!("`store` takes its URL from {source}"));
        match &self.url {
            DatabaseUrl::Written(url) => Ok(url.clone()),
            DatabaseUrl::Secret(secret) => secret.read().ok_or_else(|| match secret {
                SecretRef::Env(name) => missing(format!("${name}, which is not set")),
                SecretRef::File(file) => missing(format!("{}, which is empty or unreadable", file.display())),
            }),
        }
    }
}

fn is_database_url(text: &str) -> bool {
    ["postgres://", "postgresql://"].iter().any(|scheme| text.starts_with(scheme))
}

/// Returns the store's folder on this machine, and the database if the sessions are in one.
pub(super) fn read(
    root: &Table,
    dir: &Path,
    references: &mut BTreeMap<String, SecretRef>,
) -> Result<(PathBuf, Option<DatabaseConfig>), Mistake> {
    let local = |folder| match root.get("postgres") {
        Some(table) => Err(table.mistake("needs a `store` that is a database")),
        None => Ok((folder, None)),
    };
    let Some(field) = root.get("store") else { return local(dir.join(DEFAULT_FOLDER)) };
    let url = if field.is_table() {
        let secret = secret_tables::reference(field, dir)?;
        references.insert(STORE_SECRET.to_owned(), secret.clone());
        DatabaseUrl::Secret(secret)
    } else {
        match field.text()?.trim() {
            url if is_database_url(url) => DatabaseUrl::Written(url.to_owned()),
            // This may be a mistyped URL with a password. Taken as a folder's name, it would show in messages.
            other if other.contains("://") || other.contains("password=") => {
                return Err(field.mistake("must be a folder, or a URL that starts with `postgres://`"));
            }
            other if other.starts_with('$') => {
                return Err(field.mistake("does not expand a variable; write { env = \"NAME\" }"));
            }
            _ => return local(field.path(dir)?),
        }
    };
    if !cfg!(feature = "postgres") {
        return Err(field.mistake("must be a folder: this flatrun was built without the feature `postgres`"));
    }
    let table = root.table("postgres")?;
    table.only(&["lease", "connections", "folder"])?;
    let lease = table.optional("lease", |field| match parse_age(field.text()?) {
        Ok(lease) if lease <= LONGEST_LEASE => Ok(lease),
        _ => Err(field.mistake("must be a time from \"1s\" to \"1h\"")),
    })?;
    let connections = table.integer("connections", 2..=256)?;
    let database = DatabaseConfig {
        url,
        dir: dir.to_owned(),
        lease: lease.unwrap_or(DEFAULT_LEASE),
        connections: connections.unwrap_or(DEFAULT_CONNECTIONS),
    };
    let folder = table.optional("folder", |field| field.path(dir))?;
    Ok((folder.unwrap_or(dir.join(DEFAULT_FOLDER)), Some(database)))
}
