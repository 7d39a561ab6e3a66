//! Notices that a file has changed. Asking before a run has no race, where a notification would.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flatrun_config::{Config, Source};

pub(super) struct Stamps(Vec<(PathBuf, Option<Stamp>)>);

/// The inode, size and time of change. A build tool can set the time of modification, but not that.
type Stamp = (u64, u64, i64, i64);

impl Stamps {
    pub fn of(file: Option<PathBuf>) -> Self {
        Self(file.into_iter().map(stamped).collect())
    }

    pub fn add_components(&mut self, config: &Config) {
        for source in config.components() {
            if let Source::File(path) = source {
                self.0.push(stamped(path.clone()));
            }
        }
    }

    pub fn changed(&self) -> bool {
        self.0.iter().any(|(path, known)| stamp(path) != *known)
    }
}

fn stamped(path: PathBuf) -> (PathBuf, Option<Stamp>) {
    let stamp = stamp(&path);
    (path, stamp)
}

pub(super) fn stamp(path: &Path) -> Option<Stamp> {
    fs::metadata(path).ok().map(|file| (file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
}
