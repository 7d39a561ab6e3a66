//! Notices that a file has changed. A `stat` before each run cannot come too late, as a notification can.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flatrun_config::{Config, Source};

#[derive(Clone)]
pub(super) struct Stamps(Vec<(PathBuf, Option<Stamp>)>);

/// The inode, size and ctime. A build tool can set the mtime, but not the ctime.
type Stamp = (u64, u64, i64, i64);

impl Stamps {
    pub fn of(file: Option<&Path>) -> Self {
        Self(file.into_iter().map(stamped).collect())
    }

    pub fn add_components(&mut self, config: &Config) {
        for source in config.components() {
            if let Source::File(path) = source {
                self.0.push(stamped(path));
            }
        }
    }

    pub fn changed(&self) -> bool {
        self.0.iter().any(|(path, known)| stamp(path) != *known)
    }
}

fn stamped(path: &Path) -> (PathBuf, Option<Stamp>) {
    (path.to_owned(), stamp(path))
}

pub(super) fn stamp(path: &Path) -> Option<Stamp> {
    fs::metadata(path).ok().map(|file| (file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
}
