//! Finds the folder of a host that another process runs, so that a client can reach it there.

use std::path::{Path, PathBuf};

use flatrun_config::Config;
use flatrun_kernel::error::Result;
use flatrun_store::{Folder, folders, folders_for_any_database};

use super::Builder;

impl Builder {
    /// The folder of this config's running host, or else the one that a new host would try first.
    /// `is_served` says whether a host answers in a folder.
    ///
    /// A running host is found even where a new one could not start: with a mistake in the config,
    /// or without the secret that names the database.
    pub fn find_folder(&self, is_served: impl Fn(&Path) -> bool) -> Result<PathBuf> {
        let served = |config: &Config| served_folder(config, &is_served);
        let mistake = match self.read_config() {
            // A local store has only one folder, so there is nothing to look for.
            Ok((Config { store, database: None, .. }, _)) => return Ok(store),
            Ok((config, _)) => return served(&config).map_or_else(|| Ok(folders(&config)?.remove(0)), Ok),
            Err(mistake) => mistake,
        };
        let config =
            Config::find(self.config_file()).ok().and_then(|file| Config::store_despite_mistakes(&file));
        let folder = config.as_ref().and_then(served).ok_or_else(|| mistake.clone())?;
        tracing::warn!("{mistake}; the running host keeps the config before it");
        Ok(folder)
    }
}

/// Whether the host that holds `folder` is upgrading the store's format, which may take long.
pub fn is_upgrading(folder: &Path) -> bool {
    Folder::is_upgrading(folder)
}

fn served_folder(config: &Config, is_served: &impl Fn(&Path) -> bool) -> Option<PathBuf> {
    let first_served = |folders: Vec<PathBuf>| folders.into_iter().find(|folder| is_served(folder));
    if let Ok(folders) = folders(config) {
        return first_served(folders);
    }
    let mut served = folders_for_any_database(config).into_iter().filter_map(first_served);
    // If hosts of two databases are running, there is no telling which is meant.
    served.next().filter(|_| served.next().is_none())
}
