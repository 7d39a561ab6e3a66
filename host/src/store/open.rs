//! Opens the store that a config names, and takes a folder for this host.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Folder, Local, Store};
use crate::config::Config;
use crate::error::Result;

pub(crate) fn open(config: &Config) -> Result<(Folder, Arc<dyn Store>)> {
    #[cfg(feature = "postgres")]
    if let Some(database) = &config.database {
        return shared::open(config, database);
    }
    let folder = Folder::lock(&config.store)?;
    let store = Local::open(folder.path(), config.durability)?;
    Ok((folder, Arc::new(store)))
}

/// The folder that the first host to run on this config takes.
pub(crate) fn first_folder(config: &Config) -> Result<PathBuf> {
    #[cfg(feature = "postgres")]
    if let Some(database) = &config.database {
        return Ok(shared::folder(config, &super::postgres::Address::read(database)?, 1));
    }
    Ok(config.store.clone())
}

#[cfg(feature = "postgres")]
mod shared {
    use super::*;
    use crate::config::DatabaseConfig;
    use crate::error::Error;
    use crate::store::postgres::{Address, Postgres};

    /// Each host on a machine needs a socket of its own, and a mark of its own for its processes.
    pub fn folder(config: &Config, address: &Address, number: u32) -> PathBuf {
        config.store.join("hosts").join(format!("{:.8}-{number}", address.digest()))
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
