//! Opens the store that a config names, and locks a folder for this host.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use flatrun_config::Config;
use flatrun_kernel::error::Result;

use super::local::FolderUpgrade;
use super::{Folder, Local, Store, upgrade};

const HOSTS: &str = "hosts";

pub fn open(config: &Config) -> Result<(Folder, Arc<dyn Store>)> {
    #[cfg(feature = "postgres")]
    if let Some(database) = &config.database {
        return shared::open(config, database);
    }
    let folder = Folder::lock(&config.store)?;
    let store = Local::open(folder.path(), config.durability)?;
    upgrade::finish(&store, &FolderUpgrade { folder: &folder, store: &store })?;
    Ok((folder, Arc::new(store)))
}

/// The folders that hosts with this config have used. The first is listed even if it does not exist.
pub fn folders(config: &Config) -> Result<Vec<PathBuf>> {
    #[cfg(feature = "postgres")]
    if let Some(database) = &config.database {
        let address = super::postgres::Address::read(database)?;
        let folder = |number| shared::folder(config, &address, number);
        return Ok([folder(1)].into_iter().chain((2..).map(folder).take_while(|it| it.exists())).collect());
    }
    Ok(vec![config.store.clone()])
}

/// The hosts' folders under `config.store`, grouped by the database that they were for.
pub fn folders_for_any_database(config: &Config) -> Vec<Vec<PathBuf>> {
    let mut found = BTreeMap::<String, Vec<_>>::new();
    for entry in config.store.join(HOSTS).read_dir().into_iter().flatten().flatten() {
        if let Some((database, _)) = entry.file_name().to_string_lossy().split_once('-') {
            found.entry(database.to_owned()).or_default().push(entry.path());
        }
    }
    found.into_values().collect()
}

/// The paths that must be protected, since whoever can change one of them controls the store.
pub fn files(config: &Config) -> Vec<PathBuf> {
    let files = std::iter::once(config.store.clone());
    #[cfg(feature = "postgres")]
    let files = files.chain(config.database.iter().flat_map(|database| {
        use super::postgres::Address;
        Address::read(database).into_iter().flat_map(Address::into_files).chain(database.url_file())
    }));
    files.collect()
}

#[cfg(feature = "postgres")]
mod shared {
    use flatrun_config::DatabaseConfig;
    use flatrun_kernel::error::Error;

    use super::*;
    use crate::postgres::{Address, Postgres};

    /// Each host on a machine needs a socket of its own, and its own file that tracks its processes.
    pub fn folder(config: &Config, address: &Address, number: u32) -> PathBuf {
        config.store.join(HOSTS).join(format!("{:.8}-{number}", address.digest()))
    }

    pub fn open(config: &Config, database: &DatabaseConfig) -> Result<(Folder, Arc<dyn Store>)> {
        let address = Address::read(database)?;
        address.password().into_iter().for_each(|password| config.secrets.hide(password));
        Folder::prepare(&config.store)?;
        let mut number = 1;
        let folder = loop {
            match Folder::lock(&folder(config, &address, number)) {
                Err(Error::StoreBusy(_)) => number += 1,
                locked => break locked?,
            }
        };
        Ok((folder, Arc::new(Postgres::open(database, config.durability)?)))
    }
}
