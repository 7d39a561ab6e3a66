//! What the store writes so that a lost commit can be noticed: each commit holds a [`Link`] to the
//! one before it, and the file `mark` names a commit that is known to be on disk.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

pub(super) const MARK: &str = "mark";
/// This file exists while the database is being made, and then becomes the mark.
pub(super) const NEW_MARK: &str = "mark.new";
/// Sorts after every other key, so that the link does not stretch a flushed file's key range over older rows.
pub(super) const LINK_KEY: &[u8] = b"~";

/// A commit's number is taken from fjall's sequence number, which only rises. The first commit follows 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Link {
    pub previous: u64,
    pub number: u64,
}

impl Link {
    pub fn to_bytes(self) -> [u8; 16] {
        (u128::from(self.previous) << 64 | u128::from(self.number)).to_be_bytes()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let both = u128::from_be_bytes(bytes.try_into().ok()?);
        Some(Self { previous: (both >> 64) as u64, number: both as u64 })
    }
}

/// The commit that the mark names, if there is a mark. A damaged mark counts as 0, and so requires no commit.
pub(super) fn read_mark(folder: &Path) -> io::Result<Option<u64>> {
    match fs::read(folder.join(MARK)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => {
            let intact = Link::from_bytes(&read?).filter(|pair| pair.previous == !pair.number);
            Ok(Some(intact.map_or(0, |pair| pair.number)))
        }
    }
}

/// Writes the complement of `number`, as a checksum, and then `number`.
pub(super) fn write_mark(mark: &File, number: u64) -> io::Result<()> {
    mark.write_all_at(&Link { previous: !number, number }.to_bytes(), 0)
}

/// Opens or makes the mark, and sets it to `number`. From here on, a new database counts as made.
pub(super) fn open_mark(folder: &Path, number: u64) -> io::Result<File> {
    match fs::rename(folder.join(NEW_MARK), folder.join(MARK)) {
        Ok(()) => File::open(folder)?.sync_all()?,
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    let mark = File::options().create(true).write(true).truncate(false).open(folder.join(MARK))?;
    write_mark(&mark, number)?;
    Ok(mark)
}
