//! Notices that a file has changed. A `stat` before each run cannot come too late, as a notification can.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Default)]
pub(super) struct Stamps(Vec<(PathBuf, Option<Stamp>)>);

/// The inode, size and ctime. A build tool can set the mtime, but not the ctime.
type Stamp = (u64, u64, i64, i64);

impl Stamps {
    pub fn add<'a>(&mut self, paths: impl IntoIterator<Item = &'a Path>) {
        self.0.extend(paths.into_iter().map(|path| (path.to_owned(), stamp(path))));
    }

    pub fn changed(&self) -> bool {
        self.0.iter().any(|(path, known)| stamp(path) != *known)
    }
}

pub(super) fn stamp(path: &Path) -> Option<Stamp> {
    fs::metadata(path).ok().map(|file| (file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
}
