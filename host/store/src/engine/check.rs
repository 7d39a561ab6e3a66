//! Refuses a store that has lost commits, before fjall can take the loss for a crash and make it final.
//!
//! fjall cuts its log at the first entry that it cannot read, deletes a keyspace that looks unfinished,
//! and opens whatever is left. So the files are read here first. The links must form an unbroken chain
//! from the newest flushed commit, through the logs, to the commit that the mark names.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::chain::{MARK, NEW_MARK, read_mark};
use super::error::{OpenError, relative};
use super::log::{self, Log};
use super::{DATA, trees};

/// Checks the database, or prepares for a new one. Returns the number of the newest commit.
pub(super) fn before_opening(folder: &Path) -> Result<u64, OpenError> {
    let (data, mark) = (folder.join(DATA), read_mark(folder)?);
    match (data.try_exists()?, mark) {
        (false, Some(_)) => return Err(OpenError::missing(folder, &data)),
        (false, None) => {
            File::create(folder.join(NEW_MARK))?;
            File::open(folder)?.sync_all()?;
        }
        // A host died while it made the database, so the database holds no commit.
        (true, None) if folder.join(NEW_MARK).try_exists()? => fs::remove_dir_all(data)?,
        (true, _) => return follow_links(folder, mark.unwrap_or(0)),
    }
    Ok(0)
}

fn follow_links(folder: &Path, mark: u64) -> Result<u64, OpenError> {
    // Without this file, fjall takes the folder for a new one.
    let version = folder.join(DATA).join("version");
    if !version.try_exists()? {
        return Err(OpenError::missing(folder, &version));
    }
    let mut reached = trees::newest_flushed_commit(folder)?;
    let logs = log::list(&folder.join(DATA))?.into_iter().map(Log::read).collect::<io::Result<Vec<_>>>()?;
    let likely_cause = || {
        let torn = logs.iter().find(|log| log.is_torn);
        torn.map_or("a `.jnl` file in data is missing or cut short".to_owned(), |log| {
            format!("{} is unreadable from byte {}", relative(folder, &log.path), log.intact_bytes)
        })
    };
    for link in logs.iter().flat_map(|log| &log.links) {
        if link.previous > reached {
            return Err(OpenError::Damaged(format!("it lacks older commits, as {}", likely_cause())));
        }
        reached = reached.max(link.number);
    }
    if reached < mark {
        return Err(OpenError::Damaged(format!(
            "it lacks its newest commits, as {}. Restore a backup, or delete the store's `{MARK}` file to \
             go on without them",
            likely_cause()
        )));
    }
    logs.iter().filter(|log| log.is_torn).try_for_each(|log| log.cut(folder))?;
    Ok(reached)
}
