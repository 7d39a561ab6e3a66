//! Finds the folder whose socket a command should try.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use flatrun_config::Config;
use flatrun_store::{folders, folders_for_any_database};

use crate::api::SocketPath;
use crate::{Builder, Error};

/// A host that is running can be reached where none could start: with a mistake in the config, or
/// without the secret that names the database.
pub(super) fn folder(builder: &Builder) -> Result<PathBuf, Error> {
    let mistake = match builder.read_config() {
        // A store in a folder has only the one socket, so there is nothing to look for.
        Ok((Config { store, database: None, .. }, _)) => return Ok(store),
        Ok((config, _)) => return served(&config).map_or_else(|| Ok(folders(&config)?.remove(0)), Ok),
        Err(mistake) => mistake,
    };
    let config = Config::find(builder.file()).ok().and_then(|file| Config::store_despite_mistakes(&file));
    let folder = config.as_ref().and_then(served).ok_or_else(|| mistake.clone())?;
    tracing::warn!("{mistake}; the running host keeps the config before it");
    Ok(folder)
}

fn served(config: &Config) -> Option<PathBuf> {
    let is_served =
        |folder: &PathBuf| SocketPath::of(folder).and_then(|it| UnixStream::connect(&it.path)).is_ok();
    if let Ok(folders) = folders(config) {
        return folders.into_iter().find(is_served);
    }
    let mut served =
        folders_for_any_database(config).into_iter().filter_map(|it| it.into_iter().find(is_served));
    // With two, it cannot be told which is meant.
    served.next().filter(|_| served.next().is_none())
}
