//! Refuses a store that has lost commits, before fjall can take the loss for a crash and make it final.
//!
//! fjall cuts its log at the first entry that it cannot read, deletes a keyspace that looks unfinished,
//! and opens whatever is left. So each commit carries a [`Link`] to the one before, and the file `mark`
//! names a commit that is known to be on disk. The links must lead from the flushed tables to the mark.

mod log;
#[cfg(test)]
mod tests;
mod trees;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use fjall::OwnedWriteBatch;
use flatrun_config::Durability;
use flatrun_kernel::error::{Error, Result};
use parking_lot::Mutex;

use self::log::Log;
use super::engine::{Open, logs};

pub(super) const DATA: &str = "data";
const MARK: &str = "mark";
/// There from before `data` is begun until it is whole.
const MARK_DRAFT: &str = "mark.new";
/// Sorts after every table, so that it widens no flushed file's range over older rows.
const LINK_KEY: &[u8] = b"~";

/// Commits are numbered by fjall's counter, which only rises. Before the first, the number is 0.
#[derive(Clone, Copy)]
struct Link {
    previous: u64,
    number: u64,
}

impl Link {
    fn to_bytes(self) -> [u8; 16] {
        (u128::from(self.previous) << 64 | u128::from(self.number)).to_be_bytes()
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let both = u128::from_be_bytes(bytes.try_into().ok()?);
        Some(Self { previous: (both >> 64) as u64, number: both as u64 })
    }
}

pub(super) struct Guard {
    newest: Mutex<u64>,
    /// None where commits are not synced: a power cut may rightly take those.
    mark: Option<File>,
}

/// Why a store is not opened.
enum Fault {
    Damaged(String),
    Io(io::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl Guard {
    /// Checks the store in `folder`, and only if it is whole has `open` open or make the database.
    pub fn open(
        folder: &Path,
        durability: Durability,
        open: impl FnOnce() -> Result<Open>,
    ) -> Result<(Self, Open)> {
        let refusal = |fault| {
            Error::Store(match fault {
                Fault::Damaged(why) => {
                    format!("the store in {} is damaged, and was left as it is: {why}", folder.display())
                }
                Fault::Io(error) => format!("cannot open the store in {}: {error}", folder.display()),
            })
        };
        let newest = prepare(folder).map_err(refusal)?;
        // Opening syncs the log, so all that was found is on disk from here on.
        let opened = open()?;
        let mark = place_mark(folder, newest).map_err(|error| refusal(error.into()))?;
        let mark = (durability == Durability::Sync).then_some(mark);
        Ok((Self { newest: Mutex::new(newest), mark }, opened))
    }

    /// Commits `batch`, with its link in each keyspace.
    pub fn commit(&self, open: &Open, mut batch: OwnedWriteBatch) -> fjall::Result<()> {
        let mut newest = self.newest.lock();
        let link = Link { previous: *newest, number: open.db.seqno() };
        let keyspaces: [_; trees::KEYSPACES] = [&open.journal, &open.tables];
        keyspaces.into_iter().for_each(|keyspace| batch.insert(keyspace, LINK_KEY, link.to_bytes()));
        batch.commit()?;
        *newest = link.number;
        // It needs no sync, nor even to succeed: a mark that lags only vouches for less.
        let _may_lag = self.mark.as_ref().map(|mark| write_mark(mark, link.number));
        Ok(())
    }
}

/// Gives the newest commit.
fn prepare(folder: &Path) -> Result<u64, Fault> {
    let (data, mark) = (folder.join(DATA), read_mark(folder)?);
    match (data.try_exists()?, mark) {
        (false, Some(_)) => return Err(missing(folder, &data)),
        (false, None) => {
            File::create(folder.join(MARK_DRAFT))?;
            File::open(folder)?.sync_all()?;
        }
        // Its making was cut short, so it has never taken a commit.
        (true, None) if folder.join(MARK_DRAFT).try_exists()? => fs::remove_dir_all(data)?,
        (true, _) => return check(folder, mark.unwrap_or(0)),
    }
    Ok(0)
}

fn check(folder: &Path, mark: u64) -> Result<u64, Fault> {
    let version = folder.join(DATA).join("version");
    if !version.try_exists()? {
        return Err(missing(folder, &version));
    }
    let mut reached = trees::flushed(folder)?;
    let logs = logs(&folder.join(DATA))?.into_iter().map(Log::read).collect::<io::Result<Vec<_>>>()?;
    let first_cut = || {
        let torn = logs.iter().find(|log| log.is_torn);
        torn.map_or("a `.jnl` file in data is missing or cut short".to_owned(), |log| {
            format!("{} is unreadable from byte {}", shown(folder, &log.path), log.whole)
        })
    };
    for link in logs.iter().flat_map(|log| &log.links) {
        if link.previous > reached {
            return Err(Fault::Damaged(format!("it lacks older commits, as {}", first_cut())));
        }
        reached = reached.max(link.number);
    }
    if reached < mark {
        return Err(Fault::Damaged(format!(
            "it lacks its newest commits, as {}. Restore a backup, or delete the store's `{MARK}` file to \
             go on without them",
            first_cut()
        )));
    }
    logs.iter().filter(|log| log.is_torn).try_for_each(|log| log.cut(folder))?;
    Ok(reached)
}

/// A mark that is itself damaged vouches for nothing.
fn read_mark(folder: &Path) -> io::Result<Option<u64>> {
    match fs::read(folder.join(MARK)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => {
            let sound = Link::from_bytes(&read?).filter(|pair| pair.previous == !pair.number);
            Ok(Some(sound.map_or(0, |pair| pair.number)))
        }
    }
}

/// The number, after its complement as a check.
fn write_mark(mark: &File, number: u64) -> io::Result<()> {
    mark.write_all_at(&Link { previous: !number, number }.to_bytes(), 0)
}

fn place_mark(folder: &Path, number: u64) -> io::Result<File> {
    match fs::rename(folder.join(MARK_DRAFT), folder.join(MARK)) {
        Ok(()) => File::open(folder)?.sync_all()?,
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    let mark = File::options().create(true).write(true).truncate(false).open(folder.join(MARK))?;
    write_mark(&mark, number)?;
    Ok(mark)
}

fn missing(folder: &Path, path: &Path) -> Fault {
    Fault::Damaged(format!("{} is missing", shown(folder, path)))
}

fn shown(folder: &Path, path: &Path) -> String {
    path.strip_prefix(folder).unwrap_or(path).display().to_string()
}
